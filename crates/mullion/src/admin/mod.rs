//! Administration. The command line, the console and `mullion_admin` all use these operations.

mod access;
mod apps;
mod audit;
mod callable;
mod checks;
mod declared_users;
pub mod export;
mod grants;
mod guards;
mod keys;
mod made_keys;
mod names;
mod offboarding;
mod people;
mod pins;
mod preview;
mod view;

use std::sync::Arc;

use mullion_access::{Authority, Consent, Principal, Reach, Slug, Tenant};
use mullion_store::{Actor, Change, Outcome, Store};
use parking_lot::Mutex;

pub use self::access::Listed;
pub use self::callable::Callable;
pub use self::grants::GrantInfo;
pub use self::keys::{KeyInfo, NewKey};
pub use self::offboarding::Offboarded;
pub use self::people::{Person, PersonSource};
pub use self::preview::{AccessChange, Affected, PolicyChange, Preview};
use self::view::View;
use crate::catalogue::{AppRecord, Snapshot};
use crate::decision::AccessContext;
use crate::decision::explain::explain;
use crate::{Caller, Endpoint, Explanation};

/// The right to administer the cluster or one tenant, or an auditor's right to read what an admin can. It is checked again for each operation.
///
/// A change is durable, in the audit log, and live on this endpoint when its method returns. The methods that
/// give a `bool` say whether anything changed.
#[derive(Clone)]
pub struct Admin {
    endpoint: Endpoint,
    store: Store,
    /// `None` for the operator, whose right is that of whoever runs the program.
    caller: Option<Caller>,
    actor: Actor,
    reach: Reach,
    /// It stays the cluster's when a cluster admin narrows its reach.
    authority: Authority,
    is_read_only: bool,
    /// A tenant's view takes a pass over all users, and one page asks for it many times.
    last_view: Arc<Mutex<Option<Arc<View>>>>,
}

/// Why an administrator's request was not carried out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AdminError {
    /// The caller's admin right does not reach so far, or it has none.
    #[error("{0}")]
    Forbidden(String),
    /// The host offers no such app.
    #[error("there is no app `{0}`")]
    UnknownApp(Slug),
    /// Neither the settings nor the store know such a user.
    #[error("there is no user `{0}`")]
    UnknownUser(Principal),
    /// The app asks for data outside its own trees, and consent was not given.
    #[error("the app asks for consent to: {}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))]
    NeedsConsent(Vec<Consent>),
    /// The request makes no sense in the current state.
    #[error("{0}")]
    Invalid(String),
    /// The endpoint was given no store.
    #[error("the endpoint has no store")]
    NoStore,
    /// The store failed, or holds no such thing.
    #[error(transparent)]
    Store(mullion_store::Error),
}

impl AdminError {
    /// It does not say whose the id is.
    fn unavailable_id(user: &Principal) -> Self {
        Self::Forbidden(format!("the user id `{user}` is not available in this tenant"))
    }
}

impl From<mullion_store::Error> for AdminError {
    fn from(error: mullion_store::Error) -> Self {
        match error {
            mullion_store::Error::SetByCluster(_) => Self::Forbidden(error.to_string()),
            other => Self::Store(other),
        }
    }
}

/// The authority of an admin whose whole right has this reach.
fn authority_of(right: &Reach) -> Authority {
    if *right == Reach::Cluster { Authority::Cluster } else { Authority::Tenant }
}

type Result<T, E = AdminError> = std::result::Result<T, E>;

impl Endpoint {
    /// `caller`'s admin right or else its auditor's right, as far as it reaches.
    pub fn admin(&self, caller: &Caller) -> Result<Admin> {
        let (reach, is_read_only) = self.admin_reach(caller)?;
        let (authority, actor) = (authority_of(&reach), caller.actor());
        Ok(Admin {
            caller: Some(caller.clone()),
            actor,
            reach,
            authority,
            is_read_only,
            ..self.operator("", None)?
        })
    }

    /// The right of whoever runs the program, over the whole cluster.
    ///
    /// The audit log gets the `channel`, such as `cli`, and the OS user.
    pub fn operator(&self, channel: &str, os_user: Option<&str>) -> Result<Admin> {
        let store = self.runtime.store.clone().ok_or(AdminError::NoStore)?;
        let mut actor = Actor::new("operator", channel);
        actor.os_user = os_user.map(str::to_owned);
        Ok(Admin {
            endpoint: self.clone(),
            store,
            caller: None,
            actor,
            reach: Reach::Cluster,
            authority: Authority::Cluster,
            is_read_only: false,
            last_view: Arc::default(),
        })
    }

    /// How far the caller's right reaches, and whether it is only to read.
    fn admin_reach(&self, caller: &Caller) -> Result<(Reach, bool)> {
        let access = AccessContext::new(&self.runtime, &caller.clone().into());
        let access = access.map_err(|error| AdminError::Forbidden(error.message))?;
        let reach = access
            .audit_reach()
            .ok_or_else(|| AdminError::Forbidden("this takes the admin right".to_owned()))?;
        Ok((reach, access.admin_reach().is_none()))
    }
}

impl Admin {
    /// Where its changes count, and what its lists show.
    pub fn reach(&self) -> &Reach {
        &self.reach
    }

    /// Whether it is an auditor's, and so refuses every change.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// The same right, confined to one tenant.
    pub fn within(self, tenant: Tenant) -> Result<Self> {
        let reach = Reach::Tenant(tenant);
        self.require(&reach)?;
        Ok(Self { reach, ..self })
    }

    /// `user` as a caller, or a group as if it were one, to see what it sees: in this admin's tenant, or else in its own.
    pub fn caller(&self, user: &Principal) -> Result<Caller> {
        let view = self.view()?;
        if view.hides_user(user) {
            return Err(AdminError::unavailable_id(user));
        }
        let by_token = view.snapshot.host.verifier.as_ref().and_then(|verifier| verifier.tenant_of(user));
        let caller = self.endpoint.user(user).unwrap_or_else(|| Caller::new(user.clone()));
        Ok(match self.reach.tenant().cloned().or(by_token) {
            Some(tenant) => caller.in_tenant(tenant),
            None => caller,
        })
    }

    /// Says why the action with this flat name is offered to `user` or withheld.
    pub fn explain(&self, user: &Principal, tool: &str) -> Result<Explanation> {
        Ok(explain(&self.access_of(user)?, tool))
    }

    /// Likewise for several actions.
    pub fn explain_each(&self, user: &Principal, tools: &[String]) -> Result<Vec<Explanation>> {
        let access = self.access_of(user)?;
        Ok(tools.iter().map(|tool| explain(&access, tool)).collect())
    }

    /// `user` as [`caller`](Self::caller) makes it, among the apps that this admin sees.
    fn access_of(&self, user: &Principal) -> Result<AccessContext> {
        let access = AccessContext::new(&self.endpoint.runtime, &self.caller(user)?.into());
        let access = access.map_err(|error| AdminError::Forbidden(error.message))?;
        Ok(AccessContext { snapshot: self.snapshot()?, ..access })
    }

    /// What it may see of the current state, if the right still holds in it.
    fn view(&self) -> Result<Arc<View>> {
        let whole = self.endpoint.runtime.snapshot.load_full();
        if let Some(caller) = &self.caller {
            let (now, is_read_only) = self.endpoint.admin_reach(caller)?;
            let is_demoted = is_read_only && !self.is_read_only;
            if is_demoted || !now.covers(&self.reach) || !authority_of(&now).may_undo(self.authority) {
                return Err(AdminError::Forbidden("your admin right no longer reaches so far".to_owned()));
            }
        }
        let (Authority::Tenant, Some(tenant), Some(caller)) =
            (self.authority, self.reach.tenant(), &self.caller)
        else {
            return Ok(Arc::new(View::of_cluster(whole, self.reach.clone())));
        };
        let mut last = self.last_view.lock();
        last.take_if(|view| !Arc::ptr_eq(&view.whole, &whole));
        Ok(last.get_or_insert_with(|| Arc::new(View::of_tenant(whole, tenant, caller))).clone())
    }

    fn snapshot(&self) -> Result<Arc<Snapshot>> {
        Ok(self.view()?.snapshot.clone())
    }

    fn record(&self, app: &Slug) -> Result<Arc<AppRecord>> {
        self.snapshot()?.apps.get(app).cloned().ok_or_else(|| AdminError::UnknownApp(app.clone()))
    }

    fn require(&self, reach: &Reach) -> Result<()> {
        match self.reach.tenant() {
            Some(own) if !self.reach.covers(reach) => {
                Err(AdminError::Forbidden(format!("this reaches beyond the tenant {own}")))
            }
            _ => Ok(()),
        }
    }

    /// Every change asks this first.
    fn require_change(&self) -> Result<()> {
        if self.is_read_only {
            return Err(AdminError::Forbidden("an auditor can read, and change nothing".to_owned()));
        }
        self.view().map(drop)
    }

    /// Whether it may take away what was set on this authority.
    fn may_undo(&self, set_by: Authority) -> bool {
        !self.is_read_only && self.authority.may_undo(set_by)
    }

    async fn commit(&self, changes: impl Into<Vec<Change>>) -> Result<Vec<Outcome>> {
        self.require_change()?;
        let changes = changes.into();
        let preceding = self.preceding(&changes).await?;
        let skipped = preceding.len();
        let mut committed =
            self.store.commit_as(&self.actor, self.authority, [preceding, changes].concat()).await?;
        self.endpoint.runtime.catch_up().await?;
        Ok(committed.outcomes.split_off(skipped))
    }

    async fn change(&self, changes: impl Into<Vec<Change>>) -> Result<bool> {
        Ok(self.commit(changes).await?.iter().any(|outcome| *outcome != Outcome::Unchanged))
    }
}

//! Administration. The command line, the console and `mullion_admin` all use these operations.

mod access;
mod apps;
mod checks;
mod keys;

use std::sync::Arc;

use mullion_access::{Consent, Principal, Reach, Slug, Tenant};
use mullion_store::{Actor, AuditFilter, AuditRecord, Change, Outcome, Store};

pub use self::access::Listed;
pub use self::keys::{KeyInfo, NewKey};
use crate::catalogue::{AppRecord, Snapshot};
use crate::decision::AccessContext;
use crate::{Caller, Endpoint, Explanation};

/// The right to administer the cluster or one tenant. It is checked again for each operation.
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
    Store(#[from] mullion_store::Error),
}

type Result<T, E = AdminError> = std::result::Result<T, E>;

impl Endpoint {
    /// `caller`'s admin right, as far as it reaches.
    pub fn admin(&self, caller: &Caller) -> Result<Admin> {
        let reach = self.admin_reach(caller)?;
        Ok(Admin { caller: Some(caller.clone()), actor: caller.actor(), reach, ..self.operator("", None)? })
    }

    /// The right of whoever runs the program, over the whole cluster.
    ///
    /// The audit log gets the `channel`, such as `cli`, and the OS user.
    pub fn operator(&self, channel: &str, os_user: Option<&str>) -> Result<Admin> {
        let store = self.runtime.store.clone().ok_or(AdminError::NoStore)?;
        let mut actor = Actor::new("operator", channel);
        actor.os_user = os_user.map(str::to_owned);
        Ok(Admin { endpoint: self.clone(), store, caller: None, actor, reach: Reach::Cluster })
    }

    fn admin_reach(&self, caller: &Caller) -> Result<Reach> {
        let access = AccessContext::new(&self.runtime, &caller.clone().into());
        let reach = access.map_err(|error| AdminError::Forbidden(error.message))?.admin_reach();
        reach.ok_or_else(|| AdminError::Forbidden("this takes the admin right".to_owned()))
    }
}

impl Admin {
    /// Where its changes count, and what its lists show.
    pub fn reach(&self) -> &Reach {
        &self.reach
    }

    /// The same right, confined to one tenant.
    pub fn within(self, tenant: Tenant) -> Result<Self> {
        let reach = Reach::Tenant(tenant);
        self.require(&reach)?;
        Ok(Self { reach, ..self })
    }

    /// `user` as a caller, or a group as if it were one, to see what it sees: in this admin's tenant, or else in its own.
    pub fn caller(&self, user: &Principal) -> Result<Caller> {
        let by_token = self.snapshot()?.host.verifier.as_ref().and_then(|verifier| verifier.tenant_of(user));
        let caller = self.endpoint.user(user).unwrap_or_else(|| Caller::new(user.clone()));
        Ok(match self.reach.tenant().cloned().or(by_token) {
            Some(tenant) => caller.in_tenant(tenant),
            None => caller,
        })
    }

    /// Says why the action with this flat name is offered to `user` or withheld.
    pub fn explain(&self, user: &Principal, tool: &str) -> Result<Explanation> {
        self.endpoint.explain(&self.caller(user)?, tool).map_err(|error| AdminError::Forbidden(error.message))
    }

    /// The last `limit` records within reach that match, newest first.
    pub async fn audit(&self, mut filter: AuditFilter, limit: u32) -> Result<Vec<AuditRecord>> {
        self.snapshot()?;
        if let Some(asked) = filter.tenant.clone() {
            self.require(&Reach::Tenant(asked))?;
        }
        filter.tenant = self.reach.tenant().cloned().or(filter.tenant);
        if let Some(audit) = &self.endpoint.runtime.audit {
            audit.flush().await;
        }
        Ok(self.store.audit(&filter, limit).await?)
    }

    /// The current state, if the right still holds in it.
    fn snapshot(&self) -> Result<Arc<Snapshot>> {
        if let Some(caller) = &self.caller
            && !self.endpoint.admin_reach(caller)?.covers(&self.reach)
        {
            return Err(AdminError::Forbidden("your admin right no longer reaches so far".to_owned()));
        }
        Ok(self.endpoint.runtime.snapshot.load_full())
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

    async fn commit(&self, changes: impl Into<Vec<Change>>) -> Result<Vec<Outcome>> {
        self.snapshot()?;
        let committed = self.store.commit(&self.actor, changes).await?;
        self.endpoint.runtime.catch_up().await?;
        Ok(committed.outcomes)
    }

    async fn change(&self, changes: impl Into<Vec<Change>>) -> Result<bool> {
        Ok(self.commit(changes).await?.iter().any(|outcome| *outcome != Outcome::Unchanged))
    }
}

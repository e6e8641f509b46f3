//! Who is signed in. It is worked out afresh for each request.

use axum::Extension;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use mullion::access::Tenant;
use mullion::{Address, Admin, Caller, TokenError};
use mullion_oidc::{Identity, MAX_SESSION, TokenMismatch, issuer_of};

use crate::notice::Notice;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::session::{Login, SignInMethod};
use crate::state::{ConsoleState, SharedState};

/// Whom a key or an access token stands for.
pub(crate) struct Authenticated {
    pub caller: Caller,
    /// Set for a user of an issuer that signs people in to the console.
    pub identity: Option<Identity>,
    /// Set if the token could allow more than the tokens of the user's clients do.
    pub mismatch: Option<TokenMismatch>,
}

impl Authenticated {
    /// The endpoint makes the caller, just as it does for a client that sends `token`.
    pub async fn by(
        state: &ConsoleState,
        request: &Parts,
        token: &str,
        tenant: Option<&Tenant>,
    ) -> Result<Self, TokenError> {
        let caller = state.endpoint.sign_in_request(request, token, tenant).await?;
        let issuers = (state.issuers)()
            .filter(|issuers| issuers.sign_in_choices().any(|url| issuer_of(caller.user()) == Some(url)));
        let Some(issuers) = issuers else { return Ok(caller.into()) };
        let identity = issuers.identify(token).await?;
        Ok(Self {
            caller,
            mismatch: issuers.check_against_clients(&identity).err(),
            identity: Some(identity),
        })
    }
}

impl From<Caller> for Authenticated {
    fn from(caller: Caller) -> Self {
        Self { caller, identity: None, mismatch: None }
    }
}

/// Marks the answer to a request that needs a session and has none.
#[derive(Clone)]
pub(crate) struct NotSignedIn;

pub(crate) struct Viewer {
    pub caller: Caller,
    /// What to call the user on a page.
    pub name: String,
    pub csrf: String,
    pub session_id: String,
    pub is_from_issuer: bool,
    /// False if the host lets anyone in as this user.
    pub has_credential: bool,
    /// The tenant, if the user named one.
    pub chosen_tenant: Option<Tenant>,
    /// Those that an issuer's user can switch to.
    pub other_tenants: Vec<Tenant>,
    /// What the change that led to this page has to say.
    pub notices: Vec<Notice>,
    admin: Option<Admin>,
}

impl Viewer {
    pub async fn of(state: &ConsoleState, request: &Parts) -> Result<Option<Self>, Problem> {
        Self::in_tenant(state, request, None).await
    }

    /// The viewer in `asked`, if it may choose that, or else in the tenant of its session.
    pub async fn in_tenant(
        state: &ConsoleState,
        request: &Parts,
        asked: Option<Tenant>,
    ) -> Result<Option<Self>, Problem> {
        let Some(session) = state.sessions.read(request) else { return Ok(None) };
        let Some(Login { token, user, tenant, method }) = &session.login else { return Ok(None) };
        let Some(listed_in) = state.sessions.tenant(&session).await? else { return Ok(None) };
        let tenant = asked.or_else(|| tenant.clone());
        let authenticated = match method {
            SignInMethod::Host => {
                state.fixed_caller.clone().map(|caller| caller.with_address(Address::of(request)).into())
            }
            _ => match Authenticated::by(state, request, token, tenant.as_ref()).await {
                Err(error @ TokenError::Unavailable(_)) => return Err(error.into()),
                checked => checked.ok(),
            },
        };
        let Some(Authenticated { mut caller, identity, mismatch }) = authenticated else { return Ok(None) };
        // A config can give the same key to another user, and a token outlives the removal of its user.
        let was_removed = state.endpoint.removed_at(&caller).is_some_and(|time| time >= session.started());
        let is_same_user = caller.principal() == user && !was_removed;
        // An edit has moved the user. Its open forms, and the admins who can end the session, are the old tenant's.
        let has_switched = identity.as_ref().is_some_and(|it| it.other_tenants.contains(&listed_in));
        let has_moved = tenant.is_none() && *caller.tenant_id() != listed_in && !has_switched;
        if !is_same_user || has_moved || identity.is_some() && session.age() >= MAX_SESSION {
            return Ok(None);
        }
        if let Some(mismatch) = mismatch {
            // Other replicas may not have seen the client's token.
            state.sessions.end(&session).await?;
            return Err(mismatch.into());
        }
        let mut name = caller.user().to_owned();
        if let SignInMethod::Issuer { display_name } = method {
            if identity.is_none() {
                return Ok(None);
            }
            name = display_name.clone().unwrap_or(name);
            caller = caller.via("console", None);
            if let Some(name) = display_name {
                caller = caller.with_name(name);
            }
        }
        let identity = identity.and_then(|identity| identity.in_tenant(caller.tenant_id()));
        let caller = caller.with_channel("console");
        Ok(Some(Self {
            notices: request.extensions.get().cloned().unwrap_or_default(),
            name,
            is_from_issuer: issuer_of(caller.user()).is_some(),
            has_credential: *method != SignInMethod::Host,
            admin: state.endpoint.admin(&caller).ok(),
            caller,
            session_id: session.id().to_owned(),
            csrf: session.csrf,
            chosen_tenant: tenant,
            other_tenants: identity.map(|identity| identity.other_tenants).unwrap_or_default(),
        }))
    }

    pub fn is_admin(&self) -> bool {
        self.admin.is_some()
    }

    pub fn is_auditor(&self) -> bool {
        self.admin.as_ref().is_some_and(Admin::is_read_only)
    }

    pub fn is_cluster_admin(&self) -> bool {
        self.admin.as_ref().is_some_and(|admin| admin.reach().tenant().is_none())
    }

    /// The viewer's admin right, confined to `tenant` if there is one.
    pub fn admin(&self, tenant: Option<Tenant>) -> Result<Admin, Problem> {
        let admin =
            self.admin.clone().ok_or_else(|| Problem::forbidden("this page takes the admin right"))?;
        match tenant {
            Some(tenant) => Ok(admin.within(tenant)?),
            None => Ok(admin),
        }
    }
}

impl FromRequestParts<SharedState> for Viewer {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, state: &SharedState) -> Result<Self, Response> {
        let viewer = Self::of(state, request).await.map_err(IntoResponse::into_response)?;
        let sign_in = || PageUrl::new("/console/sign-in").with("next", PageUrl::of(request)).redirect();
        viewer.ok_or_else(|| (Extension(NotSignedIn), sign_in()).into_response())
    }
}

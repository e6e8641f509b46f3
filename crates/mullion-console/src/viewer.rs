//! Who is signed in. It is worked out afresh for each request.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use mullion::access::Tenant;
use mullion::{Admin, Caller, TokenError};
use mullion_oidc::{Identity, issuer_of};

use crate::Console;
use crate::address::Address;
use crate::problem::Problem;
use crate::session::{Session, Stage};

pub(crate) struct Viewer {
    pub caller: Caller,
    /// What to call the user on a page.
    pub name: String,
    pub csrf: String,
    pub is_from_issuer: bool,
    /// The tenant, if the user named one.
    pub chosen_tenant: Option<Tenant>,
    /// Those that an issuer's user can switch to.
    pub other_tenants: Vec<Tenant>,
    right: Option<Admin>,
}

impl Viewer {
    pub async fn of(console: &Console, request: &Parts) -> Result<Option<Self>, Problem> {
        Self::in_tenant(console, request, None).await
    }

    /// The viewer in `asked`, if it may choose that, or else in the tenant of its session.
    pub async fn in_tenant(
        console: &Console,
        request: &Parts,
        asked: Option<Tenant>,
    ) -> Result<Option<Self>, Problem> {
        let Some(Session { csrf, stage }) = Session::read(console, request) else { return Ok(None) };
        let endpoint = &console.0.endpoint;
        let (caller, name, chosen_tenant, other_tenants) = match stage {
            Stage::Bearer { token, tenant } => {
                let tenant = asked.or(tenant);
                match endpoint.sign_in(&token, tenant.as_ref()).await {
                    Ok(caller) => (caller, None, tenant, Vec::new()),
                    Err(error @ TokenError::Unavailable(_)) => return Err(error.into()),
                    Err(_) => return Ok(None),
                }
            }
            Stage::Vouched { identity, tenant } => {
                let tenant = asked.or(tenant);
                let counts = (console.0.issuers)().is_some_and(|issuers| issuers.still_vouch_for(&identity));
                let identity = tenant.iter().try_fold(identity, Identity::in_tenant).filter(|_| counts);
                let Some(identity) = identity else { return Ok(None) };
                let caller = identity.caller().via("console", None).until(identity.expires);
                (caller, identity.name, tenant, identity.other_tenants)
            }
            _ => return Ok(None),
        };
        Ok(Some(Self {
            name: name.unwrap_or_else(|| caller.user().to_owned()),
            is_from_issuer: issuer_of(caller.user()).is_some(),
            right: endpoint.admin(&caller).ok(),
            caller,
            csrf,
            chosen_tenant,
            other_tenants,
        }))
    }

    pub fn is_admin(&self) -> bool {
        self.right.is_some()
    }

    pub fn is_cluster_admin(&self) -> bool {
        self.right.as_ref().is_some_and(|admin| admin.reach().tenant().is_none())
    }

    /// The viewer's admin right, confined to `tenant` if there is one.
    pub fn admin(&self, tenant: Option<Tenant>) -> Result<Admin, Problem> {
        let admin =
            self.right.clone().ok_or_else(|| Problem::forbidden("this page takes the admin right"))?;
        Ok(tenant.into_iter().try_fold(admin, Admin::within)?)
    }
}

impl FromRequestParts<Console> for Viewer {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, console: &Console) -> Result<Self, Response> {
        let viewer = Self::of(console, request).await.map_err(IntoResponse::into_response)?;
        let sign_in = || Address::new("/console/sign-in").with("next", Address::of(request)).redirect();
        viewer.ok_or_else(|| sign_in().into_response())
    }
}

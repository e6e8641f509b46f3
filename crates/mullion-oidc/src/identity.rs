//! Who a token says its holder is, in Mullion's names.

use std::time::SystemTime;

use mullion::access::{Principal, Tenant};
use mullion::{Caller, TokenError, Verified};
use serde::{Deserialize, Serialize};

use crate::claims::{Claims, invalid};
use crate::{IssuerSettings, admission, urls};

/// Separates the issuer from the subject in a user's id. No issuer's URL holds it, so no two users share an id.
const SEPARATOR: char = '#';
/// Where RFC 9068, OpenID Connect, Okta and Entra's v1 tokens name the client.
const CLIENT_CLAIMS: [&str; 4] = ["client_id", "azp", "cid", "appid"];

/// The issuer's URL, if `id` has the shape of an issuer's user: `ISSUER#SUBJECT`.
///
/// A host must give no local user an id of this shape.
///
/// ```
/// use mullion_oidc::issuer_of;
///
/// assert_eq!(issuer_of("https://login.example.com#248289761001"), Some("https://login.example.com"));
/// assert_eq!(issuer_of("support-bot#2"), None);
/// ```
pub fn issuer_of(id: &str) -> Option<&str> {
    let (issuer, subject) = id.split_once(SEPARATOR)?;
    (!subject.is_empty() && urls::parse_issuer(issuer).is_ok()).then_some(issuer)
}

pub(crate) fn user_id(issuer: &str, subject: &str) -> String {
    format!("{issuer}{SEPARATOR}{subject}")
}

/// A user of an issuer, as a verified token describes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Identity {
    /// `ISSUER#SUBJECT`.
    pub user: Principal,
    /// What to call the user on a page. The user may have chosen it, so nothing is decided by it.
    pub name: Option<String>,
    /// The groups that the issuer puts the user in, with the issuer's prefix, sorted.
    pub groups: Vec<Principal>,
    /// The tenant that the user acts in, unless it chooses another.
    pub tenant: Tenant,
    /// The other tenants that it may choose.
    pub other_tenants: Vec<Tenant>,
    /// All of the token's claims, which guards can take arguments from.
    #[serde(skip)]
    pub claims: serde_json::Map<String, serde_json::Value>,
    /// When the token expires.
    pub expires: SystemTime,
    /// When the token was issued, if it says.
    pub(crate) issued: Option<SystemTime>,
    /// The OAuth client that the token was issued to, if it says.
    pub(crate) client: Option<String>,
    /// The claim that should have named the groups, if the issuer left it out.
    pub(crate) missing_groups_claim: Option<String>,
}

impl Identity {
    /// The user as a caller, in its first tenant.
    pub fn caller(&self) -> Caller {
        let caller = Caller::new(self.user.clone())
            .in_tenant(self.tenant.clone())
            .in_groups(self.groups.iter().cloned())
            .with_claims(self.claims.clone());
        match &self.name {
            Some(name) => caller.with_name(name),
            None => caller,
        }
    }

    /// What the endpoint is told of a token, which may belong to a `grant`.
    pub(crate) fn verified(self, grant: Option<&str>) -> Verified {
        let caller = grant.map_or_else(|| self.caller(), |grant| self.caller().with_grant(grant));
        let verified = Verified::new(caller, self.expires).may_choose(self.other_tenants);
        match self.missing_groups_claim {
            Some(claim) => verified.with_warning(&format!(
                "the issuer sent no claim {claim}, so the user has none of its groups"
            )),
            None => verified,
        }
    }

    /// The same user with `tenant` first, if it may act there.
    pub fn in_tenant(mut self, tenant: &Tenant) -> Option<Self> {
        if let Some(other) = self.other_tenants.iter_mut().find(|other| *other == tenant) {
            std::mem::swap(other, &mut self.tenant);
        }
        (self.tenant == *tenant).then_some(self)
    }

    pub(crate) fn read(
        claims: &Claims,
        issuer: &IssuerSettings,
        expires: SystemTime,
    ) -> Result<Self, TokenError> {
        let subject = claims.text("sub").filter(|subject| !subject.is_empty());
        let subject = subject.ok_or_else(|| invalid("the token names no subject"))?;
        let user = Principal::user(&user_id(&issuer.url, subject)).map_err(|_| {
            invalid("the subject is too long, ends with a space or holds a control character")
        })?;
        admission::check(claims, issuer)?;
        let (tenant, other_tenants) = match &issuer.tenant_claim {
            Some(claim) => tenants(claims, claim)?,
            None => (issuer.tenant.clone().unwrap_or_default(), Vec::new()),
        };
        let groups = groups(claims, issuer)?;
        Ok(Self {
            user,
            name: display_name(claims),
            claims: claims.all().clone(),
            groups,
            tenant,
            other_tenants,
            expires,
            issued: claims.time("iat")?,
            missing_groups_claim: Some(&issuer.groups_claim)
                .filter(|claim| !claim.is_empty() && !claims.has(claim))
                .cloned(),
            client: CLIENT_CLAIMS.into_iter().find_map(|claim| claims.text(claim)).map(str::to_owned),
        })
    }
}

pub(crate) fn display_name(claims: &Claims) -> Option<String> {
    ["name", "preferred_username", "email", "login"]
        .into_iter()
        .find_map(|claim| claims.text(claim).filter(|name| !name.trim().is_empty()))
        .map(|name| name.replace(char::is_control, " "))
}

fn groups(claims: &Claims, issuer: &IssuerSettings) -> Result<Vec<Principal>, TokenError> {
    let claim = &issuer.groups_claim;
    if claim.is_empty() {
        return Ok(Vec::new());
    }
    // The user has groups that the token does not list. Taken as none, they would escape the denies on them.
    let is_elsewhere =
        claims.has(&format!("_claim_names.{claim}")) || claim == "groups" && claims.has("hasgroups");
    if is_elsewhere {
        return Err(invalid(format!("the issuer left the claim {claim} out of the token, as too long")));
    }
    // No rule can name a group whose name is not valid, so nothing is lost with it.
    let names = claims.list(claim)?.into_iter().filter(|name| !name.is_empty());
    let mut groups: Vec<_> =
        names.filter_map(|name| Principal::group(&format!("{}{name}", issuer.prefix())).ok()).collect();
    groups.sort_unstable();
    groups.dedup();
    Ok(groups)
}

fn tenants(claims: &Claims, claim: &str) -> Result<(Tenant, Vec<Tenant>), TokenError> {
    let mut tenants = claims.list(claim)?.into_iter().map(|name| {
        name.parse().map_err(|_| invalid(format!("the claim {claim} holds a name that no tenant can have")))
    });
    let first =
        tenants.next().ok_or_else(|| invalid(format!("the token names no tenant in the claim {claim}")))?;
    Ok((first?, tenants.collect::<Result<_, _>>()?))
}

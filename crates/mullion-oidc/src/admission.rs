//! Which of an issuer's users are let in at all.

use mullion::TokenError;

use crate::IssuerSettings;
use crate::claims::{Claims, invalid};

/// The claim that an `organizations_endpoint` fills.
pub(crate) const ORGANIZATIONS: &str = "organizations";

pub(crate) fn check(claims: &Claims, issuer: &IssuerSettings) -> Result<(), TokenError> {
    if !issuer.email_domains.is_empty() {
        check_email(claims, &issuer.email_domains)?;
    }
    for (claim, allowed) in &issuer.require {
        if !claims.has(claim) {
            return Err(invalid(format!("the user has no claim {claim}, which is required")));
        }
        // A code host takes an organization's name in any letter case.
        let ignores_case = claim == ORGANIZATIONS && issuer.organizations_endpoint.is_some();
        let is_allowed = |value: &&str| {
            allowed.iter().any(|it| it == value || ignores_case && it.eq_ignore_ascii_case(value))
        };
        if !claims.list(claim)?.iter().any(is_allowed) {
            return Err(invalid(format!("the user's claim {claim} has none of the required values")));
        }
    }
    Ok(())
}

/// The claims by which `issuer`'s users get in, and get their rights.
pub(crate) fn deciding_claims(issuer: &IssuerSettings) -> impl Iterator<Item = &str> {
    let named =
        issuer.require.keys().chain(&issuer.tenant_claim).chain([&issuer.groups_claim]).map(String::as_str);
    named.chain(["email", "email_verified"].into_iter().filter(|_| !issuer.email_domains.is_empty()))
}

fn check_email(claims: &Claims, domains: &[String]) -> Result<(), TokenError> {
    let address = claims.text("email").and_then(|address| address.rsplit_once('@'));
    let (_, domain) = address.ok_or_else(|| invalid("the user has no claim email, which is required"))?;
    // Some issuers write it as a string.
    if !claims.all().get("email_verified").is_some_and(|verified| verified == true || verified == "true") {
        return Err(invalid("the issuer has not verified the user's e-mail address (email_verified)"));
    }
    if !domains.iter().any(|allowed| allowed.eq_ignore_ascii_case(domain)) {
        return Err(invalid("the user's e-mail address is at a domain that is not admitted"));
    }
    Ok(())
}

//! The authorization server's answer, which a browser brings.

use serde::Deserialize;

use super::discovery::AuthorizationServer;
use super::error::{Result, failed};

/// What the browser comes back with.
#[derive(Deserialize)]
pub struct Callback {
    #[serde(default)]
    pub state: String,
    pub code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

impl Callback {
    /// The code, if the answer is from `server` (RFC 9207). An error from anywhere else is not shown.
    pub(super) fn code(&self, server: &AuthorizationServer) -> Result<&str> {
        let expected = server.issuer.as_deref().or(server.location.as_deref()).unwrap_or("none");
        match self.iss.as_deref() {
            Some(issuer) if !is_issuer(expected, issuer) => {
                return Err(failed(format!(
                    "the answer is from the issuer {issuer}, and not from {expected}"
                )));
            }
            None if server.authorization_response_iss_parameter_supported == Some(true) => {
                return Err(failed("the answer does not name its issuer, which this server's answers do"));
            }
            _ => {}
        }
        match (self.error.as_deref(), &self.code) {
            (None, Some(code)) => Ok(code),
            (None, None) => Err(failed("the authorization server gave no code")),
            (Some("access_denied"), _) => Err(failed("access was denied")),
            (Some(error), _) => {
                let description = self.error_description.as_deref().unwrap_or("it gave no reason");
                Err(failed(format!("the authorization server answered {error}: {description}")))
            }
        }
    }
}

/// Entra's metadata for many tenants has a placeholder in its issuer.
fn is_issuer(expected: &str, issuer: &str) -> bool {
    let Some((start, end)) = expected.split_once("{tenantid}") else { return issuer == expected };
    issuer
        .strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(end))
        .is_some_and(|tenant| !tenant.contains('/'))
}

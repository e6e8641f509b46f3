//! A login, as it is stored.

use serde::{Deserialize, Serialize};

use super::clock::unix_time;
use super::oauth::{Registration, Tokens};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    /// Differs for each login, and stays through its refreshes.
    #[serde(rename = "name")]
    pub id: String,
    /// The URL that it was issued for. It is sent to no other.
    pub upstream: String,
    pub registration: Registration,
    pub tokens: Tokens,
    /// Until when one replica alone may refresh it. A server that sees a refresh token twice may end the login.
    pub claimed_until: u64,
}

impl Grant {
    pub fn is_usable_at(&self, upstream: &str) -> bool {
        self.upstream == upstream && self.tokens.are_usable()
    }

    pub fn is_being_refreshed(&self) -> bool {
        self.claimed_until > unix_time()
    }

    /// What a server's error must not repeat.
    pub fn secrets(&self) -> [Option<&str>; 3] {
        [self.tokens.access_token(), self.tokens.refresh_token(), self.registration.client_secret.as_deref()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_of_the_first_release_is_read() {
        let stored = r#"{"name":"n","upstream":"https://a.example/mcp","claimed_until":0,
            "registration":{"issuer":"https://id.example","client_id":"c","client_secret":null,"redirect":"https://b.example/"},
            "tokens":{"client_id":"c","granted_scopes":["read"],"token_received_at":1,"issuer":"https://id.example",
            "token_response":{"access_token":"a","token_type":"bearer","expires_in":60,"refresh_token":"r"}}}"#;
        let grant: Grant = serde_json::from_str(stored).unwrap();
        assert!(grant.is_usable_at("https://a.example/mcp") && grant.tokens.need_refresh());
        assert_eq!(grant.secrets(), [Some("a"), Some("r"), None]);
        assert_eq!(grant.tokens.scopes, ["read"]);
    }
}

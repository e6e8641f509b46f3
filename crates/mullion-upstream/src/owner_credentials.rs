//! Credentials that differ from one instance to the next.

use std::sync::Arc;

use mullion::Caller;
use mullion::provider::{BoxFuture, Json};
use mullion_wire::client::Credentials;

use crate::isolation::Isolation;

/// Says which credentials an instance runs with. An error means that this cannot be known just now.
pub(crate) trait CredentialResolver: Send + Sync {
    /// The least isolation that keeps one owner's credentials from another.
    fn isolation(&self) -> Isolation;

    fn for_caller<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<CredentialLookup, String>>;

    fn for_listing(&self) -> BoxFuture<'_, Result<CredentialLookup, String>>;

    /// Learns that they are for a plain HTTP API, which must not be spoken to as an MCP server.
    fn note_http_api(&self);

    /// The tools to offer while nobody's credentials can list them.
    fn pinned_tools(&self) -> BoxFuture<'_, Option<Vec<Json>>>;
}

#[cfg_attr(not(feature = "credentials"), expect(dead_code))]
pub(crate) enum CredentialLookup {
    Found(OwnerCredentials),
    /// Says what to do about it.
    Missing(String),
}

/// What one owner's instance has besides the upstream's own settings.
#[derive(Clone, Default)]
pub(crate) struct OwnerCredentials {
    /// For those that list: whose they are, since placeholders must name the same tenant and user.
    pub listing_as: Option<Caller>,
    pub env: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    pub query: Vec<(String, String)>,
    /// The secrets in `env`, `headers` and `query`.
    pub secrets: Vec<String>,
    /// Headers that change, and the name of the login that they come from.
    pub login: Option<(String, Arc<dyn Credentials>)>,
    /// Is told when the service refuses the secrets.
    pub refusal_watch: Option<Arc<dyn Credentials>>,
}

/// Two are equal if one instance can serve both.
impl PartialEq for OwnerCredentials {
    fn eq(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.login.as_ref().map(|(name, _)| name));
        (&self.env, &self.headers, &self.query, ours) == (&other.env, &other.headers, &other.query, theirs)
    }
}

//! Users' own accounts at upstream servers.

use futures_util::future::BoxFuture;
use mullion::Caller;
use mullion::access::Slug;
use url::Url;

/// Where the console learns of each user's own accounts at upstream servers.
///
/// An error's text is shown to that user, so it must hold no secret.
pub trait Connections: Send + Sync + 'static {
    /// The apps that `caller` may use with an account of its own. It must name no app that is withheld from it,
    /// unless it has connected one there.
    fn list<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<Vec<Connection>, String>>;

    /// Forgets `caller`'s credential for `app`.
    fn disconnect<'a>(&'a self, caller: &'a Caller, app: &'a Slug) -> BoxFuture<'a, Result<(), String>>;
}

/// One user's account for one app.
#[derive(Debug, Clone)]
#[must_use]
pub struct Connection {
    pub(crate) app: Slug,
    pub(crate) state: ConnectionState,
    pub(crate) link: Option<Url>,
    pub(crate) lists_tools: bool,
    pub(crate) awaits_admin: bool,
}

/// Whether calls can be made with a user's own account.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConnectionState {
    /// They can.
    Connected,
    /// The user has no credential for the app.
    NotConnected,
    /// What is stored has expired or is not all that the app needs, and the user must connect again.
    Incomplete,
    /// The service does not accept what is stored, and the user must replace it.
    Refused,
    /// What is stored was sealed under another server secret, which an operator must put back.
    Locked,
}

impl Connection {
    /// An account with no link.
    pub fn new(app: Slug, state: ConnectionState) -> Self {
        Self { app, state, link: None, lists_tools: false, awaits_admin: false }
    }

    /// Says that this account lists the app's tools for everyone.
    pub fn lists_tools(self, lists_tools: bool) -> Self {
        Self { lists_tools, ..self }
    }

    /// Says that the app has no tools until an admin connects an account that lists them.
    pub fn awaits_admin(self, awaits_admin: bool) -> Self {
        Self { awaits_admin, ..self }
    }

    /// Sets where the user's browser goes to connect. Only an `http` or `https` URL is shown.
    pub fn link(self, url: Url) -> Self {
        Self { link: matches!(url.scheme(), "http" | "https").then_some(url), ..self }
    }
}

//! The credentials that an HTTP server is sent.

use futures_util::future::BoxFuture;
use http::HeaderMap;

use super::challenge::Challenge;

/// Gives the headers that a server wants on every request.
pub trait Credentials: Send + Sync + 'static {
    /// The headers, or a reason that is safe to show.
    fn headers(&self) -> BoxFuture<'_, Result<HeaderMap, String>>;

    /// Called when a 401 or 403 has a challenge, before [`Self::refresh`]. An error fails the request with its text.
    fn challenged<'a>(&'a self, _challenge: &'a Challenge) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// Called with the headers that got a 401. On true the request is made once more, with new [`Self::headers`].
    /// On false the 401 stands, and an error takes its place.
    fn refresh<'a>(&'a self, _refused: &'a HeaderMap) -> BoxFuture<'a, Result<bool, String>> {
        Box::pin(async { Ok(false) })
    }
}

impl Credentials for HeaderMap {
    fn headers(&self) -> BoxFuture<'_, Result<HeaderMap, String>> {
        Box::pin(async { Ok(self.clone()) })
    }
}

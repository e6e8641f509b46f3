//! The cookies of one connection. A load balancer sets one to keep a session on the node that has it.
//!
//! A connection never leaves its origin, so a cookie's `Domain` and `Secure` decide nothing.

use cookie::Cookie;
use cookie::time::OffsetDateTime;
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use url::Url;

/// What RFC 6265 asks a client to hold for one domain. Past it the oldest is dropped.
const MAX_COOKIES: usize = 50;
const MAX_COOKIE_BYTES: usize = 4096;

#[derive(Default)]
pub(crate) struct CookieJar(Mutex<Vec<Cookie<'static>>>);

impl CookieJar {
    /// Keeps the cookies that a response sets.
    pub fn store(&self, response: &HeaderMap) {
        for header in response.get_all(SET_COOKIE).iter().filter(|header| header.len() <= MAX_COOKIE_BYTES) {
            let Ok(Ok(cookie)) = header.to_str().map(Cookie::parse) else { continue };
            let mut cookie = cookie.into_owned();
            if let Some(max_age) = cookie.max_age() {
                cookie.set_expires(OffsetDateTime::now_utc().checked_add(max_age));
            }
            let mut cookies = self.0.lock();
            cookies.retain(|old| (old.name(), old.path()) != (cookie.name(), cookie.path()));
            if cookies.len() >= MAX_COOKIES {
                cookies.remove(0);
            }
            cookies.push(cookie);
        }
    }

    /// Adds the cookies for `url` to a request. One that the request already has keeps its value.
    pub fn add_to(&self, url: &Url, request: &mut HeaderMap) {
        let mut cookies = self.0.lock();
        cookies.retain(|cookie| cookie.expires_datetime().is_none_or(|end| end > OffsetDateTime::now_utc()));
        if cookies.is_empty() {
            return;
        }
        let configured = request.get_all(COOKIE).iter().filter_map(|header| header.to_str().ok());
        let mut pairs: Vec<String> = configured.map(str::to_owned).collect();
        let configured: Vec<_> = Cookie::split_parse(pairs.join("; ")).flatten().collect();
        for cookie in cookies.iter().filter(|cookie| is_for(cookie, url)) {
            if configured.iter().all(|other| other.name() != cookie.name()) {
                pairs.push(cookie.stripped().to_string());
            }
        }
        if let Ok(header) = HeaderValue::try_from(pairs.join("; "))
            && !header.is_empty()
        {
            request.insert(COOKIE, header);
        }
    }
}

/// A cookie with no `Path` goes everywhere: HTTP+SSE sets it on one path and needs it on another.
fn is_for(cookie: &Cookie<'_>, url: &Url) -> bool {
    let path = cookie.path().filter(|path| path.starts_with('/')).unwrap_or_default().trim_end_matches('/');
    url.path().strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cookies_are_replaced_expired_scoped_and_added_to_configured_ones() {
        let jar = CookieJar::default();
        for header in [
            "node=a; Path=/; HttpOnly",
            "node=b; Path=/; Max-Age=99999999999999999999",
            "gone=1",
            "gone=; Max-Age=0",
            "old=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT",
            "other=1; Path=/mc",
            "own=1; Path=/mcp",
            "key=theirs",
            "nonsense",
        ] {
            jar.store(&HeaderMap::from_iter([(SET_COOKIE, header.parse().unwrap())]));
        }
        let mut request = HeaderMap::from_iter([(COOKIE, "key=ours".parse().unwrap())]);
        jar.add_to(&"https://example.com/mcp".parse().unwrap(), &mut request);
        assert_eq!(request[COOKIE], "key=ours; node=b; own=1");
    }
}

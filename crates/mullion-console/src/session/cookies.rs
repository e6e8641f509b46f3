//! One value in several cookies. A browser keeps 4,096 bytes a cookie, and a token with many groups is larger.

use axum::http::HeaderName;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::response::AppendHeaders;
use cookie::time::Duration;
use cookie::{Cookie, CookieJar, SameSite};

use crate::problem::Problem;

const CHUNK_BYTES: usize = 3900;
const MAX_CHUNKS: usize = 5;

pub(crate) type SetCookies = AppendHeaders<Vec<(HeaderName, String)>>;

pub(super) struct ChunkedCookie {
    jar: CookieJar,
    is_secure: bool,
}

impl ChunkedCookie {
    pub fn new(request: &Parts, is_secure: bool) -> Self {
        let mut jar = CookieJar::new();
        for header in request.headers.get_all(COOKIE) {
            for cookie in Cookie::split_parse(String::from_utf8_lossy(header.as_bytes())).flatten() {
                jar.add_original(cookie.into_owned());
            }
        }
        Self { jar, is_secure }
    }

    pub fn value(&self) -> String {
        (0..MAX_CHUNKS).map_while(|index| self.jar.get(&self.name(index))).map(Cookie::value).collect()
    }

    /// The headers that set the value, and remove the chunks that it does not need.
    pub fn set(&self, value: &str, max_age_seconds: i64) -> Result<SetCookies, Problem> {
        if value.len() > MAX_CHUNKS * CHUNK_BYTES {
            return Err(Problem::invalid(
                "your credential, with its groups, is too large for a browser's cookies",
            ));
        }
        let mut chunks = value.as_bytes().chunks(CHUNK_BYTES).map(String::from_utf8_lossy);
        let headers = (0..MAX_CHUNKS).map(|index| {
            let chunk = chunks.next().unwrap_or_default();
            let max_age = Duration::seconds(if chunk.is_empty() { 0 } else { max_age_seconds });
            let cookie = Cookie::build((self.name(index), chunk))
                .path("/")
                .max_age(max_age)
                .secure(self.is_secure)
                .http_only(true)
                // Not `Strict`: the browser comes back from an issuer by another site's redirect.
                .same_site(SameSite::Lax);
            (SET_COOKIE, cookie.to_string())
        });
        Ok(AppendHeaders(headers.collect()))
    }

    /// `__Host-` keeps sibling domains from setting the cookie.
    fn name(&self, index: usize) -> String {
        format!("{}mullion-console-{index}", if self.is_secure { "__Host-" } else { "" })
    }
}

//! What a browser's cookie holds.

use std::time::Duration;

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::response::{AppendHeaders, IntoResponseParts};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mullion::access::Tenant;
use mullion_oidc::{Identity, PendingSignIn};
use serde::{Deserialize, Serialize};

use crate::Console;
use crate::problem::Problem;
use crate::seal::Sealed;

const LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
/// A browser keeps 4,096 bytes a cookie, which a user with many groups outgrows.
const PIECE_BYTES: usize = 3900;
const PIECES: usize = 4;

#[derive(Serialize, Deserialize)]
pub(crate) struct Session {
    /// Each form repeats it, which a page from elsewhere cannot do.
    pub csrf: String,
    pub stage: Stage,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Stage {
    SignedOut,
    AtIssuer {
        pending: PendingSignIn,
        /// The path that the browser must come back to.
        callback: String,
        next: String,
    },
    /// The endpoint is asked about the token on each request.
    Bearer {
        token: String,
        tenant: Option<Tenant>,
    },
    Vouched {
        identity: Identity,
        tenant: Option<Tenant>,
    },
}

impl Sealed for Session {
    const PURPOSE: &[u8] = b"session";
}

impl Session {
    pub fn new(stage: Stage) -> Result<Self, Problem> {
        let mut random = [0; 18];
        getrandom::fill(&mut random).map_err(Problem::internal)?;
        Ok(Self { csrf: URL_SAFE_NO_PAD.encode(random), stage })
    }

    pub fn read(console: &Console, request: &Parts) -> Option<Self> {
        let headers =
            request.headers.get_all(COOKIE).iter().map(|header| String::from_utf8_lossy(header.as_bytes()));
        let all = headers.collect::<Vec<_>>().join(";");
        let piece = |index| {
            let name = cookie_name(console.is_secure(request), index);
            all.split(';').find_map(|cookie| cookie.trim().strip_prefix(&name)?.strip_prefix('='))
        };
        console.0.sealer.open(&(0..PIECES).map_while(piece).collect::<String>())
    }

    /// The headers that make this the browser's session, in place of any other.
    pub fn cookies(
        &self,
        console: &Console,
        request: &Parts,
    ) -> Result<impl IntoResponseParts + use<>, Problem> {
        let sealed = console.0.sealer.seal(self, LIFETIME)?;
        if sealed.len() > PIECES * PIECE_BYTES {
            return Err(Problem::invalid(
                "your credential, with its groups, is too large for a browser's cookies",
            ));
        }
        let is_secure = console.is_secure(request);
        let scope = if is_secure { "Path=/; Secure" } else { "Path=/" };
        let mut pieces = sealed.as_bytes().chunks(PIECE_BYTES).map(String::from_utf8_lossy);
        Ok(AppendHeaders(std::array::from_fn::<_, PIECES, _>(|index| {
            let (name, piece) = (cookie_name(is_secure, index), pieces.next().unwrap_or_default());
            let seconds = if piece.is_empty() { 0 } else { LIFETIME.as_secs() };
            // Not `Strict`: the browser comes back from an issuer by another site's redirect.
            (SET_COOKIE, format!("{name}={piece}; {scope}; Max-Age={seconds}; HttpOnly; SameSite=Lax"))
        })))
    }
}

/// `__Host-` keeps sibling domains from setting the cookie.
fn cookie_name(is_secure: bool, piece: usize) -> String {
    format!("{}mullion-console-{piece}", if is_secure { "__Host-" } else { "" })
}

//! What a request's headers must say.

use http::HeaderMap;
use http::header::{ACCEPT, CONTENT_TYPE, ORIGIN};

use crate::json::members::text;
use crate::protocol::headers::{self, ParamHeaders, mismatch};
use crate::server::decode::Incoming;
use crate::{Peer, RpcError};

/// The protocol's own headers, found in one pass.
#[derive(Default)]
pub(crate) struct McpHeaders<'a> {
    pub revision: Option<&'a [u8]>,
    pub session: Option<&'a [u8]>,
    method: Option<&'a [u8]>,
    name: Option<&'a [u8]>,
    params: Vec<(&'a str, &'a [u8])>,
}

impl<'a> McpHeaders<'a> {
    pub fn of(all: &'a HeaderMap) -> Result<Self, RpcError> {
        let mut found = Self::default();
        for (name, value) in all {
            let (name, value) = (name.as_str(), value.as_bytes());
            let slot = match name {
                headers::PROTOCOL_VERSION => &mut found.revision,
                headers::SESSION_ID => &mut found.session,
                headers::METHOD => &mut found.method,
                headers::NAME => &mut found.name,
                _ => {
                    found.params.extend(name.starts_with(headers::PARAM_PREFIX).then_some((name, value)));
                    continue;
                }
            };
            // A proxy might act on one value while we check the other.
            if slot.replace(value).is_some_and(|earlier| earlier != value) {
                return Err(mismatch(name, "is repeated with another value"));
            }
        }
        Ok(found)
    }

    /// The client that a stateless request describes, once its headers are found to agree with it.
    pub fn stateless_peer(&self, incoming: &Incoming<'_>) -> Result<Peer, RpcError> {
        if let Some(revision) = incoming.declared_revision() {
            check_header("MCP-Protocol-Version", self.revision, |sent| sent == revision.as_bytes())?;
        }
        let peer = incoming.stateless_peer()?;
        check_header("Mcp-Method", self.method, |sent| sent == incoming.method.as_bytes())?;
        if let Some(name) =
            headers::name_member(&incoming.method).and_then(|key| text(incoming.params.get(key)?))
        {
            check_header("Mcp-Name", self.name, |sent| {
                headers::decode(sent).is_some_and(|sent| sent == name)
            })?;
        }
        let params = self.params.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
        Ok(Peer { param_headers: Some(ParamHeaders(params.collect())), ..peer })
    }
}

fn check_header(
    header: &str,
    sent: Option<&[u8]>,
    matches: impl FnOnce(&[u8]) -> bool,
) -> Result<(), RpcError> {
    match sent.map(matches) {
        Some(true) => Ok(()),
        Some(false) => Err(mismatch(header, "does not match the body")),
        None => Err(mismatch(header, "is missing")),
    }
}

/// Whether the body is declared as JSON or, from a client that is no browser, not declared at all.
pub(crate) fn is_json(headers: &HeaderMap) -> bool {
    match headers.get(CONTENT_TYPE) {
        Some(declared) => is_media_type(declared.as_bytes(), "application/json"),
        // A page can send a body with no type without a preflight.
        None => !headers.contains_key(ORIGIN),
    }
}

pub(crate) fn accepts_events(headers: &HeaderMap) -> bool {
    // The protocol has every client send this.
    if headers.get(ACCEPT).is_some_and(|list| list == "application/json, text/event-stream") {
        return true;
    }
    let mut ranges = headers
        .get_all(ACCEPT)
        .iter()
        .flat_map(|list| list.as_bytes().split(|&byte| byte == b','))
        .peekable();
    ranges.peek().is_none()
        || ranges
            .any(|range| ["text/event-stream", "text/*", "*/*"].iter().any(|name| is_media_type(range, name)))
}

fn is_media_type(value: &[u8], name: &str) -> bool {
    let essence = || value.split(|&byte| byte == b';').next().unwrap_or_default();
    value == name.as_bytes() || essence().trim_ascii().eq_ignore_ascii_case(name.as_bytes())
}

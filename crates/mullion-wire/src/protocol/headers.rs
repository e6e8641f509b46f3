//! The HTTP headers that repeat parts of a request's body. Names are in lower case.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::value::RawValue;

use super::request::Mirror;
use crate::json::members::{Members, text};
use crate::rpc::error::RpcError;

pub(crate) const PROTOCOL_VERSION: &str = "mcp-protocol-version";
pub(crate) const SESSION_ID: &str = "mcp-session-id";
pub(crate) const METHOD: &str = "mcp-method";
pub(crate) const NAME: &str = "mcp-name";
pub(crate) const PARAM_PREFIX: &str = "mcp-param-";

const BASE64_PREFIX: &str = "=?base64?";
const BASE64_SUFFIX: &str = "?=";

/// The member of `params` that `Mcp-Name` repeats, for the methods that have one.
pub(crate) fn name_member(method: &str) -> Option<&'static str> {
    match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
        _ => None,
    }
}

/// `value` as `Mcp-Name` and `Mcp-Param-*` carry it: always a valid header value.
pub(crate) fn encode(value: &str) -> Cow<'_, str> {
    let printable = value.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let ambiguous = value.starts_with(BASE64_PREFIX) && value.ends_with(BASE64_SUFFIX);
    if printable && !ambiguous && value.trim_ascii() == value {
        return Cow::Borrowed(value);
    }
    Cow::Owned(format!("{BASE64_PREFIX}{}{BASE64_SUFFIX}", STANDARD.encode(value)))
}

/// The inverse of [`encode`]; `None` if the header is malformed.
pub(crate) fn decode(header: &[u8]) -> Option<Cow<'_, str>> {
    let header = str::from_utf8(header.trim_ascii()).ok().filter(|header| header.is_ascii())?;
    match header.strip_prefix(BASE64_PREFIX).and_then(|rest| rest.strip_suffix(BASE64_SUFFIX)) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(Cow::Borrowed(header)),
    }
}

impl Mirror {
    /// The whole name of its header.
    pub(crate) fn header_name(&self) -> String {
        format!("{PARAM_PREFIX}{}", self.header.to_ascii_lowercase())
    }

    /// The marked argument, if it is there and is a string, a number or a boolean.
    pub(crate) fn argument<'a>(&self, arguments: Option<&'a RawValue>) -> Option<&'a RawValue> {
        let value = self.path.iter().try_fold(arguments?, |parent, key| Members::of(parent)?.get(key))?;
        (!value.get().starts_with(['{', '[', 'n'])).then_some(value)
    }

    /// What its header must say, before [`encode`]; `None` if the header is to be left out.
    pub(crate) fn value<'a>(&self, arguments: Option<&'a RawValue>) -> Option<Cow<'a, str>> {
        let value = self.argument(arguments)?;
        Some(text(value).unwrap_or(Cow::Borrowed(value.get())))
    }
}

/// The `Mcp-Param-*` headers of one request, by their whole names.
#[derive(Debug, Clone)]
pub(crate) struct ParamHeaders(pub Vec<(String, Vec<u8>)>);

impl ParamHeaders {
    pub fn check(&self, mirror: &Mirror, arguments: Option<&RawValue>) -> Result<(), RpcError> {
        let name = mirror.header_name();
        let mut sent = self.0.iter().filter(|(sent, _)| *sent == name).map(|(_, value)| decode(value));
        let fault = match (sent.next(), mirror.argument(arguments)) {
            _ if sent.next().is_some() => "is repeated",
            (None, None) => return Ok(()),
            (None, Some(_)) => "is missing",
            (Some(None), _) => "is malformed",
            (Some(Some(header)), Some(argument)) if matches_argument(&header, argument) => return Ok(()),
            (Some(Some(_)), _) => "does not match the arguments",
        };
        Err(mismatch(&format!("Mcp-Param-{}", mirror.header), fault))
    }
}

fn matches_argument(header: &str, argument: &RawValue) -> bool {
    /// From here up, different integers share one `f64`.
    const INEXACT: f64 = (1_u64 << 53) as f64;
    let number = |json| serde_json::from_str::<f64>(json).ok().filter(|number| number.abs() < INEXACT);
    match text(argument) {
        Some(string) => header == string,
        None => {
            header == argument.get()
                || number(header).is_some_and(|sent| Some(sent) == number(argument.get()))
        }
    }
}

pub(crate) fn mismatch(header: &str, fault: &str) -> RpcError {
    RpcError::new(RpcError::HEADER_MISMATCH, format!("The {header} header {fault}"))
}

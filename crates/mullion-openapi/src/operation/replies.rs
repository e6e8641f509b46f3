//! What an operation declares of its successful replies.

use http::{HeaderName, HeaderValue};
use indexmap::IndexSet;

use super::media::{self, Kind};
use crate::document::{Document, Endpoint, Node, Version};
use crate::schema::alternatives;

pub(crate) struct Replies {
    /// JSON alone, if that is among their types.
    pub accept: Option<HeaderValue>,
    pub headers: Vec<HeaderName>,
}

impl Replies {
    pub fn of(document: &Document, endpoint: &Endpoint<'_>) -> Self {
        let successes = successes(document, endpoint);
        let types: IndexSet<_> = match document.version {
            Version::Swagger2
                if [endpoint.operation, document.root()].iter().any(|it| it.has("produces")) =>
            {
                media::swagger_types(document, endpoint, "produces").into_iter().collect()
            }
            _ => successes.iter().flat_map(|it| it.get("content").members()).map(|(name, _)| name).collect(),
        };
        let json = types.iter().find(|name| Kind::of(name) == Kind::Json).map(|name| (*name).to_owned());
        let accept = json.unwrap_or_else(|| Vec::from_iter(types).join(", "));
        let headers = successes.iter().flat_map(|it| it.get("headers").members());
        Self {
            accept: HeaderValue::try_from(accept).ok().filter(|accept| !accept.is_empty()),
            headers: headers.filter_map(|(name, _)| name.parse().ok()).collect(),
        }
    }
}

/// The schema of the one successful reply, if that is a JSON object, as MCP's structured results are.
pub(super) fn object_schema<'d>(document: &'d Document, endpoint: &Endpoint<'d>) -> Option<&'d Node> {
    let [reply] = successes(document, endpoint)[..] else { return None };
    let json = reply.get("content").members().find(|(name, _)| Kind::of(name) == Kind::Json);
    let schema = document.resolve(json.map_or(reply, |(_, media)| media).get("schema")).ok()?;
    let mut types =
        alternatives(document, schema).into_iter().filter_map(|it| it.get("type").as_str()).peekable();
    let is_object = types.peek().is_some() && types.all(|name| name == "object");
    (is_object && !schema.get("nullable").is_true()).then_some(schema)
}

fn successes<'d>(document: &'d Document, endpoint: &Endpoint<'d>) -> Vec<&'d Node> {
    let replies = document
        .member(endpoint.operation, "responses")
        .members()
        .filter(|(status, _)| status.starts_with('2'));
    replies.filter_map(|(_, reply)| document.resolve(reply).ok()).collect()
}

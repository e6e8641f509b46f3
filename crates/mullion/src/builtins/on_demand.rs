//! The built-ins that find, describe and call actions whose definitions are not in the list.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream, StreamExt};
use mullion_access::Slug;
use mullion_search::Query;
use mullion_surface::{ActionId, Form, Limits};
use mullion_wire::{Json, Method, Peer, Reply, Request, RpcError, to_json};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Builtins, Need};
use crate::endpoint::call::{Road, unknown_tool};
use crate::endpoint::standing::Standing;
use crate::provider::{Authored, Offer, Permit, Provider};
use crate::{Output, RegistryError};

const DEFAULT_HITS: usize = 5;
const MAX_HITS: usize = 50;

/// They relay requests whole, with questions, progress and tasks, which a registry's handler cannot.
struct OnDemand(Offer);

#[derive(Deserialize)]
struct Search {
    query: String,
    /// Not an integer type, since JSON Schema takes `5.0` for one.
    limit: Option<f64>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    arguments: Option<Json>,
}

pub(super) fn group() -> Result<Builtins, RegistryError> {
    let (text, read_only) = (json!({ "type": "string" }), json!({ "readOnlyHint": true }));
    let input = |required: &str, properties| json!({ "type": "object", "properties": properties, "required": [required], "additionalProperties": false });
    let limit = json!({ "type": "integer", "minimum": 1, "default": DEFAULT_HITS });
    let call = input(
        "name",
        json!({ "name": text, "arguments": { "type": "object", "properties": {}, "additionalProperties": true } }),
    );
    let definitions = [
        json!({
            "name": "search",
            "description": "Find actions by what you want to do. Most are not listed as tools. Gives one a line, best first.",
            "inputSchema": input("query", json!({ "query": text, "limit": limit })),
            "annotations": read_only,
        }),
        json!({
            "name": "describe",
            "description": "Get an action's full description and parameters, by its full name.",
            "inputSchema": input("name", json!({ "name": text })),
            "annotations": read_only,
        }),
        json!({ "name": "read", "description": "Call a read-only action by name.", "inputSchema": call, "annotations": read_only }),
        json!({ "name": "call", "description": "Call any action by name.", "inputSchema": call }),
    ];
    let actions = definitions.iter().map(|definition| {
        let action = mullion_surface::Action::parse(&to_json(definition), &Limits::default());
        action
            .map(|action| (action, None))
            .map_err(|error| RegistryError::invalid("mullion", std::panic::Location::caller(), error))
    });
    let authored = Authored { actions: actions.collect::<Result<_, _>>()?, namespaces: Vec::new() };
    let offer = Offer { authored: Arc::new(authored), ..Offer::default() };
    Ok(Builtins {
        slug: Slug::mullion(),
        need: Need::OnDemandForm,
        provider: Arc::new(OnDemand(offer.clone())),
        offer,
    })
}

impl Provider for OnDemand {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        stream::iter([Ok(self.0.clone())]).boxed()
    }

    fn serve(
        &self,
        permit: Permit,
        mut request: Request,
        peer: Peer,
    ) -> BoxFuture<'_, Result<Reply, RpcError>> {
        Box::pin(async move {
            let standing = permit.standing().clone();
            let Method::CallTool { name, arguments } = &request.method else {
                return standing.operate_task(request, peer).await;
            };
            let road = match name.as_str() {
                "search" => return search(standing.settled().await?, read(arguments)?).await,
                "describe" => {
                    return Ok(describe(&standing.settled().await?, &read::<Named>(arguments)?.name));
                }
                "read" => Road::Read,
                _ => Road::Call,
            };
            let Named { name, arguments } = read(arguments)?;
            request.method = Method::CallTool { name, arguments };
            standing.call_tool(request, peer, road).await
        })
    }
}

fn read<T: DeserializeOwned>(arguments: &Option<Json>) -> Result<T, RpcError> {
    let text = arguments.as_ref().map_or("{}", |arguments| arguments.get());
    serde_json::from_str(text).map_err(|error| RpcError::invalid_params(error.to_string()))
}

fn text(text: &str) -> Reply {
    Reply::Complete(to_json(&Output::new(text)))
}

fn describe(standing: &Standing, name: &str) -> Reply {
    match standing.find_offered(name) {
        Some((served, action)) => text(served.catalog.describe(action).get()),
        None => Reply::tool_error(&match members(standing, name).join(", ") {
            names if names.is_empty() => unknown_tool(name).message,
            names => format!("{name} is a group. Describe one of its actions: {names}"),
        }),
    }
}

/// The flat names of the caller's actions in the tool with this name.
fn members<'a>(standing: &'a Standing, tool: &str) -> Vec<&'a str> {
    let Some(served) = standing.snapshot.served_for(tool) else { return Vec::new() };
    let form = if standing.has_budget() { Form::Brief } else { standing.form_of(served).0 };
    let is_member = |action: &ActionId| served.catalog.invocation(*action, form, |_| false).tool == tool;
    standing.allowed(served).iter().filter(is_member).map(|action| served.catalog.flat_name(action)).collect()
}

async fn search(standing: Standing, Search { query, limit }: Search) -> Result<Reply, RpcError> {
    let query = match Query::new(&query) {
        Ok(query) => query,
        Err(error) => return Ok(Reply::tool_error(&error.to_string())),
    };
    let limit = limit.map_or(DEFAULT_HITS, |limit| limit as usize).min(MAX_HITS);
    // The first search builds indexes, and a model takes milliseconds: neither may hold up other callers.
    let hits = tokio::task::spawn_blocking(move || hits(&standing, query, limit)).await;
    let hits = hits.map_err(|error| RpcError::internal(error.to_string()))?;
    Ok(text(&if hits.is_empty() {
        "No action matches. Try other words.".to_owned()
    } else {
        hits.join("\n")
    }))
}

fn hits(standing: &Standing, query: Query, limit: usize) -> Vec<String> {
    #[cfg(feature = "embeddings")]
    let query = standing.core.meaning.embed(query);
    let apps = standing.all_allowed();
    let scopes: Vec<_> = apps.iter().map(|(served, allowed)| (served.index(), allowed)).collect();
    let hits = mullion_search::search(&query, &scopes, limit).into_iter();
    hits.filter_map(|hit| Some(apps.get(hit.scope)?.0.catalog.hit(ActionId::new(hit.document)))).collect()
}

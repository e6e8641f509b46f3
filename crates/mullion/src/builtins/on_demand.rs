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

use crate::decision::AccessContext;
use crate::grant::Grant;
use crate::pipeline::resolve::{CALL_BUILTIN, READ_BUILTIN, unknown_tool};
use crate::provider::{AuthoredActions, Offer, Permit, Provider};
use crate::settings::{Builtins, Requirement};
use crate::{Output, RegistryError, tool_list};

const DEFAULT_HITS: usize = 5;
const MAX_HITS: usize = 50;

/// It serves `search` and `describe`. A valid `call` or `read` is resolved to its action, and never comes here.
struct OnDemand(Offer);

#[derive(Deserialize)]
struct Search {
    query: String,
    /// Not an integer type, since JSON Schema takes `5.0` for one.
    limit: Option<f64>,
}

#[derive(Deserialize)]
struct Describe {
    name: String,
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
        json!({ "name": READ_BUILTIN, "description": "Call a read-only action by name.", "inputSchema": call, "annotations": read_only }),
        json!({ "name": CALL_BUILTIN, "description": "Call any action by name. Use it if no listed tool has the action.", "inputSchema": call }),
    ];
    let actions = definitions.iter().map(|definition| {
        let action = mullion_surface::Action::parse(&to_json(definition), &Limits::default());
        action
            .map(|action| (action, None))
            .map_err(|error| RegistryError::invalid("mullion", std::panic::Location::caller(), error))
    });
    let authored = AuthoredActions { actions: actions.collect::<Result<_, _>>()?, namespaces: Vec::new() };
    let offer = Offer { authored: Arc::new(authored), ..Offer::default() };
    Ok(Builtins {
        slug: Slug::mullion(),
        requirement: Requirement::OnDemandForm,
        provider: Arc::new(OnDemand(offer.clone())),
        offer,
    })
}

impl Provider for OnDemand {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        stream::iter([Ok(self.0.clone())]).boxed()
    }

    fn serve(&self, permit: Permit, request: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        Box::pin(async move {
            let access = tool_list::wait_for_apps(Grant::of(&permit)?.access.clone()).await?;
            match &request.method {
                Method::CallTool { name, arguments } if name == "search" => {
                    search(access, read(arguments)?).await
                }
                Method::CallTool { name, arguments } if name == "describe" => {
                    Ok(describe(&access, &read::<Describe>(arguments)?.name))
                }
                _ => Ok(Reply::tool_error(
                    "Give the action's `name` as a string, and its `arguments` as an object.",
                )),
            }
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

fn describe(access: &AccessContext, name: &str) -> Reply {
    let found = access.snapshot.app_for(name).and_then(|app| Some((app, app.catalog.find_flat(name)?)));
    let found = found.filter(|(app, action)| app.catalog.action(*action).is_visible_to_model());
    match found.filter(|(app, action)| access.offers(app, *action)) {
        Some((app, action)) => text(access.shown(app).catalog.describe(action).get()),
        None => Reply::tool_error(&match members(access, name).join(", ") {
            names if names.is_empty() => unknown_tool(name).message,
            names => format!("{name} is a group. Describe one of its actions: {names}"),
        }),
    }
}

/// The flat names of the caller's actions in the tool with this name.
fn members<'a>(access: &'a AccessContext, tool: &str) -> Vec<&'a str> {
    let Some(app) = access.snapshot.app_for(tool) else { return Vec::new() };
    let form = if access.snapshot.host.has_budget() { Form::Brief } else { access.form_of(app) };
    let is_member = |action: &ActionId| {
        app.catalog.flat_name(*action) != tool && app.catalog.is_callable_as(*action, tool, form)
    };
    access.allowed(app).iter().filter(is_member).map(|action| app.catalog.flat_name(action)).collect()
}

async fn search(access: AccessContext, Search { query, limit }: Search) -> Result<Reply, RpcError> {
    let query = match Query::new(&query) {
        Ok(query) => query,
        Err(error) => return Ok(Reply::tool_error(&error.to_string())),
    };
    let limit = limit.map_or(DEFAULT_HITS, |limit| limit as usize).min(MAX_HITS);
    // The first search builds indexes, and a model takes milliseconds: neither may hold up other callers.
    let hits = tokio::task::spawn_blocking(move || hits(&access, query, limit)).await;
    let hits = hits.map_err(|error| RpcError::internal(error.to_string()))?;
    Ok(text(&if hits.is_empty() {
        "No action matches. Try other words.".to_owned()
    } else {
        hits.join("\n")
    }))
}

fn hits(access: &AccessContext, query: Query, limit: usize) -> Vec<String> {
    #[cfg(feature = "embeddings")]
    let query = access.runtime.semantic_search.embed(query);
    let apps = access.all_allowed();
    let scopes: Vec<_> = apps.iter().map(|(app, allowed)| (app.index(), allowed)).collect();
    let hits = mullion_search::search(&query, &scopes, limit).into_iter();
    hits.filter_map(|hit| {
        Some(access.shown(&apps.get(hit.scope)?.0).catalog.hit(ActionId::new(hit.document)))
    })
    .collect()
}

//! The built-ins that find, describe and call actions whose definitions are not in the list.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream, StreamExt};
use mullion_access::Slug;
use mullion_surface::{ActionId, Form, Limits};
use mullion_wire::background;
use mullion_wire::{Json, Method, Peer, Reply, Request, RpcError, to_json, to_object};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::search::{self, DEFAULT_HITS, Search};
use crate::decision::AccessContext;
use crate::grant::Grant;
use crate::pipeline::late_instructions;
use crate::pipeline::resolve::{CALL_BUILTIN, READ_BUILTIN, unknown_tool};
use crate::provider::{AuthoredActions, Offer, Permit, Provider};
use crate::settings::{Builtins, Requirement};
use crate::tool_list::directory::SEARCH_BUILTIN;
use crate::tool_list::nearest::with_nearest;
use crate::{Output, RegistryError, content, tool_list};

/// It serves `search` and `describe`. A valid `call` or `read` is resolved to its action, and never comes here.
struct OnDemand(Offer);

#[derive(Deserialize)]
struct Describe {
    name: String,
}

pub(super) fn group() -> Result<Builtins, RegistryError> {
    let (text, read_only) = (json!({ "type": "string" }), json!({ "readOnlyHint": true }));
    let by_name = |properties| json!({ "type": "object", "properties": properties, "required": ["name"] });
    let limit = json!({ "type": "integer", "minimum": 1, "default": DEFAULT_HITS });
    let (search, about_search) = if cfg!(feature = "search") {
        (
            json!({ "query": text, "limit": limit, "app": text, "offset": { "type": "integer" } }),
            "Find actions by what you want to do. With no query, lists an app's actions, or the apps.",
        )
    } else {
        (json!({ "app": text, "offset": { "type": "integer" } }), "List an app's actions, or the apps.")
    };
    let call = by_name(
        json!({ "name": text, "arguments": { "type": "object", "properties": {}, "additionalProperties": true } }),
    );
    let definitions = [
        json!({
            "name": SEARCH_BUILTIN,
            "description": about_search,
            "inputSchema": { "type": "object", "properties": search },
            "annotations": read_only,
        }),
        json!({
            "name": "describe",
            "description": "Get an action's full definition by name.",
            "inputSchema": by_name(json!({ "name": text })),
            "annotations": read_only,
        }),
        json!({ "name": READ_BUILTIN, "description": "Call a read-only action by name.", "inputSchema": call, "annotations": read_only }),
        json!({ "name": CALL_BUILTIN, "description": "Call any action by name, if no listed tool has it.", "inputSchema": call }),
    ];
    let actions = definitions.iter().map(|definition| {
        let action = mullion_surface::Action::parse(&to_json(definition), &Limits::default());
        action
            .map(|action| (action.refusing_undeclared_fields(), None))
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
                Method::CallTool { name, arguments } if name == SEARCH_BUILTIN => {
                    search(access, read(arguments)?).await
                }
                Method::CallTool { name, arguments } if name == "describe" => {
                    Ok(describe(&access, &read::<Describe>(arguments)?.name).await)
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
    Reply::Complete(to_object(&Output::new(text)))
}

async fn describe(access: &AccessContext, name: &str) -> Reply {
    if let Some(about) = describe_app(access, name).await {
        return text(&about);
    }
    if let Some(app) = access.unavailable_app(name) {
        return Reply::tool_error(&format!("{app}. Try again later."));
    }
    let found = access.snapshot.app_for(name).and_then(|app| Some((app, app.catalog.find_flat(name)?)));
    let found = found.filter(|(app, action)| app.catalog.action(*action).is_visible_to_model());
    match found.filter(|(app, action)| access.offers(app, *action)) {
        Some((app, action)) => text(access.shown(app).catalog.describe(action).get()),
        None => Reply::tool_error(&match members(access, name).join(", ") {
            names if names.is_empty() => with_nearest(access, name, unknown_tool(name).message),
            names => format!("{name} is a group. Describe one of its actions: {names}"),
        }),
    }
}

/// The description and instructions of the app with this slug, if the caller has to search for it.
async fn describe_app(access: &AccessContext, slug: &str) -> Option<String> {
    let app =
        access.snapshot.apps.get(slug)?.readiness.ready().filter(|app| content::is_searched(access, app))?;
    let instructions = late_instructions::gather(access, |app| app.as_str() == slug).await;
    if instructions.is_none() && access.allowed(app).is_empty() {
        return None;
    }
    let browse = format!("{slug} is an app. For its actions: mullion_search {{\"app\":\"{slug}\"}}");
    let parts = [Some(browse.as_str()), app.catalog.description(), instructions.as_deref()];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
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

async fn search(access: AccessContext, search: Search) -> Result<Reply, RpcError> {
    // The first search builds indexes, and a model takes milliseconds: neither may hold up other callers.
    let answer = background::blocking(move || search::answer(&access, &search)).await;
    Ok(match answer.map_err(|error| RpcError::internal(error.to_string()))? {
        Ok(answer) => text(&answer),
        Err(problem) => Reply::tool_error(&problem),
    })
}

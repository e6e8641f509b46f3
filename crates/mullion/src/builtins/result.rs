//! The built-in that reads the rest of a result that was cut.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream, StreamExt};
use mullion_access::Slug;
use mullion_results::Query;
use mullion_store::ResultInfo;
use mullion_surface::{Action, Limits};
use mullion_wire::background;
use mullion_wire::{Method, Peer, Reply, Request, RpcError, to_json};
use serde::Deserialize;
use serde_json::json;

use crate::RegistryError;
use crate::decision::AccessContext;
use crate::grant::Grant;
use crate::pipeline::result_limit::RESULT_BUILTIN;
use crate::provider::{AuthoredActions, Offer, Permit, Provider};
use crate::settings::{Builtins, Requirement};

/// One answer for every cause, so that an id tells nothing of another caller's results.
const GONE: &str = "No result has this id any more: it has expired, has made room for your newer results, or came from \
                    a tool that you no longer have. To get it anew, call the tool again.";

struct ResultReader(Offer);

/// The numbers have no integer type, since JSON Schema takes `5.0` for one.
#[derive(Deserialize)]
struct Arguments {
    id: String,
    offset: Option<f64>,
    limit: Option<f64>,
    path: Option<String>,
    #[serde(default)]
    fields: Vec<String>,
    find: Option<String>,
}

pub(super) fn group() -> Result<Builtins, RegistryError> {
    let (text, count) = (json!({ "type": "string" }), json!({ "type": "integer", "minimum": 0 }));
    let definition = json!({
        "name": RESULT_BUILTIN,
        "description": "Read a result that was cut. Select by path (JSONPath, as $.items[?@.state=='open'].name) and \
                        fields (keys to keep), find lines by text, or page by offset and limit (tokens).",
        "inputSchema": {
            "type": "object",
            "properties": {
                "id": text, "path": text, "fields": { "type": "array", "items": text },
                "find": text, "offset": count, "limit": count,
            },
            "required": ["id"],
            "additionalProperties": false,
        },
        "annotations": { "readOnlyHint": true },
    });
    let action = Action::parse(&to_json(&definition), &Limits::default())
        .map_err(|error| RegistryError::invalid("mullion", std::panic::Location::caller(), error))?;
    let authored = AuthoredActions { actions: vec![(action, None)], namespaces: Vec::new() };
    let offer = Offer { authored: Arc::new(authored), ..Offer::default() };
    let provider = Arc::new(ResultReader(offer.clone()));
    Ok(Builtins { slug: Slug::mullion(), requirement: Requirement::ResultLimit, provider, offer })
}

impl Provider for ResultReader {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        stream::iter([Ok(self.0.clone())]).boxed()
    }

    fn serve(&self, permit: Permit, request: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        Box::pin(async move {
            let Method::CallTool { arguments: Some(arguments), .. } = &request.method else {
                return Err(RpcError::invalid_params("Give the result's `id`"));
            };
            let arguments = serde_json::from_str(arguments.get())
                .map_err(|error| RpcError::invalid_params(error.to_string()))?;
            // Just after a start, the action that gave the result is not known yet.
            let access = crate::tool_list::wait_for_apps(Grant::of(&permit)?.access.clone()).await?;
            read(&access, arguments).await
        })
    }
}

async fn read(access: &AccessContext, arguments: Arguments) -> Result<Reply, RpcError> {
    let Arguments { id, offset, limit, path, fields, find } = arguments;
    let has_action = |ResultInfo { tool, .. }: &ResultInfo| {
        let found = access.snapshot.app_for(tool).and_then(|app| Some((app, app.catalog.find_flat(tool)?)));
        found.is_some_and(|(app, action)| access.offers(app, action))
            || access.unavailable_app(tool).is_some()
    };
    let turn = access.runtime.results.turn_of(access.caller()).await;
    let found =
        access.runtime.results.find(access.caller(), id.trim(), has_action).await.map_err(|error| {
            crate::log::error!(%error, "could not read a kept result");
            RpcError::internal("The result cannot be read just now. Try again shortly.")
        })?;
    let Some((document, info)) = found else { return Ok(Reply::tool_error(GONE)) };
    if let Some(app) = access.unavailable_app(&info.tool) {
        return Ok(Reply::tool_error(&format!("The result is still kept, but {app}. Try again later.")));
    }

    // Some models fill in every optional argument, with an empty value.
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let query =
        Query { path: given(path), fields, find: given(find), offset: offset.unwrap_or_default() as usize };
    let limit =
        limit.filter(|limit| *limit > 0.0).map_or(usize::MAX, |limit| limit as usize).min(info.token_limit);
    let reading = background::blocking(move || (mullion_results::read(&document, &query, limit), turn));
    Ok(match reading.await.map_err(|error| RpcError::internal(error.to_string()))?.0 {
        Ok(result) => Reply::Complete(result),
        Err(error) => Reply::tool_error(&error.to_string()),
    })
}

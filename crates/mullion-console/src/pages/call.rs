//! Trying a tool. The caller is always the viewer.

use std::time::{Duration, Instant};

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use mullion::wire::{Json, Object, to_json};
use mullion::{Client, ListedTool};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::surface::{ToolCard, client};
use super::{Page, render};
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::state::SharedState;
use crate::viewer::Viewer;
use crate::widgets::{json, text};

#[derive(Template)]
#[template(path = "call.html")]
struct CallPage {
    viewer: Viewer,
    here: PageUrl,
    /// `None` if the viewer's list has no such tool. An action's flat name can be called all the same.
    tool: Option<ToolCard>,
    arguments: String,
    outcome: Option<Result<CallOutput, Problem>>,
}

struct CallOutput {
    is_error: bool,
    text: String,
    raw: String,
    duration: Duration,
}

#[derive(Deserialize)]
pub(super) struct CallForm {
    arguments: String,
}

pub(super) async fn show(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    request: Parts,
) -> Result<Page, Problem> {
    let listed = listed(&client(&state, &viewer.caller, &here, &request)?, &here).await?;
    let arguments =
        format!("{:#}", Value::Object(listed.as_ref().and_then(blank_arguments).unwrap_or_default()));
    render(&CallPage { viewer, here, tool: listed.map(card), arguments, outcome: None })
}

pub(super) async fn make(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    request: Parts,
    Form(CallForm { arguments }): Form<CallForm>,
) -> Result<(StatusCode, Page), Problem> {
    let client = client(&state, &viewer.caller, &here, &request)?;
    let tool = listed(&client, &here).await?.map(card);
    let outcome = call(&client, here.get("tool"), &arguments).await;
    Ok((
        Problem::status_of(&outcome),
        render(&CallPage { viewer, here, tool, arguments, outcome: Some(outcome) })?,
    ))
}

async fn call(client: &Client, tool: &str, typed: &str) -> Result<CallOutput, Problem> {
    let typed = if typed.trim().is_empty() { "{}" } else { typed };
    let arguments: Json = serde_json::from_str(typed)
        .map_err(|error| Problem::invalid(format!("the arguments are not JSON: {error}")))?;
    let began = Instant::now();
    let result = client.call(tool, &arguments).await?;
    let duration = began.elapsed();
    Ok(CallOutput {
        is_error: result.is_error(),
        text: result.text(),
        raw: json::indented(&to_json(&result)),
        duration,
    })
}

async fn listed(client: &Client, here: &PageUrl) -> Result<Option<ListedTool>, Problem> {
    Ok(client.tools().await?.into_iter().find(|tool| tool.name == here.get("tool")))
}

fn card(tool: ListedTool) -> ToolCard {
    ToolCard::new(&tool, 0)
}

/// Each required field, with a value of its type to be typed over.
fn blank_arguments(tool: &ListedTool) -> Option<Map<String, Value>> {
    let schema: Object = Object::parse(&tool.definition).ok()?.read("inputSchema")?;
    let properties: Map<String, Value> = schema.read("properties")?;
    let blank = |name: String| {
        let field = properties.get(&name)?;
        let suggested = field.get("default").or_else(|| field.pointer("/enum/0")).cloned();
        let value = suggested.unwrap_or_else(|| match field.get("type").and_then(Value::as_str) {
            Some("integer" | "number") => json!(0),
            Some("boolean") => json!(false),
            Some("array") => json!([]),
            Some("object") => json!({}),
            _ => json!(""),
        });
        Some((name, value))
    };
    Some(schema.read::<Vec<String>>("required")?.into_iter().filter_map(blank).collect())
}

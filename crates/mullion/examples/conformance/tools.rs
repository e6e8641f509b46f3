//! Tools that need nothing of the client.

use std::time::Duration;

use mullion::{
    Action, Content, Contents, Context, LogLevel, Output, Registry, RegistryError, ToolError, query,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::media::{PNG, WAV};

/// Keeps notices apart, so that each reaches the client while the call is running.
const PAUSE: Duration = Duration::from_millis(50);

/// One tool for each kind of result.
pub fn results() -> Result<Registry, RegistryError> {
    let text = async || "This is a simple text response for testing.";
    let image = async || Content::image(PNG, "image/png");
    let audio = async || Content::audio(WAV, "audio/wav");
    let embedded = async || {
        let contents = Contents::text("This is an embedded resource content.").mime_type("text/plain");
        Content::resource("test://embedded-resource", contents)
    };
    let mixed = async || {
        let contents = Contents::text(r#"{"test":"data","value":123}"#).mime_type("application/json");
        Output::new("Multiple content types test:")
            .and(Content::image(PNG, "image/png"))
            .and(Content::resource("test://mixed-content-resource", contents))
    };
    let failure =
        async || Err::<(), _>(ToolError::new("This tool intentionally returns an error for testing"));
    Registry::new()
        .merge(query("simple_text").describe("Returns text.").handle(text))?
        .merge(query("image_content").describe("Returns an image.").handle(image))?
        .merge(query("audio_content").describe("Returns a sound.").handle(audio))?
        .merge(query("embedded_resource").describe("Returns a resource.").handle(embedded))?
        .merge(
            query("multiple_content_types").describe("Returns text, an image and a resource.").handle(mixed),
        )?
        .merge(query("error_handling").describe("Fails.").handle(failure))
}

/// Tools that speak while they run.
pub fn notices() -> Result<Registry, RegistryError> {
    Registry::new()
        .merge(query("tool_with_logging").describe("Logs three messages.").handle(log))?
        .merge(query("logging_tool").describe("Logs, if the request names a level.").handle(log))?
        .merge(query("tool_with_progress").describe("Reports progress three times.").handle(report_progress))
}

async fn log(context: Context) {
    for message in ["Tool execution started", "Tool processing data", "Tool execution completed"] {
        context.log(LogLevel::Info, message);
        tokio::time::sleep(PAUSE).await;
    }
}

async fn report_progress(context: Context) {
    for done in [0.0, 50.0, 100.0] {
        context.progress(done, Some(100.0), None);
        tokio::time::sleep(PAUSE).await;
    }
}

#[derive(Deserialize, JsonSchema)]
struct Routed {
    #[schemars(extend("x-mcp-header" = "Zone"))]
    zone: String,
}

/// A tool whose argument is repeated in an HTTP header.
pub fn mirrored() -> Action {
    query("custom_header").describe("Returns its argument.").handle(async |input: Routed| input.zone)
}

/// A tool whose schema has references, an anchor, composition and a condition.
pub fn full_vocabulary() -> Action {
    let text = json!({ "type": "string" });
    let requires = |field: &str| json!({ "required": [field] });
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {
            "address": { "$anchor": "addressDef", "type": "object", "properties": { "street": text, "city": text } },
        },
        "properties": {
            "name": text,
            "address": { "$ref": "#/$defs/address" },
            "contactMethod": { "type": "string", "enum": ["phone", "email"] },
            "phone": text,
            "email": text,
        },
        "allOf": [{ "anyOf": [requires("phone"), requires("email")] }],
        "if": { "properties": { "contactMethod": { "const": "phone" } }, "required": ["contactMethod"] },
        "then": requires("phone"),
        "else": requires("email"),
        "additionalProperties": false,
    });
    query("json_schema_2020_12_tool")
        .describe("Checks a contact.")
        .input_schema(&schema)
        .handle(async || "Valid.")
}

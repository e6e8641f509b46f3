//! Prompts, and the completion of their arguments.

use mullion::{Content, Contents, Context, Message, Registry, RegistryError, ToolError, prompt};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::media::PNG;
use crate::questions::filled;

pub fn all() -> Result<Registry, RegistryError> {
    let with_arguments =
        prompt("prompt_with_arguments").describe("Repeats two arguments.").complete("arg1", complete);
    Registry::new()
        .merge(
            prompt("simple_prompt")
                .describe("One line.")
                .handle(async || "This is a simple prompt for testing."),
        )?
        .merge(with_arguments.handle(repeat))?
        .merge(prompt("prompt_with_embedded_resource").describe("Embeds a resource.").handle(embed))?
        .merge(prompt("prompt_with_image").describe("Holds an image.").handle(illustrate))?
        .merge(prompt("input_required_result_prompt").describe("Asks for its context.").handle(ask))
}

#[derive(Deserialize, JsonSchema)]
struct Pair {
    /// The first value.
    arg1: String,
    /// The second value.
    arg2: String,
}

async fn repeat(Pair { arg1, arg2 }: Pair) -> String {
    format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'")
}

async fn complete(_: Context, typed: String) -> Vec<String> {
    ["paris", "park", "party", "test"]
        .into_iter()
        .filter(|word| word.starts_with(&typed))
        .map(Into::into)
        .collect()
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Embedding {
    /// The URI to give the resource.
    resource_uri: String,
}

async fn embed(input: Embedding) -> Vec<Message> {
    let contents = Contents::text("Embedded resource content for testing.").mime_type("text/plain");
    vec![
        Message::user(Content::resource(&input.resource_uri, contents)),
        Message::user("Please process the embedded resource above."),
    ]
}

async fn illustrate() -> Vec<Message> {
    vec![Message::user(Content::image(PNG, "image/png")), Message::user("Please analyze the image above.")]
}

#[derive(Deserialize, JsonSchema)]
struct Background {
    context: String,
}

async fn ask(context: Context) -> Result<String, ToolError> {
    let background: Background = filled(&context, "user_context", "What context should the prompt use?")?;
    Ok(format!("Answer in this context: {}", background.context))
}

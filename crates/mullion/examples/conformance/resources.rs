//! Resources that never change, and a template.

use mullion::{Contents, Registry, RegistryError, resource};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::media::PNG;

pub fn all() -> Result<Registry, RegistryError> {
    let text = resource("test://static-text", "text").describe("A text.").mime_type("text/plain");
    let image = resource("test://static-binary", "image").describe("An image.").mime_type("image/png");
    let record =
        resource("test://template/{id}/data", "record").describe("A record.").mime_type("application/json");
    Registry::new()
        .merge(text.handle(async || "This is the content of the static text resource."))?
        .merge(image.handle(async || Contents::blob(PNG)))?
        .merge(record.handle(read_record))
}

#[derive(Deserialize, JsonSchema)]
struct Record {
    id: String,
}

async fn read_record(Record { id }: Record) -> String {
    json!({ "id": id, "templateTest": true, "data": format!("Data for ID: {id}") }).to_string()
}

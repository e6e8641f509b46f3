//! What the fuzz target calls.

use mullion::wire::{Json, Object};
use serde_json::value::RawValue;
use url::Url;

use crate::document::Document;
use crate::outline::Outline;
use crate::request::HttpRequest;
use crate::tools::{Options, Tools};

/// The definition of each tool of a document, with the URL of its request below `base` if it takes `arguments`.
pub fn tools(
    document: &[u8],
    base: &str,
    arguments: Option<&RawValue>,
) -> Option<Vec<(Json, Option<String>)>> {
    let (document, base) = (Document::parse(document).ok()?, Url::parse(base).ok()?);
    Outline::of(&document, Some(&base)).ok()?;
    let (tools, offer) =
        Tools::new(&document, &Options { lists_output_schemas: true, ..Options::default() }).ok()?;
    let url = |definition: &Json| {
        let tool = tools.get(&Object::parse(definition).ok()?.read::<String>("name")?)?;
        Some(HttpRequest::new(&tools, &tool.operation, &base, arguments).ok()?.url.into())
    };
    Some(offer.tools.iter().map(|definition| (definition.clone(), url(definition))).collect())
}

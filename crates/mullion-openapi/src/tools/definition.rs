//! An operation as an MCP tool.

use foldhash::{HashMap, HashSet};
use http::Method;
use indexmap::IndexSet;
use mullion::provider::Offer;
use mullion::wire::{Json, to_json};
use serde::Serialize;
use serde_json::{Value, json};

use crate::document::{Endpoint, Node};
use crate::operation::Reader;
use crate::schema::{Root, Usage};

/// All of a tool's definition but the definitions that its schemas reach.
pub(super) struct Draft {
    pub name: String,
    pub description: String,
    pub input: (Root, Usage),
    pub output: Option<Root>,
    pub method: Method,
    pub meta: Json,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Definition<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_schema: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<Value>,
    /// Last, so that [`Tool::is_defined_by`](super::Tool::is_defined_by) finds it without parsing.
    #[serde(rename = "_meta")]
    meta: &'a Json,
}

impl Draft {
    pub fn bytes(&self) -> usize {
        let schemas = self.input.0.bytes() + self.output.as_ref().map_or(0, Root::bytes);
        self.description.len() + self.meta.get().len() + schemas
    }

    /// The definition, and whether its input schema was cut to fit `max_bytes` of definitions.
    pub fn finish(&self, reader: &mut Reader<'_>, max_bytes: usize) -> Result<(Json, bool), String> {
        let (input_schema, is_cut) = reader.converter(self.input.1).complete(&self.input.0, max_bytes)?;
        let output =
            self.output.as_ref().map(|root| reader.converter(Usage::Response).complete(root, max_bytes / 4));
        let hint = match self.method {
            Method::GET | Method::HEAD => Some("readOnlyHint"),
            Method::DELETE => Some("destructiveHint"),
            Method::PUT => Some("idempotentHint"),
            _ => None,
        };
        let definition = Definition {
            name: &self.name,
            description: &self.description,
            input_schema,
            // A client would refuse a reply that fits two alternatives, one of which was cut.
            output_schema: output
                .and_then(Result::ok)
                .filter(|(_, is_cut)| !is_cut)
                .map(|(schema, _)| schema),
            annotations: hint.map(|hint| json!({ hint: true })),
            meta: &self.meta,
        };
        Ok((to_json(&definition), is_cut))
    }
}

/// What a pin must cover besides the schema: which request a name stands for, and how filters see it.
pub(super) fn meta(
    Endpoint { method, path, .. }: &Endpoint<'_>,
    tags: &[String],
    shared_id: Option<&String>,
) -> Json {
    let mut operation = json!({ "method": method.as_str(), "path": path, "tags": tags });
    if let Some(id) = shared_id {
        operation["id"] = id.as_str().into();
    }
    to_json(&json!({ "mullion/operation": operation }))
}

pub(super) fn tags(endpoint: &Endpoint<'_>) -> Vec<String> {
    let tags: IndexSet<_> = endpoint.operation.get("tags").items().iter().filter_map(Node::to_text).collect();
    tags.into_iter().collect()
}

pub(super) fn description(Endpoint { method, path, item, operation }: &Endpoint<'_>) -> String {
    let of = |node: &Node| match (node.get("summary").to_text(), node.get("description").to_text()) {
        (Some(summary), Some(rest)) if !rest.starts_with(&summary) => Some(format!("{summary}\n\n{rest}")),
        (summary, rest) => rest.or(summary),
    };
    let text = of(operation).or_else(|| of(item)).unwrap_or_else(|| format!("{method} {path}"));
    if operation.get("deprecated").is_true() { format!("Deprecated: {text}") } else { text }
}

/// A name for each: its `operationId`, or else its method and path. One that is taken gets a number.
///
/// Which of two comes first can change with the document, so what restricts an id covers each operation that has it.
pub(super) fn names(endpoints: &[Endpoint<'_>], offer: &mut Offer) -> Vec<String> {
    // A `*` would end a pattern that names the tool.
    let clean = |id: String| id.replace(|c: char| c == '*' || c.is_whitespace() || c.is_control(), "_");
    let ids: Vec<_> =
        endpoints.iter().map(|it| it.operation.get("operationId").to_text().map(clean)).collect();
    let mut taken = HashSet::default();
    let is_first: Vec<_> = ids.iter().map(|id| id.clone().is_some_and(|id| taken.insert(id))).collect();
    let mut numbers = HashMap::<String, usize>::default();
    let named =
        endpoints.iter().zip(ids).zip(is_first).map(|((Endpoint { method, path, .. }, id), is_first)| {
            let words = path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            let derived = || words.fold(method.as_str().to_lowercase(), |name, word| name + "_" + word);
            let stem = id.clone().unwrap_or_else(derived);
            let mut name = stem.clone();
            while !is_first && !taken.insert(name.clone()) {
                name = format!(
                    "{stem}_{}",
                    numbers.entry(stem.clone()).and_modify(|last| *last += 1).or_insert(2)
                );
            }
            if let Some(id) = id.filter(|_| !is_first) {
                offer.restricted_as.insert(name.clone(), id);
                offer.warnings.push(format!(
                    "{method} {path} is the tool {name:?}, since another operation has its id"
                ));
            }
            name
        });
    named.collect()
}

//! `mullion_data`: trees, reached directly under the caller's own rules.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mullion_access::{Operation, Slug};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::grant::Grant;
use crate::settings::{Builtins, Requirement};
use crate::{
    Context, Entry, Output, Registry, RegistryError, ToolError, Tree, TreeError, mutation, query, router,
};

const DEFAULT_PAGE: usize = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct KeyInTree {
    /// A name from `trees`: `a/{app}/{tree}`, or a plain name outside any app.
    tree: String,
    key: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Put {
    /// A name from `trees`: `a/{app}/{tree}`, or a plain name outside any app.
    tree: String,
    key: String,
    value: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Swap {
    /// A name from `trees`: `a/{app}/{tree}`, or a plain name outside any app.
    tree: String,
    key: String,
    /// The value that must be there. Left out: the key must be absent.
    expected: Option<String>,
    value: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Scan {
    /// A name from `trees`: `a/{app}/{tree}`, or a plain name outside any app.
    tree: String,
    prefix: Option<String>,
    /// The last key of the page before.
    after: Option<String>,
    limit: Option<usize>,
}

#[derive(Serialize)]
struct KeyValue {
    key: String,
    #[serde(flatten)]
    value: Value,
}

#[derive(Serialize)]
enum Value {
    #[serde(rename = "value")]
    Text(Option<String>),
    #[serde(rename = "base64")]
    Bytes(String),
}

#[derive(Serialize)]
struct ScanPage {
    entries: Vec<KeyValue>,
    more: bool,
}

impl KeyValue {
    fn new(key: String, value: Option<Vec<u8>>) -> Self {
        let text = value.map(String::from_utf8).transpose();
        Self {
            key,
            value: text
                .map_or_else(|bytes| Value::Bytes(BASE64_STANDARD.encode(bytes.as_bytes())), Value::Text),
        }
    }
}

/// A group for each operation, so that a caller is shown only what it could do somewhere.
pub(super) fn groups() -> Result<Vec<Builtins>, RegistryError> {
    let data =
        || router("data").describe("Your tenant's trees of keys and values, as far as your rules allow.");
    let reading = data().add(query("get").describe("Read a key.").handle(get));
    let scanning = data()
        .add(query("trees").describe("List the trees in which you can see a key.").handle(trees))
        .add(query("scan").describe("List keys and values in order.").handle(scan));
    let writing = data()
        .add(mutation("put").idempotent().describe("Set a key.").handle(put))
        .add(mutation("swap").describe("Set a key only if it has the expected value.").handle(swap));
    let deleting = data().add(mutation("delete").idempotent().describe("Remove a key.").handle(delete));
    let group = |(operation, actions)| {
        Builtins::requiring(Slug::mullion(), Requirement::Data(operation), Registry::new().merge(actions)?)
    };
    [
        (Operation::Read, reading),
        (Operation::Scan, scanning),
        (Operation::Write, writing),
        (Operation::Delete, deleting),
    ]
    .into_iter()
    .map(group)
    .collect()
}

/// The name is the caller's text here, so a bad one is the caller's to hear of.
fn open(context: &Context, name: &str) -> Result<Tree, ToolError> {
    context.tree(name).map_err(|error| ToolError::new(error.to_string()))
}

async fn trees(context: Context) -> Result<Output, ToolError> {
    let store = Grant::of(&context.0.permit)?.access.runtime.store.as_ref().ok_or(TreeError::NoStore)?;
    let mut visible = Vec::new();
    for name in store.trees(context.caller().tenant_id()).await? {
        match context.tree(&name.to_string())?.scan("", None, 0).await {
            Ok(page) => visible.extend(page.more.then_some(name)),
            Err(TreeError::Denied { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Output::json(&visible)
}

async fn get(context: Context, KeyInTree { tree, key }: KeyInTree) -> Result<Output, ToolError> {
    let value = open(&context, &tree)?.get(&key).await?;
    Output::json(&KeyValue::new(key, value))
}

async fn scan(context: Context, Scan { tree, prefix, after, limit }: Scan) -> Result<Output, ToolError> {
    let (tree, limit) = (open(&context, &tree)?, limit.unwrap_or(DEFAULT_PAGE));
    let page = tree.scan(&prefix.unwrap_or_default(), after.as_deref(), limit).await?;
    let entries =
        page.entries.into_iter().map(|Entry { key, value }| KeyValue::new(key, Some(value))).collect();
    Output::json(&ScanPage { entries, more: page.more })
}

async fn put(context: Context, Put { tree, key, value }: Put) -> Result<(), ToolError> {
    Ok(open(&context, &tree)?.put(&key, value).await?)
}

async fn swap(context: Context, Swap { tree, key, expected, value }: Swap) -> Result<(), ToolError> {
    let expected = expected.as_ref().map(String::as_bytes);
    let swapped = open(&context, &tree)?.compare_and_swap(&key, expected, Some(value.as_bytes())).await?;
    if swapped {
        Ok(())
    } else {
        Err(ToolError::new("The key does not have the expected value, so it was not set."))
    }
}

async fn delete(context: Context, KeyInTree { tree, key }: KeyInTree) -> Result<&'static str, ToolError> {
    Ok(if open(&context, &tree)?.delete(&key).await? { "Deleted." } else { "The key was not there." })
}

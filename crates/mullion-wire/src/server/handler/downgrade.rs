//! Converts content that an older revision does not support.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::json::members::Members;
use crate::{Json, Object, Revision, to_json};

/// Converts a tool's or prompt's result for `revision`.
pub(crate) fn result(result: &mut Object, revision: Revision) {
    let is_unsupported = result.text("structuredContent").is_some_and(|value| !value.starts_with('{'));
    if revision >= Revision::V2025_06_18 && !is_unsupported {
        return;
    }
    let unsupported = is_unsupported.then(|| result.remove("structuredContent")).flatten();
    let mut content: Vec<Json> = result.read("content").unwrap_or_default();
    let mut messages: Vec<Json> = result.read("messages").unwrap_or_default();
    let mut content_changed = replace_each(&mut content, |block| self::block(block, revision));
    if let Some(value) = unsupported.filter(|value| value.get() != "null" && !has_as_text(&content, value)) {
        content.push(to_json(&json!({ "type": "text", "text": value.get() })));
        content_changed = true;
    }
    if content_changed {
        result.set("content", to_json(&content));
    }
    if replace_each(&mut messages, |message| self::message(message, revision)) {
        result.set("messages", to_json(&messages));
    }
}

/// Whether anything was replaced.
fn replace_each(entries: &mut [Json], replacement: impl Fn(&RawValue) -> Option<Json>) -> bool {
    entries.iter_mut().filter_map(|entry| replacement(entry).map(|replacement| *entry = replacement)).count()
        > 0
}

fn message(message: &RawValue, revision: Revision) -> Option<Json> {
    let members = Members::of(message)?;
    let content = block(members.get("content")?, revision)?;
    let mut message = members.into_object();
    message.set("content", content);
    Some(to_json(&message))
}

fn block(block: &RawValue, revision: Revision) -> Option<Json> {
    let members = Members::of(block)?;
    let copy = |from, to: &str| Some((to.to_owned(), members.get(from)?.to_owned()));
    let (kind, value) = match members.read::<String>("type")?.as_str() {
        "resource_link" if revision < Revision::V2025_06_18 => ("text", to_json(block.get())),
        "audio" if revision < Revision::V2025_03_26 => {
            let uri = Some(("uri".to_owned(), to_json("attachment:audio")));
            let resource = [uri, copy("mimeType", "mimeType"), copy("data", "blob")];
            ("resource", to_json(&resource.into_iter().flatten().collect::<Object>()))
        }
        _ => return None,
    };
    let own = [("type".to_owned(), to_json(kind)), (kind.to_owned(), value)];
    Some(to_json(&own.into_iter().chain(copy("annotations", "annotations")).collect::<Object>()))
}

fn has_as_text(content: &[Json], value: &RawValue) -> bool {
    let Ok(value) = serde_json::from_str::<Value>(value.get()) else { return false };
    let mut texts = content.iter().filter_map(|block| Members::of(block)?.read::<String>("text"));
    texts.any(|text| {
        value == *text || serde_json::from_str::<Value>(&text).is_ok_and(|parsed| parsed == value)
    })
}

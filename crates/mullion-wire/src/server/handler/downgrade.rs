//! Converts content that an older revision does not support.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::json::members::Members;
use crate::json::scan::{self, Member};
use crate::{Json, Object, Revision, to_json};

/// A tool's or prompt's result converted for `revision`; `None` if it needs no change.
pub(crate) fn result(result: &RawValue, revision: Revision) -> Option<Json> {
    let is_unsupported = |it: Member<'_>| it.has_key("structuredContent") && !it.value.starts_with(b"{");
    if revision >= Revision::V2025_06_18 && !scan::members(result.get().as_bytes()).any(is_unsupported) {
        return None;
    }
    let members = Members::of(result)?;
    let unsupported = members.get("structuredContent").filter(|value| !value.get().starts_with('{'));
    let mut content: Vec<Json> = members.read("content").unwrap_or_default();
    let mut messages: Vec<Json> = members.read("messages").unwrap_or_default();
    let mut content_changed = replace_each(&mut content, |block| self::block(block, revision));
    let messages_changed = replace_each(&mut messages, |message| self::message(message, revision));
    if let Some(value) = unsupported.filter(|value| value.get() != "null" && !has_as_text(&content, value)) {
        content.push(to_json(&json!({ "type": "text", "text": value.get() })));
        content_changed = true;
    }
    if !content_changed && !messages_changed && unsupported.is_none() {
        return None;
    }
    let mut result = members.into_object();
    if unsupported.is_some() {
        result.remove("structuredContent");
    }
    if content_changed {
        result.set("content", to_json(&content));
    }
    if messages_changed {
        result.set("messages", to_json(&messages));
    }
    Some(to_json(&result))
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

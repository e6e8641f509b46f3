//! A tool's result, sorted by what its parts cost a model.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{json, tokens};

pub(crate) struct Content<'a> {
    /// The text blocks, and the texts of embedded resources.
    pub texts: Vec<Text>,
    /// Links, and blocks of unknown types.
    pub links: Vec<&'a RawValue>,
    /// Images, audio and binary resources. They cost no tokens of text, and are never cut.
    pub media: Vec<&'a RawValue>,
    pub structured: Option<&'a RawValue>,
    /// Whether `structured` holds the data of a medium again.
    repeats_media: bool,
}

pub(crate) struct Text {
    pub text: String,
    /// The resource that it is the text of.
    pub uri: Option<String>,
}

/// A block, or the resource in one.
#[derive(Default, Deserialize)]
struct Block<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    #[serde(alias = "blob")]
    data: Option<&'a RawValue>,
    uri: Option<String>,
    resource: Option<Box<Block<'a>>>,
}

impl<'a> Content<'a> {
    pub fn of(result: &IndexMap<String, &'a RawValue>) -> Self {
        let structured = result.get("structuredContent").copied().filter(|value| value.get() != "null");
        let (texts, links, media) = Default::default();
        let mut content = Self { texts, links, media, structured, repeats_media: false };
        for raw in result.get("content").and_then(|blocks| json::items(blocks.get())).unwrap_or_default() {
            let block: Block<'_> = serde_json::from_str(raw.get()).unwrap_or_default();
            let Block { text, data, uri, .. } =
                if let Some(resource) = block.resource { *resource } else { block };
            if let Some(data) = data {
                let is_first = content.media.is_empty();
                content.repeats_media |=
                    is_first && structured.is_some_and(|it| it.get().contains(data.get()));
                content.media.push(raw);
            } else if let Some(text) = text.and_then(|text| serde_json::from_str::<String>(text.get()).ok()) {
                content.texts.push(Text { text, uri });
            } else {
                content.links.push(raw);
            }
        }
        content
    }

    /// A client gives its model either the blocks or the structured content, so each must fit by itself.
    pub fn fits(&self, limit: usize) -> bool {
        let blocks: Cow<'_, str> = match (self.texts.as_slice(), self.links.is_empty()) {
            ([only], true) => Cow::Borrowed(&only.text),
            (texts, _) => {
                texts.iter().map(|it| &*it.text).chain(self.links.iter().map(|it| it.get())).collect()
            }
        };
        let structured = self.structured.filter(|_| !self.repeats_media);
        tokens::fits(&blocks, limit) && structured.is_none_or(|it| tokens::fits(it.get(), limit))
    }

    /// Takes the texts out, joined so that each starts on a line. Among several, a resource's is named.
    pub fn take_text(&mut self) -> String {
        let are_several = self.texts.len() > 1;
        let mut joined = String::new();
        for Text { text, uri } in self.texts.drain(..) {
            if let Some(uri) = uri.filter(|_| are_several) {
                push_line(&mut joined, &format!("[resource {uri}]"));
            }
            if joined.is_empty() {
                joined = text;
            } else {
                push_line(&mut joined, &text);
            }
        }
        joined
    }
}

/// Adds `line` to `text`, at the start of a line.
pub(crate) fn push_line(text: &mut String, line: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(line);
}

/// Whether `structured` says no more than `text`: it is the same JSON, or one member that is, or that is the text.
pub(crate) fn is_twin(structured: &RawValue, text: &str) -> bool {
    let is_same = |value: &RawValue| match value.get().starts_with('"') {
        true => serde_json::from_str::<String>(value.get()).is_ok_and(|string| string == text),
        false => json::compact(value.get()).eq(json::compact(text)),
    };
    is_same(structured)
        || json::members(structured.get())
            .is_some_and(|it| it.len() == 1 && it.values().all(|value| is_same(value)))
}

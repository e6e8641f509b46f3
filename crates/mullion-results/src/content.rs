//! A tool's result, sorted by what its parts cost a model.

use std::borrow::Cow;

use mullion_wire::{Object, item_texts, member_texts};

use crate::{json, tokens};

pub(crate) struct Content<'a> {
    /// The text blocks, and the texts of embedded resources.
    pub texts: Vec<Text>,
    /// Links, and blocks of unknown types.
    pub links: Vec<&'a str>,
    /// Images, audio and binary resources. They cost no tokens of text, and are never cut.
    pub media: Vec<&'a str>,
    pub structured: Option<&'a str>,
    /// Whether `structured` holds the data of a medium again.
    repeats_media: bool,
}

pub(crate) struct Text {
    pub text: String,
    /// The resource that it is the text of.
    pub uri: Option<String>,
}

/// What a block carries, itself or in its embedded resource. Each is JSON.
struct Payload<'a> {
    data: Option<&'a str>,
    text: Option<&'a str>,
    uri: Option<&'a str>,
}

impl<'a> Payload<'a> {
    fn of(block: &'a str) -> Self {
        let (own, resource) = Self::with_resource(block);
        resource.map_or(own, |resource| Self::with_resource(resource).0)
    }

    fn with_resource(json: &'a str) -> (Self, Option<&'a str>) {
        let [mut resource, mut data, mut blob, mut text, mut uri] = [None; 5];
        for (key, value) in member_texts(json).filter(|(_, value)| *value != "null") {
            match &*key {
                "resource" => resource = Some(value),
                "data" => data = Some(value),
                "blob" => blob = Some(value),
                "text" => text = Some(value),
                "uri" => uri = Some(value),
                _ => {}
            }
        }
        (Self { data: data.or(blob), text, uri }, resource)
    }
}

impl<'a> Content<'a> {
    /// Most results are within their limit, so nothing is parsed but the texts.
    pub fn of(result: &'a Object) -> Self {
        let string = |json: Option<&str>| serde_json::from_str::<String>(json?).ok();
        let structured = result.text("structuredContent").filter(|value| *value != "null");
        let (texts, links, media) = Default::default();
        let mut content = Self { texts, links, media, structured, repeats_media: false };
        for block in result.text("content").into_iter().flat_map(item_texts) {
            let Payload { data, text, uri } = Payload::of(block);
            if let Some(data) = data {
                content.repeats_media |=
                    content.media.is_empty() && structured.is_some_and(|it| it.contains(data));
                content.media.push(block);
            } else if let Some(text) = string(text) {
                content.texts.push(Text { text, uri: string(uri) });
            } else {
                content.links.push(block);
            }
        }
        content
    }

    /// A client gives its model either the blocks or the structured content, so each must fit by itself.
    pub fn fits(&self, limit: usize) -> bool {
        let blocks: Cow<'_, str> = match (self.texts.as_slice(), self.links.is_empty()) {
            ([only], true) => Cow::Borrowed(&only.text),
            (texts, _) => texts.iter().map(|it| &*it.text).chain(self.links.iter().copied()).collect(),
        };
        let structured = self.structured.filter(|_| !self.repeats_media);
        tokens::fits(&blocks, limit) && structured.is_none_or(|it| tokens::fits(it, limit))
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
pub(crate) fn is_twin(structured: &str, text: &str) -> bool {
    let is_same = |value: &str| match value.starts_with('"') {
        true => serde_json::from_str::<String>(value).is_ok_and(|string| string == text),
        false => json::compact(value).eq(json::compact(text)),
    };
    is_same(structured)
        || json::members(structured)
            .is_some_and(|it| it.len() == 1 && it.values().all(|value| is_same(value.get())))
}

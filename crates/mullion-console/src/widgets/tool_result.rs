//! A tool's result, with each block shown as what it is.

use askama::Template;
use mullion::wire::{Json, Object};
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use super::json;

const IMAGE_TYPES: [&str; 6] =
    ["image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/svg+xml"];
/// Past this, the raw result is mostly a second copy of a file.
const MAX_RAW_BYTES: usize = 200_000;

#[derive(Template)]
#[template(path = "tool_result.html")]
pub(crate) struct ToolResult {
    pub is_error: bool,
    /// Each with the URI of the resource that it is, if it is one.
    blocks: Vec<(Option<String>, Block)>,
    raw: String,
    is_raw_cut: bool,
}

impl askama::filters::HtmlSafe for ToolResult {}

enum Block {
    Text(LinkedText),
    Json(LinkedText),
    /// These three have a `data:` URL.
    Image(String),
    Audio(String),
    File(String),
    Link {
        name: String,
        target: LinkedText,
        description: String,
    },
}

/// Text in which each web address is a link.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{% for (text, url) in pieces %}{% if let Some(url) = url %}<a href="{{ url }}" rel="noreferrer">{{ text }}</a>{% else %}{{ text }}{% endif %}{% endfor %}"#
)]
pub(crate) struct LinkedText {
    pieces: Vec<(String, Option<Url>)>,
}

impl askama::filters::HtmlSafe for LinkedText {}

/// The members of any kind of content block, and of a resource in one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Content {
    r#type: String,
    text: Option<String>,
    #[serde(alias = "blob")]
    data: Option<String>,
    mime_type: Option<String>,
    uri: Option<String>,
    name: Option<String>,
    title: Option<String>,
    description: Option<String>,
    resource: Option<Box<Content>>,
}

impl ToolResult {
    pub fn new(result: &RawValue) -> Self {
        let members = Object::parse(result).unwrap_or_default();
        let content: Vec<Json> = members.read("content").unwrap_or_default();
        let known = |block: &Json| serde_json::from_str::<Content>(block.get()).ok()?.into_block();
        let mut blocks: Vec<_> =
            content.iter().map(|it| known(it).unwrap_or_else(|| (None, Block::json(it)))).collect();
        // Servers are told to repeat it as text.
        let structured = members.get("structuredContent").map(Block::json);
        blocks.extend(
            structured
                .filter(|new| !blocks.iter().any(|(_, old)| old.is_same_json(new)))
                .map(|it| (None, it)),
        );

        let mut raw = json::indented(result);
        let is_raw_cut = raw.len() > MAX_RAW_BYTES;
        raw.truncate(raw.floor_char_boundary(MAX_RAW_BYTES));
        Self { is_error: members.read("isError") == Some(true), blocks, raw, is_raw_cut }
    }
}

impl Content {
    fn into_block(self) -> Option<(Option<String>, Block)> {
        if self.r#type == "resource_link" {
            let (name, description) =
                (self.title.or(self.name).unwrap_or_default(), self.description.unwrap_or_default());
            return Some((None, Block::Link { name, target: LinkedText::new(&self.uri?), description }));
        }
        let block = match (self.resource, self.text, self.data) {
            (Some(resource), ..) => return resource.into_block(),
            (_, Some(text), _) => Block::text(&text),
            (.., data) => Block::binary(&self.mime_type.unwrap_or_default(), &data?)?,
        };
        Some((self.uri, block))
    }
}

impl Block {
    fn text(text: &str) -> Self {
        match serde_json::from_str::<&RawValue>(text) {
            Ok(json) if json.get().starts_with(['{', '[']) => Self::json(json),
            _ => Self::Text(LinkedText::new(text)),
        }
    }

    fn json(json: &RawValue) -> Self {
        Self::Json(LinkedText::new(&json::indented(json)))
    }

    fn is_same_json(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Json(one), Self::Json(other)) if one.pieces == other.pieces)
    }

    /// Only what a browser shows without running it keeps its media type.
    fn binary(media_type: &str, base64: &str) -> Option<Self> {
        let base64: String = base64.split_ascii_whitespace().collect();
        if !base64.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)) {
            return None;
        }
        let media_type = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let is_plain =
            |subtype: &str| subtype.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let url = |media_type: &str| format!("data:{media_type};base64,{base64}");
        Some(match media_type.strip_prefix("audio/") {
            Some(subtype) if is_plain(subtype) => Self::Audio(url(&media_type)),
            _ if IMAGE_TYPES.contains(&media_type.as_str()) => Self::Image(url(&media_type)),
            _ => Self::File(url("application/octet-stream")),
        })
    }
}

impl LinkedText {
    pub fn new(text: &str) -> Self {
        let (mut pieces, mut taken, mut examined) = (Vec::new(), 0, 0);
        for (start, _) in text.match_indices("http") {
            let rest = &text[start..];
            if start < examined || !(rest.starts_with("http://") || rest.starts_with("https://")) {
                continue;
            }
            let is_outside = |it: char| !it.is_ascii_graphic() || "\"'<>`\\".contains(it);
            let word = rest.split(is_outside).next().unwrap_or_default();
            let address = word.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', ']']);
            examined = start + word.len();
            if let Ok(url) = Url::parse(address) {
                pieces.extend([(text[taken..start].to_owned(), None), (address.to_owned(), Some(url))]);
                taken = start + address.len();
            }
        }
        pieces.push((text[taken..].to_owned(), None));
        Self { pieces }
    }
}

/// What a download of the resource at `uri` is called.
fn file_name(uri: &Option<String>) -> &str {
    uri.as_deref().and_then(|uri| uri.rsplit('/').next()).filter(|name| !name.is_empty()).unwrap_or("result")
}

//! Blocks of content, for tool results and prompt messages.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mullion_wire::Json;
use serde::Serialize;

use super::resource::Contents;

/// One block of a tool result or a prompt message.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Content(Block);

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Block {
    Text {
        text: String,
    },
    Image {
        data: String,
        mime_type: String,
    },
    Audio {
        data: String,
        mime_type: String,
    },
    Resource {
        resource: Json,
    },
    ResourceLink {
        uri: String,
        name: String,
    },
    #[serde(untagged)]
    Raw(Json),
}

impl Content {
    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self(Block::Text { text: text.into() })
    }

    /// An image, from the bytes of its file.
    pub fn image(bytes: &[u8], mime_type: impl Into<String>) -> Self {
        Self(Block::Image { data: BASE64_STANDARD.encode(bytes), mime_type: mime_type.into() })
    }

    /// A sound, from the bytes of its file.
    pub fn audio(bytes: &[u8], mime_type: impl Into<String>) -> Self {
        Self(Block::Audio { data: BASE64_STANDARD.encode(bytes), mime_type: mime_type.into() })
    }

    /// A resource, with its contents.
    pub fn resource(uri: &str, contents: Contents) -> Self {
        Self(Block::Resource { resource: contents.at(uri, None) })
    }

    /// A link to a resource that the client can read.
    pub fn link(uri: impl Into<String>, name: impl Into<String>) -> Self {
        Self(Block::ResourceLink { uri: uri.into(), name: name.into() })
    }

    /// A block as the protocol spells it.
    pub fn raw(block: Json) -> Self {
        Self(Block::Raw(block))
    }
}

impl<T: Into<String>> From<T> for Content {
    fn from(text: T) -> Self {
        Self::text(text)
    }
}

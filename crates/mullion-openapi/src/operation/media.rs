//! Media types.

use crate::document::{Document, Endpoint, Node};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Json,
    Form,
    Multipart,
    Text,
    Image,
    Audio,
    Binary,
    /// `*/*`, or no type at all.
    Any,
}

impl Kind {
    pub fn of(media_type: &str) -> Self {
        let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let (top, sub) = essence.split_once('/').unwrap_or_default();
        match (top, sub.rsplit('+').next().unwrap_or_default()) {
            ("" | "*", _) => Self::Any,
            (_, "json") => Self::Json,
            (_, "x-www-form-urlencoded") => Self::Form,
            ("multipart", "form-data" | "mixed") => Self::Multipart,
            ("text", _)
            | (
                _,
                "xml" | "yaml" | "x-yaml" | "toml" | "x-ndjson" | "ndjson" | "jsonl" | "json-seq" | "jwt",
            )
            | (_, "javascript" | "graphql" | "sql" | "x-pem-file" | "pgp-keys") => Self::Text,
            ("image", _) => Self::Image,
            ("audio", _) => Self::Audio,
            _ => Self::Binary,
        }
    }
}

/// The types under Swagger 2.0's `consumes` or `produces`. With none, it is JSON.
pub(super) fn swagger_types<'d>(document: &'d Document, endpoint: &Endpoint<'d>, key: &str) -> Vec<&'d str> {
    let lists = [endpoint.operation, document.root()].map(|it| it.get(key).items());
    let declared = lists.into_iter().find(|list| !list.is_empty());
    declared.map_or(vec!["application/json"], |list| list.iter().filter_map(Node::as_str).collect())
}

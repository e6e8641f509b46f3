//! How a list or an object is written where only text can stand.

use crate::document::{Node, Place};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// Items with this between them. With a comma it is the specification's `simple` or `form`.
    Delimited(char),
    Label,
    Matrix,
    DeepObject,
    /// As one JSON text.
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Serialization {
    pub style: Style,
    pub explode: bool,
}

impl Serialization {
    pub const JSON: Self = Self { style: Style::Json, explode: false };

    /// By `style` and `explode`, with the defaults for `place`.
    pub fn of(parameter: &Node, place: Place) -> Self {
        let default = if matches!(place, Place::Path | Place::Header) { "simple" } else { "form" };
        let name = parameter.get("style").as_str().unwrap_or(default);
        let style = match name {
            "label" => Style::Label,
            "matrix" => Style::Matrix,
            "spaceDelimited" => Style::Delimited(' '),
            "pipeDelimited" => Style::Delimited('|'),
            "deepObject" => Style::DeepObject,
            _ => Style::Delimited(','),
        };
        Self { style, explode: parameter.get("explode").as_bool().unwrap_or(name == "form") }
    }

    /// By Swagger 2.0's `collectionFormat`.
    pub fn of_swagger(parameter: &Node) -> Self {
        let format = parameter.get("collectionFormat").as_str();
        let delimiter = match format {
            Some("ssv") => ' ',
            Some("tsv") => '\t',
            Some("pipes") => '|',
            _ => ',',
        };
        Self { style: Style::Delimited(delimiter), explode: format == Some("multi") }
    }
}

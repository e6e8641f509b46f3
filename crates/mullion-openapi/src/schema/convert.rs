//! Rewriting one schema. What it refers to becomes a definition, which is rewritten once.

use foldhash::HashSet;
use serde_json::{Map, Value, json};

use super::definitions::Definitions;
use super::inspect::{is_file, parts};
use super::keywords;
use crate::document::{Document, Node, Version};

/// What the schemas describe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Usage {
    Request,
    /// A request with a multipart body, in which a binary string is a file.
    Upload,
    Response,
}

/// How a schema stands to those around it.
#[derive(Clone, Copy)]
pub(super) enum Role<'d> {
    Whole,
    /// It is in the `allOf` of this one.
    PartOf(&'d Node),
    /// It stands for what its subtypes share, without the choice between them.
    Base,
}

pub(crate) struct Converter<'d> {
    document: &'d Document,
    usage: Usage,
    pub(super) definitions: Definitions<'d>,
    /// The definitions that have been referred to since these were last taken.
    pub(super) referred: Vec<usize>,
}

/// How a caller gives a file.
pub(crate) fn file_schema(description: Option<String>) -> Value {
    let how = "A file: its text, or an object with `text` or `base64`.";
    let string = json!({ "type": "string" });
    json!({
        "description": description.map_or_else(|| how.to_owned(), |own| format!("{own}\n{how}")),
        "anyOf": [string, {
            "type": "object",
            "properties": { "filename": string, "contentType": string, "text": string, "base64": string },
            "additionalProperties": false,
        }],
    })
}

impl<'d> Converter<'d> {
    pub fn new(document: &'d Document, usage: Usage) -> Self {
        Self { document, usage, definitions: Definitions::default(), referred: Vec::new() }
    }

    /// Fails on a reference that cannot be followed.
    pub fn convert(&mut self, schema: &'d Node) -> Result<Value, String> {
        self.convert_as(schema, Role::Whole)
    }

    pub(super) fn convert_as(&mut self, schema: &'d Node, role: Role<'d>) -> Result<Value, String> {
        if let Node::Bool(accepts) = schema {
            return Ok((*accepts).into());
        }
        if self.usage == Usage::Upload && is_file(schema) {
            return Ok(file_schema(schema.get("description").to_text()));
        }
        let mut converted = self.keywords(schema, role)?;
        keywords::complete_list(&mut converted);
        if schema.get("nullable").is_true() || schema.get("x-nullable").is_true() {
            keywords::allow_null(&mut converted);
        }
        Ok(converted.into())
    }

    fn keywords(&mut self, schema: &'d Node, role: Role<'d>) -> Result<Map<String, Value>, String> {
        let whole = if let Role::PartOf(whole) = role { whole } else { schema };
        let mut converted = Map::new();
        let target = self.document.target(schema)?;
        if let Some(target) = target {
            let is_base = matches!(role, Role::PartOf(_)) && self.lists_as_subtype(target, whole);
            let (id, name) =
                self.definitions.add(target, is_base, schema.get("$ref").as_str().unwrap_or_default());
            converted.insert("$ref".to_owned(), format!("#/$defs/{name}").into());
            self.referred.push(id);
        }
        let ignores_siblings = target.is_some() && self.document.version != Version::OpenApi31;
        for (keyword, value) in schema.members().filter(|(key, _)| !ignores_siblings || *key == "description")
        {
            let is_list = matches!(value, Node::List(all) if !all.is_empty());
            let (keyword, value) = match keyword {
                "properties" | "patternProperties" | "dependentSchemas" if value.is_map() => {
                    (keyword, self.by_name(value, keyword == "properties")?)
                }
                "allOf" if is_list => (keyword, self.list(value, Role::PartOf(whole))?),
                "anyOf" | "oneOf" if matches!(role, Role::Base) => continue,
                "anyOf" | "oneOf" | "prefixItems" if is_list => (keyword, self.list(value, Role::Whole)?),
                "items" if is_list => ("items", json!({ "anyOf": self.list(value, Role::Whole)? })),
                "items"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "unevaluatedItems"
                | "propertyNames"
                | "contains"
                | "not"
                | "if"
                | "then"
                | "else"
                    if matches!(value, Node::Map(_) | Node::Bool(_)) =>
                {
                    (keyword, self.convert(value)?)
                }
                _ => {
                    keywords::add(&mut converted, schema, keyword, value);
                    continue;
                }
            };
            converted.insert(keyword.to_owned(), value);
        }
        let required = if ignores_siblings { Vec::new() } else { self.required(schema, whole) };
        if !required.is_empty() {
            converted.insert("required".to_owned(), required.into());
        }
        Ok(converted)
    }

    fn list(&mut self, schemas: &'d Node, role: Role<'d>) -> Result<Value, String> {
        schemas.items().iter().map(|schema| self.convert_as(schema, role)).collect()
    }

    fn by_name(&mut self, schemas: &'d Node, are_properties: bool) -> Result<Value, String> {
        let mut converted = Map::new();
        for (name, schema) in self.document.resolve(schemas)?.members() {
            if !(are_properties && self.is_never_sent(schema)) {
                converted.insert(name.to_owned(), self.convert(schema)?);
            }
        }
        Ok(converted.into())
    }

    /// Whether a property is `readOnly` in a request, or `writeOnly` in a reply.
    fn is_never_sent(&self, property: &'d Node) -> bool {
        let keyword = if self.usage == Usage::Response { "writeOnly" } else { "readOnly" };
        parts(self.document, property).iter().any(|part| part.get(keyword).is_true())
    }

    /// What `schema` requires, less the properties that any part of `whole` says are never sent.
    fn required(&self, schema: &'d Node, whole: &'d Node) -> Vec<String> {
        let mut names = keywords::names(schema.get("required"));
        let marked = schema.get("properties").members().filter(|(_, it)| it.get("required").is_true());
        names.extend(marked.map(|(name, _)| name.to_owned()));
        if names.is_empty() {
            return Vec::new();
        }
        let properties = parts(self.document, whole)
            .into_iter()
            .flat_map(|part| self.document.member(part, "properties").members());
        let never_sent =
            properties.filter(|(name, property)| names.contains(*name) && self.is_never_sent(property));
        let never_sent: HashSet<_> = never_sent.map(|(name, _)| name).collect();
        names.into_iter().filter(|name| !never_sent.contains(name.as_str())).collect()
    }

    /// Generators have `Pet` be one of `Cat` and `Dog`, and `Cat` be all of `Pet` and more. No validator could
    /// follow that circle, so `Cat` gets a `Pet` without the choice.
    fn lists_as_subtype(&self, base: &Node, subtype: &Node) -> bool {
        let mut choices = ["oneOf", "anyOf"].into_iter().flat_map(|keyword| base.get(keyword).items());
        choices
            .any(|choice| matches!(self.document.target(choice), Ok(Some(it)) if std::ptr::eq(it, subtype)))
    }
}

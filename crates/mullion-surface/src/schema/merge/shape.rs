//! An input schema taken apart into fields that can stand beside another action's.

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use crate::{
    json::{Json, Object},
    schema::{
        keywords::{Draft, asserts, draft_of, is_definitions, walk, walk_mut},
        refs::{Address, Resolver, last_segment},
        upgrade::{accepts_anything, drop_noise, ignores_ref_siblings, upgrade},
    },
};

pub(super) const DEFS: &str = "#/$defs/";

/// A plain object schema in the 2020-12 draft, whose references all point into `defs`.
#[derive(Debug, Clone, Default)]
pub(crate) struct Shape {
    pub fields: Object,
    pub required: IndexSet<String>,
    /// No other fields are allowed.
    pub closed: bool,
    /// The reachable definitions.
    pub defs: Object,
    /// What the root says without asserting it: a description, examples, extensions.
    pub annotations: Object,
}

impl Shape {
    /// `None` if the schema says something that a list of fields cannot.
    pub fn of(schema: &Json) -> Option<Self> {
        let resolver = Resolver::new(schema);
        if resolver.has_embedded_resources() {
            return None;
        }
        let mut tracks_evaluation = false;
        walk(schema, &mut |node| tracks_evaluation |= node.get("unevaluatedProperties").is_some());
        let mut extractor = Extractor {
            resolver: &resolver,
            draft: draft_of(schema),
            tracks_evaluation,
            names: HashMap::default(),
            taken: HashSet::default(),
            pending: Vec::new(),
        };
        let mut shape = Self::from_root(extractor.extract(&extractor.inline_root(schema)?)?)?;
        while let Some((name, target)) = extractor.pending.pop() {
            shape.defs.insert(name, extractor.extract(target)?);
        }
        Some(shape)
    }

    pub fn into_schema(self) -> Json {
        let mut schema = Object::default();
        schema.insert("type".to_owned(), "object".into());
        schema.extend(self.annotations);
        schema.insert("properties".to_owned(), Json::Object(self.fields));
        if !self.required.is_empty() {
            schema.insert("required".to_owned(), self.required.iter().map(String::as_str).collect());
        }
        if self.closed {
            schema.insert("additionalProperties".to_owned(), Json::Bool(false));
        }
        if !self.defs.is_empty() {
            schema.insert("$defs".to_owned(), Json::Object(self.defs));
        }
        Json::Object(schema)
    }

    fn from_root(root: Json) -> Option<Self> {
        let mut shape = Self::default();
        let all_evaluated = root.get("additionalProperties").is_some();
        for (keyword, value) in root.into_object() {
            match (keyword.as_str(), value) {
                ("type", kind) if kind.as_str() == Some("object") => {}
                // Generators put the name of the input's type here.
                ("title", Json::String(title)) if !title.contains(' ') => {}
                ("properties", Json::Object(fields)) => shape.fields = fields,
                ("required", Json::Array(names)) => {
                    shape.required = names.iter().filter_map(Json::as_str).map(str::to_owned).collect();
                }
                ("unevaluatedProperties", _) if all_evaluated => {}
                ("additionalProperties" | "unevaluatedProperties", Json::Bool(false)) => shape.closed = true,
                ("additionalProperties", open) if accepts_anything(&open) => {}
                (keyword, _) if asserts(keyword) => return None,
                (_, value) => drop(shape.annotations.insert(keyword, value)),
            }
        }
        for name in &shape.required {
            shape.fields.entry(name.clone()).or_insert(Json::Bool(true));
        }
        Some(shape)
    }
}

/// Copies subschemas out of their document, and queues what they refer to.
struct Extractor<'a> {
    resolver: &'a Resolver<'a>,
    draft: Draft,
    tracks_evaluation: bool,
    names: HashMap<Address, String>,
    taken: HashSet<String>,
    pending: Vec<(String, &'a Json)>,
}

impl Extractor<'_> {
    /// The root, with a `$ref` or a one-armed `allOf` that stands for the whole of it written out.
    fn inline_root(&self, schema: &Json) -> Option<Json> {
        const MAX_HOPS: usize = 8;
        let mut root = schema.as_object()?.clone();
        root.retain(|keyword, _| !is_definitions(keyword));
        for _ in 0..MAX_HOPS {
            let inner = match (root.shift_remove("$ref"), root.shift_remove("allOf")) {
                (None, None) => return Some(Json::Object(root)),
                (Some(reference), None) => {
                    if ignores_ref_siblings(self.draft) {
                        root.retain(|keyword, _| !asserts(keyword));
                    }
                    self.resolver.resolve(reference.as_str()?)?.clone()
                }
                (None, Some(Json::Array(mut arms))) if arms.len() == 1 => arms.pop()?,
                _ => return None,
            };
            if root.keys().any(|keyword| asserts(keyword) && keyword != "type") {
                return None;
            }
            for (keyword, value) in inner.as_object()? {
                let outer = root.insert(keyword.clone(), value.clone());
                if outer.is_some_and(|outer| outer != *value) && keyword != "title" {
                    return None;
                }
            }
        }
        None
    }

    fn extract(&mut self, schema: &Json) -> Option<Json> {
        let mut copy = schema.clone();
        let mut is_lossless = true;
        walk_mut(&mut copy, &mut |object| {
            is_lossless &= upgrade(object, self.draft);
            drop_noise(object, self.tracks_evaluation);
            object.retain(|keyword, value| {
                !(matches!(keyword.as_str(), "$id" | "id") && value.as_str().is_some())
            });
            if let Some(Json::String(reference)) = object.get_mut("$ref") {
                match self.name_for(reference) {
                    Some(name) => *reference = format!("{DEFS}{name}"),
                    None => is_lossless = false,
                }
            }
        });
        is_lossless.then_some(copy)
    }

    fn name_for(&mut self, reference: &str) -> Option<String> {
        let target = self.resolver.resolve(reference)?;
        let name = self.names.entry(target).or_insert_with(|| {
            let plain = |c: char| !(c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.'));
            let wanted = last_segment(reference).replace(plain, "_");
            let wanted = if wanted.is_empty() { "Input" } else { &wanted };
            let name = free_name(wanted, self.taken.len(), |name| self.taken.contains(name));
            self.taken.insert(name.clone());
            self.pending.push((name.clone(), target));
            name
        });
        Some(name.clone())
    }
}

/// `wanted`, with a number if it is taken. Starting at the number of names in use keeps the search short.
pub(super) fn free_name(wanted: &str, in_use: usize, taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    let mut number = in_use;
    while taken(&name) {
        number += 1;
        name = format!("{wanted}_{number}");
    }
    name
}

//! Finding what a `$ref` points at, within its own document.

use foldhash::HashMap;

use super::keywords::{Draft, children, draft_of};
use crate::json::Json;

/// A subschema's identity within its document.
pub(super) type Address = *const Json;

pub(super) struct Resolver<'a> {
    root: &'a Json,
    id_keyword: &'static str,
    /// Subschemas with an `$id`, by the last segment of its path.
    resources: HashMap<&'a str, &'a Json>,
    anchors: HashMap<(Address, &'a str), &'a Json>,
    /// The enclosing resource of each subschema whose resource is not the root.
    bases: HashMap<Address, &'a Json>,
}

impl<'a> Resolver<'a> {
    pub fn new(root: &'a Json) -> Self {
        let mut resolver = Self {
            root,
            id_keyword: if draft_of(root) == Draft::Draft4 { "id" } else { "$id" },
            resources: HashMap::default(),
            anchors: HashMap::default(),
            bases: HashMap::default(),
        };
        resolver.index(root, root);
        resolver
    }

    fn index(&mut self, schema: &'a Json, mut base: &'a Json) {
        let id = schema.text(self.id_keyword).unwrap_or_default();
        let (uri, legacy_anchor) = id.split_once('#').unwrap_or((id, ""));
        if !uri.is_empty() {
            base = schema;
            self.resources.insert(last_segment(uri), schema);
        }
        if !std::ptr::eq(base, self.root) {
            self.bases.insert(schema, base);
        }
        let anchors = [schema.text("$anchor"), schema.text("$dynamicAnchor"), Some(legacy_anchor)];
        for anchor in anchors.into_iter().flatten().filter(|anchor| !anchor.is_empty()) {
            self.anchors.insert((base, anchor), schema);
        }
        children(schema).into_iter().for_each(|(_, child)| self.index(child, base));
    }

    /// Whether a subschema has an `$id` of its own, so that one reference can mean several things.
    pub fn has_embedded_resources(&self) -> bool {
        !self.bases.is_empty()
    }

    /// What the references of `schema` point at. Dynamic ones are followed to their static target.
    pub fn targets(&self, schema: &'a Json) -> impl Iterator<Item = &'a Json> {
        let base = self.bases.get(&(schema as Address)).copied().unwrap_or(self.root);
        ["$ref", "$dynamicRef", "$recursiveRef"]
            .into_iter()
            .filter_map(move |keyword| self.resolve_in(base, schema.text(keyword)?))
    }

    /// What a reference written in the root resource points at.
    pub fn resolve(&self, reference: &str) -> Option<&'a Json> {
        self.resolve_in(self.root, reference)
    }

    fn resolve_in(&self, base: &'a Json, reference: &str) -> Option<&'a Json> {
        let (uri, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let resource = if uri.is_empty() { base } else { self.resources.get(last_segment(uri))? };
        if !fragment.is_empty() && !fragment.starts_with('/') {
            let anchors: &HashMap<(Address, &str), &'a Json> = &self.anchors;
            return anchors.get(&(resource as Address, fragment)).copied();
        }
        let pointer = percent_encoding::percent_decode_str(fragment).decode_utf8().ok()?;
        pointer.split('/').skip(1).try_fold(resource, |parent, segment| match parent {
            Json::Array(elements) => elements.get(segment.parse::<usize>().ok()?),
            _ => parent.get(&segment.replace("~1", "/").replace("~0", "~")),
        })
    }
}

pub(super) fn last_segment(uri: &str) -> &str {
    uri.rsplit(['/', '#']).next().unwrap_or(uri)
}

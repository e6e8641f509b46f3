//! What an action's JSON Schema declares at each place in its arguments.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

pub(crate) const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// The most subschemas that are read for one place, which bounds a schema that refers to itself.
const MAX_SUBSCHEMAS: usize = 256;
/// How deeply nested the arguments are that [`argument_names`] reports.
const NAME_DEPTH: usize = 3;

/// The subschemas that describe one place in the arguments, or the items of a list there.
pub(crate) struct Place<'a> {
    root: &'a Value,
    schemas: Vec<&'a Map<String, Value>>,
    /// Whether a list may stand here, and whether anything else may.
    pub takes_list: bool,
    pub takes_single: bool,
}

impl<'a> Place<'a> {
    pub fn root(root: &'a Value) -> Self {
        Self::new(root, vec![root])
    }

    fn new(root: &'a Value, own: Vec<&'a Value>) -> Self {
        let mut schemas = expand(root, own);
        let declared = schemas.iter().filter_map(|schema| schema.get("type"));
        let types: Vec<_> = declared.flat_map(one_or_many).filter(|name| *name != "null").collect();
        let takes_list = types.is_empty() || types.iter().any(|name| *name == "array");
        let takes_single = types.is_empty() || types.iter().any(|name| *name != "array");
        let mut level = 0;
        while level < schemas.len() && schemas.len() < MAX_SUBSCHEMAS {
            let items = schemas
                .iter()
                .skip(level)
                .flat_map(|schema| ["items", "prefixItems"].map(|key| schema.get(key)));
            let items = expand(root, items.flatten().flat_map(one_or_many).collect());
            level = schemas.len();
            schemas.extend(items);
        }
        Self { root, schemas, takes_list, takes_single }
    }

    /// The keys that an object here may have.
    pub fn keys(&self) -> BTreeSet<String> {
        self.properties().flat_map(Map::keys).cloned().collect()
    }

    /// What the subschemas have under `keyword`, with the items of a list one by one.
    pub fn values(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.schemas.iter().filter_map(move |schema| schema.get(keyword)).flat_map(one_or_many)
    }

    pub fn child(&self, key: &str) -> Option<Self> {
        let own: Vec<_> = self.properties().filter_map(|properties| properties.get(key)).collect();
        (!own.is_empty()).then(|| Self::new(self.root, own))
    }

    fn properties(&self) -> impl Iterator<Item = &'a Map<String, Value>> {
        self.schemas.iter().filter_map(|schema| schema.get("properties")?.as_object())
    }
}

/// The schemas, with all that they refer to and combine.
fn expand<'a>(root: &'a Value, mut pending: Vec<&'a Value>) -> Vec<&'a Map<String, Value>> {
    let mut found: Vec<&Map<_, _>> = Vec::new();
    while let Some(next) = pending.pop().filter(|_| found.len() < MAX_SUBSCHEMAS) {
        let Some(schema) = next.as_object().filter(|it| !found.iter().any(|known| std::ptr::eq(*known, *it)))
        else {
            continue;
        };
        found.push(schema);
        pending.extend(referent(root, schema));
        let branches = COMBINATORS.iter().chain(&["then", "else"]).filter_map(|key| schema.get(*key));
        pending.extend(branches.flat_map(one_or_many));
    }
    found
}

/// What a schema's local `$ref` points to.
pub(crate) fn referent<'a>(root: &'a Value, schema: &Map<String, Value>) -> Option<&'a Value> {
    let pointer = schema.get("$ref")?.as_str()?.strip_prefix('#')?;
    root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8().ok()?)
}

pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The arguments that `schema` declares, as a guard names them: nested ones with dots.
pub fn argument_names(schema: &Value) -> Vec<String> {
    fn collect(place: &Place<'_>, prefix: &str, depth: usize, names: &mut Vec<String>) {
        for key in place.keys().into_iter().take(MAX_SUBSCHEMAS.saturating_sub(names.len())) {
            names.push(format!("{prefix}{key}"));
            if let Some(child) = place.child(&key).filter(|_| depth > 1) {
                collect(&child, &format!("{prefix}{key}."), depth - 1, names);
            }
        }
    }
    let mut names = Vec::new();
    collect(&Place::root(schema), "", NAME_DEPTH, &mut names);
    names
}

//! The types and fields that a schema expects at each place in a value.
//!
//! A validator only says yes or no. Repairing a value, or finding fields that nothing declares, needs this view.
//! Where the outline cannot tell, it takes anything.

use std::{borrow::Cow, sync::OnceLock};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{
    keywords::children,
    parameters::parameters_of,
    refs::{Address, Resolver},
};
use crate::json::{Json, raw};

/// With more alternatives than this at one place, the outline takes anything there.
const MAX_BRANCHES: usize = 256;
/// The same for the subschemas in one alternative, and for a chain of references.
const MAX_BRANCH_LENGTH: usize = 64;

/// The type of a JSON value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl Kind {
    pub fn of(value: &RawValue) -> Self {
        match value.get().as_bytes().first() {
            Some(b'{') => Self::Object,
            Some(b'[') => Self::Array,
            Some(b'"') => Self::String,
            Some(b't' | b'f') => Self::Boolean,
            Some(b'n') => Self::Null,
            _ => Self::Number,
        }
    }

    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "null" => Self::Null,
            "boolean" => Self::Boolean,
            "integer" | "number" => Self::Number,
            "string" => Self::String,
            "array" => Self::Array,
            "object" => Self::Object,
            _ => return None,
        })
    }
}

type NodeId = usize;
/// One way to satisfy a schema: the subschemas that then all apply. An empty one takes anything.
type Branch = Vec<NodeId>;

const ANYTHING: NodeId = 0;
const ROOT: NodeId = 1;

#[derive(Debug)]
pub(crate) struct Outline {
    nodes: Vec<Node>,
}

/// One subschema.
#[derive(Debug, Default)]
struct Node {
    /// The types that it allows, unless it allows all.
    kinds: Option<Vec<Kind>>,
    /// The strings that its `enum` or `const` allows.
    strings: Option<HashSet<String>>,
    fields: IndexMap<String, NodeId, foldhash::fast::RandomState>,
    required: Vec<String>,
    /// Set if the subschema says that it takes fields that it does not name.
    other_fields: Option<NodeId>,
    first_items: Vec<NodeId>,
    other_items: Option<NodeId>,
    all_of: Vec<NodeId>,
    any_of: Vec<Vec<NodeId>>,
    branches: OnceLock<Vec<Branch>>,
}

impl Outline {
    pub fn new(schema: &Json) -> Self {
        let resolver = Resolver::new(schema);
        let mut builder =
            Builder { resolver: &resolver, ids: HashMap::default(), schemas: vec![&Json::Null] };
        builder.id(schema);
        let mut nodes = Vec::new();
        while let Some(schema) = builder.schemas.get(nodes.len()).copied() {
            nodes.push(builder.node(schema));
        }
        Self { nodes }
    }

    /// What is expected of the whole value.
    pub fn root(&self) -> Position<'_> {
        self.position(ROOT)
    }

    fn position(&self, id: NodeId) -> Position<'_> {
        Position { outline: self, branches: Cow::Borrowed(self.branches(id)) }
    }

    fn branches(&self, id: NodeId) -> &[Branch] {
        self.nodes[id].branches.get_or_init(|| self.expand(id, 0).unwrap_or_else(|| vec![Branch::new()]))
    }

    fn expand(&self, id: NodeId, depth: usize) -> Option<Vec<Branch>> {
        if depth > MAX_BRANCH_LENGTH {
            return None;
        }
        let node = &self.nodes[id];
        let mut branches = vec![vec![id]];
        for &also in &node.all_of {
            branches = combine(&branches, &self.expand(also, depth + 1)?)?;
        }
        for arms in &node.any_of {
            let arms = arms.iter().map(|&arm| self.expand(arm, depth + 1)).collect::<Option<Vec<_>>>()?;
            branches = combine(&branches, &arms.concat())?;
        }
        Some(branches)
    }
}

/// The ways to satisfy both `left` and `right`, unless they are too many.
fn combine(left: &[Branch], right: &[Branch]) -> Option<Vec<Branch>> {
    if left.len().saturating_mul(right.len()) > MAX_BRANCHES {
        return None;
    }
    let pairs = left.iter().flat_map(|left| right.iter().map(move |right| [&left[..], right].concat()));
    pairs.map(|branch| (branch.len() <= MAX_BRANCH_LENGTH).then_some(branch)).collect()
}

/// What is expected at one place in a value.
#[derive(Clone)]
pub(crate) struct Position<'a> {
    outline: &'a Outline,
    branches: Cow<'a, [Branch]>,
}

impl<'a> Position<'a> {
    /// How many alternatives there are, which is what a question about this place costs.
    pub fn width(&self) -> usize {
        self.branches.len()
    }

    /// Whether a value of this type can be valid here.
    pub fn allows(&self, kind: Kind) -> bool {
        self.branches.iter().any(|branch| self.nodes(branch).all(|node| node.allows(kind)))
    }

    /// Whether this string can be valid here.
    pub fn allows_text(&self, text: &str) -> bool {
        self.branches.iter().any(|branch| self.nodes(branch).all(|node| node.allows_text(text)))
    }

    /// Whether anything is said about the fields or items of a value here.
    pub fn describes_contents(&self) -> bool {
        self.all_nodes().any(|node| {
            !node.fields.is_empty()
                || !node.first_items.is_empty()
                || node.other_fields.or(node.other_items).is_some_and(|id| id != ANYTHING)
        })
    }

    /// Keeps the alternatives that an object is meant for, going by its required fields and its tag. If it fits
    /// none, all that describe an object stay.
    pub fn for_object(&self, fields: &[raw::Field<'_>]) -> Self {
        if self.width() == 1 {
            return self.clone();
        }
        let given: HashMap<&str, &RawValue> = fields.iter().map(|it| (&*it.name, &*it.value)).collect();
        let objects = self.keeping(|node| node.allows(Kind::Object));
        let meant = objects.keeping(|node| {
            let has_tag = |(name, &id): (&String, &NodeId)| {
                let tags = self.outline.nodes[id].strings.as_ref().filter(|tags| !tags.is_empty());
                let text = tags.and(given.get(name.as_str())).and_then(|value| raw::text(value));
                tags.zip(text).is_none_or(|(tags, text)| tags.contains(&*text))
            };
            node.required.iter().all(|name| given.contains_key(name.as_str()))
                && node.fields.iter().all(has_tag)
        });
        if meant.width() == 0 { objects } else { meant }
    }

    /// Keeps the alternatives that describe an array.
    pub fn for_array(&self) -> Self {
        if self.width() == 1 { self.clone() } else { self.keeping(|node| node.allows(Kind::Array)) }
    }

    pub fn declares(&self, name: &str) -> bool {
        self.all_nodes().any(|node| node.fields.contains_key(name))
    }

    pub fn requires(&self, name: &str) -> bool {
        self.branches
            .iter()
            .all(|branch| self.nodes(branch).any(|node| node.required.iter().any(|it| it == name)))
    }

    pub fn declared_names(&self) -> impl Iterator<Item = &'a str> {
        self.all_nodes().flat_map(|node| node.fields.keys().map(String::as_str))
    }

    /// Whether the schema says that it takes fields that it does not name.
    pub fn takes_other_fields(&self) -> bool {
        self.branches.iter().any(Vec::is_empty) || self.all_nodes().any(|node| node.other_fields.is_some())
    }

    /// Whether each alternative names some fields. One that names none describes a free-form object.
    pub fn names_fields(&self) -> bool {
        self.branches.iter().all(|branch| self.nodes(branch).any(|node| !node.fields.is_empty()))
    }

    pub fn field(&self, name: &str) -> Self {
        self.descend(|node| node.fields.get(name).copied().or(node.other_fields))
    }

    pub fn item(&self, index: usize) -> Self {
        self.descend(|node| node.first_items.get(index).copied().or(node.other_items))
    }

    fn descend(&self, child: impl Fn(&Node) -> Option<NodeId>) -> Self {
        let outline = self.outline;
        if let [only] = &*self.branches {
            let mut children = self.nodes(only).filter_map(&child);
            if let (first, None) = (children.next(), children.next()) {
                return outline.position(first.unwrap_or(ANYTHING));
            }
        }
        let mut branches = Vec::new();
        for branch in self.branches.iter() {
            let mut children = self.nodes(branch).filter_map(&child);
            match children.try_fold(vec![Branch::new()], |all, id| combine(&all, outline.branches(id))) {
                Some(more) if branches.len() + more.len() <= MAX_BRANCHES => branches.extend(more),
                _ => return outline.position(ANYTHING),
            }
        }
        branches.sort_unstable();
        branches.dedup();
        Self { outline, branches: Cow::Owned(branches) }
    }

    fn keeping(&self, test: impl Fn(&Node) -> bool) -> Self {
        let kept = self.branches.iter().filter(|branch| self.nodes(branch).all(&test));
        Self { outline: self.outline, branches: kept.cloned().collect() }
    }

    fn nodes(&self, branch: &Branch) -> impl Iterator<Item = &'a Node> {
        let nodes = &self.outline.nodes;
        branch.iter().map(move |&id| &nodes[id])
    }

    fn all_nodes(&self) -> impl Iterator<Item = &'a Node> {
        self.branches.iter().flat_map(|branch| self.nodes(branch))
    }
}

impl Node {
    fn allows(&self, kind: Kind) -> bool {
        self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&kind))
    }

    fn allows_text(&self, text: &str) -> bool {
        self.allows(Kind::String) && self.strings.as_ref().is_none_or(|strings| strings.contains(text))
    }
}

/// Numbers the subschemas as they are reached.
struct Builder<'a> {
    resolver: &'a Resolver<'a>,
    ids: HashMap<Address, NodeId>,
    schemas: Vec<&'a Json>,
}

impl<'a> Builder<'a> {
    fn id(&mut self, schema: &'a Json) -> NodeId {
        *self.ids.entry(schema).or_insert_with(|| {
            self.schemas.push(schema);
            self.schemas.len() - 1
        })
    }

    fn ids(&mut self, schemas: impl IntoIterator<Item = &'a Json>) -> Vec<NodeId> {
        schemas.into_iter().map(|schema| self.id(schema)).collect()
    }

    fn node(&mut self, schema: &'a Json) -> Node {
        let values = schema.get("const").map_or(schema.elements("enum"), std::slice::from_ref);
        let first_items = match schema.elements("prefixItems") {
            [] => schema.elements("items"),
            items => items,
        };
        let other_items = ["items", "additionalItems"].map(|keyword| schema.get(keyword));
        let other_items = other_items.into_iter().flatten().find(|it| it.as_object().is_some());
        let unions = ["anyOf", "oneOf"].map(|keyword| schema.elements(keyword));
        Node {
            kinds: kinds(schema, values),
            strings: (!values.is_empty()).then(|| strings(values).collect()),
            fields: self.fields(schema),
            required: strings(schema.elements("required")).collect(),
            other_fields: self.other_fields(schema),
            first_items: self.ids(first_items),
            other_items: other_items.map(|items| self.id(items)),
            all_of: self.ids(self.resolver.targets(schema).chain(schema.elements("allOf"))),
            any_of: unions.into_iter().filter(|arms| !arms.is_empty()).map(|arms| self.ids(arms)).collect(),
            branches: OnceLock::new(),
        }
    }

    /// The properties, and the names that only `required` or a condition mentions.
    fn fields(&mut self, schema: &'a Json) -> IndexMap<String, NodeId, foldhash::fast::RandomState> {
        let mut fields: IndexMap<_, _, _> =
            schema.members("properties").map(|(name, field)| (name.clone(), self.id(field))).collect();
        let conditions = children(schema).into_iter().filter(|(keyword, _)| {
            matches!(*keyword, "if" | "then" | "else" | "dependentSchemas" | "dependencies")
        });
        let conditional = conditions.flat_map(|(_, condition)| parameters_of(condition, self.resolver));
        for name in strings(schema.elements("required")).chain(conditional.map(|it| it.name.into())) {
            fields.entry(name).or_insert(ANYTHING);
        }
        fields
    }

    fn other_fields(&mut self, schema: &'a Json) -> Option<NodeId> {
        if schema.get("patternProperties").is_some() {
            return Some(ANYTHING);
        }
        match schema.get("additionalProperties").or(schema.get("unevaluatedProperties"))? {
            Json::Bool(false) => None,
            Json::Bool(true) => Some(ANYTHING),
            others => Some(self.id(others)),
        }
    }
}

fn strings(values: &[Json]) -> impl Iterator<Item = String> {
    values.iter().filter_map(Json::as_str).map(str::to_owned)
}

/// The types that a subschema's `type` and its listed `values` both allow.
fn kinds(schema: &Json, values: &[Json]) -> Option<Vec<Kind>> {
    let named: Option<Vec<Kind>> = match schema.get("type") {
        _ if *schema == Json::Bool(false) => Some(Vec::new()),
        Some(Json::Array(names)) => names.iter().map(|name| Kind::named(name.as_str()?)).collect(),
        Some(name) => name.as_str().and_then(Kind::named).map(|kind| vec![kind]),
        None => None,
    };
    if values.is_empty() {
        return named;
    }
    let mut listed = Vec::new();
    for kind in values.iter().map(|value| Kind::of(&value.to_raw())) {
        if !listed.contains(&kind) && named.as_ref().is_none_or(|named| named.contains(&kind)) {
            listed.push(kind);
        }
    }
    Some(listed)
}

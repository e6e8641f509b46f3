//! The definitions that a tool's schema reaches.

use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use mullion::wire::{Json, Object, to_json};
use serde_json::{Value, json};

use super::convert::{Converter, Role};
use crate::document::Node;

/// Definitions can lie within one another, and so add up to far more than the document.
const MAX_CONVERTED_BYTES: usize = 256 << 20;

#[derive(Default)]
pub(super) struct Definitions<'d> {
    all: Vec<Definition<'d>>,
    /// By the schema's address, and whether it stands as a base.
    ids: HashMap<(usize, bool), usize>,
    names: HashSet<String>,
    converted_bytes: usize,
}

struct Definition<'d> {
    name: String,
    schema: &'d Node,
    /// Whether its subtypes are left out of it.
    is_base: bool,
    /// Its JSON, and the definitions that it refers to.
    converted: Option<Result<(Json, Vec<usize>), String>>,
}

/// A tool's schema, still without its definitions.
pub(crate) struct Root {
    schema: Json,
    referred: Vec<usize>,
}

impl Root {
    pub fn bytes(&self) -> usize {
        self.schema.get().len()
    }
}

impl<'d> Definitions<'d> {
    /// The id and name of the definition for `schema`, which was reached by `reference`.
    pub fn add(&mut self, schema: &'d Node, is_base: bool, reference: &str) -> (usize, &str) {
        let id = *self.ids.entry((std::ptr::from_ref(schema).addr(), is_base)).or_insert(self.all.len());
        if id == self.all.len() {
            let last = reference.rsplit(['/', '#']).next().unwrap_or_default();
            let last =
                [".json", ".yaml", ".yml"].iter().find_map(|end| last.strip_suffix(end)).unwrap_or(last);
            let mut name = last.replace(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c), "_");
            name.push_str(if is_base { "Base" } else { "" });
            while name.is_empty() || !self.names.insert(name.clone()) {
                name = format!("{name}_{id}");
            }
            self.all.push(Definition { name, schema, is_base, converted: None });
        }
        (id, &self.all[id].name)
    }
}

impl Converter<'_> {
    /// Makes a root of `schema`, which holds all that was converted since the last root.
    pub fn root(&mut self, schema: &Value) -> Root {
        Root { schema: to_json(schema), referred: std::mem::take(&mut self.referred) }
    }

    /// Forgets what was converted since the last root.
    pub fn discard(&mut self) {
        self.referred.clear();
    }

    /// `root` with the definitions that it reaches, nearest first. Those beyond `max_bytes` take any value.
    /// Also tells whether there are such.
    pub fn complete(&mut self, root: &Root, max_bytes: usize) -> Result<(Json, bool), String> {
        if root.referred.is_empty() {
            return Ok((root.schema.clone(), false));
        }
        let mut reached: IndexSet<usize> = root.referred.iter().copied().collect();
        let (mut whole, mut bytes) = (Vec::new(), 0);
        while let Some(&id) = reached.get_index(whole.len()) {
            let (json, referred) = self.definition(id)?;
            let fits = bytes + json.get().len() <= max_bytes;
            if fits {
                bytes += json.get().len();
                reached.extend(referred);
            }
            whole.push(fits);
        }
        let any = to_json(&json!({}));
        let definitions = reached.iter().zip(&whole).map(|(id, is_whole)| match &self.definitions.all[*id] {
            Definition { name, converted: Some(Ok((json, _))), .. } if *is_whole => (name, json),
            Definition { name, .. } => (name, &any),
        });
        let mut schema = Object::parse(&root.schema).unwrap_or_default();
        schema.set("$defs", to_json(&definitions.collect::<IndexMap<_, _>>()));
        Ok((to_json(&schema), whole.contains(&false)))
    }

    fn definition(&mut self, id: usize) -> Result<&(Json, Vec<usize>), String> {
        let converted = match self.definitions.all[id].converted.take() {
            Some(converted) => converted,
            None => self.convert_definition(id),
        };
        self.definitions.all[id].converted.insert(converted).as_ref().map_err(String::clone)
    }

    fn convert_definition(&mut self, id: usize) -> Result<(Json, Vec<usize>), String> {
        if self.definitions.converted_bytes > MAX_CONVERTED_BYTES {
            return Err(format!("the document's definitions come to more than {MAX_CONVERTED_BYTES} bytes"));
        }
        let Definition { schema, is_base, .. } = self.definitions.all[id];
        let converted = self.convert_as(schema, if is_base { Role::Base } else { Role::Whole });
        let referred = std::mem::take(&mut self.referred);
        let json = to_json(&converted?);
        self.definitions.converted_bytes += json.get().len();
        Ok((json, referred))
    }
}

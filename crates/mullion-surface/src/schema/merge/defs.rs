//! One `$defs` table shared by the fields of several schemas.

use foldhash::HashMap;
use indexmap::IndexSet;
use sha2::{Digest, Sha256};

use super::shape::{DEFS, Shape, free_name};
use crate::{
    json::{Json, Object},
    schema::keywords::{walk, walk_mut},
};

type Fingerprint = [u8; 32];

#[derive(Default)]
pub(crate) struct Defs {
    pub table: Object,
    names: HashMap<Fingerprint, String>,
}

impl Defs {
    /// Adds to a table whose entries keep their names.
    pub fn beside(table: Object) -> Self {
        Self { table, names: HashMap::default() }
    }

    /// Moves a shape's definitions here and points its references at them. A definition is shared
    /// only if it and all that it reaches are the same; otherwise it gets another name.
    pub fn adopt(&mut self, shape: &mut Shape) {
        if shape.defs.is_empty() {
            return;
        }
        let digests = fingerprints(&shape.defs);
        let mut renamed = HashMap::default();
        let mut added = Vec::new();
        for ((local, body), digest) in std::mem::take(&mut shape.defs).into_iter().zip(digests) {
            let name = self.names.entry(digest).or_insert_with(|| {
                let name = free_name(&local, self.table.len(), |name| self.table.contains_key(name));
                self.table.insert(name.clone(), Json::Null);
                added.push((name.clone(), body));
                name
            });
            renamed.insert(format!("{DEFS}{local}"), format!("{DEFS}{name}"));
        }
        for schema in shape.fields.values_mut().chain(added.iter_mut().map(|(_, body)| body)) {
            walk_mut(schema, &mut |object| {
                if let Some(Json::String(reference)) = object.get_mut("$ref")
                    && let Some(new) = renamed.get(reference)
                {
                    reference.clone_from(new);
                }
            });
        }
        self.table.extend(added);
    }
}

/// For each definition, a digest of its name and body and those of every definition that it reaches.
fn fingerprints(defs: &Object) -> Vec<Fingerprint> {
    let nodes: Vec<(Fingerprint, Vec<usize>)> = defs
        .iter()
        .map(|(name, body)| {
            let mut edges = Vec::new();
            walk(body, &mut |node| {
                edges.extend(node.text("$ref").and_then(|to| defs.get_index_of(to.strip_prefix(DEFS)?)));
            });
            edges.sort_unstable_by_key(|&edge| defs.get_index(edge).map(|(name, _)| name));
            edges.dedup();
            (Sha256::digest(format!("{name} {}", body.canonical())).into(), edges)
        })
        .collect();
    let closure = |start| {
        let mut digest = Sha256::new();
        let mut reached = IndexSet::<usize, foldhash::fast::RandomState>::from_iter([start]);
        let mut next = 0;
        while let Some((own, edges)) = reached.get_index(next).and_then(|&index| nodes.get(index)) {
            digest.update(own);
            reached.extend(edges);
            next += 1;
        }
        digest.finalize().into()
    };
    (0..nodes.len()).map(closure).collect()
}

//! Search, through its public API.
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../../benches/retrieval/dataset.rs"]
mod dataset;
#[cfg(feature = "embeddings")]
mod embeddings;
mod hiding;
mod quality;
mod ranking;

use mullion_search::{Document, FixedBitSet, Index, Query, search};

/// An app's actions, as names and descriptions.
type Actions<'a> = [(&'a str, &'a str)];

fn index(actions: &Actions) -> Index {
    Index::new(actions.iter().map(|&(name, description)| Document {
        app: "app",
        name,
        description,
        ..Document::default()
    }))
}

fn everything(index: &Index) -> FixedBitSet {
    (0..index.len()).collect()
}

/// The names that a lexical search finds, best first.
fn find<'a>(query: &str, actions: &Actions<'a>) -> Vec<&'a str> {
    let index = index(actions);
    let hits = search(&Query::new(query).unwrap(), &[(&index, &everything(&index))], 10).hits;
    hits.iter().map(|hit| actions[hit.document].0).collect()
}

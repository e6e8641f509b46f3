//! The text that stands for each document of an index, and its vector once that is made.

use std::path::Path;
use std::sync::OnceLock;

use super::cache::Entry;
use super::error::ModelError;
use super::model::{Fingerprint, Model};
use super::vector::{Vector, Vectors};
use crate::document::Document;
use crate::index::Index;
use crate::words::{Compounds, words};

/// Past its opening a description turns to usage notes, which blur what the action is for.
const DESCRIPTION_CHARS: usize = 300;

#[derive(Debug)]
pub(crate) struct Passages {
    texts: Box<[Box<str>]>,
    vectors: OnceLock<(Fingerprint, Vectors)>,
}

impl Passages {
    pub(crate) fn new(documents: &[Document]) -> Self {
        Self { texts: documents.iter().map(passage).collect(), vectors: OnceLock::new() }
    }

    /// One vector for each document, if `model` has made them.
    pub(super) fn vectors(&self, model: Fingerprint) -> Option<&Vectors> {
        self.vectors.get().filter(|(maker, _)| *maker == model).map(|(_, vectors)| vectors)
    }
}

fn passage(document: &Document) -> Box<str> {
    let name = words(&format!("{} {}", document.app, document.name), Compounds::PartsOnly).join(" ");
    let about = if document.description.trim().is_empty() { document.title } else { document.description };
    let spaced = about.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    format!("{name}:{}", spaced.take(DESCRIPTION_CHARS).collect::<String>()).into()
}

impl Index {
    /// Gives each document its vector. This blocks; searches go on meanwhile, and use the vectors once all are made.
    ///
    /// Vectors are kept in the folder `cache` by model and text, so only new texts cost time. A damaged entry is
    /// made again, and a folder that cannot be written to is logged and otherwise harmless.
    ///
    /// # Errors
    /// If the model fails, or another model has embedded this index.
    pub fn embed(&self, model: &Model, cache: Option<&Path>) -> Result<(), ModelError> {
        let Passages { texts, vectors } = &self.passages;
        if vectors.get().is_none() {
            let made = embed_all(texts, model, cache)?;
            vectors.get_or_init(|| (model.fingerprint(), Vectors::new(&made)));
        }
        self.passages.vectors(model.fingerprint()).map(drop).ok_or(ModelError::OtherModel)
    }

    /// Whether [`Index::embed`] has finished.
    pub fn is_embedded(&self) -> bool {
        self.passages.vectors.get().is_some()
    }
}

fn embed_all(texts: &[Box<str>], model: &Model, cache: Option<&Path>) -> Result<Vec<Vector>, ModelError> {
    let mut write_error = None;
    let vectors = texts.iter().map(|text| {
        let entry = cache.map(|cache| Entry::new(cache, model.fingerprint(), text));
        if let Some(vector) = entry.as_ref().and_then(Entry::read) {
            return Ok(vector);
        }
        let vector = model.embed(text)?;
        if let Some(Err(error)) = entry.map(|entry| entry.write(&vector)) {
            write_error = Some(error);
        }
        Ok(vector)
    });
    let vectors = vectors.collect();
    if let Some((error, cache)) = write_error.zip(cache) {
        tracing::warn!("cannot keep embeddings in {}: {error}", cache.display());
    }
    vectors
}

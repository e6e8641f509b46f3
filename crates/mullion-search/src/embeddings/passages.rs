//! The text that stands for each document of an index, and its vector once that is made.

use std::path::Path;
use std::sync::OnceLock;

use super::cache::CacheFile;
use super::error::ModelError;
use super::model::{Fingerprint, Model};
use super::vector::{Vector, Vectors};
use crate::document::Document;
use crate::words::{Compounds, words};

/// Only the start of a description is embedded. The rest is mostly usage notes, which make the match worse.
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

    /// Makes the vectors, unless they exist already.
    pub(crate) fn embed(&self, model: &Model, cache: Option<&Path>) -> Result<(), ModelError> {
        if !self.is_embedded() {
            let made = embed_all(&self.texts, model, cache)?;
            self.vectors.get_or_init(|| (model.fingerprint(), Vectors::new(&made)));
        }
        self.vectors(model.fingerprint()).map(drop).ok_or(ModelError::OtherModel)
    }

    pub(crate) fn is_embedded(&self) -> bool {
        self.vectors.get().is_some()
    }

    /// One vector for each document, if `model` has made them.
    pub(crate) fn vectors(&self, model: Fingerprint) -> Option<&Vectors> {
        self.vectors.get().filter(|(maker, _)| *maker == model).map(|(_, vectors)| vectors)
    }
}

fn passage(document: &Document) -> Box<str> {
    let name = words(&format!("{} {}", document.app, document.name), Compounds::PartsOnly).join(" ");
    let about = if document.description.trim().is_empty() { document.title } else { document.description };
    let spaced = about.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    format!("{name}:{}", spaced.take(DESCRIPTION_CHARS).collect::<String>()).into()
}

fn embed_all(texts: &[Box<str>], model: &Model, cache: Option<&Path>) -> Result<Vec<Vector>, ModelError> {
    let mut write_error = None;
    let vectors = texts.iter().map(|text| {
        let file = cache.map(|cache| CacheFile::new(cache, model.fingerprint(), text));
        if let Some(vector) = file.as_ref().and_then(CacheFile::read) {
            return Ok(vector);
        }
        let vector = model.embed(text)?;
        if let Some(Err(error)) = file.map(|file| file.write(&vector)) {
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

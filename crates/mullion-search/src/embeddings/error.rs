//! Why a model cannot be used.

use std::error::Error;
use std::path::{Path, PathBuf};

/// A model could not be loaded or run. The message is complete: it includes the causes.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// What was given names nothing that could hold a model.
    #[error(
        "`{0}` is neither a folder nor a Hugging Face name such as `sentence-transformers/all-MiniLM-L6-v2`"
    )]
    NotFound(String),
    /// There is nowhere to download a model to.
    #[error("there is no home directory to keep the model in; set HF_HOME")]
    NoCache,
    /// A file of the model could not be fetched.
    #[error("cannot download {file} of the model `{model}`: {reason}")]
    Download {
        /// The model's name.
        model: String,
        /// The file's name within the model.
        file: &'static str,
        /// What went wrong.
        reason: String,
    },
    /// A file of the model is missing, damaged or of a kind that is not supported.
    #[error("cannot use {}: {reason}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The model loaded, but failed on a text.
    #[error("the model failed to embed a text: {0}")]
    Inference(String),
    /// An index holds one model's vectors for life.
    #[error("the index already holds another model's vectors")]
    OtherModel,
}

pub(super) type Cause = Box<dyn Error + Send + Sync>;

impl ModelError {
    pub(super) fn file(path: &Path, cause: impl Into<Cause>) -> Self {
        Self::File { path: path.to_owned(), reason: cause.into().to_string() }
    }
}

//! Why a tool definition is refused.

use crate::{names::NameError, schema::ExpansionError};

/// Why a tool definition cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DefinitionError {
    /// It is not a JSON object, or holds text that is not Unicode.
    #[error("the definition is malformed: {0}")]
    Malformed(String),
    /// `name` is missing, empty or not a string.
    #[error("the definition has no name")]
    NoName,
    /// The name cannot be split into namespace and action.
    #[error(transparent)]
    Name(#[from] NameError),
    /// It is past [`Limits::definition_bytes`](crate::Limits::definition_bytes).
    #[error("the definition has {size} bytes, and the limit is {limit}")]
    TooLarge {
        /// Its size in bytes.
        size: usize,
        /// The limit in bytes.
        limit: usize,
    },
    /// Its JSON, or a chain of its references, is too deep.
    #[error("the definition nests more than {limit} levels deep")]
    TooDeep {
        /// The limit in levels.
        limit: usize,
    },
    /// It is past [`Limits::subschemas`](crate::Limits::subschemas).
    #[error("the input schema expands to more than {limit} subschemas")]
    Expands {
        /// The limit in subschemas.
        limit: usize,
    },
    /// A reference leads back to itself without descending into the value.
    #[error("the input schema has a `$ref` cycle that never ends")]
    ReferenceCycle,
    /// The input schema describes something other than an object.
    #[error("the input schema does not describe an object")]
    NotAnObject,
    /// The input schema is not valid, or refers to something outside itself.
    #[error("the input schema is not usable: {0}")]
    Schema(String),
    /// Common fields cannot be added to the input schema.
    #[error("the common fields cannot be added: {0}")]
    CommonFields(String),
}

impl From<serde_json::Error> for DefinitionError {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<ExpansionError> for DefinitionError {
    fn from(error: ExpansionError) -> Self {
        match error {
            ExpansionError::ReferenceCycle => Self::ReferenceCycle,
            ExpansionError::TooDeep { limit } => Self::TooDeep { limit },
            ExpansionError::Expands { limit } => Self::Expands { limit },
        }
    }
}

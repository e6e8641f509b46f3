//! What the compiler knows of JSON Schema.

mod ajv;
mod engine;
mod error_cost;
mod expansion;
mod headers;
mod keywords;
mod merge;
mod normalize;
mod outline;
mod parameters;
mod refs;
mod relax;
mod upgrade;

pub(crate) use ajv::for_ajv;
pub(crate) use engine::{Compiled, MAX_PROBLEMS, UNKNOWN_FIELD};
pub(crate) use error_cost::are_errors_affordable;
pub(crate) use expansion::{Complexity, ExpansionError, check_expansion};
pub use headers::HeaderBinding;
pub(crate) use headers::{HEADER_KEYWORD, take_invalid_headers};
pub(crate) use keywords::{Draft, draft_of, walk, walk_mut};
pub(crate) use merge::{Defs, Shape, share_repeats};
pub(crate) use normalize::for_validation;
pub(crate) use outline::{Kind, Outline, Position};
pub use parameters::Parameter;
pub(crate) use parameters::parameters;
pub(crate) use relax::{OriginalPatterns, drop_pattern_properties, relax};

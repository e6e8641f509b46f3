//! OpenAPI's schemas as JSON Schema 2020-12. What comes out is valid, whatever went in.

mod convert;
mod definitions;
mod inspect;
mod keywords;

pub(crate) use self::convert::{Converter, Usage, file_schema};
pub(crate) use self::definitions::Root;
pub(crate) use self::inspect::{alternatives, is_file};

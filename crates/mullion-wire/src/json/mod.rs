//! JSON that is read and passed on without being rebuilt.

pub(crate) mod check;
pub(crate) mod members;
pub(crate) mod object;
pub(crate) mod scan;
mod token;
pub(crate) mod value;

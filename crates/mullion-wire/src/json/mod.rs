//! JSON that is read and passed on without being rebuilt.

pub(crate) mod members;
pub(crate) mod object;
pub(crate) mod scan;
pub(crate) mod structure;

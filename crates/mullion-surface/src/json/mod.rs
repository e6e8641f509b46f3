//! JSON that keeps key order and every digit.

pub(crate) mod raw;
mod tree;

pub(crate) use tree::{Json, MAX_DEPTH, Object};

//! The store, as the rest of the library uses it. Without the feature `store` it keeps nothing.

#[cfg_attr(not(feature = "store"), path = "absent.rs")]
mod present;

pub(crate) use present::{Backend, StoreError};

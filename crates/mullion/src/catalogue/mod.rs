//! What requests read, and how it is kept current: settings and the store in, an immutable snapshot out.

mod compile;
mod content;
mod entry;
mod feed;
mod keeper;
mod keys;
pub(crate) mod pin;
mod searchable;
mod served;
mod slot;
mod snapshot;

pub(crate) use content::Content;
pub(crate) use entry::{Condition, Entry, StoredApp, Switch};
pub(crate) use feed::News;
pub(crate) use keeper::{Keeper, Wanted};
pub(crate) use keys::KeyRing;
pub(crate) use searchable::Allowed;
pub(crate) use served::{Gate, Served};
pub(crate) use snapshot::Snapshot;
#[cfg(feature = "store")]
pub(crate) use {entry::Installed, keys::KeyHolder};

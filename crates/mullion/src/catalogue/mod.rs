//! What requests read, and how it is kept current: settings, offers and the store in, an immutable snapshot out.

mod allowed_cache;
mod compile;
#[cfg(feature = "guards")]
mod guards;
pub(crate) mod ineffective;
mod keys;
pub(crate) mod pin_diff;
mod record;
mod snapshot;
pub(crate) mod status;
mod stored;
mod users;
mod writer;

pub(crate) use allowed_cache::Allowed;
pub(crate) use compile::{AccessModel, CompiledApp, Content, ContentItem};
#[cfg(feature = "store")]
pub(crate) use guards::AppGuards;
#[cfg(feature = "guards")]
pub(crate) use guards::{Coverage, FittedGuard, input_schema};
pub(crate) use record::{AppRecord, Enablement, Readiness};
pub(crate) use snapshot::Snapshot;
pub(crate) use stored::StoredState;
#[cfg(feature = "store")]
pub(crate) use users::PlacedBy;
pub(crate) use writer::{CatalogueWriter, ChangedApps, StartScope};

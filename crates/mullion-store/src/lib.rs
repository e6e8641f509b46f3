//! Mullion's state and data trees, on SQLite or PostgreSQL.
//!
//! This crate is a part of `mullion`, whose stable API is what it re-exports. The rest can change in any release.
//!
//! The store decides nothing about access: whoever calls it has asked the gate already.
//!
//! ```
//! use mullion_access::{Binding, Principal};
//! use mullion_store::{Actor, Change, Store};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let store = Store::open("sqlite::memory:").await?;
//! let mut state = store.load().await?;
//!
//! let binding = Binding::new("reader", Principal::group("staff")?);
//! store.commit(&Actor::new("operator", "cli"), [Change::Bind { app: "files".parse()?, binding }]).await?;
//!
//! store.changed(state.revision).await;
//! let touched = store.refresh(&mut state).await?;
//! assert!(touched.apps.contains("files") && !touched.groups);
//! # Ok(())
//! # }
//! ```

mod approvals;
mod audit;
mod db;
mod error;
mod export;
mod grants;
mod key;
mod location;
mod notes;
mod people;
mod private_file;
mod results;
mod schema;
mod secret_fingerprint;
mod secrets;
mod spent_ids;
mod state;
mod store;
mod values;

pub use approvals::{ApprovalRequest, ApprovalState, MAX_WAITING_APPROVALS, NewApproval, Submission};
pub use audit::{
    Actor, AuditBatch, AuditBin, AuditFilter, AuditKind, AuditPage, AuditRecord, AuditSink, AuditSpan,
    ResultSizes, Verdict,
};
pub use error::{Cause, Error, Result};
pub use export::{RowCounts, is_export};
pub use grants::{Grant, GrantedClient, MAX_GRANTS};
pub use key::{Digest, Key};
pub use location::Location;
pub use results::{ResultInfo, ResultOwner, ResultRetention};
pub use secrets::{Owner, Secret, SecretId, Secrets};
pub use state::{
    AppState, Change, Committed, ConfigVersion, Declaration, Install, InstallState, Outcome, PinnedTool,
    Revision, RuleId, Signal, State, Touched, UserState,
};
pub use store::Store;
pub use values::{MAX_KEY_BYTES, MAX_PAGE_ENTRIES, MAX_VALUE_BYTES, Page, Tree, Workflow};

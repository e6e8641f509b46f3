//! What is recorded of each request: in the audit log, and by observers.

pub(crate) mod arguments;
#[cfg(feature = "store")]
mod audit_writer;
mod call_record;
#[cfg(feature = "store")]
mod key_uses;
#[cfg(feature = "store")]
mod refusals;
mod suspended;

#[cfg(feature = "store")]
pub(crate) use audit_writer::{AuditWriter, RunningCall};
pub(crate) use call_record::{CallRecord, Outcome};
pub(crate) use suspended::SuspendedCalls;

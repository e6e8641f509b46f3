//! What is recorded of each request: in the audit log, and by observers.

#[cfg(feature = "store")]
mod audit_writer;
mod call_record;
mod suspended;

#[cfg(feature = "store")]
pub(crate) use audit_writer::AuditWriter;
pub(crate) use call_record::{CallRecord, Outcome};
pub(crate) use suspended::SuspendedCalls;

//! What the binary adds to the audit log, and how it sends the log elsewhere.

pub(crate) mod config_record;
mod file;
pub(crate) mod json;
mod otlp;
mod sinks;

pub(crate) use self::sinks::AuditSinks;

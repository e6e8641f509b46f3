//! Runs decoded requests against the service. [`receive`] and [`dispatch`] are what the transports call.

mod call;
pub(crate) mod changes;
pub(crate) mod context;
pub(crate) mod dispatch;
mod downgrade;
pub(crate) mod questions;
pub(crate) mod receive;
mod results;
mod tasks;

//! The server end: one [`Service`](service::Service) for every revision, over lines or HTTP.
//!
//! A transport ([`stdio`] or `http`) parses a message, [`decode`] turns a request into a job, and [`handler`] runs
//! the job as an [`exchange`]: whatever precedes the response, and then the response.

mod decode;
mod exchange;
#[cfg(feature = "__fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod handler;
#[cfg(feature = "http")]
pub(crate) mod http;
pub(crate) mod limits;
mod params;
mod sealed;
pub(crate) mod service;
mod session;
pub(crate) mod state;
mod stdio;
mod task_scope;

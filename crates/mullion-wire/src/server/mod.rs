//! The server end: one [`Service`] for every revision, over lines or HTTP.
//!
//! A transport parses a message, [`decode`] turns a request into a job, and [`dispatch`] runs the
//! job as an [`exchange`]: whatever precedes the response, and then the response.

mod changes;
mod decode;
mod digest;
mod dispatch;
mod downgrade;
mod exchange;
#[cfg(feature = "__fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "http")]
pub(crate) mod http;
mod in_flight;
mod lifetime;
mod limits;
mod questions;
mod receive;
mod results;
mod rounds;
mod seal;
mod session;
mod stdio;
mod tally;
mod tasks;

use std::sync::Arc;

pub use self::limits::Limits;
use self::questions::Questions;
use self::seal::Sealer;
use self::session::Sessions;
use self::tally::Tally;
use crate::{Json, Service, to_json};

/// How a [`Server`] is set up.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ServerOptions {
    /// What it refuses, and how long it waits.
    pub limits: Limits,
    /// What session ids, request state and task ids are sealed with. Replicas share it.
    /// Without one they are valid in this process only.
    pub secret: Option<Vec<u8>>,
    /// Where the other replicas reach this one's endpoint. A URL with no path stands for `/mcp`.
    #[cfg(all(feature = "http", feature = "client"))]
    pub replica: Option<url::Url>,
}

impl ServerOptions {
    fn home(&self) -> Option<seal::Home> {
        #[cfg(all(feature = "http", feature = "client"))]
        return self.replica.as_ref().map(url::Url::to_string);
        #[cfg(not(all(feature = "http", feature = "client")))]
        None
    }
}

/// Serves a [`Service`]. Clones share their limits and sessions.
pub struct Server<S>(Arc<Shared<S>>);

struct Shared<S> {
    service: Arc<S>,
    server_info: Json,
    limits: Limits,
    sealer: Sealer,
    sessions: Sessions,
    questions: Questions,
    calls: Tally,
    streams: Tally,
}

impl<S: Service> Server<S> {
    /// A server for `service`.
    pub fn new(service: Arc<S>, options: ServerOptions) -> Self {
        let limits = &options.limits;
        Self(Arc::new(Shared {
            server_info: to_json(service.implementation()),
            service,
            sealer: Sealer::new(options.secret.as_deref(), options.home()),
            sessions: Sessions::new(limits),
            questions: Questions::default(),
            calls: Tally::new("calls in flight", limits.calls_per_caller, None),
            streams: Tally::new("open streams", limits.streams_per_caller, Some(limits.streams)),
            limits: options.limits,
        }))
    }
}

impl<S> Clone for Server<S> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

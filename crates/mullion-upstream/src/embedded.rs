//! A server written with `rmcp`, run in this process.

use std::sync::Arc;

use rmcp::{RoleServer, Service, serve_server};
use tokio::io::DuplexStream;

use crate::Upstream;
use crate::journal::Journal;
use crate::settings::Source;

const PIPE_BYTES: usize = 64 * 1024;

type Serve = dyn Fn(DuplexStream, Arc<Journal>) + Send + Sync;

#[derive(Clone)]
pub(crate) struct Embedded(Arc<Serve>);

impl Embedded {
    /// Starts a server, which runs until the other end of its pipe is dropped.
    pub fn spawn(&self, journal: &Arc<Journal>) -> DuplexStream {
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        (self.0)(theirs, journal.clone());
        ours
    }
}

impl Upstream {
    /// A server written with `rmcp`. `make` is called for each instance, and for each restart.
    pub fn rmcp<S: Service<RoleServer>>(make: impl Fn() -> S + Send + Sync + 'static) -> Self {
        let serve = move |pipe, journal: Arc<Journal>| {
            let server = make();
            tokio::spawn(async move {
                match serve_server(server, pipe).await {
                    Ok(running) => drop(running.waiting().await),
                    Err(error) => drop(journal.stderr(&error.to_string())),
                }
            });
        };
        Self::new(Source::Embedded(Embedded(Arc::new(serve))), "rmcp".to_owned())
    }
}

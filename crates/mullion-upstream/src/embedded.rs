//! A server written with `rmcp`, run in this process.

use std::sync::Arc;

use mullion_wire::background;
use rmcp::{RoleServer, Service, serve_server};
use tokio::io::DuplexStream;

use crate::diagnostics::Diagnostics;

const PIPE_BYTES: usize = 64 * 1024;

type Serve = dyn Fn(DuplexStream, Arc<Diagnostics>) + Send + Sync;

#[derive(Clone)]
pub(crate) struct Embedded(Arc<Serve>);

impl Embedded {
    pub fn new<S: Service<RoleServer>>(make: impl Fn() -> S + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |pipe, diagnostics| {
            let server = make();
            background::spawn(async move {
                match serve_server(server, pipe).await {
                    Ok(running) => drop(running.waiting().await),
                    Err(error) => drop(diagnostics.stderr(&error.to_string())),
                }
            });
        }))
    }

    /// Starts a server, which runs until the other end of its pipe is dropped.
    pub fn spawn(&self, diagnostics: &Arc<Diagnostics>) -> DuplexStream {
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        (self.0)(theirs, diagnostics.clone());
        ours
    }
}

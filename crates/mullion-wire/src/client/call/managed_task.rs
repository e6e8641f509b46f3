//! A task that is run to its end for a caller that did not ask for one.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::Capabilities;
use crate::client::capabilities;
use crate::client::connection::state::Connection;
use crate::client::options::Roots;
use crate::client::request::builder::{CallerOptions, RequestBuilder};

/// Dropping it cancels the task, unless it has finished.
pub(crate) struct ManagedTask {
    connection: Arc<Connection>,
    pub id: String,
    /// The keys of the questions that have been answered.
    pub answered: BTreeSet<String>,
    finished: bool,
}

impl ManagedTask {
    pub fn new(connection: &Arc<Connection>, id: String) -> Self {
        Self { connection: connection.clone(), id, answered: BTreeSet::new(), finished: false }
    }

    pub fn finish(mut self) {
        self.finished = true;
    }
}

impl Drop for ManagedTask {
    fn drop(&mut self) {
        if !self.finished {
            let capabilities = capabilities::for_caller(&Capabilities::default(), Roots::Undeclared, true);
            let options = CallerOptions { capabilities, ..CallerOptions::default() };
            RequestBuilder::new(&self.connection, "tasks/cancel")
                .subject("taskId", &self.id)
                .start_for(options)
                .detach();
        }
    }
}

//! What is known of the capabilities of a server's callers.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::Capabilities;

/// The capabilities of a server's callers, if they are known. By default they are not. Clones share the knowledge.
///
/// A handshake-era server is told once what its client can do, and may list and behave accordingly.
#[derive(Debug, Clone, Default)]
pub struct CallerCapabilities(Arc<Mutex<Option<Capabilities>>>);

impl CallerCapabilities {
    /// Every caller is thought to have just these. One that turns out to have more makes them unknown again.
    pub fn known(capabilities: Capabilities) -> Self {
        Self(Arc::new(Mutex::new(Some(capabilities))))
    }

    /// The capabilities, if they are known.
    pub fn get(&self) -> Option<Capabilities> {
        self.0.lock().clone()
    }

    pub(crate) fn forget(&self) {
        self.0.lock().take();
    }
}

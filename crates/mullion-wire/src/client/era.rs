//! What is known of how a connection to one server is opened.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::Revision;

/// How a connection to a server is opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Era {
    /// With `server/discover`.
    Stateless,
    /// With `initialize`.
    Handshake,
    /// With `initialize`, over HTTP+SSE.
    HandshakeOverSse,
}

impl Era {
    pub(crate) fn of(revision: Revision) -> Self {
        if revision.has_handshake() { Self::Handshake } else { Self::Stateless }
    }
}

/// Remembers one server's [`Era`], so that an older server is not probed again. Its clones share the memory.
#[derive(Debug, Clone, Default)]
pub struct EraCache(Arc<Mutex<Knowledge>>);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Knowledge {
    #[default]
    Unknown,
    /// The last try failed, perhaps because of `server/discover`.
    ProbeFailed,
    Known(Era),
}

impl Knowledge {
    /// Whether a connection begins with `server/discover`.
    pub fn needs_probe(self) -> bool {
        matches!(self, Self::Unknown | Self::Known(Era::Stateless))
    }
}

impl EraCache {
    /// The era in which the server last answered.
    pub fn get(&self) -> Option<Era> {
        match self.load() {
            Knowledge::Known(era) => Some(era),
            Knowledge::Unknown | Knowledge::ProbeFailed => None,
        }
    }

    /// Restores what [`Self::get`] gave. If the server has changed since, a connection corrects it.
    pub fn set(&self, era: Era) {
        self.store(Knowledge::Known(era));
    }

    pub(crate) fn load(&self) -> Knowledge {
        *self.0.lock()
    }

    pub(crate) fn store(&self, knowledge: Knowledge) {
        *self.0.lock() = knowledge;
    }
}

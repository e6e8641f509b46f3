//! The one client of `mullion stdio`. Upstreams are told of its capabilities, as they would be if it had started them.

use std::collections::BTreeSet;

use mullion::access::Slug;
use mullion::wire::Capabilities;
use mullion_store::State;
use mullion_upstream::CallerCapabilities;

use crate::config::{AppConfig, LockFile};

pub(super) struct StdioClient {
    capabilities: Capabilities,
    pinned_apps: BTreeSet<Slug>,
}

impl StdioClient {
    /// `None` if the client's first message declares nothing.
    pub fn of(first_message: &[u8]) -> Option<Self> {
        Some(Self { capabilities: Capabilities::declared_in(first_message)?, pinned_apps: BTreeSet::new() })
    }

    pub fn note_pins(&mut self, state: &State, lock: &LockFile) {
        let pinned = state.apps.iter().filter(|(_, app)| app.pin.is_some());
        self.pinned_apps = pinned.map(|(slug, _)| slug).chain(lock.apps.keys()).cloned().collect();
    }

    /// A server may list fewer tools for this client. That would fail an app whose tools are pinned or declared.
    pub fn capabilities_for(&self, slug: &Slug, app: &AppConfig) -> CallerCapabilities {
        if app.tools.is_some() || self.pinned_apps.contains(slug) {
            return CallerCapabilities::default();
        }
        CallerCapabilities::known(self.capabilities.clone())
    }
}

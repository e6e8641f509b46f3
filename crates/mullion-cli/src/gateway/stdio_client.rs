//! The one client of `mullion stdio`. Upstreams are told of its capabilities, as they would be if it had started them.

use std::collections::BTreeSet;
use std::io::{self, BufRead, IsTerminal};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use mullion::access::Slug;
use mullion::wire::Capabilities;
use mullion_store::State;
use mullion_upstream::CallerCapabilities;

use crate::config::{AppConfig, LockFile};

/// A client writes as soon as it has started the program. No app starts while it is waited for.
const FIRST_MESSAGE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct StdioClient {
    capabilities: Capabilities,
    pinned_apps: BTreeSet<Slug>,
}

impl StdioClient {
    /// Reads the client's first message, and leaves it in standard input's buffer. `None` if it declares nothing.
    pub fn peek() -> Option<Self> {
        if io::stdin().is_terminal() {
            return None;
        }
        let (sender, declared) = mpsc::channel();
        let peek = move || {
            let mut input = io::stdin().lock();
            let line =
                input.fill_buf().ok().and_then(|buffered| buffered.split(|byte| *byte == b'\n').next());
            let _ = sender.send(line.and_then(Capabilities::declared_in));
        };
        thread::Builder::new().spawn(peek).ok()?;
        let capabilities = declared.recv_timeout(FIRST_MESSAGE_TIMEOUT).ok()??;
        Some(Self { capabilities, pinned_apps: BTreeSet::new() })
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

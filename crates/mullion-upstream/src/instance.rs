//! One process or session, as its callers see it.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use mullion_sandbox::View;
use mullion_wire::client::Client;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::isolation::InstanceKey;
use crate::launcher::Launcher;
use crate::listing::{Listing, Lists};
use crate::owner_credentials::CredentialLookup;
use crate::pin_check::PinCheck;

/// How long a call waits for an instance that is being restarted.
const RESTART_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) enum State {
    Starting,
    Up(Arc<Client>),
    Down {
        failure: Failure,
        /// Whether it never came up, as opposed to having crashed.
        failed_to_start: bool,
        retry_at: Instant,
    },
}

pub(crate) struct Instance {
    pub key: InstanceKey,
    pub launcher: Launcher,
    pub listing: Listing,
    pub state: watch::Sender<State>,
    pub stopping: CancellationToken,
    /// Asks the supervisor to check that the server is still there.
    pub probe_requested: Notify,
    /// Whether a call has succeeded since the last start.
    pub has_served: AtomicBool,
    /// Set if it keeps crashing: though up, it counts as down until then, or until it has served.
    pub down_until: Mutex<Option<Instant>>,
    pub pin_check: PinCheck,
    /// What the latest child is shown of the file system, if it is confined, and the connection to that child.
    view: Mutex<(Weak<View>, Weak<Client>)>,
    usage: Mutex<Usage>,
}

struct Usage {
    leases: usize,
    /// Those of the leases that are for subscriptions, which never end by themselves.
    subscriptions: usize,
    last_used: Instant,
}

impl Instance {
    pub fn new(key: InstanceKey, launcher: Launcher, lists: Lists, stopping: CancellationToken) -> Self {
        Self {
            key,
            launcher,
            listing: Listing::new(lists),
            state: watch::Sender::new(State::Starting),
            stopping,
            probe_requested: Notify::new(),
            has_served: AtomicBool::new(false),
            down_until: Mutex::default(),
            pin_check: PinCheck::default(),
            view: Mutex::default(),
            usage: Mutex::new(Usage { leases: 0, subscriptions: 0, last_used: Instant::now() }),
        }
    }

    /// Whether its tools are the ones that are served.
    pub fn is_primary(&self) -> bool {
        self.listing.lists != Lists::Content
    }

    /// The connection, if it is up just now.
    pub fn current(&self) -> Option<Arc<Client>> {
        match &*self.state.borrow() {
            State::Up(client) if !client.is_closed() => Some(client.clone()),
            _ => None,
        }
    }

    /// Whether it is known that calls cannot run on it.
    pub fn is_down(&self) -> bool {
        let is_unproven = || self.down_until.lock().is_some_and(|until| Instant::now() < until);
        !self.stopping.is_cancelled()
            && match *self.state.borrow() {
                State::Starting => false,
                State::Up(_) => is_unproven() && !self.has_served.load(Ordering::Relaxed),
                State::Down { .. } => true,
            }
    }

    pub fn has_calls(&self) -> bool {
        let usage = self.usage.lock();
        usage.leases > usage.subscriptions
    }

    pub fn set_view(&self, view: Option<&Arc<View>>, client: &Arc<Client>) {
        *self.view.lock() = (view.map(Arc::downgrade).unwrap_or_default(), Arc::downgrade(client));
    }

    /// Lets a confined child see the files as they are now. If that takes a new child, waits until this one is gone.
    pub async fn refresh_view(&self) {
        let (view, client) = self.view.lock().clone();
        if let Some(view) = view.upgrade()
            && !view.refresh().await
        {
            let is_gone =
                |state: &State| !matches!(state, State::Up(up) if Arc::as_ptr(up) == client.as_ptr());
            let mut states = self.state.subscribe();
            Box::pin(self.stopping.run_until_cancelled(states.wait_for(is_gone))).await;
        }
    }

    /// The connection, after waiting for a first start or, briefly, for a restart.
    pub async fn connection(&self) -> Result<Arc<Client>, Failure> {
        let start_timeout = self.launcher.settings.client.start_timeout;
        let mut states = self.state.subscribe();
        let is_first = matches!(*states.borrow(), State::Starting);
        let deadline = Instant::now() + RESTART_WAIT + if is_first { start_timeout } else { Duration::ZERO };
        let mut has_waited = false;
        loop {
            let state = states.borrow_and_update().clone();
            let reason = match state {
                State::Up(client) if !client.is_closed() => return Ok(client),
                State::Down { failure: reason, failed_to_start, retry_at } => {
                    if retry_at > deadline || (failed_to_start && has_waited) {
                        return Err(reason);
                    }
                    reason
                }
                State::Starting | State::Up(_) => "it is still starting".into(),
            };
            match self.stopping.run_until_cancelled(timeout_at(deadline, states.changed())).await {
                Some(Ok(_)) => has_waited = true,
                Some(Err(_)) => return Err(reason),
                None => return Err("it has been stopped".into()),
            }
        }
    }

    /// The connection, however long that takes; `None` if the instance is stopped first.
    pub async fn next_connection(&self) -> Option<Arc<Client>> {
        let mut states = self.state.subscribe();
        loop {
            if let Some(client) = self.current() {
                return Some(client);
            }
            self.stopping.run_until_cancelled(states.changed()).await?.ok()?;
        }
    }

    /// Whether its credentials are known to have been replaced or removed.
    pub fn is_outdated_by(&self, lookup: &Result<CredentialLookup, String>) -> bool {
        match lookup {
            Ok(CredentialLookup::Found(owned)) => self.launcher.owner_credentials.as_ref() != Some(owned),
            Ok(CredentialLookup::Missing(_)) => true,
            Err(_) => false,
        }
    }

    pub fn note_success(&self) {
        if !self.has_served.load(Ordering::Relaxed) {
            self.has_served.store(true, Ordering::Relaxed);
        }
    }

    /// Since when it has had no call, parked call, task or subscription; `None` if it has one.
    pub fn idle_since(&self) -> Option<Instant> {
        let mut usage = self.usage.lock();
        if usage.leases > 0 || self.current().is_some_and(|client| client.is_waiting()) {
            usage.last_used = Instant::now();
            return None;
        }
        Some(usage.last_used)
    }
}

/// Keeps an instance from counting as idle.
pub(crate) struct Lease {
    instance: Arc<Instance>,
    is_subscription: bool,
}

impl Lease {
    pub fn new(instance: &Arc<Instance>) -> Self {
        instance.usage.lock().leases += 1;
        Self { instance: instance.clone(), is_subscription: false }
    }

    pub fn for_subscription(mut self) -> Self {
        self.usage.lock().subscriptions += usize::from(!self.is_subscription);
        self.is_subscription = true;
        self
    }
}

impl Deref for Lease {
    type Target = Instance;

    fn deref(&self) -> &Instance {
        &self.instance
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut usage = self.instance.usage.lock();
        (usage.leases, usage.last_used) = (usage.leases - 1, Instant::now());
        usage.subscriptions -= usize::from(self.is_subscription);
    }
}

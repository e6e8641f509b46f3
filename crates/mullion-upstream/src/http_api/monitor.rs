//! Whether an API's calls can run. An API has no ping, and may charge for any request, so only connections are tried.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mullion::access::Tenant;
use mullion_wire::client::{ClientError, ConnectionProbe};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use url::{Origin, Url};

use crate::launcher::Launcher;

const INTERVAL: Duration = Duration::from_secs(30);
/// The least time between two checks, however many calls fail. While anything is down, it doubles up to the next.
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(15);
const CONCURRENT_PROBES: usize = 16;

#[derive(Default)]
pub(super) struct Monitor {
    servers: Mutex<HashMap<Origin, Server>>,
    /// Whether the token that all callers share cannot be had.
    lacks_token: AtomicBool,
    /// Whether the last check found anything wrong.
    has_failure: AtomicBool,
    check_requested: Notify,
}

struct Server {
    url: Url,
    /// Whose calls go there. With none, everyone's do.
    tenants: BTreeSet<Tenant>,
    /// Made at the first check.
    probe: Option<ConnectionProbe>,
    is_down: bool,
}

impl Server {
    fn new(url: &Url) -> Self {
        Self { url: url.clone(), tenants: BTreeSet::new(), probe: None, is_down: false }
    }
}

impl Monitor {
    /// Makes the server at `url` the only one.
    pub fn replace(&self, url: &Url) {
        let (origin, mut servers) = (url.origin(), self.servers.lock());
        servers.retain(|known, _| *known == origin);
        servers.entry(origin).or_insert_with(|| Server::new(url));
    }

    /// Adds the server of `tenant`, unless there are `max_servers` already.
    pub fn add(&self, url: &Url, tenant: Option<&Tenant>, max_servers: usize) {
        let (origin, mut servers) = (url.origin(), self.servers.lock());
        if servers.len() < max_servers || servers.contains_key(&origin) {
            servers.entry(origin).or_insert_with(|| Server::new(url)).tenants.extend(tenant.cloned());
        }
    }

    pub fn release(&self, tenant: &Tenant) {
        self.servers.lock().retain(|_, server| !(server.tenants.remove(tenant) && server.tenants.is_empty()));
    }

    pub fn tenants(&self) -> BTreeSet<Tenant> {
        self.servers.lock().values().flat_map(|server| server.tenants.iter().cloned()).collect()
    }

    /// Whether no server of `tenant`, or none at all, can be called.
    pub fn is_down(&self, tenant: Option<&Tenant>) -> bool {
        let servers = self.servers.lock();
        let serves =
            |it: &&Server| it.tenants.is_empty() || tenant.is_none_or(|own| it.tenants.contains(own));
        let mut own = servers.values().filter(serves).peekable();
        self.lacks_token.load(Ordering::Relaxed) || (own.peek().is_some() && own.all(|server| server.is_down))
    }

    /// A call only asks for a check, since its failure may be that of one operation or of one person's credentials.
    pub fn note_call(&self, was_answered: bool) {
        if !was_answered || self.has_failure.load(Ordering::Relaxed) {
            self.check_requested.notify_one();
        }
    }

    pub async fn run(&self, launcher: &Launcher) {
        let mut backoff = FIRST_BACKOFF;
        loop {
            let has_failure = self.has_failure.load(Ordering::Relaxed);
            backoff = if has_failure { (backoff * 2).min(MAX_BACKOFF) } else { FIRST_BACKOFF };
            let _ =
                timeout(if has_failure { backoff } else { INTERVAL }, self.check_requested.notified()).await;
            let failure = self.check(launcher).await;
            self.has_failure.store(failure.is_some(), Ordering::Relaxed);
            if let Some(why) = failure {
                launcher.diagnostics.failure(&why);
            }
            sleep(FIRST_BACKOFF).await;
        }
    }

    /// Checks everything, and gives one of the failures.
    async fn check(&self, launcher: &Launcher) -> Option<String> {
        let servers: Vec<_> =
            self.servers.lock().values().map(|it| (it.url.clone(), it.probe.clone())).collect();
        let probes = stream::iter(servers).map(|(url, probe)| self.probe(url, probe));
        let probed: Vec<_> = probes.buffered(CONCURRENT_PROBES).collect().await;
        let token_failure = match &launcher.settings.credentials {
            Some(credentials) => credentials.headers().await.err(),
            None => None,
        };
        self.lacks_token.store(token_failure.is_some(), Ordering::Relaxed);
        token_failure.or_else(|| Some(probed.into_iter().find_map(Result::err)?.to_string()))
    }

    async fn probe(&self, url: Url, probe: Option<ConnectionProbe>) -> Result<(), ClientError> {
        let probe = probe.map_or_else(|| ConnectionProbe::new(&url), Ok)?;
        let outcome = probe.run().await;
        if let Some(server) = self.servers.lock().get_mut(&url.origin()) {
            (server.probe, server.is_down) = (Some(probe), outcome.is_err());
        }
        outcome
    }
}

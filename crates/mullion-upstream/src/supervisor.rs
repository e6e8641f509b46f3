//! Keeping one instance running.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mullion_wire::client::Client;
use tokio::time::{Instant, sleep_until, timeout};

use crate::failure::Failure;
use crate::instance::{Instance, State};
use crate::launcher::Launcher;
use crate::process::Process;

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(15);
/// After this long, or a call that succeeds, the back-off starts afresh.
const STABLE_AFTER: Duration = Duration::from_secs(10);
/// After this many crashes in a row, starting is no proof that it works.
const CRASH_LOOP: u32 = 2;
const PROBE_INTERVAL: Duration = Duration::from_secs(30);
/// How long a server that has just let a call time out has to answer a ping.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// A first start may be slow for good reason, such as a download, so later tries get up to this many time-outs.
const MAX_START_TIMEOUTS: u32 = 4;

pub(crate) struct Supervisor<'a> {
    launcher: &'a Launcher,
    instance: &'a Instance,
}

/// What one attempt to run the instance has started, and must be cleaned up.
#[derive(Default)]
struct Attempt {
    process: Option<Process>,
    client: Option<(Arc<Client>, Instant)>,
}

impl<'a> Supervisor<'a> {
    pub fn new(instance: &'a Instance) -> Self {
        Self { launcher: &instance.launcher, instance }
    }

    /// Starts the instance, and again each time that it fails, until it is stopped.
    pub async fn run(self) {
        let stopping = &self.instance.stopping;
        // Both are in a row. A crash is a failure after it had started.
        let (mut failures, mut crashes) = (0_u32, 0_u32);
        while !stopping.is_cancelled() {
            let mut attempt = Attempt::default();
            let start_timeout =
                self.launcher.settings.client.start_timeout * (failures + 1).min(MAX_START_TIMEOUTS);
            let running = self.run_once(start_timeout, crashes >= CRASH_LOOP, &mut attempt);
            let Some(reason) = stopping.run_until_cancelled(running).await else {
                return attempt.clean_up("it has been stopped").await;
            };
            // That is no fault of the server's, and the pool ends the instance.
            if self.launcher.identity.as_ref().is_some_and(|identity| identity.lapsed.is_cancelled()) {
                return attempt.clean_up(&reason).await;
            }
            if let Some(reason) = attempt.process.as_mut().and_then(|process| process.killed_because.take()) {
                self.instance.state.send_replace(State::Starting);
                attempt.clean_up(&self.launcher.diagnostics.failure(&reason)).await;
                continue;
            }
            let was_stable = attempt.client.as_ref().is_some_and(|(_, since)| since.elapsed() > STABLE_AFTER);
            if self.instance.has_served.swap(false, Ordering::Relaxed) || was_stable {
                (failures, crashes) = (0, 0);
            }
            let retry_at = Instant::now() + (FIRST_BACKOFF * (1 << failures)).min(MAX_BACKOFF);
            failures = (failures + 1).min(16);
            crashes = crashes.saturating_add(attempt.client.is_some().into());

            let reason = self.report(reason, retry_at, &mut attempt).await;
            attempt.clean_up(&reason).await;
            if stopping.run_until_cancelled(sleep_until(retry_at)).await.is_some() {
                self.launcher.diagnostics.count_restart();
            }
        }
    }

    /// Tells the log, the admins and the callers that wait of a failure. Gives what its calls in flight are told.
    async fn report(&self, reason: String, retry_at: Instant, attempt: &mut Attempt) -> String {
        let (diagnostics, failed_to_start) = (&self.launcher.diagnostics, attempt.client.is_none());
        let tidy = |Failure { cause, stderr }| Failure {
            cause: diagnostics.tidy(&cause),
            stderr: stderr.map(|stderr| diagnostics.tidy(&stderr)),
        };
        let (explained, bare) = (tidy(attempt.explain(reason.clone()).await), tidy(reason.into()));
        diagnostics.failure(&explained.to_string());
        // Every tenant's admin is told why an app has no tools, and one owner's process is not theirs to read.
        let for_admins = if self.launcher.owner_credentials.is_some() { &bare } else { &explained };
        self.instance.listing.offers.fail(for_admins.clone());
        // The last output of a process that has served may be about any of its callers.
        let failure = if failed_to_start { explained } else { bare.clone() };
        self.instance.state.send_replace(State::Down { failure, failed_to_start, retry_at });
        bare.cause
    }

    /// Runs the instance until it fails, and gives the reason.
    async fn run_once(&self, start_timeout: Duration, keeps_crashing: bool, attempt: &mut Attempt) -> String {
        let deadline = Instant::now() + start_timeout;
        let client = match self.launcher.launch(start_timeout, &mut attempt.process).await {
            Ok(client) => Arc::new(client),
            Err(reason) => return reason,
        };
        attempt.client = Some((client.clone(), Instant::now()));
        self.instance.set_view(attempt.process.as_ref().and_then(Process::view), &client);
        *self.instance.down_until.lock() = keeps_crashing.then(|| Instant::now() + STABLE_AFTER);
        self.instance.state.send_replace(State::Up(client.clone()));
        let ended = async {
            match &mut attempt.process {
                Some(process) => process.ended().await,
                None => pending().await,
            }
        };
        let listing = self.instance.listing.follow(self.launcher, &client, deadline);
        tokio::select! {
            biased;
            reason = client.closed() => reason,
            () = ended => "it ended".to_owned(),
            () = self.hung(&client) => "it stopped answering".to_owned(),
            reason = listing => reason,
        }
    }

    /// Resolves when the server no longer says anything.
    async fn hung(&self, client: &Client) {
        loop {
            let is_requested =
                timeout(PROBE_INTERVAL, self.instance.probe_requested.notified()).await.is_ok();
            // A server that does one thing at a time ignores a ping while it works or waits for an answer.
            // So unless a call has timed out, it gets as long as a call would.
            if client.is_waiting() && !is_requested {
                continue;
            }
            let call_timeout = self.launcher.settings.client.call_timeout.get();
            let routine = async {
                tokio::select! {
                    responsive = client.is_responsive(call_timeout) => Some(responsive || client.is_waiting()),
                    () = self.instance.probe_requested.notified() => None,
                }
            };
            let answered = if is_requested { None } else { routine.await };
            let is_responsive = match answered {
                Some(is_responsive) => is_responsive,
                None => {
                    client.is_responsive(PROBE_TIMEOUT.min(call_timeout.max(Duration::from_secs(1)))).await
                }
            };
            if !is_responsive {
                return;
            }
        }
    }
}

impl Attempt {
    /// A process that has ended explains more than the pipe that closed with it.
    async fn explain(&mut self, reason: String) -> Failure {
        match &mut self.process {
            Some(process) => process.explain(reason).await,
            None => reason.into(),
        }
    }

    async fn clean_up(mut self, reason: &str) {
        self.process.iter_mut().for_each(Process::note_descendants);
        if let Some((client, _)) = self.client {
            client.close(reason).await;
        }
        if let Some(process) = self.process {
            process.stop().await;
        }
    }
}

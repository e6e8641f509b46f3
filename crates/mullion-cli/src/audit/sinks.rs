//! Follows the audit log in the store, and sends it on. A sink that is down loses nothing, and delays no call.

use std::path::PathBuf;
use std::time::Duration;

use mullion::store::{AuditFilter, AuditRecord, Store};
use mullion::{Admin, Endpoint};
use mullion_wire::background;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::otlp::Collector;
use super::{file, json};
use crate::config::AuditConfig;
use crate::failure::{Failure, Outcome};

const STANDARD_OUTPUT: [&str; 3] = ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];
const RECORDS_PER_BATCH: u32 = 500;
const POLL_EVERY: Duration = Duration::from_millis(500);
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(10);
/// Longer than a batch may take. If its process dies, the others wait for so long.
const CLAIM_TERM: Duration = Duration::from_secs(15);
/// How long sinks may hold up the end of the process. What is left is sent by the next.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct AuditSinks {
    tasks: JoinSet<()>,
    stopping: watch::Sender<bool>,
}

enum Sink {
    File(PathBuf),
    Otlp(Collector),
}

impl AuditSinks {
    pub fn start(endpoint: &Endpoint, config: &AuditConfig, is_stdio: bool) -> Outcome<Self> {
        let collector = config.otlp_endpoint.as_ref().map(|url| Collector::new(url, &config.otlp_headers));
        let is_output = |path: &PathBuf| STANDARD_OUTPUT.iter().any(|name| path.as_os_str() == *name);
        let file = config.file.clone().filter(|path| !(is_stdio && is_output(path)));
        let sinks = [file.map(Sink::File), collector.transpose()?.map(Sink::Otlp)];
        let (mut tasks, stopping) = (JoinSet::new(), watch::Sender::new(false));
        for (sink, store) in sinks.into_iter().filter_map(|sink| sink.zip(endpoint.store())) {
            tasks.spawn(sink.follow(endpoint.operator("sink", None)?, store.clone(), stopping.subscribe()));
        }
        Ok(Self { tasks, stopping })
    }

    /// Sends what is left.
    pub async fn finish(self) {
        self.stopping.send_replace(true);
        if tokio::time::timeout(SHUTDOWN_TIMEOUT, self.tasks.join_all()).await.is_err() {
            tracing::warn!("the audit log's last records will be sent to its sinks after the next start");
        }
    }
}

impl Sink {
    fn name(&self) -> &'static str {
        match self {
            Self::File(_) => "file",
            Self::Otlp(_) => "otlp",
        }
    }

    async fn follow(self, admin: Admin, store: Store, mut stopping: watch::Receiver<bool>) {
        let mut wait = POLL_EVERY;
        loop {
            let is_last = *stopping.borrow();
            match self.send_next(&admin, &store).await {
                Ok(true) => continue,
                Ok(false) => wait = POLL_EVERY,
                Err(failure) => {
                    wait = (wait * 2).min(LONGEST_RETRY_WAIT);
                    let cause = failure.text();
                    tracing::error!(
                        sink = self.name(),
                        cause,
                        "cannot send the audit log on; it waits in the store"
                    );
                }
            }
            if is_last {
                return;
            }
            _ = tokio::time::timeout(wait, stopping.wait_for(|is_stopping| *is_stopping)).await;
        }
    }

    /// Sends one batch, unless another process does. Says whether there is more for this one to send.
    async fn send_next(&self, admin: &Admin, store: &Store) -> Outcome<bool> {
        let mut position = store.audit_sink(self.name()).await?;
        let cursor = position.cursor();
        let page = admin.audit_after(AuditFilter::default(), cursor, RECORDS_PER_BATCH).await?;
        if page.records.is_empty() || !position.claim(CLAIM_TERM).await? {
            return Ok(false);
        }
        let sent = self.send(&page.records).await;
        position.release(if sent.is_ok() { page.cursor } else { cursor }).await?;
        sent.map(|()| page.has_more)
    }

    async fn send(&self, records: &[AuditRecord]) -> Outcome {
        match self {
            Self::File(path) => {
                let (path, lines) = (path.clone(), json::lines(records)?);
                let append = move || {
                    file::append(&path, lines.as_bytes())
                        .map_err(|error| Failure::failed(format!("{}: {error}", path.display())))
                };
                background::blocking(append).await?
            }
            Self::Otlp(collector) => collector.send(records).await,
        }
    }
}

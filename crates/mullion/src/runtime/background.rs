//! The tasks that run for as long as an endpoint does. None keeps it alive.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::Runtime;
use crate::catalogue::ChangedApps;

const SWEEPS_PER_EXPIRY_CHECK: u32 = 25;
const SWEEP_SUSPENDED_EVERY: Duration = Duration::from_millis(200);
#[cfg(feature = "store")]
const SWEEP_AUDIT_EVERY: Duration = Duration::from_millis(100);
#[cfg(feature = "store")]
const PRUNE_AUDIT_EVERY: Duration = Duration::from_secs(60 * 60);
#[cfg(feature = "results")]
const PRUNE_RESULTS_EVERY: Duration = Duration::from_secs(5 * 60);

/// Rebuilds the apps whose providers have made a new offer.
pub(crate) async fn follow_providers(runtime: Weak<Runtime>, changed_apps: Arc<ChangedApps>) {
    loop {
        changed_apps.arrived.notified().await;
        let Some(runtime) = runtime.upgrade() else { return };
        runtime.publish(runtime.writer.clone().lock_owned().await).await;
    }
}

/// Applies the changes that other processes commit.
#[cfg(feature = "store")]
pub(crate) async fn follow_store(
    runtime: Weak<Runtime>,
    store: mullion_store::Store,
    mut seen: mullion_store::Revision,
) {
    loop {
        store.changed(seen).await;
        let Some(runtime) = runtime.upgrade() else { return };
        match runtime.catch_up().await {
            Ok(revision) => seen = revision,
            Err(error) => {
                crate::log::error!(%error, "could not read the store's changes");
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        }
    }
}

/// Keeps confirming that the snapshot is current.
#[cfg(feature = "store")]
pub(crate) async fn renew_lease(runtime: Weak<Runtime>, store: mullion_store::Store, term: Duration) {
    let mut was_held = true;
    loop {
        let asked = tokio::time::Instant::now();
        let revision = store.revision(term / 2).await;
        let Some(runtime) = runtime.upgrade() else { return };
        let confirmed = match revision {
            Ok(revision) if revision == runtime.snapshot.load().revision => Ok(()),
            Ok(_) => runtime.catch_up().await.map(drop),
            Err(error) => Err(error),
        };
        if confirmed.is_ok() {
            runtime.lease.confirm(asked);
        }
        let is_held = runtime.lease.is_held();
        match (std::mem::replace(&mut was_held, is_held), is_held) {
            (true, false) => {
                let cause = confirmed.err().map(|error| error.to_string());
                crate::log::error!(
                    cause,
                    "the store has not confirmed this replica's state, so requests are refused"
                );
            }
            (false, true) => tracing::info!("this replica's state is current again"),
            _ => {}
        }
        drop(runtime);
        tokio::time::sleep_until(asked + term / 5).await;
    }
}

/// Deletes the kept results that have expired.
#[cfg(feature = "results")]
pub(crate) async fn prune_results(runtime: Weak<Runtime>) {
    loop {
        tokio::time::sleep(PRUNE_RESULTS_EVERY).await;
        let Some(runtime) = runtime.upgrade() else { return };
        if let Err(error) = runtime.results.prune().await {
            crate::log::error!(%error, "could not delete the results that have expired");
        }
    }
}

/// Records each call whose question has not been answered for long, or never was.
pub(crate) async fn sweep_suspended(runtime: Weak<Runtime>) {
    for round in (0..SWEEPS_PER_EXPIRY_CHECK).cycle() {
        tokio::time::sleep(SWEEP_SUSPENDED_EVERY).await;
        let Some(runtime) = runtime.upgrade() else { return };
        #[cfg(feature = "store")]
        if let Some(audit) = &runtime.audit {
            runtime.suspended.record_slow(audit, std::time::Instant::now()).await;
        }
        if round == 0 {
            runtime.record_abandoned(Some(std::time::SystemTime::now())).await;
        }
    }
}

/// Records what has become due: slow calls, and refused sign-ins.
#[cfg(feature = "store")]
pub(crate) async fn sweep_audit(audit: Arc<crate::recording::AuditWriter>) {
    loop {
        tokio::time::sleep(SWEEP_AUDIT_EVERY).await;
        audit.sweep(std::time::Instant::now());
    }
}

/// Deletes the audit log's records, and requests for approval, once they are past their retention.
#[cfg(feature = "store")]
pub(crate) async fn prune_audit(runtime: Weak<Runtime>, store: mullion_store::Store) {
    // Not at once: most processes are commands that end in a moment.
    let first = tokio::time::Instant::now() + Duration::from_secs(2);
    let mut ticks = tokio::time::interval_at(first, PRUNE_AUDIT_EVERY);
    loop {
        ticks.tick().await;
        let Some(retention) = runtime.upgrade().map(|runtime| runtime.snapshot.load().host.audit.retention)
        else {
            return;
        };
        if let Some(oldest) =
            retention.and_then(|retention| jiff::Timestamp::now().checked_sub(retention).ok())
            && let Err(error) = store.prune_audit(oldest).await.and(store.prune_approvals(oldest).await)
        {
            crate::log::error!(%error, "could not prune the audit log");
        }
    }
}

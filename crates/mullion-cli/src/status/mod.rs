//! A running server's view of itself: for its probes, and for commands that ask it.

pub(crate) mod socket;

use std::time::Duration;

use jiff::Timestamp;
use mullion::access::Tenant;
use mullion::{AdminError, AppState, AppStatus, Endpoint};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::gateway::{Gateway, SecretCheck, SharedCondition, locked_credentials};
use crate::output::{count, listed};

/// How long a report waits for an edit that was just saved, and for each answer of the store.
const WAIT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub(crate) struct ServerStatus {
    pub url: String,
    pub pid: u32,
    pub version: String,
    pub started: Timestamp,
    /// Whether `/readyz` answers 200.
    pub ready: bool,
    /// Why the config file, as it is now, is not the one that is served.
    pub config_rejected: Option<String>,
    /// All that needs attention.
    pub problems: Vec<String>,
    pub apps: Vec<AppStatus>,
}

/// Why a load balancer should not send requests here, if it should not.
pub(crate) fn why_unready(endpoint: &Endpoint, condition: &SharedCondition) -> Option<&'static str> {
    if condition.borrow().secret == SecretCheck::Wrong {
        Some("its secret is not that of the other replicas")
    } else if !endpoint.holds_lease() {
        Some("the store has not confirmed its state")
    } else {
        (!endpoint.is_ready()).then_some("apps are still starting")
    }
}

/// Makes the reports of one server.
pub(crate) struct Reporter<'a> {
    gateway: &'a Gateway,
    url: String,
    started: Timestamp,
}

impl<'a> Reporter<'a> {
    pub fn new(gateway: &'a Gateway, url: String) -> Self {
        Self { gateway, url, started: Timestamp::now() }
    }

    /// The status, with the apps as they are in `tenant`. It shows what a command or an edit has just changed.
    async fn report(&self, tenant: Option<&Tenant>) -> Result<ServerStatus, AdminError> {
        let Gateway { endpoint, condition, vault, .. } = self.gateway;
        let mut changes = condition.subscribe();
        let (_, _, locked) = tokio::join!(
            timeout(WAIT, async { changes.wait_for(|it| it.is_current()).await.is_ok() }),
            timeout(WAIT, endpoint.catch_up()),
            timeout(WAIT, locked_credentials(vault.as_ref())),
        );
        let apps = match tenant {
            Some(tenant) => endpoint.operator("cli", None)?.within(tenant.clone())?.apps()?,
            None => endpoint.apps(),
        };
        let (unready, condition) = (why_unready(endpoint, condition), condition.borrow().clone());

        let mut problems = Vec::from_iter(unready.map(|why| format!("it is not ready: {why}")));
        problems.extend(condition.secret.problem().map(str::to_owned));
        let rejected = |why| format!("the config is rejected, and the last good one is still served:\n{why}");
        problems.extend(condition.rejection.as_ref().map(rejected));
        if !condition.needs_restart.is_empty() {
            problems
                .push(format!("a restart is needed for the change of {}", listed(condition.needs_restart)));
        }
        problems.extend(apps.iter().filter(|app| app.needs_attention()).map(problem_of));
        problems.extend(endpoint.ineffective_restrictions());
        problems.extend(locked.ok().and_then(Result::ok).flatten());
        if let lost @ 1.. = endpoint.lost_audit_records() {
            problems.push(format!("the audit log lacks {}", count(lost as usize, "record")));
        }
        Ok(ServerStatus {
            url: self.url.clone(),
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            started: self.started,
            ready: unready.is_none(),
            config_rejected: condition.rejection,
            problems,
            apps,
        })
    }
}

/// One line on an app that needs attention.
fn problem_of(app: &AppStatus) -> String {
    let (slug, last_error) =
        (&app.slug, app.last_error.as_ref().map(|it| format!(": {it}")).unwrap_or_default());
    match (app.state, &app.failed_edit) {
        (AppState::Failed, _) => format!("`{slug}` has failed: {}", app.failures.join("; ")),
        (AppState::NeedsConsent, _) => format!("`{slug}` needs consent to: {}", app.needs_consent.join("; ")),
        (_, Some(cause)) => {
            format!("`{slug}` runs as it did before its last edit, which cannot be served: {cause}")
        }
        (AppState::Down, _) => format!("`{slug}` is down{last_error}"),
        _ => {
            let states = app.tenants.iter().map(|(tenant, state)| format!("{state} in {tenant}"));
            format!("`{slug}` is {}{last_error}", listed(states))
        }
    }
}

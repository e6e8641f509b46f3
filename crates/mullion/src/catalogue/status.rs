//! What an administrator sees of each app.

use std::collections::{BTreeMap, BTreeSet};

use mullion_access::{Binding, Slug, Tenant};
use serde::{Deserialize, Serialize};

use super::record::{AppRecord, Enablement, Readiness};
use super::snapshot::Snapshot;

/// An app's state and health.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AppStatus {
    /// Its name.
    pub slug: Slug,
    /// What it is for.
    pub description: Option<String>,
    /// Whether it is served, and if not, why.
    pub state: AppState,
    /// The tenants in which its state is another.
    pub tenants: BTreeMap<Tenant, AppState>,
    /// The tenants that it serves, unless it serves them all.
    pub serves: Option<BTreeSet<Tenant>>,
    /// Whether its tools are pinned.
    pub pinned: bool,
    /// Whether the settings pin them, as a lock file does. No administrator can then pin or unpin it.
    pub locked: bool,
    /// The roles that can be bound.
    pub roles: Vec<String>,
    /// Who holds them.
    pub bindings: Vec<Binding>,
    /// Its actions, unless it has failed or not started.
    pub actions: Vec<ActionStatus>,
    /// The local names of the tools that its settings leave out.
    #[serde(default)]
    pub left_out: Vec<String>,
    /// Each reason why it offers nothing.
    pub failures: Vec<String>,
    /// What is left out of it.
    pub warnings: Vec<String>,
    /// The settings' restrictions on it that can never take effect, such as a deny of a misspelt tool.
    pub ineffective: Vec<String>,
    /// What its manifest asks for that nobody has agreed to.
    pub needs_consent: Vec<String>,
    /// Why it does not start, or fit its manifest or pin, as it was last edited. Until it does, it is served as it ran before.
    pub failed_edit: Option<String>,
    /// How often its providers have been started again after a failure.
    pub restarts: u64,
    /// Its providers' most recent failure, even if they have recovered.
    pub last_error: Option<String>,
    /// The last lines that its processes wrote to standard error.
    pub stderr: Vec<String>,
}

/// One action of an app.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ActionStatus {
    /// Its local name, which rules match.
    pub name: String,
    /// Other names that rules match: an action of a Mullion upstream also has that of its group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// The name of its own tool.
    pub flat_name: String,
    /// The role that it is for.
    pub role: String,
}

/// Whether an app is served.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AppState {
    /// It is served.
    Ready,
    /// Its tools are listed, but their calls cannot run just now.
    Down,
    /// It is enabled, but this process was not asked to start it.
    Enabled,
    /// Its providers have not yet said what they offer.
    Starting,
    /// It did not start, or does not pair with its manifest or pin.
    Failed,
    /// An administrator has switched it off.
    Disabled,
    /// It is only available.
    NotInstalled,
    /// Its manifest asks for more than its installer has agreed to.
    NeedsConsent,
    /// It is not for this tenant.
    NotServed,
}

impl AppStatus {
    /// Whether an administrator should look at it: it is down anywhere, has failed, waits for consent, or has
    /// not taken an edit.
    pub fn needs_attention(&self) -> bool {
        let is_amiss =
            |state: &AppState| matches!(state, AppState::Down | AppState::Failed | AppState::NeedsConsent);
        is_amiss(&self.state) || self.tenants.values().any(is_amiss) || self.failed_edit.is_some()
    }
}

impl AppState {
    /// Whether the app's tools are known and listed.
    pub fn has_tools(self) -> bool {
        matches!(self, Self::Ready | Self::Down)
    }
}

impl std::fmt::Display for AppState {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Ready => "ready",
            Self::Down => "down",
            Self::Enabled => "enabled",
            Self::Starting => "starting",
            Self::Failed => "failed",
            Self::Disabled => "disabled",
            Self::NotInstalled => "not installed",
            Self::NeedsConsent => "needs consent",
            Self::NotServed => "not served",
        })
    }
}

impl Snapshot {
    /// Each app's status, as the admin of `tenant` or of the whole cluster may see it.
    pub(crate) fn statuses(&self, tenant: Option<&Tenant>) -> Vec<AppStatus> {
        let mut statuses: Vec<_> = self.apps.values().map(|record| self.status(record, tenant)).collect();
        statuses.sort_unstable_by(|first, second| first.slug.cmp(&second.slug));
        statuses
    }

    pub(crate) fn status(&self, record: &AppRecord, tenant: Option<&Tenant>) -> AppStatus {
        let (app, state) = (&record.app, record.state(tenant));
        let tools =
            self.policy.app(app.slug()).map(|app| app.manifest().tools.as_slice()).unwrap_or_default();
        let (mut actions, mut left_out) = (Vec::new(), Vec::new());
        if let Some(compiled) = record.readiness.ready() {
            for ((id, action), tool) in compiled.catalog.actions().zip(tools) {
                actions.push(ActionStatus {
                    name: tool.name.clone(),
                    aliases: action.aliases().to_vec(),
                    flat_name: compiled.catalog.flat_name(id).to_owned(),
                    role: tool.role.clone(),
                });
            }
            left_out.extend(compiled.unselected.iter().map(|it| it.name().to_owned()));
        }
        let bindings = record.bindings();
        // A process's output can hold any tenant's data.
        let health: Vec<_> =
            app.providers.iter().filter(|_| tenant.is_none()).map(|it| it.health()).collect();
        let with_instances = health.iter().flat_map(|it| &it.tenants).filter(|it| record.serves(it));
        let others = record.tenants_with_installs().filter(|_| tenant.is_none()).chain(with_instances);
        let mut tenants = BTreeMap::new();
        for other in others.filter(|other| record.state(Some(other)) != state) {
            tenants.insert(other.clone(), record.state(Some(other)));
        }
        AppStatus {
            slug: app.slug().clone(),
            description: app.declared.description.clone().or_else(|| app.manifest()?.description.clone()),
            state,
            tenants,
            serves: record.served_tenants.as_ref().map(|served| {
                served.iter().filter(|it| tenant.is_none_or(|own| own == *it)).cloned().collect()
            }),
            ineffective: if tenant.is_none() { record.ineffective.clone() } else { Vec::new() },
            pinned: !record.pins().is_empty(),
            locked: !app.pins.is_empty(),
            roles: app.declared.roles(),
            bindings: bindings
                .filter(|it| tenant.is_none_or(|tenant| it.reach.includes(tenant)))
                .cloned()
                .collect(),
            actions,
            left_out,
            failures: record.readiness.failures().to_vec(),
            warnings: record.compiled.as_ref().map(|compiled| compiled.warnings.clone()).unwrap_or_default(),
            needs_consent: record.lacking_consent(tenant).iter().map(ToString::to_string).collect(),
            failed_edit: record.failed_edit.clone().filter(|_| tenant.is_none()),
            restarts: health.iter().map(|health| health.restarts).sum(),
            last_error: health.iter().find_map(|health| health.last_error.clone()),
            stderr: health.into_iter().flat_map(|health| health.stderr).collect(),
        }
    }
}

impl AppRecord {
    /// Its state in `tenant` or, with `None`, as a whole.
    pub fn state(&self, tenant: Option<&Tenant>) -> AppState {
        let is_down = || self.app.providers.iter().any(|provider| provider.is_down(tenant));
        match (self.enablement(tenant), &self.readiness) {
            (Enablement::Disabled, _) => AppState::Disabled,
            (Enablement::NotInstalled, _) => AppState::NotInstalled,
            (Enablement::NotServed, _) => AppState::NotServed,
            (Enablement::NeedsConsent, _) => AppState::NeedsConsent,
            (Enablement::On, Readiness::NotStarted) => AppState::Enabled,
            (Enablement::On, Readiness::Starting) => AppState::Starting,
            (Enablement::On, Readiness::Failed(_)) => AppState::Failed,
            (Enablement::On, Readiness::Ready(_)) if is_down() => AppState::Down,
            (Enablement::On, Readiness::Ready(_)) => AppState::Ready,
        }
    }
}

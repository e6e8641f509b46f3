//! One app in the catalogue: what is declared, what its providers offer and what the store adds, put together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use mullion_access::{Authority, Binding, Consent, Manifest, Reach, Tenant, Tenants};

use super::compile::CompiledApp;
use super::pin_diff::PinDiff;
use crate::pin::Pin;
use crate::provider::Provider;
use crate::settings::App;

#[derive(Clone)]
pub(crate) struct AppRecord {
    pub app: Arc<App>,
    pub readiness: Readiness,
    /// What the providers offer, even if the pin rejects it.
    pub compiled: Option<Arc<CompiledApp>>,
    pub stored: StoredApp,
    /// Those of the settings and of the store, whether it runs or not.
    #[cfg(feature = "guards")]
    pub guards: Vec<Arc<mullion_guard::Guard>>,
    /// The tenants that it serves, or `None` for all.
    pub served_tenants: Option<BTreeSet<Tenant>>,
    /// The settings' restrictions on it that can never take effect.
    pub ineffective: Vec<String>,
    /// Whether it has failed because a provider does not start.
    pub has_failed_provider: bool,
    /// Why the providers of the latest settings do not start or fit, while those of earlier ones serve in their place.
    pub failed_edit: Option<String>,
    /// The providers of earlier settings. They live until their calls and tasks have ended.
    pub replaced: Vec<Weak<dyn Provider>>,
}

#[derive(Clone)]
pub(crate) enum Readiness {
    /// It is off for everyone, or the host asked for other apps only.
    NotStarted,
    Starting,
    Failed(Arc<[String]>),
    Ready(Arc<CompiledApp>),
}

impl Readiness {
    pub fn ready(&self) -> Option<&Arc<CompiledApp>> {
        match self {
            Self::Ready(compiled) => Some(compiled),
            _ => None,
        }
    }

    pub fn failures(&self) -> &[String] {
        match self {
            Self::Failed(causes) => causes,
            _ => &[],
        }
    }

    pub fn is_starting(&self) -> bool {
        matches!(self, Self::Starting)
    }
}

/// What the store holds of one app.
#[derive(Clone, Default)]
pub(crate) struct StoredApp {
    /// What was set on the cluster's authority, for all tenants or for one.
    pub installs: BTreeMap<Reach, StoredInstall>,
    /// What each tenant's own admin set.
    pub tenant_installs: BTreeMap<Tenant, StoredInstall>,
    pub bindings: BTreeMap<Binding, Authority>,
    #[cfg(feature = "guards")]
    pub guards: Vec<Arc<mullion_guard::Guard>>,
    pub pin: Option<Arc<Pin>>,
    /// The tools that were read-only when the store first saw the app's list.
    pub first_read_only: Option<BTreeSet<String>>,
    /// The revisions at which it was last asked to restart, and to list again.
    pub restarted: Option<i64>,
    pub relisted: Option<i64>,
}

#[derive(Clone)]
pub(crate) struct StoredInstall {
    pub enablement: Enablement,
    pub consented: Vec<Consent>,
}

/// Whether an app is on for a tenant, or why not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Enablement {
    On,
    Disabled,
    NotInstalled,
    NeedsConsent,
    /// The app does not serve the tenant.
    NotServed,
}

impl AppRecord {
    pub(super) fn new(app: Arc<App>, stored: StoredApp) -> Self {
        Self {
            served_tenants: app.served_tenants(),
            app,
            readiness: Readiness::NotStarted,
            compiled: None,
            stored,
            #[cfg(feature = "guards")]
            guards: Vec::new(),
            ineffective: Vec::new(),
            has_failed_provider: false,
            failed_edit: None,
            replaced: Vec::new(),
        }
    }

    /// Whether it offers nothing only for want of a provider that runs. What fails its manifest or pin is withheld.
    pub fn is_unavailable(&self) -> bool {
        self.has_failed_provider || self.readiness.is_starting()
    }

    /// The versions of its tools that are accepted. Those of the settings beat the store's, so that all stores agree.
    pub fn pins(&self) -> &[Arc<Pin>] {
        if self.app.pins.is_empty() { self.stored.pin.as_slice() } else { &self.app.pins }
    }

    /// The only tools that are believed when they declare themselves read-only. With `None`, all are.
    pub fn believed_read_only(&self) -> Option<&BTreeSet<String>> {
        self.stored.first_read_only.as_ref().filter(|_| self.pins().is_empty())
    }

    /// Serves what the providers offer, unless it differs from the pin.
    pub(super) fn set_compiled(&mut self, readiness: Readiness) {
        self.compiled = readiness.ready().cloned();
        let pinned = readiness.ready().filter(|_| !self.pins().is_empty());
        let drift = pinned.map(|compiled| PinDiff::nearest(self.pins(), compiled).0.causes());
        self.readiness = match drift {
            Some(causes) if !causes.is_empty() => Readiness::Failed(causes.into()),
            _ => readiness,
        };
    }

    pub fn is_on_for_anyone(&self) -> bool {
        !matches!(self.tenants(), Tenants::Only(tenants) if tenants.is_empty())
    }

    /// The app as the policy holds it. Unless it is ready it has no roles, and so confers nothing.
    pub(super) fn for_policy(&self) -> Result<mullion_access::App, mullion_access::PairingError> {
        let declared = &self.app.declared;
        let manifest = match (self.readiness.ready(), &declared.manifest) {
            (None, _) => Arc::new(Manifest::new(declared.slug.clone())),
            (Some(_), Some(manifest)) => manifest.clone(),
            (Some(compiled), None) => {
                let tools = compiled
                    .catalog
                    .actions()
                    .map(|(_, action)| (action.name(), action.aliases(), action.hints().is_read_only()));
                let trusted = self.believed_read_only();
                Arc::new(Manifest::derived_with_aliases(
                    declared.slug.clone(),
                    tools,
                    &declared.roles_by_name,
                    trusted,
                ))
            }
        };
        let actions = self.readiness.ready().into_iter().flat_map(|compiled| compiled.catalog.actions());
        Ok(self
            .with_manifest(manifest)?
            .with_aliases(actions.map(|(_, it)| (it.name(), it.restricting_aliases()))))
    }

    pub fn with_manifest(
        &self,
        manifest: Arc<Manifest>,
    ) -> Result<mullion_access::App, mullion_access::PairingError> {
        mullion_access::App::new(manifest, self.bindings().cloned(), self.tenants())
    }

    /// Those of the settings, then the stored ones.
    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.app.bindings.iter().chain(self.stored.bindings.keys())
    }

    /// The tenants for which an install is stored.
    pub fn tenants_with_installs(&self) -> impl Iterator<Item = &Tenant> {
        self.stored.installs.keys().filter_map(Reach::tenant).chain(self.stored.tenant_installs.keys())
    }

    /// Whether the tenant's admin may know of the app. It may not if the cluster has installed it for others only.
    #[cfg(feature = "store")]
    pub fn is_offered_to(&self, tenant: &Tenant) -> bool {
        let is_present = |install: &StoredInstall| install.enablement != Enablement::NotInstalled;
        let is_for_others = || self.stored.installs.values().any(is_present);
        let has_uninstalled_itself =
            || self.set_by_cluster(Some(tenant)).is_some_and(|it| it != Enablement::NotInstalled);
        match self.enablement(Some(tenant)) {
            Enablement::NotServed => false,
            Enablement::NotInstalled => has_uninstalled_itself() || !is_for_others(),
            _ => true,
        }
    }

    /// What the settings and the cluster's admins have said, or `None` if they leave installing it to the tenant.
    pub fn set_by_cluster(&self, tenant: Option<&Tenant>) -> Option<Enablement> {
        let stored = |reach| self.stored.installs.get(&reach).map(|install| install.enablement);
        let (for_all, for_one) =
            (stored(Reach::Cluster), tenant.and_then(|it| stored(Reach::Tenant(it.clone()))));
        let declared = match (self.app.installed, self.app.is_open_to_tenants) {
            (true, _) => Some(Enablement::On),
            (false, true) => None,
            (false, false) => Some(Enablement::NotInstalled),
        };
        // A disable for all holds in each tenant.
        for_all.filter(|it| *it == Enablement::Disabled).or(for_one).or(for_all).or(declared)
    }

    pub fn serves(&self, tenant: &Tenant) -> bool {
        self.served_tenants.as_ref().is_none_or(|served| served.contains(tenant))
    }

    /// Whether the app is on for a tenant or, with `None`, for each tenant that has no install of its own.
    pub fn enablement(&self, tenant: Option<&Tenant>) -> Enablement {
        if tenant.is_some_and(|tenant| !self.serves(tenant)) {
            return Enablement::NotServed;
        }
        let own = tenant.and_then(|tenant| self.stored.tenant_installs.get(tenant)).map(|it| it.enablement);
        let enablement = match self.set_by_cluster(tenant) {
            Some(Enablement::On) => own.unwrap_or(Enablement::On),
            // No tenant's admin can switch on what the cluster's has switched off.
            Some(off) => off,
            None => own.unwrap_or(Enablement::NotInstalled),
        };
        match enablement {
            Enablement::On if !self.lacking_consent(tenant).is_empty() => Enablement::NeedsConsent,
            enablement => enablement,
        }
    }

    /// What the manifest asks for outside its own trees that nobody has agreed to.
    pub fn lacking_consent(&self, tenant: Option<&Tenant>) -> Vec<Consent> {
        let by_cluster = self
            .stored
            .installs
            .iter()
            .filter(|(reach, _)| reach.tenant().is_none_or(|it| Some(it) == tenant));
        let own = tenant.and_then(|tenant| self.stored.tenant_installs.get(tenant));
        let installs = by_cluster.map(|(_, install)| install).chain(own);
        let given: Vec<_> = installs.flat_map(|install| install.consented.iter().cloned()).collect();
        let manifest = self.app.manifest().filter(|_| !self.app.consented);
        manifest.map(|manifest| manifest.needs_consent(&given)).unwrap_or_default()
    }

    fn tenants(&self) -> Tenants {
        if let Some(served) = &self.served_tenants {
            let on = served.iter().filter(|tenant| self.enablement(Some(tenant)) == Enablement::On);
            return Tenants::Only(on.cloned().collect());
        }
        let on_by_default = self.enablement(None) == Enablement::On;
        let others = self
            .tenants_with_installs()
            .filter(|tenant| (self.enablement(Some(tenant)) == Enablement::On) != on_by_default)
            .cloned()
            .collect();
        if on_by_default { Tenants::AllBut(others) } else { Tenants::Only(others) }
    }
}

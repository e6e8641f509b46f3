//! One app in the catalogue: what is declared, what its providers offer and what the store adds, put together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_access::{Binding, Consent, Manifest, Reach, Tenant, Tenants};

use super::Served;
use super::pin::{Pin, PinDiff};
use crate::App;

pub(crate) struct Entry {
    pub app: Arc<App>,
    pub condition: Condition,
    /// What the providers offer, even if the pin rejects it.
    pub compiled: Option<Arc<Served>>,
    pub stored: StoredApp,
}

#[derive(Clone)]
pub(crate) enum Condition {
    /// It is off for everyone, or the host asked for other apps only.
    NotStarted,
    Starting,
    Failed(Arc<[String]>),
    Ready(Arc<Served>),
}

impl Condition {
    pub fn served(&self) -> Option<&Arc<Served>> {
        match self {
            Self::Ready(served) => Some(served),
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
    pub installs: BTreeMap<Reach, Installed>,
    pub bindings: Vec<Binding>,
    pub pin: Option<Arc<Pin>>,
    /// The tools that were read-only when the store first saw the app's list.
    pub first_read_only: Option<BTreeSet<String>>,
}

#[derive(Clone)]
pub(crate) struct Installed {
    pub switch: Switch,
    pub consented: Vec<Consent>,
}

/// Whether an app is on for a tenant, or why not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Switch {
    On,
    Disabled,
    NotInstalled,
    NeedsConsent,
}

impl Entry {
    pub(super) fn new(app: Arc<App>, stored: StoredApp) -> Self {
        Self { app, condition: Condition::NotStarted, compiled: None, stored }
    }

    /// Takes on what the providers offer, unless it differs from the pin.
    pub(super) fn take_on(&mut self, compiled: Condition) {
        self.compiled = compiled.served().cloned();
        let drift = compiled
            .served()
            .zip(self.stored.pin.as_ref())
            .map(|(served, pin)| PinDiff::new(pin, served).causes());
        self.condition = match drift {
            Some(causes) if !causes.is_empty() => Condition::Failed(causes.into()),
            _ => compiled,
        };
    }

    pub(super) fn is_on_for_anyone(&self) -> bool {
        !matches!(self.tenants(), Tenants::Only(tenants) if tenants.is_empty())
    }

    /// The app as the policy holds it. Unless it is ready it has no roles, and so confers nothing.
    pub(super) fn for_policy(&self) -> Result<mullion_access::App, mullion_access::PairingError> {
        let declared = &self.app.declared;
        let manifest = match (self.condition.served(), &declared.manifest) {
            (None, _) => Arc::new(Manifest::new(declared.slug.clone())),
            (Some(_), Some(manifest)) => manifest.clone(),
            (Some(served), None) => {
                let tools = served
                    .catalog
                    .actions()
                    .map(|(_, action)| (action.name(), action.hints().is_read_only()));
                let believed = self.stored.first_read_only.as_ref().filter(|_| self.stored.pin.is_none());
                Arc::new(Manifest::derived(declared.slug.clone(), tools, &declared.roles_by_name, believed))
            }
        };
        mullion_access::App::new(
            manifest,
            self.app.bindings.iter().chain(&self.stored.bindings).cloned(),
            self.tenants(),
        )
    }

    /// The switch for a tenant or, with `None`, for each tenant that has no install of its own.
    pub fn switch(&self, tenant: Option<&Tenant>) -> Switch {
        let cluster = self.stored.installs.get(&Reach::Cluster);
        let own = tenant.and_then(|tenant| self.stored.installs.get(&Reach::Tenant(tenant.clone())));
        let declared = if self.app.installed { Switch::On } else { Switch::NotInstalled };
        // No tenant's admin can switch on what the cluster's has switched off.
        let deciding = cluster.filter(|install| install.switch == Switch::Disabled).or(own).or(cluster);
        match deciding.map_or(declared, |install| install.switch) {
            Switch::On if !self.lacking_consent(tenant).is_empty() => Switch::NeedsConsent,
            switch => switch,
        }
    }

    /// What the manifest asks for outside its own trees that nobody has agreed to.
    pub fn lacking_consent(&self, tenant: Option<&Tenant>) -> Vec<Consent> {
        let installs = self
            .stored
            .installs
            .iter()
            .filter(|(reach, _)| reach.tenant().is_none_or(|own| Some(own) == tenant));
        let given: Vec<_> = installs.flat_map(|(_, install)| install.consented.iter().cloned()).collect();
        let manifest = self.app.manifest().filter(|_| !self.app.consented);
        manifest.map(|manifest| manifest.needs_consent(&given)).unwrap_or_default()
    }

    fn tenants(&self) -> Tenants {
        let on_by_default = self.switch(None) == Switch::On;
        let named = self.stored.installs.keys().filter_map(Reach::tenant);
        let others = named
            .filter(|tenant| (self.switch(Some(tenant)) == Switch::On) != on_by_default)
            .cloned()
            .collect();
        if on_by_default { Tenants::AllBut(others) } else { Tenants::Only(others) }
    }
}

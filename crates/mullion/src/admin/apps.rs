//! An app's lifecycle and its bindings.

use std::sync::Arc;

use mullion_access::{Authority, Binding, Consent, Manifest, Principal, Reach, Slug};
use mullion_store::{Change, Signal};

use super::view::View;
use super::{Admin, AdminError, Listed, Result};
use crate::AppStatus;
use crate::catalogue::{AppRecord, Enablement};

impl Admin {
    /// Each app's status, in slug order.
    pub fn apps(&self) -> Result<Vec<AppStatus>> {
        Ok(self.snapshot()?.statuses(self.reach.tenant()))
    }

    /// One app's status.
    pub fn app(&self, app: &Slug) -> Result<AppStatus> {
        Ok(self.snapshot()?.status(&*self.record(app)?, self.reach.tenant()))
    }

    /// Installs an app that the host offers, and gives each role in `bindings` to its group or user.
    ///
    /// If the app asks for data outside its own trees, this fails unless `consent` is true.
    pub async fn install(
        &self,
        app: &Slug,
        consent: bool,
        bindings: impl IntoIterator<Item = (String, Principal)>,
    ) -> Result<bool> {
        let record = self.record(app)?;
        self.can_enable(app)?;
        let (manifest, consented) = self.agreed(&record, consent)?;
        let mut changes = vec![Change::Install { manifest, reach: self.reach.clone(), consented }];
        for (role, who) in bindings.into_iter().collect::<Vec<_>>() {
            self.check_principal(&who).await?;
            changes.push(Change::Bind { app: app.clone(), binding: self.new_binding(&record, &role, who)? });
        }
        self.change(changes).await
    }

    /// Records the app's current manifest, and the consent that it needs. A disabled app stays disabled.
    pub async fn upgrade(&self, app: &Slug, consent: bool) -> Result<bool> {
        let record = self.installed(app)?;
        let ((manifest, consented), reach) = (self.agreed(&record, consent)?, self.reach.clone());
        let has_own = reach.tenant().is_some_and(|tenant| record.stored.tenant_installs.contains_key(tenant));
        if has_own || self.authority == Authority::Cluster && record.stored.installs.contains_key(&reach) {
            return self.change([Change::Upgrade { manifest, reach, consented }]).await;
        }
        self.change([Change::Install { manifest, reach, consented }]).await
    }

    /// Switches on an app that was disabled, or that the settings leave off.
    pub async fn enable(&self, app: &Slug) -> Result<bool> {
        self.can_enable(app)?;
        let record = self.record(app)?;
        let has_own =
            self.reach.tenant().is_some_and(|tenant| record.stored.tenant_installs.contains_key(tenant));
        let is_stored = has_own || record.stored.installs.keys().any(|reach| reach.covers(&self.reach));
        if !record.app.installed && !is_stored {
            return self.install(app, false, []).await;
        }
        let record = self.installed(app)?;
        if record.enablement(self.reach.tenant()) != Enablement::Disabled {
            return Ok(false);
        }
        let changed = self.change([Change::Enable { app: app.clone(), reach: self.reach.clone() }]).await?;
        // It may have been uninstalled while it was disabled.
        self.installed(app).map(|_| changed)
    }

    /// Switches an app off, whatever the settings say. It keeps its bindings, consent and data.
    pub async fn disable(&self, app: &Slug) -> Result<bool> {
        self.installed(app)?;
        self.change([Change::Disable { app: app.clone(), reach: self.reach.clone() }]).await
    }

    /// Uninstalls an app, with its stored bindings and consent. Its data is deleted only with `purge`.
    pub async fn uninstall(&self, app: &Slug, purge: bool) -> Result<bool> {
        // An app that has left the settings can still have bindings and data.
        let is_stored = self.endpoint.runtime.writer.lock().await.stored.state.apps.contains_key(app);
        if !is_stored || self.authority == Authority::Tenant {
            self.record(app)?;
        }
        let mut changes = vec![Change::Uninstall { app: app.clone(), reach: self.reach.clone() }];
        changes.extend(purge.then(|| Change::Purge { app: app.clone(), reach: self.reach.clone() }));
        let providers = self.record(app).map(|record| record.app.providers.clone()).unwrap_or_default();
        let changed = self.change(changes).await?;
        for provider in providers.iter().filter(|_| purge) {
            let failed = |why| {
                AdminError::Invalid(format!("`{app}` is uninstalled, but some of its data is left: {why}"))
            };
            provider.purge(&self.reach, None).await.map_err(failed)?;
        }
        Ok(changed)
    }

    /// Has every replica stop the app's providers and start them again. Its calls in flight end.
    pub async fn restart(&self, app: &Slug) -> Result<()> {
        self.signal(app, Signal::Restart).await
    }

    /// Has every replica ask the app's providers for their lists again. [`inspect`](Self::inspect) waits for this one's.
    pub async fn relist(&self, app: &Slug) -> Result<()> {
        self.signal(app, Signal::Relist).await
    }

    async fn signal(&self, app: &Slug, signal: Signal) -> Result<()> {
        self.require(&Reach::Cluster)?;
        if !self.record(app)?.is_on_for_anyone() {
            return Err(AdminError::Invalid(format!("the app `{app}` is not switched on for any tenant")));
        }
        self.change([Change::Signal(app.clone(), signal)]).await.map(drop)
    }

    /// The app's bindings that count within reach.
    pub fn bindings(&self, app: &Slug) -> Result<Vec<Listed<Binding>>> {
        Ok(self.bindings_where(&*self.view()?, &*self.record(app)?, |_| true))
    }

    pub(super) fn bindings_where(
        &self,
        view: &View,
        record: &AppRecord,
        is_wanted: impl Fn(&Binding) -> bool,
    ) -> Vec<Listed<Binding>> {
        let declared = record.app.bindings.iter().map(|binding| (binding, None));
        let stored = record.stored.bindings.iter().map(|(binding, set_by)| (binding, Some(*set_by)));
        let shown = declared.chain(stored).filter(|(it, _)| is_wanted(it) && view.shows(&it.who, &it.reach));
        shown.map(|(it, set_by)| self.listed(it.clone(), &it.reach, set_by)).collect()
    }

    /// Gives one of the app's roles, or `*` for all, to a group or user.
    pub async fn bind(&self, app: &Slug, role: &str, who: Principal) -> Result<bool> {
        self.check_principal(&who).await?;
        let binding = self.new_binding(&*self.served(app)?, role, who)?;
        self.change([Change::Bind { app: app.clone(), binding }]).await
    }

    /// Removes a stored binding. It fails, and says why, if `who` then still holds the role.
    pub async fn unbind(&self, app: &Slug, role: &str, who: Principal) -> Result<bool> {
        self.record(app)?;
        let binding = Binding::new(role, who.clone()).within(self.reach.clone());
        self.remove(Change::Unbind { app: app.clone(), binding }, async {
            self.check_unbound(app, role, &who)
        })
        .await
    }

    fn new_binding(&self, record: &AppRecord, role: &str, who: Principal) -> Result<Binding> {
        let declared = &record.app.declared;
        if !declared.has_role(role) {
            let (app, roles) = (&declared.slug, declared.roles().join(", "));
            return Err(AdminError::Invalid(format!(
                "the app `{app}` has no role {role:?}; its roles are {roles}"
            )));
        }
        Ok(Binding::new(role, who).within(self.reach.clone()))
    }

    /// The app, if it is installed for anyone within reach.
    fn installed(&self, app: &Slug) -> Result<Arc<AppRecord>> {
        let record = self.record(app)?;
        let others = record.tenants_with_installs().filter(|tenant| self.reach.includes(tenant));
        if others
            .map(Some)
            .chain([self.reach.tenant()])
            .all(|tenant| record.enablement(tenant) == Enablement::NotInstalled)
        {
            return Err(AdminError::Invalid(format!("the app `{app}` is not installed")));
        }
        Ok(record)
    }

    /// Fails, and says why, if this admin can neither install nor enable the app.
    pub fn can_enable(&self, app: &Slug) -> Result<()> {
        self.require_change()?;
        let (record, Some(tenant)) = (self.served(app)?, self.reach.tenant()) else { return Ok(()) };
        let why = match record.set_by_cluster(Some(tenant)) {
            _ if record.set_by_cluster(None) == Some(Enablement::Disabled) => {
                "is disabled for the whole cluster"
            }
            None | Some(Enablement::On) => return Ok(()),
            Some(_) if self.authority == Authority::Cluster => return Ok(()),
            Some(_) => "is switched off for this tenant, and only a cluster admin can switch it on",
        };
        Err(AdminError::Forbidden(format!("the app `{app}` {why}")))
    }

    /// The app, unless it does not serve this admin's tenant, where installing or binding it would do nothing.
    fn served(&self, app: &Slug) -> Result<Arc<AppRecord>> {
        let record = self.record(app)?;
        match self.reach.tenant().filter(|tenant| !record.serves(tenant)) {
            Some(tenant) => Err(AdminError::Invalid(format!(
                "the app `{app}` does not serve the tenant {tenant}: name it in the app's `tenants`"
            ))),
            None => Ok(record),
        }
    }

    /// The manifest to record, and all that its installer then has agreed to.
    fn agreed(&self, record: &AppRecord, consent: bool) -> Result<(Arc<Manifest>, Vec<Consent>)> {
        let lacking = record.lacking_consent(self.reach.tenant());
        if !(consent || lacking.is_empty()) {
            return Err(AdminError::NeedsConsent(lacking));
        }
        let declared = &record.app.declared;
        let manifest =
            declared.manifest.clone().unwrap_or_else(|| Arc::new(Manifest::new(declared.slug.clone())));
        let consented = manifest.needs_consent(&[]);
        Ok((manifest, consented))
    }
}

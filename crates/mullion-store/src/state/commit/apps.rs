//! Changes to an app's installs.
//!
//! A tenant's admin writes an install of the tenant's own, beside the cluster's for that tenant. So no order of its
//! changes can overwrite what the cluster said.

use std::sync::Arc;

use mullion_access::{Authority, Consent, Manifest, Reach, Slug, Tenant};

use super::transaction::Transaction;
use super::{Effect, outcome};
use crate::db::Arg;
use crate::state::record::{RecordName, StateRecord};
use crate::{Error, Install, InstallState, Outcome, Result};

impl Transaction {
    pub(super) async fn install(
        &mut self,
        manifest: Arc<Manifest>,
        reach: Reach,
        consented: Vec<Consent>,
    ) -> Result<Effect> {
        let app = manifest.slug.clone();
        let mut replaces_own = false;
        if let (Authority::Cluster, Some(tenant)) = (self.authority, reach.tenant()) {
            replaces_own = self.remove(RecordName::TenantInstall(&app, tenant)).await?.is_some();
        }
        let install = Install { state: InstallState::Enabled, manifest: Some(manifest), consented };
        let (put, tenant) = self.put_install(self.authority, app, reach, install).await?;
        Ok((outcome(replaces_own || put == Outcome::Applied), tenant))
    }

    /// None if there is no install. The cluster's authority upgrades the tenant's own if that is the only one.
    pub(super) async fn upgrade(
        &mut self,
        manifest: Arc<Manifest>,
        reach: Reach,
        consented: Vec<Consent>,
    ) -> Result<Option<Effect>> {
        let app = manifest.slug.clone();
        for set_by in [self.authority, Authority::Tenant] {
            let old = self.get_install(set_by, &app, &reach).await?;
            if let Some(old) = old.filter(|old| old.state != InstallState::Uninstalled) {
                let install = Install { manifest: Some(manifest), consented, ..old };
                return self.put_install(set_by, app, reach, install).await.map(Some);
            }
        }
        Ok(None)
    }

    /// None if the app was uninstalled. Within a tenant, the cluster's authority also lifts the tenant's own disable.
    pub(super) async fn enable(&mut self, app: Slug, reach: Reach) -> Result<Option<Effect>> {
        let own = self.get_install(Authority::Tenant, &app, &reach).await?;
        let lifts_own = own.is_some_and(|own| own.state == InstallState::Disabled);
        if lifts_own {
            self.switch(Authority::Tenant, app.clone(), reach.clone(), InstallState::Enabled).await?;
        }
        let effect = self.switch(self.authority, app, reach, InstallState::Enabled).await?;
        Ok(effect.map(|(put, tenant)| (outcome(lifts_own || put == Outcome::Applied), tenant)))
    }

    /// None if the app was uninstalled.
    pub(super) async fn disable(&mut self, app: Slug, reach: Reach) -> Result<Option<Effect>> {
        self.switch(self.authority, app, reach, InstallState::Disabled).await
    }

    pub(super) async fn uninstall(&mut self, app: Slug, reach: Reach) -> Result<Effect> {
        let of_app = "SELECT body, set_by FROM mullion_entries WHERE app = $1 AND app <> '' AND removed = 0";
        let mut removed_any = false;
        for (record, set_by) in self.select(of_app, app.as_str()).await? {
            let is_within = match &record {
                StateRecord::Binding(_, binding) => reach.covers(&binding.reach),
                StateRecord::Install(_, narrower, _) => reach.covers(narrower) && *narrower != reach,
                StateRecord::TenantInstall(_, tenant, _) => {
                    reach.includes(tenant) && self.authority == Authority::Cluster
                }
                _ => false,
            };
            if is_within && self.authority.may_undo(set_by) {
                removed_any |= self.remove(record.name()).await?.is_some();
            }
        }
        let (put, tenant) =
            self.put_install(self.authority, app, reach, bare(InstallState::Uninstalled)).await?;
        Ok((outcome(removed_any || put == Outcome::Applied), tenant))
    }

    pub(super) async fn purge(&mut self, app: &Slug, reach: &Reach) -> Result<Effect> {
        let sql = match self.authority {
            Authority::Cluster => {
                "DELETE FROM mullion_cells WHERE app = $1 AND tenant = coalesce($2, tenant)"
            }
            // Only the operator sets a secret for a whole tenant.
            Authority::Tenant => {
                "DELETE FROM mullion_cells WHERE app = $1 AND tenant = $2 AND (space <> 'secret' OR collection <> '')"
            }
        };
        let args = [Arg::Text(app.as_str()), Arg::MaybeText(reach.tenant().map(Tenant::as_str))];
        let results = "DELETE FROM mullion_results WHERE app = $1 AND tenant = coalesce($2, tenant)";
        let deleted = self.session.run(sql, &args).await? + self.session.run(results, &args).await?;
        Ok((outcome(deleted > 0), reach.tenant().cloned()))
    }

    async fn switch(
        &mut self,
        set_by: Authority,
        app: Slug,
        reach: Reach,
        state: InstallState,
    ) -> Result<Option<Effect>> {
        let install = match self.get_install(set_by, &app, &reach).await? {
            Some(old) if old.state == InstallState::Uninstalled => return Ok(None),
            Some(old) => Install { state, ..old },
            None => bare(state),
        };
        self.put_install(set_by, app, reach, install).await.map(Some)
    }

    async fn get_install(&mut self, set_by: Authority, app: &Slug, reach: &Reach) -> Result<Option<Install>> {
        let name = match (set_by, reach) {
            (Authority::Cluster, _) => RecordName::Install(app, reach),
            (Authority::Tenant, Reach::Tenant(tenant)) => RecordName::TenantInstall(app, tenant),
            (Authority::Tenant, Reach::Cluster) => return Ok(None),
        };
        Ok(match self.get(name).await? {
            Some(StateRecord::Install(.., install) | StateRecord::TenantInstall(.., install)) => {
                Some(install)
            }
            _ => None,
        })
    }

    async fn put_install(
        &mut self,
        set_by: Authority,
        app: Slug,
        reach: Reach,
        install: Install,
    ) -> Result<Effect> {
        let record = match (set_by, reach) {
            (Authority::Cluster, reach) => StateRecord::Install(app, reach, install),
            (Authority::Tenant, Reach::Tenant(tenant)) => StateRecord::TenantInstall(app, tenant, install),
            (Authority::Tenant, Reach::Cluster) => return Err(Error::SetByCluster("install")),
        };
        self.put_as(set_by, record).await
    }
}

fn bare(state: InstallState) -> Install {
    Install { state, manifest: None, consented: Vec::new() }
}

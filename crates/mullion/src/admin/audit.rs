//! The audit log, as far as an admin may read it.

use std::cmp::Reverse;
use std::num::NonZeroU32;

use mullion_access::{Authority, Principal, Reach, Tenant};
use mullion_store::{
    Actor, AuditBin, AuditFilter, AuditKind, AuditPage, AuditRecord, AuditSpan, ResultSizes,
};
use mullion_surface::parse_name;

use super::view::{HIDDEN_CAUSE, View};
use super::{Admin, Result};
use crate::decision::explain::OFFERS_NOTHING;

/// The changes to the whole cluster that a tenant is told of, if the app is one of its own.
const LIFECYCLE: [&str; 9] = [
    "app.restart",
    "app.install",
    "app.upgrade",
    "app.enable",
    "app.disable",
    "app.uninstall",
    "app.purge",
    "app.pin",
    "app.unpin",
];
const RECORDS_PER_READ: u32 = 1000;

impl Admin {
    /// The last `limit` records within reach that match, newest first.
    ///
    /// Within a tenant, they include what was done to its apps for the whole cluster.
    pub async fn audit(&self, filter: AuditFilter, limit: u32) -> Result<Vec<AuditRecord>> {
        let view = self.view()?;
        let Some(filter) = self.prepare_query(&view, filter).await? else { return Ok(Vec::new()) };
        let Some(tenant) = self.reach.tenant() else { return Ok(self.store.audit(&filter, limit).await?) };
        let mut records = self.store.audit(&filter, limit).await?;
        records.extend(self.cluster_wide_lifecycle(&view, filter, limit as usize).await?);
        records.sort_by_key(|record| Reverse(record.id));
        records.truncate(limit as usize);
        if self.authority == Authority::Tenant {
            records.iter_mut().for_each(|record| redact(record, &view, tenant));
        }
        Ok(records)
    }

    /// Up to `limit` records within reach that match and were written after the one with the id `cursor`, oldest first.
    ///
    /// From 0, and then from each page's cursor, it gives every record once. Within a tenant, it leaves out what was
    /// done for the whole cluster.
    pub async fn audit_after(&self, filter: AuditFilter, cursor: i64, limit: u32) -> Result<AuditPage> {
        let view = self.view()?;
        let Some(filter) = self.prepare_query(&view, filter).await? else { return Ok(AuditPage::default()) };
        let mut page = self.store.audit_after(&filter, cursor, limit).await?;
        if let Some(tenant) = self.reach.tenant().filter(|_| self.authority == Authority::Tenant) {
            page.records.iter_mut().for_each(|record| redact(record, &view, tenant));
        }
        Ok(page)
    }

    /// Where the last `limit` are of the records that [`audit_after`](Self::audit_after) would give.
    pub async fn audit_span(&self, filter: AuditFilter, limit: u32) -> Result<AuditSpan> {
        let view = self.view()?;
        let Some(filter) = self.prepare_query(&view, filter).await? else { return Ok(AuditSpan::default()) };
        Ok(self.store.audit_span(&filter, limit).await?)
    }

    /// Counts all the records within reach that match, by interval, verdict and duration.
    pub async fn audit_histogram(
        &self,
        filter: AuditFilter,
        interval_seconds: NonZeroU32,
    ) -> Result<Vec<AuditBin>> {
        let view = self.view()?;
        let Some(filter) = self.prepare_query(&view, filter).await? else { return Ok(Vec::new()) };
        let mut bins = self.store.audit_histogram(&filter, interval_seconds).await?;
        if self.reach.tenant().is_some() {
            bins.extend(
                self.cluster_wide_lifecycle(&view, filter, usize::MAX).await?.iter().map(AuditBin::from),
            );
        }
        Ok(bins)
    }

    /// What the results of the newest 50,000 calls within reach that match have cost, by tool. The dearest is first.
    pub async fn result_sizes(&self, filter: AuditFilter) -> Result<Vec<ResultSizes>> {
        let view = self.view()?;
        let Some(filter) = self.prepare_query(&view, filter).await? else { return Ok(Vec::new()) };
        let mut sizes = self.store.result_sizes(&filter).await?;
        sizes.retain(|sizes| !sizes.app.as_ref().is_some_and(|app| view.hides_app(app.as_str())));
        Ok(sizes)
    }

    /// Confines `filter` to this admin's reach, and writes the records that are still waiting.
    ///
    /// `None` if it names a hidden app: a match would show that the app exists.
    async fn prepare_query(&self, view: &View, mut filter: AuditFilter) -> Result<Option<AuditFilter>> {
        if let Some(asked) = filter.tenant.clone() {
            self.require(&Reach::Tenant(asked))?;
        }
        if filter.app.as_ref().is_some_and(|app| view.hides_app(app.as_str())) {
            return Ok(None);
        }
        self.flush_audit().await;
        filter.tenant = self.reach.tenant().cloned().or(filter.tenant);
        Ok(Some(filter))
    }

    /// A store that cannot be written can still be read, and the writer reports that itself.
    pub(super) async fn flush_audit(&self) {
        if let Some(audit) = &self.endpoint.runtime.audit {
            _ = audit.flush().await;
        }
    }

    /// At least the last `limit` that match, if there are so many.
    async fn cluster_wide_lifecycle(
        &self,
        view: &View,
        mut filter: AuditFilter,
        limit: usize,
    ) -> Result<Vec<AuditRecord>> {
        let mut found = Vec::new();
        if filter.kind.replace(AuditKind::Change).is_some_and(|kind| kind != AuditKind::Change) {
            return Ok(found);
        }
        filter.tenant = None;
        filter.action = filter.action.or("app.*".parse().ok());
        loop {
            let page = self.store.audit(&filter, RECORDS_PER_READ).await?;
            let is_last = page.len() < RECORDS_PER_READ as usize;
            filter.before_id = page.last().map(|record| record.id);
            found.extend(page.into_iter().filter(|record| {
                record.tenant.is_none()
                    && LIFECYCLE.contains(&record.action.as_str())
                    && record.app.as_ref().is_some_and(|app| view.shows_app(app))
            }));
            if is_last || found.len() >= limit {
                return Ok(found);
            }
        }
    }
}

/// Takes out what a tenant's admin may not see. A record is written whole, for the cluster's.
fn redact(record: &mut AuditRecord, view: &View, tenant: &Tenant) {
    if record.kind != AuditKind::Call {
        if Principal::user(&record.actor.who).is_ok_and(|who| view.hides_user(&who)) {
            record.actor = Actor::new("cluster admin", &record.actor.via);
        }
        // A key's further tenants follow its own.
        let own = format!(" (tenant:{tenant}, ");
        if let Some(start) = record.reason.find(&own).filter(|_| record.action.starts_with("key.")) {
            record.reason.replace_range(start.., &format!(" (tenant:{tenant})"));
        }
        return;
    }
    let slug = record.app.as_ref().map_or(parse_name(&record.action).0, |app| app.as_str());
    if view.hides_app(slug) {
        (record.reason, record.app) = (format!("there is no app `{slug}`"), None);
    } else if let Some(start) = record.reason.find(OFFERS_NOTHING) {
        record.reason.replace_range(start.., &format!("{OFFERS_NOTHING}: {HIDDEN_CAUSE}"));
    }
    // A cluster admin who is in this tenant administers the others from here.
    if record.action.starts_with("mullion_admin")
        || record.arguments.as_ref().is_some_and(|it| it.contains("mullion_admin"))
    {
        record.arguments = None;
    }
}

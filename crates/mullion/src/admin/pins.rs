//! Reviewing an app's tools, and pinning them in the store.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use mullion_access::{Manifest, Reach, Slug};
use mullion_store::{Change, Digest, PinnedTool};
use mullion_surface::Action;

use super::{Admin, AdminError, Result};
use crate::catalogue::{AppRecord, CompiledApp};
use crate::{Pin, PinDiff, RoleChange};

impl Admin {
    /// Approves the app's tools as its providers offer them now. From then on any change fails the app.
    pub async fn pin(&self, app: &Slug) -> Result<bool> {
        self.prepare_pinning(app).await?;
        self.store_pin(app, self.offer_digest(app)?).await
    }

    /// Has the app's providers list afresh, so that its [`diff`](Self::diff) is of this moment. An app that is switched
    /// off is started for that, and stopped again.
    pub async fn inspect(&self, app: &Slug) -> Result<()> {
        self.require(&Reach::Cluster)?;
        self.require_change()?;
        self.record(app)?;
        let listed = self.endpoint.runtime.inspect(app).await;
        listed.map_err(|why| AdminError::Invalid(format!("the tools of `{app}` are not known: {why}")))
    }

    /// Stands for the app's tool definitions as its providers offer them now.
    pub fn offer_digest(&self, app: &Slug) -> Result<Digest> {
        Ok(Pin::of(offered(&*self.record(app)?)?.listed_tools()).digest().try_into()?)
    }

    /// The app's tools as its providers offer them now, if they are those whose digest was `reviewed`.
    pub fn reviewed_tools(&self, app: &Slug, reviewed: Digest) -> Result<Pin> {
        let pin = Pin::of(offered(&*self.record(app)?)?.listed_tools());
        if pin.digest() != reviewed.to_string() {
            return Err(AdminError::Invalid(format!(
                "the tools of `{app}` have changed since that digest was shown: review them again"
            )));
        }
        Ok(pin)
    }

    /// Like [`pin`](Self::pin), but it fails if the tools are no longer those whose
    /// [`offer_digest`](Self::offer_digest) was `reviewed`.
    pub async fn pin_reviewed(&self, app: &Slug, reviewed: Digest) -> Result<bool> {
        self.prepare_pinning(app).await?;
        self.store_pin(app, reviewed).await
    }

    /// What an app offered before it was switched off may be long out of date.
    async fn prepare_pinning(&self, app: &Slug) -> Result<()> {
        self.require_pinning(app)?;
        let is_stopped = self.endpoint.runtime.writer.lock().await.is_stopped(app);
        if is_stopped { self.inspect(app).await } else { Ok(()) }
    }

    async fn store_pin(&self, app: &Slug, reviewed: Digest) -> Result<bool> {
        let tools = self.reviewed_tools(app, reviewed)?.0.into_iter().map(|(name, tool)| PinnedTool {
            name,
            digest: Digest(tool.digest),
            definition: tool.definition,
        });
        self.change([Change::Pin { app: app.clone(), tools: tools.collect() }]).await
    }

    /// Lets the app follow its providers again.
    pub async fn unpin(&self, app: &Slug) -> Result<bool> {
        self.require_pinning(app)?;
        self.change([Change::Unpin(app.clone())]).await
    }

    /// The versions of the app's tools that are accepted: those of the settings, or else the store's one.
    pub fn pins(&self, app: &Slug) -> Result<Vec<Arc<Pin>>> {
        Ok(self.record(app)?.pins().to_vec())
    }

    /// How the app's tools differ from its pin, and which roles a new pin would change.
    pub fn diff(&self, app: &Slug) -> Result<PinDiff> {
        let record = self.record(app)?;
        let compiled = offered(&record)?;
        let (diff, pin) = PinDiff::nearest(record.pins(), compiled);
        Ok(PinDiff { roles: role_changes(&record, compiled, pin, None), ..diff })
    }

    /// The same, with the roles that [`unpin`](Self::unpin) would change.
    pub fn diff_when_unpinned(&self, app: &Slug) -> Result<PinDiff> {
        let record = self.record(app)?;
        let compiled = offered(&record)?;
        let (diff, pin) = PinDiff::nearest(record.pins(), compiled);
        Ok(PinDiff {
            roles: role_changes(&record, compiled, pin, record.stored.first_read_only.as_ref()),
            ..diff
        })
    }

    fn require_pinning(&self, app: &Slug) -> Result<()> {
        self.require(&Reach::Cluster)?;
        if self.snapshot()?.apps.get(app).is_some_and(|record| !record.app.pins.is_empty()) {
            return Err(AdminError::Invalid(format!(
                "the configuration pins `{app}`, and is read-only here: change its lock file"
            )));
        }
        Ok(())
    }
}

/// A manifest gives each tool its role, whatever the tool says of itself, so only a derived one has changes.
///
/// From then on the tools that are `believed` to be read-only count as such or, with `None`, all that say so.
fn role_changes(
    record: &AppRecord,
    compiled: &CompiledApp,
    pin: Option<&Pin>,
    believed: Option<&BTreeSet<String>>,
) -> Vec<RoleChange> {
    let declared = &record.app.declared;
    if declared.manifest.is_some() {
        return Vec::new();
    }
    let derive = |actions: &[Action], believed| {
        let tools = actions.iter().map(|it| (it.name(), it.aliases(), it.hints().is_read_only()));
        Manifest::derived_with_aliases(declared.slug.clone(), tools, &declared.roles_by_name, believed).tools
    };
    let listed: Vec<_> = compiled.listed_tools().cloned().collect();
    let before = match pin {
        Some(pin) => derive(&pin.actions(), None),
        None => derive(&listed, record.believed_read_only()),
    };
    let mut before: HashMap<_, _> = before.into_iter().map(|tool| (tool.name, tool.role)).collect();
    let after = derive(&listed, believed).into_iter();
    let changes =
        after.map(|tool| RoleChange { from: before.remove(&tool.name), tool: tool.name, to: tool.role });
    changes.filter(|change| change.from.as_ref() != Some(&change.to)).collect()
}

fn offered(record: &AppRecord) -> Result<&CompiledApp> {
    record.compiled.as_deref().ok_or_else(|| {
        let causes = record.readiness.failures().join("; ");
        let why = if causes.is_empty() { "it has not started" } else { &causes };
        AdminError::Invalid(format!("the tools of `{}` are not known: {why}", record.app.slug()))
    })
}

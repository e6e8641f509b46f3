//! Who may be told of an app whose tools are not known, because it has not started.

use std::sync::Arc;

use mullion_access::Manifest;
use mullion_surface::compose_name;

use super::context::AccessContext;
use crate::catalogue::AppRecord;
use crate::settings::ActionName;

impl AccessContext {
    /// Whether the caller would have the tool `local` if the app had started. Nothing is ever allowed by it.
    ///
    /// For a name of which nothing is known, such as the empty one, any role of the app is enough.
    pub fn would_offer(&self, record: &AppRecord, local: &str) -> bool {
        let (declared, slug) = (&record.app.declared, record.app.slug());
        let is_bound = self.snapshot.policy.apps_bound_to(&self.subject).iter().any(|app| app.slug() == slug);
        let name = ActionName { app: Some(slug), local, flat: &compose_name(slug.as_str(), local) };
        let authorizer = self.snapshot.host.authorizer.as_ref();
        if !is_bound
            || self.filter_refusal(&declared.tags).is_some()
            || authorizer.is_some_and(|authorizer| !authorizer.admits(self.caller(), name))
            || (!local.is_empty() && !declared.selection.includes(local))
        {
            return false;
        }
        let offers = |manifest: Arc<Manifest>| {
            let is_named = manifest.tools.iter().any(|tool| tool.name == local);
            let Ok(app) = record.with_manifest(manifest) else { return false };
            let mut policy = self.snapshot.policy.clone();
            policy.set_app(app);
            if is_named {
                policy.decide(&self.subject, slug, local).is_offered()
            } else {
                !policy.allowed_tools(&self.subject, slug).is_empty()
            }
        };
        if let Some(manifest) = &declared.manifest {
            return offers(manifest.clone());
        }
        let tool = if local.is_empty() { slug.as_str() } else { local };
        // Whether the tool is read-only is not known.
        [true, false].into_iter().any(|is_read_only| {
            offers(
                Manifest::derived(slug.clone(), [(tool, is_read_only)], &declared.roles_by_name, None).into(),
            )
        })
    }
}

//! Who may be told that an app is starting or down, although its tools may not be known.

use std::fmt;

use mullion_access::{Manifest, Slug};
use mullion_surface::{compose_name, parse_name};

use super::context::AccessContext;
use crate::AppState;
use crate::catalogue::AppRecord;
use crate::settings::ActionName;

/// An app whose calls cannot run just now. The cause is left out, since it can quote a process's output.
pub(crate) struct Unavailable<'a> {
    pub slug: &'a Slug,
    is_starting: bool,
}

impl<'a> Unavailable<'a> {
    fn of(record: &'a AppRecord) -> Self {
        Self { slug: record.app.slug(), is_starting: record.readiness.is_starting() }
    }
}

impl fmt::Display for Unavailable<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = if self.is_starting { "it is still starting" } else { "it is down" };
        write!(formatter, "`{}` is not available: {why}", self.slug)
    }
}

impl AccessContext {
    /// The app of a slug or a flat name that the caller would have, if the app had started.
    pub fn unavailable_app(&self, name: &str) -> Option<Unavailable<'_>> {
        let (slug, local) = parse_name(name);
        let record = self.snapshot.apps.get(slug)?;
        (record.is_unavailable() && self.would_offer(record, local)).then(|| Unavailable::of(record))
    }

    /// The caller's apps that have not started, and those that went down after they had listed their tools.
    pub fn unavailable_apps(&self) -> impl Iterator<Item = Unavailable<'_>> {
        let bound = self.snapshot.policy.apps_bound_to(&self.subject).into_iter();
        let is_unavailable = |record: &&AppRecord| match record.readiness.ready() {
            Some(app) => {
                record.state(Some(self.caller().tenant_id())) == AppState::Down
                    && !self.allowed(app).is_empty()
            }
            None => record.is_unavailable() && self.would_offer(record, ""),
        };
        let records = bound.filter_map(|app| self.snapshot.apps.get(app.slug()).map(|record| &**record));
        records.filter(is_unavailable).map(Unavailable::of)
    }

    /// Whether the caller would have the tool `local` if the app had started. Nothing is ever allowed by it.
    ///
    /// For a name of which nothing is known, such as the empty one, any role of the app is enough.
    pub fn would_offer(&self, record: &AppRecord, local: &str) -> bool {
        // Whether the tool is read-only is not known.
        [true, false].into_iter().any(|is_read_only| self.would_offer_as(record, local, is_read_only))
    }

    /// The same for a tool of which it is known whether it counts as read-only.
    pub fn would_offer_as(&self, record: &AppRecord, local: &str, is_read_only: bool) -> bool {
        let (declared, slug) = (&record.app.declared, record.app.slug());
        let is_bound = self.snapshot.policy.apps_bound_to(&self.subject).iter().any(|app| app.slug() == slug);
        let name = ActionName {
            app: Some(slug),
            local,
            flat: &compose_name(slug.as_str(), local),
            aliases: &[],
            restricting_aliases: &[],
        };
        let authorizer = self.snapshot.host.authorizer.as_ref();
        if !is_bound
            || self.filter_refusal(&declared.tags).is_some()
            || authorizer.is_some_and(|authorizer| !authorizer.admits(self.caller(), name))
            || (!local.is_empty() && !declared.selection.includes(local))
        {
            return false;
        }
        let manifest = declared.manifest.clone().unwrap_or_else(|| {
            let tool = if local.is_empty() { slug.as_str() } else { local };
            Manifest::derived(slug.clone(), [(tool, is_read_only)], &declared.roles_by_name, None).into()
        });
        let is_named = manifest.tools.iter().any(|tool| tool.name == local);
        let Ok(app) = record.with_manifest(manifest) else { return false };
        let mut policy = self.snapshot.policy.clone();
        policy.set_app(app);
        if is_named {
            policy.decide(&self.subject, slug, local).is_offered()
        } else {
            !policy.allowed_tools(&self.subject, slug).is_empty()
        }
    }
}

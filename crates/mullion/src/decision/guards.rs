//! What the caller's guards withhold, and which of them check a call.

use std::sync::Arc;

use mullion_guard::{Fitted, Guard};
use mullion_surface::ActionId;

use super::{AccessContext, Target, Verdict};
use crate::catalogue::{CompiledApp, Coverage, FittedGuard};

impl AccessContext {
    /// `app` as the caller is shown it: with its guards written into the schemas.
    pub fn shown(&self, app: &Arc<CompiledApp>) -> Arc<CompiledApp> {
        match app.slug.as_ref().and_then(|slug| self.snapshot.guards.get(slug)) {
            Some(guards) => guards.narrow(app, &self.subject),
            None => app.clone(),
        }
    }

    /// The guards that check the caller's calls of `target`.
    pub fn guards_on<'a>(&'a self, target: &'a Target) -> impl Iterator<Item = (&'a Arc<Guard>, &'a Fitted)> {
        let guards = self.guards_of(&target.app).filter(|_| target.action().is_some());
        guards.filter_map(|it| match it.coverage(target.local_name()) {
            Coverage::Checks(fitted) => Some((&it.guard, fitted)),
            _ => None,
        })
    }

    /// The same, in words.
    pub(super) fn guard_lines(&self, target: &Target) -> Vec<String> {
        self.guards_on(target).map(|(guard, _)| guard.to_string()).collect()
    }

    /// If not, a long list is spared a visit to each of its actions.
    pub(super) fn guards_may_refuse(&self, app: &CompiledApp) -> bool {
        self.guards_of(app).any(|guard| !guard.fits_all)
    }

    pub(super) fn guard_refusal(&self, app: &CompiledApp, action: ActionId) -> Option<Verdict<'_>> {
        self.guards_of(app).find_map(|it| match it.coverage(app.catalog.action(action).name()) {
            Coverage::Withholds(why) => Some(Verdict::Guarded { guard: &it.guard, why }),
            _ => None,
        })
    }

    pub(super) fn guard_refusal_of_content(&self, app: &CompiledApp) -> Option<Verdict<'_>> {
        let guard = &self.guards_of(app).find(|it| !it.guard.keep_resources)?.guard;
        Some(Verdict::Guarded { guard, why: "no condition reaches resources and prompts" })
    }

    fn guards_of<'a>(&'a self, app: &CompiledApp) -> impl Iterator<Item = &'a FittedGuard> + use<'a> {
        let guards = app.slug.as_ref().and_then(|slug| self.snapshot.guards.get(slug));
        guards.into_iter().flat_map(|guards| guards.covering(&self.subject))
    }
}

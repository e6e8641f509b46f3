//! Which of a caller's results have a limit.

use super::AccessContext;
use crate::catalogue::CompiledApp;
use crate::settings::ResultSettings;

impl AccessContext {
    /// The most tokens of a result of `app`. `on_demand` says whether the caller fetches any definitions on demand.
    pub fn result_limit(&self, app: &CompiledApp, on_demand: bool) -> Option<usize> {
        let own = app.slug.as_ref().and_then(|slug| self.snapshot.apps.get(slug)?.app.result_limit);
        self.limit_or_common(own, on_demand)
    }

    /// Whether any of the caller's results have a limit.
    pub fn has_result_limit(&self, on_demand: bool) -> bool {
        let is_limited =
            |app: &CompiledApp| self.result_limit(app, on_demand).is_some() && !self.allowed(app).is_empty();
        // An app that is down may have given results before.
        let has_own = |slug| self.snapshot.apps.get(slug).is_some_and(|it| it.app.result_limit > Some(0));
        self.limit_or_common(None, on_demand).is_some()
            || self.apps().any(|app| is_limited(app))
            || (self.snapshot.policy.apps_bound_to(&self.subject).iter())
                .any(|app| has_own(app.slug()) && self.unavailable_app(app.slug().as_str()).is_some())
    }

    fn limit_or_common(&self, own: Option<usize>, on_demand: bool) -> Option<usize> {
        let default = (on_demand && cfg!(feature = "results")).then_some(ResultSettings::DEFAULT_LIMIT);
        own.or(self.snapshot.host.results.limit).or(default).filter(|limit| *limit > 0)
    }
}

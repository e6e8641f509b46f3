//! A build without the feature `guards` has no way to declare one, so none withholds anything.

use std::sync::Arc;

use mullion_surface::ActionId;

use super::{AccessContext, Target, Verdict};
use crate::catalogue::CompiledApp;

impl AccessContext {
    pub fn shown(&self, app: &Arc<CompiledApp>) -> Arc<CompiledApp> {
        app.clone()
    }

    pub(super) fn guard_lines(&self, _: &Target) -> Vec<String> {
        Vec::new()
    }

    pub(super) fn guards_may_refuse(&self, _: &CompiledApp) -> bool {
        false
    }

    pub(super) fn guard_refusal(&self, _: &CompiledApp, _: ActionId) -> Option<Verdict<'_>> {
        None
    }

    pub(super) fn guard_refusal_of_content(&self, _: &CompiledApp) -> Option<Verdict<'_>> {
        None
    }
}

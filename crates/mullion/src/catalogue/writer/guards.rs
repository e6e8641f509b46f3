//! Brings the settings' guards into a snapshot.

use std::collections::BTreeMap;
use std::sync::Arc;

use mullion_access::Slug;
use mullion_guard::Guard;

use crate::catalogue::guards::{AppGuards, FittedGuard};
use crate::catalogue::{AppRecord, Snapshot};

/// The settings' guards, by their app.
#[derive(Default)]
pub(super) struct DeclaredGuards(BTreeMap<Slug, Vec<Arc<Guard>>>);

impl DeclaredGuards {
    pub fn replace(&mut self, guards: &[Arc<Guard>]) {
        self.0.clear();
        for guard in guards {
            self.0.entry(guard.app.clone()).or_default().push(guard.clone());
        }
    }

    /// A problem for each guard whose app does not exist.
    pub fn without_app(&self, snapshot: &Snapshot) -> Vec<String> {
        let orphans = self.0.iter().filter(|(app, _)| !snapshot.apps.contains_key(*app));
        orphans
            .flat_map(|(_, guards)| guards)
            .map(|guard| format!("there is no app for the {guard}"))
            .collect()
    }

    /// Fits the app's declared and stored guards to its actions, and gives their problems.
    pub fn fit(&self, record: &mut AppRecord, snapshot: &mut Snapshot) -> Vec<String> {
        let slug = record.app.slug();
        record.guards =
            self.0.get(slug).into_iter().flatten().chain(&record.stored.guards).cloned().collect();
        let Some(compiled) = record.readiness.ready().filter(|_| !record.guards.is_empty()) else {
            return Vec::new();
        };
        let guards = AppGuards::new(compiled, record.guards.iter().cloned());
        let problems = guards.all().iter().flat_map(FittedGuard::problems).collect();
        Arc::make_mut(&mut snapshot.guards).insert(slug.clone(), Arc::new(guards));
        problems
    }
}

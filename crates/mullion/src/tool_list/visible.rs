//! One app as one caller is shown it.

use std::sync::Arc;

use mullion_surface::{ActionSet, Dialect, View};

use crate::catalogue::{AccessModel, CompiledApp};
use crate::decision::AccessContext;
use crate::settings::Requirement;

/// One app, or one slug's built-ins.
#[derive(Clone)]
pub(crate) struct VisibleApp {
    pub app: Arc<CompiledApp>,
    pub actions: ActionSet,
    pub view: View,
}

/// The caller's built-ins. Those that find and call actions are among them only with `on_demand`.
pub(super) fn builtins(
    access: &AccessContext,
    on_demand: bool,
    dialect: Dialect,
) -> impl Iterator<Item = VisibleApp> {
    access.snapshot.builtins.values().filter_map(move |app| {
        let AccessModel::Builtins(requirements) = &app.access_model else { return None };
        // A group's actions stand together and share a requirement, so it is decided once for them.
        let mut last = (Requirement::OnDemandForm, on_demand);
        let mut is_met = |requirement: Requirement| {
            if requirement != last.0 {
                let is_met = match requirement {
                    Requirement::OnDemandForm => on_demand,
                    Requirement::ResultLimit => access.has_result_limit(on_demand),
                    _ => access.meets(requirement),
                };
                last = (requirement, is_met);
            }
            last.1
        };
        let actions =
            app.catalog.actions().zip(requirements).filter(|(_, requirement)| is_met(**requirement));
        let actions = actions.map(|((id, _), _)| id).collect();
        Some(VisibleApp { app: app.clone(), actions, view: app.catalog.view().with_dialect(dialect) })
    })
}

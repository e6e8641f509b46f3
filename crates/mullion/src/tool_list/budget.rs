//! Fitting a caller's tool list into a budget of tokens.

use mullion_surface::{Dialect, Overhead, plan_budget};
use mullion_wire::RpcError;

use super::visible::{VisibleApp, builtins};
use crate::decision::AccessContext;

/// The tokens of `{"tools":[…]}` and the result's other members.
const ENVELOPE: usize = 60;

/// Lowers each app's form as far as the budget needs.
pub(super) async fn fit(
    access: &AccessContext,
    apps: Vec<VisibleApp>,
    budget: usize,
    dialect: Dialect,
) -> Result<Vec<VisibleApp>, RpcError> {
    let access = access.clone();
    // Counting tokens takes a while the first time, and must not hold up other callers.
    let fitting = tokio::task::spawn_blocking(move || plan(&access, apps, budget, dialect));
    fitting.await.map_err(|error| RpcError::internal(error.to_string()))?
}

fn plan(
    access: &AccessContext,
    mut apps: Vec<VisibleApp>,
    budget: usize,
    dialect: Dialect,
) -> Result<Vec<VisibleApp>, RpcError> {
    let choices = |visible: &VisibleApp| {
        access.runtime.lists.choices(&visible.app, visible.actions.clone(), visible.view.clone())
    };
    let cost_of_builtins = |on_demand| -> usize {
        let listed = builtins(access, on_demand, dialect).filter(|visible| !visible.actions.is_empty());
        listed.filter_map(|visible| Some(choices(&visible).first()?.tokens)).sum()
    };
    let fixed = cost_of_builtins(access.default_form().is_on_demand());
    let on_demand = cost_of_builtins(true).saturating_sub(fixed);
    let overhead = Overhead { fixed: fixed + ENVELOPE, brief: on_demand, search: on_demand };
    let plan = plan_budget(budget, &apps.iter().map(choices).collect::<Vec<_>>(), overhead)
        .map_err(|error| RpcError::internal(error.to_string()))?;
    for (visible, choice) in apps.iter_mut().zip(plan.choices) {
        (visible.view.form, visible.view.toon) = (choice.form, choice.toon);
    }
    Ok(apps)
}

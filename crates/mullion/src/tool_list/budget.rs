//! Fitting a caller's tool list into a budget of tokens.

use std::sync::Arc;

use mullion_surface::{Dialect, Overhead, count_tokens, plan_budget};
use mullion_wire::RpcError;
use mullion_wire::background;

use super::directory;
use super::visible::{VisibleApp, builtins};
use crate::decision::AccessContext;

/// The tokens of `{"tools":[…]}` and the result's other members.
const ENVELOPE: usize = 60;

/// Like [`fit`], with room for the directory of the apps that are left to search, unless the budget has none.
pub(super) async fn fit_with_directory(
    access: &AccessContext,
    apps: Vec<VisibleApp>,
    budget: usize,
    dialect: Dialect,
) -> Result<(Vec<VisibleApp>, Option<Arc<str>>), RpcError> {
    /// Making room can leave more apps to search, whose names then need some too.
    const SPARE: usize = 10;
    let fitted = fit(access, apps.clone(), budget, dialect).await?;
    let Some(draft) = directory::of(access, &fitted, directory::TOKENS) else { return Ok((fitted, None)) };
    let cost = |text: &str| count_tokens(mullion_wire::to_json(text).get());
    let room = cost(&draft) + SPARE;
    let Ok(refitted) = fit(access, apps, budget.saturating_sub(room), dialect).await else {
        return Ok((fitted, None));
    };
    let directory = directory::of(access, &refitted, room.min(directory::TOKENS));
    Ok((refitted, directory.filter(|text| cost(text) <= room)))
}

/// Lowers each app's form as far as the budget needs.
async fn fit(
    access: &AccessContext,
    apps: Vec<VisibleApp>,
    budget: usize,
    dialect: Dialect,
) -> Result<Vec<VisibleApp>, RpcError> {
    let access = access.clone();
    // Counting tokens takes a while the first time, and must not hold up other callers.
    let fitting = background::blocking(move || plan(&access, apps, budget, dialect));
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

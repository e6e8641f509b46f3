//! Fitting a caller's tool list into a budget of tokens.

use mullion_surface::{Dialect, Overhead, plan_budget};
use mullion_wire::RpcError;

use super::list::Shown;
use super::standing::Standing;

/// The tokens of `{"tools":[…]}` and the result's other members.
const ENVELOPE: usize = 60;

impl Standing {
    /// Lowers each app's form as far as the budget needs.
    pub(super) async fn fit(
        &self,
        apps: Vec<Shown>,
        budget: usize,
        dialect: Dialect,
    ) -> Result<Vec<Shown>, RpcError> {
        let standing = self.clone();
        // Counting tokens takes a while the first time, and must not hold up other callers.
        let fitting = tokio::task::spawn_blocking(move || standing.plan(apps, budget, dialect));
        fitting.await.map_err(|error| RpcError::internal(error.to_string()))?
    }

    fn plan(&self, mut apps: Vec<Shown>, budget: usize, dialect: Dialect) -> Result<Vec<Shown>, RpcError> {
        let choices = |shown: &Shown| {
            self.core.pieces.choices(&shown.served, shown.actions.clone(), shown.view.clone())
        };
        let cost_of_builtins = |on_demand| -> usize {
            let shown = self.builtins(on_demand, dialect).filter(|shown| !shown.actions.is_empty());
            shown.filter_map(|shown| Some(choices(&shown).first()?.tokens)).sum()
        };
        let fixed = cost_of_builtins(self.defaults_to_on_demand());
        let on_demand = cost_of_builtins(true).saturating_sub(fixed);
        let overhead = Overhead { fixed: fixed + ENVELOPE, brief: on_demand, search: on_demand };
        let plan = plan_budget(budget, &apps.iter().map(choices).collect::<Vec<_>>(), overhead)
            .map_err(|error| RpcError::internal(error.to_string()))?;
        for (shown, choice) in apps.iter_mut().zip(plan.choices) {
            (shown.view.form, shown.view.toon) = (choice.form, choice.toon);
        }
        Ok(apps)
    }
}

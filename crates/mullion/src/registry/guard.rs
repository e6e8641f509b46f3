//! The conditions that an author puts on an action's arguments.

use std::sync::Arc;

use indexmap::IndexMap;
use mullion_guard::{Condition, Fitted, argument_names};
use mullion_surface::Action;
use mullion_wire::{Json, Object, to_json};
use serde_json::Value;

use crate::caller::Caller;
use crate::spelling::{closest, did_you_mean};

/// Fits `conditions` to the action, and writes them into its schema.
pub(super) fn fit(
    action: &mut Action,
    conditions: &IndexMap<String, Condition>,
) -> Result<Option<Arc<Fitted>>, String> {
    if conditions.is_empty() {
        return Ok(None);
    }
    let definition = Object::parse(action.definition()).unwrap_or_default();
    let mut schema: Value = definition.read("inputSchema").unwrap_or_default();
    let fitted = Fitted::new(conditions, &schema);
    for (name, condition) in conditions {
        condition.validate().map_err(|error| format!("the guard on `{name}`: {error}"))?;
        if !fitted.as_ref().is_some_and(|fitted| fitted.arguments().contains(name)) {
            let known = argument_names(&schema);
            let help = did_you_mean(closest(name, known.iter().map(String::as_str)));
            return Err(format!("it has no argument `{name}` to guard{help}"));
        }
    }
    let fitted = fitted.ok_or("it has nothing to guard")?;
    fitted.narrow(&mut schema);
    *action = action.clone().with_input_schema(&to_json(&schema)).map_err(|error| error.to_string())?;
    Ok(Some(Arc::new(fitted)))
}

/// Fills in the arguments that are not the caller's to give, or says why the call is refused.
pub(super) fn check(
    fitted: Option<&Fitted>,
    arguments: Option<Json>,
    caller: &Caller,
) -> Result<Option<Json>, String> {
    let Some(fitted) = fitted else { return Ok(arguments) };
    let (given, identity) =
        (arguments.unwrap_or_else(|| to_json(&Object::default())), caller.guard_identity());
    let arguments = fitted.fill(&given, &identity).unwrap_or(given);
    let failures: Vec<_> = fitted.check(&arguments, &identity).iter().map(ToString::to_string).collect();
    if failures.is_empty() {
        return Ok(Some(arguments));
    }
    Err(format!("Not allowed: {}. The call did not run.", failures.join("; ")))
}

//! From a tool's name to an action: by a flat name, through a group, through `mullion_call` and `mullion_read`, or
//! by the name that the page of an MCP App knows.

use std::borrow::Cow;
use std::sync::Arc;

use mullion_surface::{ActionId, Form, RouteError, Routed};
use mullion_wire::{Json, Object, RpcError, to_json};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::route::{Route, Via};
use crate::catalogue::CompiledApp;
use crate::decision::explain::why_unknown;
use crate::decision::{AccessContext, Decision, Item, Target, Verdict};
use crate::observer::Ending;
use crate::pipeline::stop::Stop;
use crate::settings::Requirement;
use crate::tool_list::nearest::with_nearest;
use crate::tool_list::pages;

/// The local names of the built-ins that only name another action.
pub(crate) const CALL_BUILTIN: &str = "call";
pub(crate) const READ_BUILTIN: &str = "read";

/// Their arguments.
#[derive(Deserialize)]
struct InnerCall {
    name: String,
    arguments: Option<Json>,
}

pub(crate) fn unknown_tool(name: &str) -> RpcError {
    RpcError::invalid_params(format!("Unknown tool: {name}"))
}

/// The name that a call of `mullion_call` or `mullion_read` holds.
pub(super) fn inner_name(name: &str, arguments: Option<&RawValue>) -> Option<String> {
    name.strip_prefix("mullion_").filter(|local| [CALL_BUILTIN, READ_BUILTIN].contains(local))?;
    serde_json::from_str::<InnerCall>(arguments?.get()).ok().map(|inner| inner.name)
}

/// Leaves the action's own arguments in `arguments`, and the name that led to it in `name`.
pub(super) fn resolve(access: &AccessContext, name: &mut String, arguments: &mut Option<Json>) -> Route {
    let found = match find(access, name, arguments, Via::Name) {
        Ok(found) => found,
        Err(route) => return from_page(access, name, arguments).unwrap_or(*route),
    };
    let Some((via, inner)) = found.inner_call(arguments.as_deref()) else {
        return found.route(access, name, Via::Name);
    };
    (*name, *arguments) = (inner.name, inner.arguments);
    match find(access, name, arguments, via) {
        Ok(found) if found.is_on_demand_builtin() => {
            let stop = Stop::tool_error(Ending::Refused, &format!("{name} is a tool: call it directly."));
            found.stopped(stop.because("it was asked for through another built-in"))
        }
        Ok(found) if !found.app.catalog.action(found.action).is_visible_to_model() => {
            found.stopped(unknown(access, name, via).because("only its app's pages may call it"))
        }
        Ok(found)
            if via == Via::ReadBuiltin && !access.snapshot.trusts_read_only(found.app, found.action) =>
        {
            let stop =
                Stop::tool_error(Ending::NotReadOnly, &format!("{name} is not read-only: use mullion_call."));
            found.stopped(stop.because("mullion_read was asked for an action that is not read-only"))
        }
        Ok(found) => found.route(access, name, via),
        Err(route) => *route,
    }
}

/// The route of a call by an action's own name, if some app with pages has such an action.
fn from_page(access: &AccessContext, name: &str, arguments: &mut Option<Json>) -> Option<Route> {
    let candidates = pages::candidates(access, name).into_iter();
    let (mut offered, mut withheld): (Vec<_>, Vec<_>) = candidates
        .map(|(app, action)| Found { app, action, verdict: access.decide_action(app, action) })
        .partition(|found| found.verdict.is_offered());
    if offered.len() > 1 {
        let names: Vec<_> = offered.iter().map(|found| found.app.catalog.flat_name(found.action)).collect();
        let message = format!("Several apps have a tool {name}. Call one of: {}", names.join(", "));
        let stop = Stop::tool_error(Ending::Invalid, &message);
        return Some(Route::stopped(None, Decision::refused("several apps have a tool of that name"), stop));
    }
    let found = offered.pop().or_else(|| withheld.pop())?;
    default_to_empty(arguments);
    Some(found.route(access, name, Via::OwnName))
}

fn default_to_empty(arguments: &mut Option<Json>) {
    if arguments.as_ref().is_none_or(|given| given.get() == "null") {
        *arguments = Some(to_json(&Object::default()));
    }
}

/// An action, and the verdict on it.
struct Found<'a> {
    app: &'a Arc<CompiledApp>,
    action: ActionId,
    verdict: Verdict<'a>,
}

/// The action that the caller has by this name. A flat name is callable in every form, and a group's only where the
/// caller could have been shown it.
fn find<'a>(
    access: &'a AccessContext,
    name: &str,
    arguments: &mut Option<Json>,
    via: Via,
) -> Result<Found<'a>, Box<Route>> {
    let no_action = || Decision::refused(why_unknown(access, name).join("; "));
    let Some(app) = access.snapshot.app_for(name) else {
        let route = Route::if_unavailable(access, name, Stop::tool_error);
        return Err(route
            .unwrap_or_else(|| Route::stopped(None, no_action(), unknown(access, name, via)))
            .into());
    };
    let catalog = &app.catalog;
    // Under a budget the form is not known without planning the list, so any group's name is taken.
    let form = (!access.snapshot.host.has_budget()).then(|| access.form_of(app));
    // Routing asks about each action that could be meant. Its answers are kept, so that none is decided again.
    let (mut latest, mut earlier) = (None, Vec::new());
    let routed = catalog.route_as_shown(name, arguments.as_deref(), form, |action| {
        let verdict = access.decide_action(app, action);
        earlier.extend(latest.replace((action, verdict)));
        verdict.is_offered()
    });
    let found = |action| {
        let known = latest.iter().chain(&earlier).find(|(decided, _)| *decided == action);
        let verdict = known.map_or_else(|| access.decide_action(app, action), |(_, verdict)| *verdict);
        Found { app, action, verdict }
    };
    let error = match routed {
        Ok(Routed { action, arguments: own, .. }) => {
            if let Cow::Owned(own) = own {
                *arguments = Some(own);
            }
            default_to_empty(arguments);
            return Ok(found(action));
        }
        Err(error) => error,
    };
    let stop = |ending| match &error {
        RouteError::UnknownTool => unknown(access, name, via),
        RouteError::WrongAction(wrong) => Stop::tool_error(ending, &wrong.to_string()),
    };
    // The audit log gets the action that was meant, which the caller must not learn of.
    let route = match (
        catalog.route(name, arguments.as_deref(), |_| true).map(|meant| found(meant.action)),
        &error,
    ) {
        (Ok(meant), _) if meant.verdict.is_offered() => {
            meant.stopped(stop(Ending::Refused).because("it cannot be called by that name"))
        }
        (Ok(meant), _) => meant.stopped(stop(Ending::Refused)),
        (Err(_), RouteError::UnknownTool) => Route::stopped(None, no_action(), stop(Ending::Refused)),
        (Err(_), _) => Route::stopped(
            None,
            Decision::refused("the call selects no action of the group"),
            stop(Ending::Invalid),
        ),
    };
    Err(route.into())
}

/// The answer for a name that is unknown or withheld. Behind a built-in, the tool itself was known.
fn unknown(access: &AccessContext, name: &str, via: Via) -> Stop {
    if via.is_builtin() {
        Stop::tool_error(Ending::Refused, &with_nearest(access, name, unknown_tool(name).message))
    } else {
        Stop::error(Ending::Refused, unknown_tool(name))
    }
}

impl Found<'_> {
    fn is_on_demand_builtin(&self) -> bool {
        matches!(self.verdict, Verdict::Builtin { requirement: Requirement::OnDemandForm, .. })
    }

    /// The call that this one stands for. With invalid arguments there is none, and validation says why.
    fn inner_call(&self, arguments: Option<&RawValue>) -> Option<(Via, InnerCall)> {
        let definition = self.is_on_demand_builtin().then(|| self.app.catalog.action(self.action))?;
        let via = match definition.name() {
            CALL_BUILTIN => Via::CallBuiltin,
            READ_BUILTIN => Via::ReadBuiltin,
            _ => return None,
        };
        let repaired =
            self.app.catalog.check_arguments(self.action, arguments?, Form::Flat, |_| true).ok()?;
        Some((via, serde_json::from_str(repaired.as_deref().or(arguments)?.get()).ok()?))
    }

    fn target(&self) -> Target {
        Target { app: self.app.clone(), item: Item::Action(self.action) }
    }

    fn route(self, access: &AccessContext, name: &str, via: Via) -> Route {
        Route::new(self.target(), self.verdict.into(), self.app.provider(self.action), via, || {
            unknown(access, name, via)
        })
    }

    fn stopped(self, stop: Stop) -> Route {
        Route::stopped(Some(self.target()), self.verdict.into(), stop)
    }
}

//! A tool call's path: route, permit, validate, provider.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use mullion_surface::{Action, ActionId, RouteError, Routed, parse_name};
use mullion_wire::{Json, Method, Mirror, Object, Peer, Reply, Request, RpcError, to_json};
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::standing::{Permit, Standing, Verdict};
use super::trace::Trace;
use crate::Ending;
use crate::builtins::Need;
use crate::catalogue::Served;
use crate::provider::Provider;

/// The longest that a call waits for its app to start.
const START_WAIT: Duration = Duration::from_secs(60);

/// How the action's name reached the endpoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Road {
    /// As the name of a tool.
    Direct,
    /// As an argument of `mullion_call`, from an agent that may not have seen the action's schema.
    Call,
    /// Likewise, of `mullion_read`.
    Read,
}

impl Road {
    /// The answer for a name that is unknown or withheld. Behind a built-in, the tool itself was known.
    fn unknown(self, name: &str) -> Result<Reply, RpcError> {
        let error = unknown_tool(name);
        if self == Self::Direct { Err(error) } else { Ok(Reply::tool_error(&error.message)) }
    }
}

pub(crate) fn unknown_tool(name: &str) -> RpcError {
    RpcError::invalid_params(format!("Unknown tool: {name}"))
}

impl Standing {
    pub(crate) async fn call_tool(
        mut self,
        mut request: Request,
        peer: Peer,
        road: Road,
    ) -> Result<Reply, RpcError> {
        let Method::CallTool { name, arguments } = &mut request.method else {
            return Err(RpcError::internal("Not a tool call"));
        };
        if self.snapshot.starting {
            self = Box::pin(self.once_started(name)).await?;
        }
        let mut trace = Trace::begin(&self, &mut request.meta, arguments.as_deref());
        let Some(served) = self.snapshot.served_for(name).cloned() else {
            trace.miss(name);
            return road.unknown(name);
        };
        let (action, stripped) = match self.route(&served, name, arguments.as_deref()) {
            Ok(Routed { action, arguments: Cow::Owned(rest) }) => (action, Some(rest)),
            Ok(Routed { action, .. }) => (action, None),
            Err(error) => {
                match served.catalog.route(name, arguments.as_deref(), |_| true) {
                    Ok(meant) => trace.aim(&served, meant.action),
                    Err(_) => {
                        trace.miss(name);
                        if matches!(error, RouteError::WrongAction(_)) {
                            trace.end(Ending::Invalid);
                        }
                    }
                }
                return match error {
                    RouteError::UnknownTool => road.unknown(name),
                    RouteError::WrongAction(wrong) => Ok(Reply::tool_error(&wrong.to_string())),
                };
            }
        };
        trace.aim(&served, action);
        let definition = served.catalog.action(action);
        if road != Road::Direct
            && matches!(self.verdict(&served, action), Verdict::Builtin { need: Need::OnDemandForm, .. })
        {
            return Ok(Reply::tool_error(&format!("{name} is a tool: call it directly.")));
        }
        if road == Road::Read && !self.snapshot.believes_read_only(&served, action) {
            trace.end(Ending::NotReadOnly);
            return Ok(Reply::tool_error(&format!("{name} is not read-only: use mullion_call.")));
        }
        let mut given = stripped.or(arguments.take()).filter(|given| given.get() != "null");

        request.mirrors = mirrors(definition);
        if road == Road::Direct {
            trace.end(Ending::Invalid);
            peer.check_mirrors(&request.mirrors, given.as_deref())?;
        }
        if let Err(refusal) = self.check_region(&served, definition, &mut given) {
            trace.end(Ending::OtherRegion);
            return Ok(Reply::tool_error(&refusal));
        }
        let given = given.unwrap_or_else(|| to_json(&Object::default()));
        if let Err(invalid) = definition.validate(&given) {
            trace.end(Ending::Invalid);
            let unseen = road != Road::Direct || self.has_budget() || self.form_of(&served).0.is_on_demand();
            return Ok(Reply::tool_error(&if unseen { invalid.detailed() } else { invalid.to_string() }));
        }

        trace.end(Ending::Throttled);
        let _running = match served.is_builtin() {
            true => Vec::new(),
            false => self.snapshot.throttles.admit(&self.asker.caller, served.slug.as_ref())?,
        };
        trace.end(Ending::Refused);
        let (Some(provider), Some(permit)) = (served.provider(action), self.permit(served.clone(), action))
        else {
            return road.unknown(name);
        };
        name.clear();
        name.push_str(definition.name());
        *arguments = Some(given);
        trace.end(Ending::Cancelled);
        let refusal = permit.refusal.clone();
        let outcome = serve(provider, permit, request, peer).await;
        trace.finish(&outcome, refusal.get());
        outcome.map(|reply| name_task(reply, served.catalog.flat_name(action)))
    }

    /// A task is reached only through the action that started it, which is decided again each time.
    pub(crate) async fn operate_task(self, mut request: Request, peer: Peer) -> Result<Reply, RpcError> {
        let unknown = || RpcError::invalid_params("Unknown task");
        let Method::Task { id, operation } = &request.method else { return Err(unknown()) };
        let (name, own_id) = id.split_once('\n').ok_or_else(unknown)?;
        let served = self.snapshot.served_for(name).ok_or_else(unknown)?.clone();
        let action = served.catalog.find_flat(name).ok_or_else(unknown)?;
        let provider = served.provider(action).ok_or_else(unknown)?;
        let permit = self.permit(served.clone(), action).ok_or_else(unknown)?;
        request.method = Method::Task { id: own_id.to_owned(), operation: *operation };
        serve(provider, permit, request, peer)
            .await
            .map(|reply| name_task(reply, served.catalog.flat_name(action)))
    }

    /// A flat name is callable in every form; a group's only where the caller could have been shown it.
    fn route<'a>(
        &self,
        served: &Served,
        name: &str,
        arguments: Option<&'a RawValue>,
    ) -> Result<Routed<'a>, RouteError> {
        let catalog = &served.catalog;
        let is_named = |action: ActionId| {
            catalog.flat_name(action) == name
                || self.has_budget()
                || catalog.invocation(action, self.form_of(served).0, |_| false).tool == name
        };
        catalog.route(name, arguments, |action| self.offers(served, action) && is_named(action))
    }

    /// Waits for the app that `name` points to. Only a caller who is bound to it waits, so others learn nothing.
    async fn once_started(self, name: &str) -> Result<Self, RpcError> {
        let (slug, _) = parse_name(name);
        let is_waiting = |standing: &Self| {
            let target = standing
                .snapshot
                .apps
                .get(slug)
                .map(|entry| &entry.condition)
                .or(standing.snapshot.alone.as_ref());
            target.is_some_and(|target| {
                target.is_starting() && standing.conditions().any(|bound| std::ptr::eq(bound, target))
            })
        };
        if !is_waiting(&self) {
            return Ok(self);
        }
        let deadline = Instant::now() + START_WAIT;
        self.core.wait_until(Some(deadline), |_| !self.renew().is_ok_and(|now| is_waiting(&now))).await;
        self.renew()
    }

    /// Strips a `region` argument that names this endpoint's region, and refuses any other.
    fn check_region(
        &self,
        served: &Served,
        action: &Action,
        arguments: &mut Option<Json>,
    ) -> Result<(), String> {
        let Some(region) = &self.snapshot.host.region else { return Ok(()) };
        if served.is_builtin() || action.has_parameter("region") {
            return Ok(());
        }
        let Some(mut members) = arguments.as_deref().and_then(|given| Object::parse(given).ok()) else {
            return Ok(());
        };
        let Some(asked) = members.remove("region") else { return Ok(()) };
        if !serde_json::from_str::<String>(asked.get()).is_ok_and(|asked| asked == *region) {
            return Err(format!(
                "This endpoint serves the region `{region}` only. Leave `region` out, or call that region's endpoint."
            ));
        }
        *arguments = Some(to_json(&members));
        Ok(())
    }
}

/// The one place where a request reaches a provider.
pub(super) async fn serve(
    provider: &Arc<dyn Provider>,
    permit: Permit,
    request: Request,
    peer: Peer,
) -> Result<Reply, RpcError> {
    let serving = AssertUnwindSafe(async { provider.serve(permit, request, peer).await }).catch_unwind();
    serving.await.unwrap_or_else(|_| Err(RpcError::internal("Internal error")))
}

fn mirrors(action: &Action) -> Vec<Mirror> {
    action.header_bindings().iter().map(|bound| Mirror::new(bound.path.clone(), &bound.name)).collect()
}

fn name_task(mut reply: Reply, flat_name: &str) -> Reply {
    if let Reply::Task(task) = &mut reply {
        task.id = format!("{flat_name}\n{}", task.id);
    }
    reply
}

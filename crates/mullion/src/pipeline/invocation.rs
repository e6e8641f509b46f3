//! An allowed request, on its way to its provider.

use std::sync::Arc;

use mullion_surface::Action;
use mullion_wire::{Json, Method, Peer, Request};

use super::resolve::{Destination, Route, Via};
use super::rounds::{Progress, Round};
use super::stop::Stop;
use crate::decision::AccessContext;
use crate::grant::Grant;
use crate::provider::Provider;

/// What each step reads and may change. There is one only if the decision allowed the request.
pub(super) struct Invocation {
    /// The caller, the target and the decision.
    pub grant: Arc<Grant>,
    pub provider: Arc<dyn Provider>,
    /// With the names that the caller used, and a tool's arguments as its action takes them.
    pub request: Request,
    pub peer: Peer,
    pub via: Via,
    pub progress: Progress,
}

impl Invocation {
    pub fn new(
        access: AccessContext,
        route: Route,
        request: Request,
        peer: Peer,
        round: Round,
    ) -> Result<Self, Stop> {
        let (grant, Destination { provider, via }) = route.into_grant(access)?;
        let progress = match round {
            Round::First => Progress::default(),
            Round::Later { progress, .. } => progress,
            Round::Refused(stop) => return Err(stop),
        };
        Ok(Self { grant, provider, request, peer, via, progress })
    }

    /// The action's flat name. It is empty for a prompt or a resource.
    #[cfg(feature = "guards")]
    pub fn flat_name(&self) -> &str {
        let target = &self.grant.target;
        target.action().map_or("", |action| target.app.catalog.flat_name(action))
    }

    /// The action and its arguments, if this is a tool call.
    pub fn tool_call(&mut self) -> Option<(&Action, &mut Json)> {
        let Method::CallTool { arguments: Some(arguments), .. } = &mut self.request.method else {
            return None;
        };
        let target = &self.grant.target;
        Some((target.app.catalog.action(target.action()?), arguments))
    }
}

/// The protocol's name for a request.
pub(super) fn method_name(method: &Method) -> &'static str {
    use mullion_wire::TaskOperation::{Cancel, Update};
    match method {
        Method::CallTool { .. } => "tools/call",
        Method::GetPrompt { .. } => "prompts/get",
        Method::ReadResource { .. } => "resources/read",
        Method::Complete { .. } => "completion/complete",
        Method::Task { operation: Update, .. } => "tasks/update",
        Method::Task { operation: Cancel, .. } => "tasks/cancel",
        Method::Task { .. } => "tasks/get",
        _ => "unknown",
    }
}

/// A tool's or a prompt's arguments.
pub(super) fn arguments_of(method: &Method) -> Option<&serde_json::value::RawValue> {
    match method {
        Method::CallTool { arguments, .. } | Method::GetPrompt { arguments, .. } => arguments.as_deref(),
        _ => None,
    }
}

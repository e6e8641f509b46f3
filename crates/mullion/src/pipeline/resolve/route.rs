//! Where a request leads.

use std::sync::Arc;

use mullion_access::Slug;
use mullion_wire::{Method, Reference, RpcError};

use crate::decision::explain::why_unknown;
use crate::decision::{AccessContext, Decision, Item, Target};
use crate::grant::Grant;
use crate::observer::Ending;
use crate::pipeline::stop::Stop;
use crate::provider::Provider;

const MAX_NAME_BYTES: usize = 500;

/// As much of a name that the caller chose as is recorded.
pub(crate) fn recorded_part(name: &str) -> &str {
    name.get(..name.floor_char_boundary(MAX_NAME_BYTES)).unwrap_or_default()
}

pub(crate) enum Resolution {
    One(Route),
    /// A resource that no app declares: each is asked in turn, and if none has it, this is the answer.
    FirstOf(Vec<Route>, RpcError),
}

/// A request's target, and the decision on it.
pub(crate) struct Route {
    /// What the request meant, whether or not the caller has it. `None` if there is no such thing.
    pub target: Option<Target>,
    pub decision: Decision,
    next: Result<Destination, Stop>,
    /// The app that was meant, if it is down and so has no targets.
    unavailable: Option<Slug>,
}

pub(crate) struct Destination {
    pub provider: Arc<dyn Provider>,
    pub via: Via,
}

/// How an action's name reached the endpoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Via {
    /// As the request's own name: a flat tool's, or a group's with a discriminator.
    Name,
    /// As the action's own name without the slug, which is how the page of an MCP App calls it.
    OwnName,
    /// As an argument of `mullion_call`, from an agent that may not have seen the action's schema.
    CallBuiltin,
    /// Likewise, of `mullion_read`.
    ReadBuiltin,
}

impl Via {
    pub fn is_builtin(self) -> bool {
        matches!(self, Self::CallBuiltin | Self::ReadBuiltin)
    }
}

impl Route {
    /// A request for `target`. Unless `decision` allows it, it is answered by `unknown`, as if there were no such thing.
    pub(super) fn new(
        target: Target,
        decision: Decision,
        provider: Option<&Arc<dyn Provider>>,
        via: Via,
        unknown: impl FnOnce() -> Stop,
    ) -> Self {
        let next = provider
            .filter(|_| decision.is_allowed())
            .map(|provider| Destination { provider: provider.clone(), via })
            .ok_or_else(unknown);
        Self { target: Some(target), decision, next, unavailable: None }
    }

    /// A request that goes no further.
    pub(super) fn stopped(target: Option<Target>, decision: Decision, stop: Stop) -> Self {
        Self { target, decision, next: Err(stop), unavailable: None }
    }

    /// The route of a tool or prompt that the caller would have, were its app not down or still starting.
    pub(super) fn if_unavailable(
        access: &AccessContext,
        name: &str,
        stop: impl FnOnce(Ending, &str) -> Stop,
    ) -> Option<Self> {
        let app = access.unavailable_app(name)?;
        let message = format!("{app}. The call did not run. Try again later.");
        let decision = Decision::refused(why_unknown(access, name).join("; "));
        let route = Self::stopped(None, decision, stop(Ending::Unavailable, &message));
        Some(Self { unavailable: Some(app.slug.clone()), ..route })
    }

    /// The app that the request was for.
    pub fn app(&self) -> Option<&Slug> {
        self.target.as_ref().map_or(self.unavailable.as_ref(), |target| target.app.slug.as_ref())
    }

    /// A request for something that does not exist.
    pub(super) fn missing(why: impl Into<String>, error: RpcError) -> Self {
        Self::stopped(None, Decision::refused(why), Stop::error(Ending::Refused, error))
    }

    pub fn into_grant(self, access: AccessContext) -> Result<(Arc<Grant>, Destination), Stop> {
        let destination = self.next?;
        match self.target.and_then(|target| Grant::new(access, target, self.decision)) {
            Some(grant) => Ok((grant, destination)),
            None => Err(Stop::error(Ending::Refused, RpcError::internal("The request was not allowed"))),
        }
    }

    /// What the request is recorded as, and whether that name is the catalogue's own.
    pub fn name<'a>(&'a self, method: &'a Method) -> (&'a str, bool) {
        let given = match method {
            Method::CallTool { name, .. }
            | Method::GetPrompt { name, .. }
            | Method::ReadResource { uri: name } => name,
            Method::Complete { reference: Reference::Prompt(name) | Reference::Resource(name) } => name,
            _ => "",
        };
        match &self.target {
            Some(Target { app, item: Item::Action(action) }) => (app.catalog.flat_name(*action), true),
            Some(Target { item: Item::Prompt(_), .. }) => (given, true),
            _ => (recorded_part(given), false),
        }
    }
}

//! Watching requests, for metrics and traces.

use std::time::Duration;

use mullion_access::Slug;
use mullion_wire::Object;

use crate::caller::Caller;

/// Is told of every call, resource read, prompt, completion and task request, refused ones included.
/// It runs on the request's path, so it must not block.
pub trait Observer: Send + Sync + 'static {
    /// A call begins. What this returns is called once, however the call ends and however many rounds it takes,
    /// unless another replica takes the call over.
    fn observe(&self, start: CallStart<'_>) -> OnEnd;
}

/// What an [`Observer`] does when a call ends.
pub type OnEnd = Box<dyn FnOnce(&CallReport<'_>) + Send + Sync>;

/// A call that is about to run, or to be refused.
#[derive(Debug)]
#[non_exhaustive]
pub struct CallStart<'a> {
    /// The protocol's method, such as `tools/call`.
    pub method: &'static str,
    /// The request's `_meta`, as the provider will get it. A tracer puts its own `traceparent` here.
    pub meta: &'a mut Object,
    /// The HTTP request's `traceparent` header.
    pub traceparent: Option<&'a str>,
}

/// A call that has ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct CallReport<'a> {
    /// The protocol's method, such as `tools/call`.
    pub method: &'static str,
    /// Who called.
    pub caller: &'a Caller,
    /// The slug of the app or built-ins that the call meant, if it named something that exists.
    pub app: Option<&'a Slug>,
    /// That action's flat name, or that prompt's name. A resource has none, since a caller can make up its URI.
    pub action: Option<&'a str>,
    /// How it ended.
    pub ending: Ending,
    /// How long it took.
    pub duration: Duration,
}

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ending {
    /// It reached nothing that the caller has.
    Refused,
    /// One of the host's [steps](crate::Step) stopped it.
    Rejected,
    /// A guard refused its arguments.
    Guarded,
    /// It waits for a person. Its caller makes it again once it is approved.
    AwaitingApproval,
    /// A person rejected it, or did not confirm it.
    Declined,
    /// It was for another region.
    OtherRegion,
    /// It came through `mullion_read`, for an action that is not read-only.
    NotReadOnly,
    /// It was past a [`Quota`](crate::Quota).
    Throttled,
    /// Its arguments were invalid.
    Invalid,
    /// The client cancelled it, or went away.
    Cancelled,
    /// Its app had not started, and so had no tools.
    Unavailable,
    /// The tool reported an error.
    Failed,
    /// The tool asked for input, and got no answer in time.
    AskedForInput,
    /// The tool gave a result.
    Done,
}

impl Ending {
    /// Its name in lower case, fit for a metric's label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Rejected => "rejected",
            Self::Guarded => "guarded",
            Self::AwaitingApproval => "awaiting_approval",
            Self::Declined => "declined",
            Self::OtherRegion => "other_region",
            Self::NotReadOnly => "not_read_only",
            Self::Throttled => "throttled",
            Self::Invalid => "invalid",
            Self::Cancelled => "cancelled",
            Self::Unavailable => "unavailable",
            Self::Failed => "failed",
            Self::AskedForInput => "asked_for_input",
            Self::Done => "done",
        }
    }
}

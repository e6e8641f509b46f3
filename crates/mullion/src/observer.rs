//! Watching tool calls, for metrics and traces.

use std::time::Duration;

use mullion_access::Slug;
use mullion_wire::Object;

use crate::Caller;

/// Is told of every tool call, refused ones included. It runs on the request's path, so it must not block.
pub trait Observer: Send + Sync + 'static {
    /// A call begins. What this returns is called once, however the call ends.
    fn observe(&self, start: CallStart<'_>) -> OnEnd;
}

/// What an [`Observer`] does when a call ends.
pub type OnEnd = Box<dyn FnOnce(&CallReport<'_>) + Send + Sync>;

/// A call that is about to be routed.
#[derive(Debug)]
#[non_exhaustive]
pub struct CallStart<'a> {
    /// The request's `_meta`, as the provider will get it. A tracer puts its own `traceparent` here.
    pub meta: &'a mut Object,
    /// The HTTP request's `traceparent` header.
    pub traceparent: Option<&'a str>,
}

/// A call that has ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct CallReport<'a> {
    /// Who called.
    pub caller: &'a Caller,
    /// The slug of the app or built-ins that the call meant, if it named an action that exists.
    pub app: Option<&'a Slug>,
    /// That action's flat name.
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
    /// It reached no action that the caller has.
    Refused,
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
    /// The tool reported an error.
    Failed,
    /// The tool asked for input.
    AskedForInput,
    /// The tool gave a result.
    Done,
}

impl Ending {
    /// Its name in lower case, fit for a metric's label.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::OtherRegion => "other_region",
            Self::NotReadOnly => "not_read_only",
            Self::Throttled => "throttled",
            Self::Invalid => "invalid",
            Self::Cancelled => "cancelled",
            Self::Failed => "failed",
            Self::AskedForInput => "asked_for_input",
            Self::Done => "done",
        }
    }
}

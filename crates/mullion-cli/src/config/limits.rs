//! The `[limits]` table. A key that is left out keeps the default of the crate that enforces it.

use std::num::NonZeroUsize;
use std::time::Duration;

use mullion::{surface, wire};
use mullion_upstream::{Timeouts, Upstream};
use schemars::JsonSchema;
use serde::Deserialize;

use super::app::UpstreamConfig;
use super::quota::QuotaConfig;
use super::values::{Size, TimeSpan};

/// What is refused, and how long is waited.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LimitsConfig {
    /// The size of one message from a client.
    pub message_bytes: Option<Size>,
    /// How deep that message may nest.
    pub nesting: Option<NonZeroUsize>,
    /// One caller's requests in flight.
    pub calls_per_caller: Option<NonZeroUsize>,
    /// Limits each caller's calls to all apps together. By default there is no limit.
    pub caller_quota: QuotaConfig,
    /// The replies that one caller has not read yet.
    pub unsent_bytes_per_caller: Option<Size>,
    /// Connections from clients that are open at once.
    pub connections: Option<NonZeroUsize>,
    /// Notification streams that are open at once.
    pub streams: Option<NonZeroUsize>,
    /// One caller's share of them.
    pub streams_per_caller: Option<NonZeroUsize>,
    /// The total length of the URIs that one stream or session subscribes to.
    pub subscription_bytes: Option<Size>,
    /// Progress and log messages of one call that wait for a slow client.
    pub queued_notices: Option<NonZeroUsize>,
    /// How often one call may ask a handshake-era client for input.
    pub input_rounds: Option<NonZeroUsize>,
    /// How long a client has to answer a question.
    pub input_timeout: Option<TimeSpan>,
    /// Idle sessions whose log level and subscriptions are remembered.
    pub sessions: Option<NonZeroUsize>,
    /// How long those are remembered.
    pub session_idle: Option<TimeSpan>,
    /// How long a connection may take to send a request's headers.
    pub header_timeout: Option<TimeSpan>,
    /// How long a request's body may take to arrive.
    pub body_timeout: Option<TimeSpan>,
    /// How long a client may leave a reply unread.
    pub send_timeout: Option<TimeSpan>,
    /// How often a quiet event stream carries a comment.
    pub keep_alive: Option<TimeSpan>,
    /// How long calls may go on once the server is stopping.
    pub drain_timeout: Option<TimeSpan>,

    /// The size of one tool's definition.
    pub schema_bytes: Option<Size>,
    /// How deep a definition may nest.
    pub schema_nesting: Option<NonZeroUsize>,
    /// Subschemas in an input schema, once its references are written out.
    pub subschemas: Option<NonZeroUsize>,
    /// Backtracking steps of one `pattern` on one value.
    pub pattern_steps: Option<NonZeroUsize>,

    /// The size of one message from an upstream.
    pub upstream_message_bytes: Option<Size>,
    /// How deep that message may nest.
    pub upstream_nesting: Option<NonZeroUsize>,
    /// Tools that are read from one upstream, and likewise prompts, resources and templates.
    pub upstream_tools: Option<NonZeroUsize>,
    /// Pages that are read of one list.
    pub upstream_pages: Option<NonZeroUsize>,
    /// One app's processes or sessions for single tenants or callers.
    pub upstream_instances: Option<NonZeroUsize>,
    /// How long an upstream may take to start.
    pub start_timeout: Option<TimeSpan>,
    /// How long a call may go with no result and no progress.
    pub call_timeout: Option<TimeSpan>,
    /// How long an upstream's question waits for the caller's answer.
    pub answer_timeout: Option<TimeSpan>,
    /// How long a tenant's or caller's own process or session may stand idle.
    pub idle_timeout: Option<TimeSpan>,
}

/// The limits that one upstream is started with.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct UpstreamLimits {
    message_bytes: Option<Size>,
    nesting: Option<NonZeroUsize>,
    tools: Option<NonZeroUsize>,
    pages: Option<NonZeroUsize>,
    instances: Option<NonZeroUsize>,
    start_timeout: Option<TimeSpan>,
}

impl From<Size> for usize {
    fn from(size: Size) -> Self {
        size.0
    }
}

impl From<TimeSpan> for Duration {
    fn from(span: TimeSpan) -> Self {
        span.0
    }
}

fn set<T>(limit: &mut T, given: Option<impl Into<T>>) {
    if let Some(given) = given {
        *limit = given.into();
    }
}

impl LimitsConfig {
    pub fn wire(&self) -> wire::Limits {
        let mut limits = wire::Limits::default();
        set(&mut limits.message_bytes, self.message_bytes);
        set(&mut limits.nesting, self.nesting);
        set(&mut limits.calls_per_caller, self.calls_per_caller);
        set(&mut limits.unsent_bytes_per_caller, self.unsent_bytes_per_caller);
        set(&mut limits.connections, self.connections);
        set(&mut limits.streams, self.streams);
        set(&mut limits.streams_per_caller, self.streams_per_caller);
        set(&mut limits.subscription_bytes, self.subscription_bytes);
        set(&mut limits.queued_notices, self.queued_notices);
        set(&mut limits.input_rounds, self.input_rounds);
        set(&mut limits.input_timeout, self.input_timeout);
        set(&mut limits.sessions, self.sessions);
        set(&mut limits.session_idle, self.session_idle);
        set(&mut limits.header_timeout, self.header_timeout);
        set(&mut limits.body_timeout, self.body_timeout);
        set(&mut limits.send_timeout, self.send_timeout);
        set(&mut limits.keep_alive, self.keep_alive);
        set(&mut limits.drain_timeout, self.drain_timeout);
        limits
    }

    pub fn schemas(&self) -> surface::Limits {
        let mut limits = surface::Limits::default();
        set(&mut limits.definition_bytes, self.schema_bytes);
        set(&mut limits.depth, self.schema_nesting);
        set(&mut limits.subschemas, self.subschemas);
        set(&mut limits.pattern_steps, self.pattern_steps);
        limits
    }

    pub fn upstream(&self, app: &UpstreamConfig) -> UpstreamLimits {
        UpstreamLimits {
            message_bytes: self.upstream_message_bytes,
            nesting: self.upstream_nesting,
            tools: self.upstream_tools,
            pages: self.upstream_pages,
            instances: self.upstream_instances,
            start_timeout: app.start_timeout.or(self.start_timeout),
        }
    }

    /// Sets those of an upstream's limits that can change while it runs.
    pub fn set_timeouts(&self, app: &UpstreamConfig, timeouts: &Timeouts) {
        timeouts.set_call(app.call_timeout.or(self.call_timeout).map(Into::into));
        timeouts.set_answer(self.answer_timeout.map(Into::into));
        timeouts.set_idle(app.idle_timeout.or(self.idle_timeout).map(Into::into));
    }

    /// The keys whose time is zero, though nothing could work within it.
    pub fn zero_times(&self) -> impl Iterator<Item = &'static str> {
        let times = [
            ("input_timeout", self.input_timeout),
            ("header_timeout", self.header_timeout),
            ("body_timeout", self.body_timeout),
            ("send_timeout", self.send_timeout),
            ("keep_alive", self.keep_alive),
            ("start_timeout", self.start_timeout),
            ("call_timeout", self.call_timeout),
            ("answer_timeout", self.answer_timeout),
        ];
        times.into_iter().filter(|(_, time)| time.is_some_and(|time| time.0.is_zero())).map(|(key, _)| key)
    }
}

impl UpstreamLimits {
    pub fn apply(&self, upstream: Upstream) -> Upstream {
        fn with<T>(
            upstream: Upstream,
            given: Option<impl Into<T>>,
            set: fn(Upstream, T) -> Upstream,
        ) -> Upstream {
            match given {
                Some(given) => set(upstream, given.into()),
                None => upstream,
            }
        }
        let upstream = with(upstream, self.message_bytes, Upstream::max_message_bytes);
        let upstream = with(upstream, self.nesting, Upstream::max_depth);
        let upstream = with(upstream, self.tools, Upstream::max_tools);
        let upstream = with(upstream, self.pages, Upstream::max_pages);
        let upstream = with(upstream, self.instances, Upstream::max_instances);
        with(upstream, self.start_timeout, Upstream::start_timeout)
    }
}

//! What a server refuses, and how long it waits.

use std::time::Duration;

use serde_json::value::RawValue;

use crate::RpcError;
use crate::json::check::check;

/// What a server refuses, and how long it waits.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of one message from a client.
    pub message_bytes: usize,
    /// How deep a message's arrays and objects may nest.
    pub nesting: usize,
    /// One caller's requests in flight, and so the length of a batch.
    pub calls_per_caller: usize,
    /// The replies that one caller has not read yet. Past it, its requests are refused, its large results wait at
    /// their upstreams, and its stalled replies are dropped. Past twice as much, its large results are dropped.
    pub unsent_bytes_per_caller: usize,
    /// The connections that are open at once. At the limit the idle ones are closed, and new ones wait.
    pub connections: usize,
    /// The notification streams that are open at once.
    pub streams: usize,
    /// One caller's share of [`Self::streams`].
    pub streams_per_caller: usize,
    /// The total length of the URIs that one stream or session subscribes to.
    pub subscription_bytes: usize,
    /// The notices that wait for a slow client, per call. Later ones are dropped.
    pub queued_notices: usize,
    /// How often one handshake-era call may ask for input.
    pub input_rounds: usize,
    /// How long a client has to answer a question, which is also how long request state is valid.
    pub input_timeout: Duration,
    /// The idle handshake-era sessions whose log level and subscriptions are remembered.
    pub sessions: usize,
    /// How long those are remembered after a session's last request.
    pub session_idle: Duration,
    /// How long a connection may take to send a request's headers, idle time included.
    pub header_timeout: Duration,
    /// How long a request's body may take to arrive.
    pub body_timeout: Duration,
    /// How long a client may leave a reply unread.
    pub send_timeout: Duration,
    /// How often a quiet event stream carries a comment.
    pub keep_alive: Duration,
    /// How long calls in flight may go on once the server is stopping.
    pub drain_timeout: Duration,
}

impl Limits {
    /// Lowers the limits on connections, calls and streams, so that one caller cannot take all of a process's `open_files`.
    pub fn fit_to_open_files(&mut self, open_files: usize) {
        // The rest are for the store, children's pipes, and a connection to an upstream for each call.
        let for_clients = open_files.saturating_sub((open_files / 4).min(4096) + 64).max(open_files / 2);
        let lower = |limit: &mut usize, to: usize| *limit = to.min(*limit).max(1);
        lower(&mut self.connections, for_clients);
        lower(&mut self.calls_per_caller, open_files / 4);
        lower(&mut self.streams, for_clients / 8 * 7);
        lower(&mut self.streams_per_caller, (for_clients / 4 * 3).saturating_sub(self.calls_per_caller));
    }

    /// Refuses JSON that did not come over the wire as a message would be: for its size, its nesting or a key twice.
    pub fn check(&self, json: &RawValue) -> Result<(), RpcError> {
        let refusal = |why| RpcError::new(RpcError::INVALID_REQUEST, why);
        if json.get().len() > self.message_bytes {
            return Err(refusal(too_large(self.message_bytes)));
        }
        check(json.get(), self.nesting).map_err(|error| refusal(format!("Invalid message: {error}")))
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 32 << 20,
            nesting: 128,
            calls_per_caller: 1024,
            unsent_bytes_per_caller: 128 << 20,
            connections: 131_072,
            streams: 65_536,
            streams_per_caller: 16_384,
            subscription_bytes: 256 << 10,
            queued_notices: 1024,
            input_rounds: 256,
            input_timeout: Duration::from_mins(15),
            sessions: 50_000,
            session_idle: Duration::from_hours(24),
            // Above the minute for which load balancers commonly keep an idle connection.
            header_timeout: Duration::from_secs(75),
            body_timeout: Duration::from_secs(60),
            send_timeout: Duration::from_secs(30),
            keep_alive: Duration::from_secs(15),
            drain_timeout: Duration::from_secs(10),
        }
    }
}

pub(crate) fn too_large(limit: usize) -> String {
    format!("The message is larger than the limit of {limit} bytes")
}

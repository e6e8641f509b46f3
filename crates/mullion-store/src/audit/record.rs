//! One line of the audit log.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_access::{Slug, Tenant};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

/// Who did something, and how they connected.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Actor {
    /// The user id.
    pub who: String,
    /// The person's display name.
    pub name: Option<Arc<str>>,
    /// How they connected, such as `cli`, `http`, `stdio` or `console`.
    pub via: String,
    /// The system account behind a local command.
    pub os_user: Option<String>,
    /// The stored key's id, or `config` for a key that the settings declare.
    pub key_id: Option<Arc<str>>,
    /// The OAuth grant's id.
    pub grant_id: Option<Arc<str>>,
    /// The other end of the connection.
    pub address: Option<IpAddr>,
    /// The last entry of `X-Forwarded-For`.
    pub forwarded_for: Option<IpAddr>,
    /// What the client calls itself.
    pub client: Option<Arc<str>>,
}

impl Actor {
    /// An actor with no system account.
    pub fn new(who: impl Into<String>, via: impl Into<String>) -> Self {
        Self { who: who.into(), via: via.into(), ..Self::default() }
    }

    /// Names the system account.
    #[must_use]
    pub fn os_user(self, account: impl Into<String>) -> Self {
        Self { os_user: Some(account.into()), ..self }
    }

    /// Where it connected from, in words.
    pub fn origin(&self) -> Option<String> {
        match (self.forwarded_for, self.address) {
            (Some(client), Some(proxy)) => Some(format!("{client} via {proxy}")),
            (client, peer) => client.or(peer).map(|address| address.to_string()),
        }
    }
}

/// What a record is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AuditKind {
    /// A change to the state.
    Change,
    /// A call.
    Call,
    /// Requests that were refused for their credential, host or origin.
    SignIn,
}

impl AuditKind {
    /// The lower-case name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Change => "change",
            Self::Call => "call",
            Self::SignIn => "sign_in",
        }
    }
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It was allowed.
    Allowed,
    /// It was refused.
    Denied,
    /// It was allowed, and ended in an error.
    Failed,
}

impl Verdict {
    /// The lower-case name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Denied => "denied",
            Self::Failed => "failed",
        }
    }
}

/// One line of the audit log. Times are kept to the microsecond.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AuditRecord {
    /// Its place in the log, which the store gives it. Ids rise in the order of writing, with gaps, so one is a cursor.
    pub id: i64,
    /// When it happened.
    pub time: Timestamp,
    /// What it is of.
    pub kind: AuditKind,
    /// Who did it.
    #[serde(flatten)]
    pub actor: Actor,
    /// The caller's tenant, or the one that a change concerns. None for a change to the cluster.
    pub tenant: Option<Tenant>,
    /// The app that was called or changed.
    pub app: Option<Slug>,
    /// A call's MCP method, such as `resources/read`.
    pub method: Option<Cow<'static, str>>,
    /// The action that was called, or the kind of change, such as `binding.add`.
    pub action: String,
    /// How it ended.
    pub verdict: Verdict,
    /// How a call ended, more finely than the verdict says, such as `done` or `throttled`.
    pub outcome: Option<Cow<'static, str>>,
    /// The decision's reason, or what was changed.
    pub reason: String,
    /// How many refusals, or lost records, it stands for.
    pub count: Option<u32>,
    /// How long a call took.
    #[serde(rename = "duration_us", serialize_with = "as_micros")]
    pub duration: Duration,
    /// The size of the result that the caller was sent.
    pub result_bytes: Option<u32>,
    /// The size that it had before, if it was cut.
    pub uncut_bytes: Option<u32>,
    /// A call's arguments, if they were asked for.
    #[serde(serialize_with = "as_json")]
    pub arguments: Option<String>,
    /// Whether writing it deletes the record that says that the same call is running.
    #[doc(hidden)]
    #[serde(skip)]
    pub replaces_running: bool,
}

fn as_micros<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u64(duration.as_micros().try_into().unwrap_or(u64::MAX))
}

fn as_json<S: Serializer>(text: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    match text.as_deref().map(serde_json::from_str::<&RawValue>) {
        Some(Ok(json)) => json.serialize(serializer),
        _ => text.serialize(serializer),
    }
}

impl AuditRecord {
    /// The outcome of a call that had not ended when its record was written.
    pub const RUNNING: &str = "running";

    /// A record of this moment.
    pub fn new(kind: AuditKind, actor: Actor, action: impl Into<String>, verdict: Verdict) -> Self {
        Self {
            id: 0,
            time: Timestamp::now(),
            kind,
            actor,
            tenant: None,
            app: None,
            method: None,
            action: action.into(),
            verdict,
            outcome: None,
            reason: String::new(),
            duration: Duration::ZERO,
            result_bytes: None,
            uncut_bytes: None,
            arguments: None,
            count: None,
            replaces_running: false,
        }
    }
}

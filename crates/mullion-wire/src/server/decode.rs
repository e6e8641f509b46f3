//! Decodes a request of either era into the operation that it asks for.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::params::Params;
use super::sealed::request_state::open_state;
use super::sealed::sealer::{Purpose, ReplicaUrl, Sealer};
use super::session::negotiated::Negotiated;
use super::session::state::Session;
use super::session::subscriptions::Filter;
use crate::json::members::{Members, text};
use crate::protocol::capabilities::tasks_required;
use crate::protocol::{client_name, meta};
use crate::rpc::message::is_id;
use crate::{
    Answer, Capabilities, Json, List, LogLevel, Method, Peer, Reference, Request, Revision, RpcError,
    TaskOperation,
};

/// A request, with its `_meta` opened.
pub(crate) struct Incoming<'a> {
    pub id: &'a RawValue,
    pub method: Cow<'a, str>,
    pub params: Members<'a>,
    meta: Members<'a>,
}

pub(crate) enum Operation {
    Discover,
    Initialize(Negotiated),
    Ping,
    SetLevel(LogLevel, Arc<Session>),
    Subscribe { uri: String, wanted: bool, session: Arc<Session> },
    Listen(Filter),
    List(List),
    Call(Request),
    Task(TaskRequest),
}

pub(crate) struct TaskRequest {
    /// The id as the client knows it.
    pub public_id: String,
    pub request: Request,
    /// Whether it is `tasks/result`, which waits for the task's end.
    pub waits: bool,
}

/// A request that is ready to run.
pub(crate) struct Job {
    pub id: Json,
    pub peer: Peer,
    pub progress_token: Option<Json>,
    pub operation: Operation,
    /// The other replica that holds the task or the work that this request continues.
    pub other_replica: Option<ReplicaUrl>,
    pub is_batched: bool,
}

impl<'a> Incoming<'a> {
    pub fn new(id: &'a RawValue, method: Cow<'a, str>, Params { members, meta }: Params<'a>) -> Self {
        Self { id, method, params: members, meta }
    }

    /// The revision that the request itself names, known or not.
    pub fn declared_revision(&self) -> Option<Cow<'a, str>> {
        text(self.meta.get(meta::PROTOCOL_VERSION)?)
    }

    /// Whether the request, leaving its transport aside, belongs to the stateless era.
    pub fn is_stateless(&self) -> bool {
        match self.declared_revision() {
            Some(date) => !Revision::parse(&date).is_some_and(Revision::has_handshake),
            None => matches!(&*self.method, "server/discover" | "subscriptions/listen"),
        }
    }

    /// The client that a stateless request describes.
    pub fn stateless_peer(&self) -> Result<Peer, RpcError> {
        let invalid = |key, kind| RpcError::invalid_params(format!("_meta must have {key}, as {kind}"));
        let date = self.declared_revision().ok_or_else(|| invalid(meta::PROTOCOL_VERSION, "a string"))?;
        let revision = Revision::parse(&date).ok_or_else(|| unsupported_revision(&date))?;
        let capabilities = self.meta.read(meta::CLIENT_CAPABILITIES);
        let capabilities = capabilities.ok_or_else(|| invalid(meta::CLIENT_CAPABILITIES, "an object"))?;
        let log_level =
            self.meta.get(meta::LOG_LEVEL).map_or(Ok(None), |level| parse(level, meta::LOG_LEVEL))?;
        let name = self.meta.get(meta::CLIENT_INFO).and_then(client_name::of);
        Ok(Peer { log_level, name, ..Peer::new(revision, Capabilities::new(capabilities)) })
    }

    /// `session` is there exactly when `peer` speaks a handshake revision.
    pub fn decode(
        mut self,
        mut peer: Peer,
        session: Option<&Arc<Session>>,
        sealer: &Sealer,
        identity: &str,
    ) -> Result<Job, RpcError> {
        let id = self.id.to_owned();
        let progress_token =
            self.meta.get(meta::PROGRESS_TOKEN).filter(|token| is_id(token)).map(ToOwned::to_owned);
        let mut other_replica = None;
        let method = std::mem::take(&mut self.method);
        let operation = match (&*method, session) {
            ("tools/call" | "prompts/get" | "resources/read" | "completion/complete", _) => {
                let target = self.target(&method)?;
                let asks_for_task = self.params.take("task").is_some();
                peer.accepts_tasks = matches!(target, Method::CallTool { .. })
                    && match session {
                        Some(_) => asks_for_task && peer.revision >= Revision::V2025_11_25,
                        None => peer.capabilities.has_tasks_extension(),
                    };
                let (answers, state) = (self.params.take("inputResponses"), self.params.take("requestState"));
                let mut request = self.into_request(target);
                if session.is_none() {
                    request.resume.answers = answers_in(answers)?;
                    if let Some(state) = state {
                        let opened = open_state(sealer, identity, &request.method, state)?;
                        (request.resume.state, other_replica) = (Some(opened.value), opened.other_replica);
                    }
                }
                Operation::Call(request)
            }
            ("tasks/get" | "tasks/cancel", _) | ("tasks/update", None) | ("tasks/result", Some(_)) => {
                if session.is_none() && !peer.capabilities.has_tasks_extension() {
                    return Err(tasks_required());
                }
                let public_id = self.string("taskId")?;
                let opened = sealer.open(Purpose::Task, identity, &public_id);
                let opened = opened.ok_or_else(|| RpcError::invalid_params("Unknown task"))?;
                let operation = match &*method {
                    "tasks/update" => TaskOperation::Update,
                    "tasks/cancel" => TaskOperation::Cancel,
                    _ => TaskOperation::Get,
                };
                let answers = answers_in(self.params.take("inputResponses"))?;
                let mut request = self.into_request(Method::Task { id: opened.value, operation });
                let waits = method == "tasks/result";
                (request.resume.answers, request.omits_result) = (answers, session.is_some() && !waits);
                (peer.accepts_tasks, other_replica) = (true, opened.other_replica);
                Operation::Task(TaskRequest { public_id, request, waits })
            }
            ("tools/list", _) => {
                if self.meta.read(meta::OPEN_GROUPS) == Some(true) {
                    peer.capabilities = peer.capabilities.opening_groups();
                }
                self.list(List::Tools)?
            }
            ("prompts/list", _) => self.list(List::Prompts)?,
            ("resources/list", _) => self.list(List::Resources)?,
            ("resources/templates/list", _) => self.list(List::Templates)?,
            ("server/discover", None) => Operation::Discover,
            ("subscriptions/listen", None) => Operation::Listen(self.required("notifications")?),
            ("initialize", Some(_)) => Operation::Initialize(Negotiated::negotiate(&self.params)?),
            ("ping", Some(_)) => Operation::Ping,
            ("logging/setLevel", Some(session)) => {
                Operation::SetLevel(self.required("level")?, Arc::clone(session))
            }
            ("resources/subscribe" | "resources/unsubscribe", Some(session)) => Operation::Subscribe {
                uri: self.string("uri")?,
                wanted: method == "resources/subscribe",
                session: Arc::clone(session),
            },
            _ => return Err(method_not_found(&method)),
        };
        Ok(Job { id, peer, progress_token, operation, other_replica, is_batched: false })
    }

    fn target(&mut self, method: &str) -> Result<Method, RpcError> {
        Ok(match method {
            "tools/call" => Method::CallTool { name: self.string("name")?, arguments: self.arguments()? },
            "prompts/get" => Method::GetPrompt { name: self.string("name")?, arguments: self.arguments()? },
            "resources/read" => Method::ReadResource { uri: self.string("uri")? },
            _ => Method::Complete { reference: self.required::<WireReference>("ref")?.into() },
        })
    }

    fn into_request(self, method: Method) -> Request {
        let passed_on = self.meta.iter().filter(|(key, _)| !meta::is_per_hop(key));
        let meta = passed_on.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        Request { meta, rest: self.params.into_object(), ..method.into() }
    }

    fn list(&mut self, list: List) -> Result<Operation, RpcError> {
        match self.params.take("cursor").map(RawValue::get) {
            None | Some("\"\"") => Ok(Operation::List(list)),
            Some(_) => Err(RpcError::invalid_params("Invalid cursor: every list is sent whole")),
        }
    }

    fn arguments(&mut self) -> Result<Option<Json>, RpcError> {
        match self.params.take("arguments") {
            Some(arguments) if !arguments.get().starts_with('{') => Err(not_an_object("arguments")),
            arguments => Ok(arguments.map(ToOwned::to_owned)),
        }
    }

    fn string(&mut self, key: &str) -> Result<String, RpcError> {
        let string = self.params.take(key).and_then(text).map(Cow::into_owned);
        string.ok_or_else(|| RpcError::invalid_params(format!("{key} must be a string")))
    }

    fn required<T: Deserialize<'a>>(&mut self, key: &str) -> Result<T, RpcError> {
        parse(
            self.params.take(key).ok_or_else(|| RpcError::invalid_params(format!("{key} is missing")))?,
            key,
        )
    }
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum WireReference {
    #[serde(rename = "ref/prompt")]
    Prompt { name: String },
    #[serde(rename = "ref/resource")]
    Resource { uri: String },
}

impl From<WireReference> for Reference {
    fn from(reference: WireReference) -> Self {
        match reference {
            WireReference::Prompt { name } => Self::Prompt(name),
            WireReference::Resource { uri } => Self::Resource(uri),
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a RawValue, name: &str) -> Result<T, RpcError> {
    serde_json::from_str(json.get())
        .map_err(|error| RpcError::invalid_params(format!("Invalid {name}: {error}")))
}

fn object<'a>(json: &'a RawValue, name: &str) -> Result<Members<'a>, RpcError> {
    Members::of(json).ok_or_else(|| not_an_object(name))
}

fn not_an_object(name: &str) -> RpcError {
    RpcError::invalid_params(format!("{name} must be an object"))
}

pub(crate) fn method_not_found(method: &str) -> RpcError {
    RpcError::new(RpcError::METHOD_NOT_FOUND, format!("Method not found: {method:.200}"))
}

pub(crate) fn unsupported_revision(requested: &str) -> RpcError {
    RpcError::new(RpcError::UNSUPPORTED_REVISION, "Unsupported protocol version")
        .with_data(&json!({ "supported": supported_revisions(), "requested": requested }))
}

pub(crate) fn supported_revisions() -> Vec<&'static str> {
    Revision::ALL.iter().map(|revision| revision.as_str()).collect()
}

/// Reads `inputResponses`.
fn answers_in(responses: Option<&RawValue>) -> Result<BTreeMap<String, Answer>, RpcError> {
    let Some(responses) = responses else { return Ok(BTreeMap::new()) };
    let mut answers = BTreeMap::new();
    for (key, value) in object(responses, "inputResponses")?.iter() {
        if !value.get().starts_with('{') {
            return Err(not_an_object("Each of inputResponses"));
        }
        answers.insert(key.to_owned(), Ok(value.to_owned()));
    }
    Ok(answers)
}

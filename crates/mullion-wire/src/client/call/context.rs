//! What every step of a call needs, in either era.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::sleep;

use super::suspended::{CallIdentity, SuspendedCalls, SuspendedWork};
use super::task_registry::TaskRegistry;
use crate::client::capabilities;
use crate::client::connection::pending::Event;
use crate::client::connection::state::Connection;
use crate::client::description::ServerDescription;
use crate::client::error::ClientError;
use crate::client::options::Roots;
use crate::client::request::builder::{CallerOptions, RequestBuilder};
use crate::client::request::exchange::{Exchange, cannot_ask};
use crate::json::members::Members;
use crate::protocol::peer::RootsVersion;
use crate::{InputRequest, InputRequired, Method, Notice, Object, Peer, Reference, Reply, Request, RpcError};

/// Begins the state of a call that waits in this process.
pub(crate) const SUSPENDED: &str = "suspended:";

/// How long a call is held up by a message that only prepares for it.
pub(crate) const PREPARATION_TIMEOUT: Duration = Duration::from_secs(2);

/// Why waiting for an exchange ended.
pub(crate) enum WaitOutcome {
    Done(Object),
    Asked,
}

/// What the calls on one connection share.
pub(crate) struct CallState {
    pub description: ServerDescription,
    pub suspended: Arc<SuspendedCalls>,
    pub tasks: TaskRegistry,
    /// The roots of the last call. It is locked while the server is given new ones, so that no call overtakes them.
    pub roots: tokio::sync::Mutex<Option<RootsVersion>>,
}

impl CallState {
    pub fn new(description: ServerDescription) -> Self {
        Self {
            description,
            suspended: Arc::default(),
            tasks: TaskRegistry::default(),
            roots: Default::default(),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub state: &'a CallState,
    pub connection: &'a Arc<Connection>,
    pub request: &'a Request,
    pub peer: &'a Peer,
    pub owner: &'a str,
}

impl<'a> Call<'a> {
    /// Relays an exchange's notices until it is done or has a question for the caller.
    pub async fn wait(self, exchange: &mut Exchange, may_be_asked: bool) -> Result<WaitOutcome, ClientError> {
        let time_limit = self.connection.options.call_timeout.get();
        let mut silence = pin!(sleep(time_limit));
        loop {
            let event = tokio::select! {
                biased;
                event = exchange.next() => event,
                () = &mut silence => return Err(ClientError::TimedOut(time_limit)),
            };
            if matches!(event, Event::Notice(Notice::Progress(_)) | Event::Alive) {
                silence.set(sleep(time_limit));
            }
            match event {
                Event::Done(outcome) => return outcome.map(WaitOutcome::Done),
                Event::Notice(notice) => {
                    self.peer.notify(notice);
                    // Lets the peer's queue empty during a burst.
                    tokio::task::yield_now().await;
                }
                Event::Question(question) if !may_be_asked => {
                    self.connection.refuse(&question.id, &cannot_ask())
                }
                Event::Question(question) => {
                    if exchange.accept_question(question, self.peer) {
                        return Ok(WaitOutcome::Asked);
                    }
                }
                Event::Alive => {}
            }
            // A flood of logs is no sign of progress.
            if silence.deadline() <= tokio::time::Instant::now() {
                return Err(ClientError::TimedOut(time_limit));
            }
        }
    }

    /// The result of an exchange during which the caller cannot be asked.
    pub async fn result_of(self, mut exchange: Exchange) -> Result<Object, ClientError> {
        loop {
            if let WaitOutcome::Done(result) = self.wait(&mut exchange, false).await? {
                return Ok(result);
            }
        }
    }

    pub fn suspend(
        self,
        requests: BTreeMap<String, InputRequest>,
        work: SuspendedWork,
    ) -> Result<Reply, ClientError> {
        let withdrawn =
            if let SuspendedWork::Awaited(exchange, _) = &work { Some(exchange.withdrawal()) } else { None };
        let (ticket, mut hold) = self.state.suspended.suspend(
            self.identity(),
            work,
            self.connection.options.answer_timeout.get(),
        )?;
        hold.withdrawn = withdrawn.unwrap_or_default();
        let state = Some(format!("{SUSPENDED}{ticket}"));
        Ok(Reply::InputRequired(InputRequired { requests, state, rest: Object::default(), hold: Some(hold) }))
    }

    /// The request's method, and what it is for.
    fn method_and_subject(self) -> (&'static str, &'a str) {
        match &self.request.method {
            Method::CallTool { name, .. } => ("tools/call", name),
            Method::GetPrompt { name, .. } => ("prompts/get", name),
            Method::ReadResource { uri } => ("resources/read", uri),
            Method::Complete { reference: Reference::Prompt(subject) | Reference::Resource(subject) } => {
                ("completion/complete", subject)
            }
            Method::Task { id, .. } => ("tasks/get", id),
        }
    }

    pub fn identity(self) -> CallIdentity {
        let (method, subject) = self.method_and_subject();
        CallIdentity { owner: self.owner.to_owned(), method, subject: subject.to_owned() }
    }

    pub fn may_be_asked(self) -> bool {
        !matches!(self.request.method, Method::Complete { .. } | Method::Task { .. })
    }

    pub fn builder(self) -> RequestBuilder<'a> {
        let (method, subject) = self.method_and_subject();
        let builder = RequestBuilder::new(self.connection, method);
        let (builder, written): (_, &[&str]) = match &self.request.method {
            Method::CallTool { arguments, .. } | Method::GetPrompt { arguments, .. } => {
                let arguments = arguments.as_deref();
                let builder =
                    builder.subject("name", subject).params(arguments.map(|json| ("arguments", json)));
                (builder.mirror(&self.request.mirrors, arguments), &["name", "arguments"])
            }
            Method::ReadResource { .. } => (builder.subject("uri", subject), &["uri"]),
            Method::Complete { reference: Reference::Prompt(_) } => {
                (builder.param("ref", &json!({ "type": "ref/prompt", "name": subject })), &["ref"])
            }
            Method::Complete { .. } => {
                (builder.param("ref", &json!({ "type": "ref/resource", "uri": subject })), &["ref"])
            }
            Method::Task { .. } => (builder.subject("taskId", subject), &["taskId"]),
        };
        let is_ours = |key| {
            written.contains(&key) || matches!(key, "_meta" | "task" | "inputResponses" | "requestState")
        };
        builder.params(self.request.rest.iter().filter(|(key, _)| !is_ours(*key)))
    }

    pub fn options(self, with_tasks: bool) -> CallerOptions<'a> {
        let declared =
            || capabilities::for_caller(self.peer.capabilities(), self.connection.options.roots, with_tasks);
        CallerOptions {
            owner: Some(self.owner),
            meta: Some(&self.request.meta),
            progress: self.peer.wants_progress(),
            log_level: self.peer.log_level(),
            capabilities: if self.connection.is_stateless() { declared() } else { Object::default() },
            cancel_reason: self.peer.cancel_reason.clone(),
            backlog: self.peer.backlog.clone(),
            task: None,
        }
    }

    /// The caller's answers, for a stateless server. Such a server cannot be sent an error as an answer.
    pub fn answers(self) -> Result<BTreeMap<&'a str, &'a RawValue>, ClientError> {
        let mut answers = BTreeMap::new();
        for (key, answer) in &self.request.resume.answers {
            let answer = answer.as_ref().map_err(|error| ClientError::Rpc(error.clone()))?;
            let gives_roots = || Members::of(answer).is_some_and(|answer| answer.get("roots").is_some());
            if self.connection.options.roots == Roots::Relayed || !gives_roots() {
                answers.insert(key.as_str(), &**answer);
            }
        }
        Ok(answers)
    }

    /// Refuses a stateless server's request for roots that are not relayed.
    pub fn check_roots(self, requests: &BTreeMap<String, InputRequest>) -> Result<(), ClientError> {
        let wants_roots = requests.values().any(|request| request.method == InputRequest::LIST_ROOTS);
        if wants_roots && self.connection.options.roots != Roots::Relayed {
            let error =
                RpcError::internal("The server asks for the client's roots, which are not relayed to it");
            return Err(ClientError::Rpc(error));
        }
        Ok(())
    }
}

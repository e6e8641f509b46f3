//! A caller's request, from its first round to its reply.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::sleep;

use super::draft::{Behalf, Draft};
use super::exchange::{Exchange, cannot_ask};
use super::link::Link;
use super::parking::{Claim, no_such_state};
use super::roots::ROOTS;
use super::table::Event;
use super::tasks::Driven;
use super::{Client, ClientError, Roots, outcome};
use crate::members::Members;
use crate::{
    InputRequest, InputRequired, Json, Method, Notice, Object, Peer, Reference, Reply, Request, RpcError,
    meta, to_json,
};

/// A state begins with one of these, which says how the request goes on.
const RELAYED: &str = "relayed:";
const PARKED: &str = "parked:";

/// How long a call is held up by a message that only prepares for it.
pub(super) const PREPARATION_PATIENCE: Duration = Duration::from_secs(2);

/// What a server is doing for a caller.
pub(super) enum Work {
    /// A request. If it waits for a task's result, that task too.
    Awaited(Exchange, Option<Driven>),
    /// A stateless server's task.
    Polled(Driven),
}

/// Why waiting for an exchange ended.
enum Turn {
    Done(Json),
    Asked,
}

#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub client: &'a Client,
    pub link: &'a Arc<Link>,
    pub request: &'a Request,
    pub peer: &'a Peer,
    pub owner: &'a str,
}

impl<'a> Call<'a> {
    // The rarer paths are boxed, to keep the future of an ordinary call small.
    pub async fn run(self) -> Result<Reply, ClientError> {
        if let Method::Task { id, operation } = &self.request.method {
            return Box::pin(self.operate_task(id, *operation)).await;
        }
        let state = self.request.resume.state.as_deref();
        if let Some(ticket) = state.and_then(|state| state.strip_prefix(PARKED)) {
            let work = self.client.parking.resume(ticket, &self.claim())?;
            return Box::pin(self.resume(work)).await.map_err(ClientError::midway);
        }
        match (self.link.is_stateless(), state.map(|state| state.strip_prefix(RELAYED).ok_or(state))) {
            (true, None) => self.call_stateless(None).await,
            (true, Some(Ok(state))) => self.call_stateless(Some(state)).await,
            (false, None | Some(Err(ROOTS))) => self.call_in_session().await,
            _ => Err(no_such_state()),
        }
    }

    async fn call_stateless(self, state: Option<&str>) -> Result<Reply, ClientError> {
        let mut with_tasks = self.peer.accepts_tasks();
        let result = loop {
            let mut draft = self.draft();
            if !self.request.resume.answers.is_empty() {
                draft = draft.param("inputResponses", &self.answers()?);
            }
            if let Some(state) = state {
                draft = draft.param("requestState", state);
            }
            match self.result_of(draft.start_for(self.behalf(with_tasks))).await {
                Err(ClientError::Rpc(error)) if !with_tasks && demands_tasks(&error) => with_tasks = true,
                outcome => break outcome?,
            }
        };
        match outcome::read(result, true)? {
            Reply::InputRequired(mut input) => {
                self.check_roots(&input.requests)?;
                input.state = input.state.map(|state| format!("{RELAYED}{state}"));
                Ok(Reply::InputRequired(input))
            }
            Reply::Task(task) => Box::pin(self.adopt_stateless_task(task)).await,
            complete => Ok(complete),
        }
    }

    async fn call_in_session(self) -> Result<Reply, ClientError> {
        if self.link.options.roots == Roots::Relayed
            && let Some(input) = Box::pin(self.settle_roots()).await?
        {
            return Ok(Reply::InputRequired(input));
        }
        if self.client.description.logging && self.lowers_log_level() {
            let request = Draft::new(self.link, "logging/setLevel").param("level", &self.peer.log_level());
            let _ = request.start().result_within(PREPARATION_PATIENCE).await;
        }
        let mut draft = self.draft();
        if self.client.description.tasks && Box::pin(self.should_ask_for_task()).await? {
            draft = draft.param("task", self.request.rest.get("task").unwrap_or(&to_json(&json!({}))));
        }
        self.attend(draft.start_for(self.behalf(false)), None).await
    }

    /// Waits for a handshake-era exchange, and parks it if the server asks something.
    pub async fn attend(
        self,
        mut exchange: Exchange,
        mut task: Option<Driven>,
    ) -> Result<Reply, ClientError> {
        loop {
            let result = match self.wait(&mut exchange, self.may_be_asked()).await {
                Ok(Turn::Done(result)) => result,
                Ok(Turn::Asked) => return self.park_exchange(exchange, task),
                // A task may take as long as it needs, while the server still answers for it.
                Err(ClientError::TimedOut(_)) if Box::pin(self.is_under_way(task.as_ref())).await => continue,
                Err(error @ ClientError::Rpc(_)) => {
                    task.into_iter().for_each(Driven::finish);
                    return Err(error);
                }
                Err(error) => return Err(if task.is_some() { error.midway() } else { error }),
            };
            if let Some(task) = task.take() {
                task.finish();
            } else if let Some(created) = self.created_task(&result) {
                let mut follower = self.follower(&created.id, exchange.id);
                if self.peer.accepts_tasks() && self.client.tasks.has_room() {
                    follower.park();
                    self.client.tasks.record(&created, self.owner, Some((follower, self.peer)));
                    return Ok(Reply::Task(created));
                }
                (exchange, task) = (follower, Some(Driven::new(self.link, created.id)));
                continue;
            }
            return outcome::read(result, false);
        }
    }

    async fn resume(self, work: Work) -> Result<Reply, ClientError> {
        match work {
            Work::Awaited(mut exchange, task) => {
                exchange.unpark();
                exchange.answer(&self.request.resume.answers).await?;
                if !exchange.open_questions().is_empty() && !exchange.is_settled() {
                    return self.park_exchange(exchange, task);
                }
                self.attend(exchange, task).await
            }
            Work::Polled(task) => self.resume_polling(task).await,
        }
    }

    /// Relays an exchange's notices until it is done or has a question for the caller.
    async fn wait(self, exchange: &mut Exchange, may_be_asked: bool) -> Result<Turn, ClientError> {
        let patience = self.link.options.call_timeout;
        let mut silence = pin!(sleep(patience));
        loop {
            let event = tokio::select! {
                biased;
                event = exchange.next() => event,
                () = &mut silence => return Err(ClientError::TimedOut(patience)),
            };
            if matches!(event, Event::Notice(Notice::Progress(_)) | Event::Alive) {
                silence.set(sleep(patience));
            }
            match event {
                Event::Done(outcome) => return outcome.map(Turn::Done),
                Event::Notice(notice) => {
                    self.peer.notify(notice);
                    // Lets the peer's queue empty during a burst.
                    tokio::task::yield_now().await;
                }
                Event::Question(question) if !may_be_asked => self.link.refuse(&question.id, &cannot_ask()),
                Event::Question(question) => {
                    if exchange.take_up(question, self.peer.capabilities()) {
                        return Ok(Turn::Asked);
                    }
                }
                Event::Alive => {}
            }
            // A flood of logs is no sign of progress.
            if silence.deadline() <= tokio::time::Instant::now() {
                return Err(ClientError::TimedOut(patience));
            }
        }
    }

    /// The result of an exchange in whose course the caller cannot be asked.
    pub async fn result_of(self, mut exchange: Exchange) -> Result<Json, ClientError> {
        loop {
            if let Turn::Done(result) = self.wait(&mut exchange, false).await? {
                return Ok(result);
            }
        }
    }

    fn park_exchange(self, mut exchange: Exchange, task: Option<Driven>) -> Result<Reply, ClientError> {
        exchange.park();
        self.park(exchange.open_questions(), Work::Awaited(exchange, task))
    }

    pub fn park(self, requests: BTreeMap<String, InputRequest>, work: Work) -> Result<Reply, ClientError> {
        let moot = if let Work::Awaited(exchange, _) = &work { Some(exchange.moot()) } else { None };
        let (ticket, mut hold) =
            self.client.parking.park(self.claim(), work, self.link.options.answer_timeout)?;
        hold.moot = moot.unwrap_or_default();
        let state = Some(format!("{PARKED}{ticket}"));
        Ok(Reply::InputRequired(InputRequired { requests, state, rest: Object::default(), hold: Some(hold) }))
    }

    /// A session has one level, so it is kept at the lowest that any caller has wanted.
    fn lowers_log_level(self) -> bool {
        let Some(wanted) = self.peer.log_level() else { return false };
        let mut level = self.link.log_level.lock();
        let lowers = level.is_none_or(|level| wanted < level);
        if lowers {
            *level = Some(wanted);
        }
        lowers
    }

    /// The request's method, and what it is for.
    fn purpose(self) -> (&'static str, &'a str) {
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

    fn claim(self) -> Claim {
        let (method, subject) = self.purpose();
        Claim { owner: self.owner.to_owned(), method, subject: subject.to_owned() }
    }

    pub fn may_be_asked(self) -> bool {
        !matches!(self.request.method, Method::Complete { .. } | Method::Task { .. })
    }

    fn draft(self) -> Draft<'a> {
        let (method, subject) = self.purpose();
        let draft = Draft::new(self.link, method);
        let (draft, written): (_, &[&str]) = match &self.request.method {
            Method::CallTool { arguments, .. } | Method::GetPrompt { arguments, .. } => {
                let arguments = arguments.as_deref();
                let draft = draft.subject("name", subject).params(arguments.map(|json| ("arguments", json)));
                (draft.mirror(&self.request.mirrors, arguments), &["name", "arguments"])
            }
            Method::ReadResource { .. } => (draft.subject("uri", subject), &["uri"]),
            Method::Complete { reference: Reference::Prompt(_) } => {
                (draft.param("ref", &json!({ "type": "ref/prompt", "name": subject })), &["ref"])
            }
            Method::Complete { .. } => {
                (draft.param("ref", &json!({ "type": "ref/resource", "uri": subject })), &["ref"])
            }
            Method::Task { .. } => (draft.subject("taskId", subject), &["taskId"]),
        };
        let is_ours = |key| {
            written.contains(&key) || matches!(key, "_meta" | "task" | "inputResponses" | "requestState")
        };
        draft.params(self.request.rest.iter().filter(|(key, _)| !is_ours(*key)))
    }

    pub fn behalf(self, with_tasks: bool) -> Behalf<'a> {
        Behalf {
            owner: Some(self.owner),
            meta: Some(&self.request.meta),
            progress: self.peer.wants_progress(),
            log_level: self.peer.log_level(),
            capabilities: self.link.is_stateless().then(|| self.capabilities(with_tasks)).flatten(),
            cancel_reason: self.peer.cancel_reason.clone(),
            task: None,
        }
    }

    /// What a stateless server is told that the caller can do, if anything.
    fn capabilities(self, with_tasks: bool) -> Option<Json> {
        let declared = &self.peer.capabilities().0;
        if declared.is_empty() && !with_tasks {
            return None;
        }
        let mut declared = declared.clone();
        declared
            .retain(|key| key != "tasks" && (key != "roots" || self.link.options.roots == Roots::Relayed));
        let mut extensions: Object = declared.read("extensions").unwrap_or_default();
        if with_tasks != extensions.remove(meta::TASKS_EXTENSION).is_some() {
            if with_tasks {
                extensions.set(meta::TASKS_EXTENSION, to_json(&Object::default()));
            }
            declared.set("extensions", to_json(&extensions));
        }
        Some(to_json(&declared))
    }

    /// The caller's answers, for a stateless server. That has no way to be told of an error.
    pub fn answers(self) -> Result<BTreeMap<&'a str, &'a RawValue>, ClientError> {
        let mut answers = BTreeMap::new();
        for (key, answer) in &self.request.resume.answers {
            let answer = answer.as_ref().map_err(|error| ClientError::Rpc(error.clone()))?;
            let gives_roots = || Members::of(answer).is_some_and(|answer| answer.get("roots").is_some());
            if self.link.options.roots == Roots::Relayed || !gives_roots() {
                answers.insert(key.as_str(), &**answer);
            }
        }
        Ok(answers)
    }

    /// Refuses a stateless server's request for roots that are not relayed.
    pub fn check_roots(self, requests: &BTreeMap<String, InputRequest>) -> Result<(), ClientError> {
        let wants_roots = requests.values().any(|request| request.method == InputRequest::LIST_ROOTS);
        if wants_roots && self.link.options.roots != Roots::Relayed {
            let error =
                RpcError::internal("The server asks for the client's roots, which are not relayed to it");
            return Err(ClientError::Rpc(error));
        }
        Ok(())
    }
}

/// Whether the server refused a call because it can only be run as a task.
fn demands_tasks(error: &RpcError) -> bool {
    let path = ["requiredCapabilities", "extensions", meta::TASKS_EXTENSION];
    let follow = |data| path.iter().try_fold(data, |parent, key| Members::of(parent)?.get(key));
    error.code == RpcError::MISSING_CAPABILITY && error.data.as_deref().and_then(follow).is_some()
}

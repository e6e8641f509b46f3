//! Tasks of either era, shown as the later has them or run to their end for a caller that wants none.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use super::call::{Call, Work};
use super::draft::{Behalf, Draft};
use super::exchange::Exchange;
use super::link::Link;
use super::list::{self, Support};
use super::table::Event;
use super::{ClientError, outcome};
use crate::members::Members;
use crate::reply::Status;
use crate::{Capabilities, Json, Method, Object, Peer, Reply, RpcError, Task, TaskOperation, to_json};

const MAX_TASKS: usize = 1024;
/// How long a task is remembered at most, whatever the server allows it.
const LONGEST_LIFE: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a task is remembered once its caller has seen it end.
const AFTERLIFE: Duration = Duration::from_secs(10 * 60);
const POLL_MILLIS: std::ops::RangeInclusive<u64> = 20..=5_000;
const DEFAULT_POLL_MILLIS: u64 = 500;

fn status_of(task: &Task) -> Result<Status, ClientError> {
    task.state.read("status").ok_or_else(|| ClientError::Malformed("the task has no status".to_owned()))
}

/// The tasks that callers have been told of.
#[derive(Default)]
pub(super) struct Tasks(Mutex<HashMap<String, Record>>);

struct Record {
    owner: String,
    expires: Instant,
    collected: bool,
    follower: Option<Arc<tokio::sync::Mutex<Follower>>>,
}

/// The request for a handshake-era task's result, through which its questions come as well.
struct Follower {
    exchange: Exchange,
    capabilities: Capabilities,
    outcome: Option<Result<Json, ClientError>>,
}

impl Follower {
    fn note(&mut self, event: Event, peer: &Peer) {
        match event {
            Event::Done(outcome) => self.outcome = Some(outcome),
            Event::Notice(notice) => peer.notify(notice),
            Event::Question(question) => _ = self.exchange.take_up(question, &self.capabilities),
            Event::Alive => {}
        }
    }
}

impl Tasks {
    fn current(&self) -> parking_lot::MutexGuard<'_, HashMap<String, Record>> {
        let mut records = self.0.lock();
        let (now, is_full) = (Instant::now(), records.len() >= MAX_TASKS);
        records.retain(|_, record| record.expires > now && !(is_full && record.collected));
        records
    }

    pub fn any_live(&self) -> bool {
        self.current().values().any(|record| !record.collected)
    }

    pub fn has_room(&self) -> bool {
        self.current().len() < MAX_TASKS
    }

    pub fn record(&self, task: &Task, owner: &str, follower: Option<(Exchange, &Peer)>) {
        let follower = follower.map(|(exchange, peer)| {
            Arc::new(Follower { exchange, capabilities: peer.capabilities().clone(), outcome: None }.into())
        });
        let record = Record { owner: owner.to_owned(), expires: expiry(task), collected: false, follower };
        self.0.lock().insert(task.id.clone(), record);
    }

    /// Notes that a caller has been told of its task's state or, with none, has cancelled it.
    fn observe(&self, id: &str, task: Option<&Task>) {
        if let Some(record) = self.0.lock().get_mut(id) {
            let running = task.filter(|task| !status_of(task).is_ok_and(Status::is_final));
            record.collected = running.is_none();
            record.expires = running.map_or_else(|| Instant::now() + AFTERLIFE, expiry);
        }
    }
}

fn expiry(task: &Task) -> Instant {
    Instant::now() + task.state.read("ttlMs").map_or(LONGEST_LIFE, Duration::from_millis).min(LONGEST_LIFE)
}

/// A task that is run for a caller who knows nothing of it. Dropping this cancels the task.
pub(super) struct Driven {
    link: Arc<Link>,
    id: String,
    answered: BTreeSet<String>,
    finished: bool,
}

impl Driven {
    pub fn new(link: &Arc<Link>, id: String) -> Self {
        Self { link: link.clone(), id, answered: BTreeSet::new(), finished: false }
    }

    pub fn finish(mut self) {
        self.finished = true;
    }
}

impl Drop for Driven {
    fn drop(&mut self) {
        if !self.finished {
            let extensions = serde_json::json!({ "extensions": { crate::meta::TASKS_EXTENSION: {} } });
            let behalf = Behalf { capabilities: Some(to_json(&extensions)), ..Behalf::default() };
            Draft::new(&self.link, "tasks/cancel").subject("taskId", &self.id).start_for(behalf).forget();
        }
    }
}

impl Call<'_> {
    pub async fn operate_task(self, id: &str, operation: TaskOperation) -> Result<Reply, ClientError> {
        let known = self
            .client
            .tasks
            .current()
            .get(id)
            .map(|record| (record.owner == self.owner, record.follower.clone()));
        let follower = match known {
            Some((true, follower)) => follower,
            // Another replica may have made it.
            None if self.link.is_stateless() => None,
            _ => return Err(ClientError::Rpc(RpcError::invalid_params("Task not found"))),
        };
        match (operation, follower) {
            (TaskOperation::Get, follower) => {
                let mut task = self.get_task(id).await?;
                match follower {
                    Some(follower) => self.fill_in(&mut task, &mut *follower.lock().await).await?,
                    None => self.check_roots(&outcome::input_requests(&task.state)?)?,
                }
                self.client.tasks.observe(id, Some(&task));
                return Ok(Reply::Task(task));
            }
            (TaskOperation::Update, Some(follower)) => {
                follower.lock().await.exchange.answer(&self.request.resume.answers).await?;
            }
            (TaskOperation::Update, None) => self.update_task(id).await?,
            (TaskOperation::Cancel, follower) => {
                match self.task_request(id, "tasks/cancel", |draft| draft).await {
                    // Only the earlier era minds that the task has ended already.
                    Err(error) if follower.is_some() && error.has_code(RpcError::INVALID_PARAMS) => {}
                    outcome => drop(outcome?),
                }
                self.client.tasks.observe(id, None);
            }
        }
        Ok(Reply::Complete(to_json(&Object::default())))
    }

    async fn task_request(
        self,
        id: &str,
        method: &'static str,
        add: impl FnOnce(Draft<'_>) -> Draft<'_>,
    ) -> Result<Json, ClientError> {
        let draft = add(Draft::new(self.link, method).subject("taskId", id));
        // In a session the task's follower is what counts as the call.
        let owner = self.link.is_stateless().then_some(self.owner);
        self.result_of(draft.start_for(Behalf { owner, progress: false, ..self.behalf(true) })).await
    }

    async fn get_task(self, id: &str) -> Result<Task, ClientError> {
        let result = self.task_request(id, "tasks/get", |draft| draft).await?;
        let mut task = outcome::task(outcome::open_result(&result)?)?;
        id.clone_into(&mut task.id);
        if let Some(result) = task.state.get("result").and_then(Members::of)
            && let Some(result) = outcome::without_hop_keys(&result)
        {
            task.state.set("result", result);
        }
        Ok(task)
    }

    async fn update_task(self, id: &str) -> Result<(), ClientError> {
        let answers = self.answers()?;
        self.task_request(id, "tasks/update", |draft| draft.param("inputResponses", &answers)).await.map(drop)
    }
}

/// A stateless server's tasks.
impl Call<'_> {
    pub async fn adopt_stateless_task(self, task: Task) -> Result<Reply, ClientError> {
        if !self.peer.accepts_tasks() {
            return self.poll(Driven::new(self.link, task.id)).await.map_err(ClientError::midway);
        }
        if self.client.tasks.has_room() {
            self.client.tasks.record(&task, self.owner, None);
        }
        Ok(Reply::Task(task))
    }

    pub async fn resume_polling(self, mut driven: Driven) -> Result<Reply, ClientError> {
        self.update_task(&driven.id).await?;
        driven.answered.extend(self.request.resume.answers.keys().cloned());
        self.poll(driven).await
    }

    async fn poll(self, driven: Driven) -> Result<Reply, ClientError> {
        loop {
            let mut task = self.get_task(&driven.id).await?;
            let status = status_of(&task)?;
            if status.is_final() {
                driven.finish();
                return match (task.state.remove("result"), task.state.read("error")) {
                    (Some(result), _) => outcome::read(result, false),
                    (None, Some(error)) => Err(ClientError::Rpc(error)),
                    (None, None) => Err(ClientError::Interrupted("its task ended with no result".to_owned())),
                };
            }
            let mut requests = outcome::input_requests(&task.state)?;
            // An answer may take a while to show in the task's state.
            requests.retain(|key, _| !driven.answered.contains(key));
            if !requests.is_empty() {
                self.check_roots(&requests)?;
                return self.park(requests, Work::Polled(driven));
            }
            let millis = task.state.read("pollIntervalMs").unwrap_or(DEFAULT_POLL_MILLIS);
            sleep(Duration::from_millis(millis.clamp(*POLL_MILLIS.start(), *POLL_MILLIS.end()))).await;
        }
    }
}

/// A handshake-era server's tasks.
impl Call<'_> {
    pub async fn should_ask_for_task(self) -> Result<bool, ClientError> {
        let Method::CallTool { name, .. } = &self.request.method else { return Ok(false) };
        Ok(match list::task_support(self.link, &self.client.description).await?.get(name) {
            Some(Support::Required) => true,
            Some(Support::Optional) => self.peer.accepts_tasks(),
            None => false,
        })
    }

    /// The task that a tool's result announces, if it is such a result.
    pub fn created_task(self, result: &RawValue) -> Option<Task> {
        if !self.client.description.tasks || !matches!(self.request.method, Method::CallTool { .. }) {
            return None;
        }
        let result = outcome::open(Members::of(result)?);
        let mut task = outcome::task(result.read("task")?).ok().filter(|task| status_of(task).is_ok())?;
        if let Some(meta) = result.get("_meta") {
            task.state.set("_meta", meta.to_owned());
        }
        Some(task)
    }

    /// Asks for the result of the task that the request `origin` made.
    pub fn follower(self, id: &str, origin: u64) -> Exchange {
        let behalf =
            Behalf { owner: Some(self.owner), task: Some((id.to_owned(), origin)), ..Behalf::default() };
        Draft::new(self.link, "tasks/result").subject("taskId", id).start_for(behalf)
    }

    pub async fn is_under_way(self, driven: Option<&Driven>) -> bool {
        let Some(driven) = driven else { return false };
        self.get_task(&driven.id)
            .await
            .and_then(|task| status_of(&task))
            .is_ok_and(|status| !status.is_final())
    }

    /// Adds to a task's state the result or the questions, which this era delivers apart from it.
    async fn fill_in(self, task: &mut Task, follower: &mut Follower) -> Result<(), ClientError> {
        while let Some(event) = follower.exchange.next().now_or_never() {
            follower.note(event, self.peer);
        }
        if matches!(&follower.outcome, Some(Err(error)) if !matches!(error, ClientError::Rpc(_))) {
            (follower.exchange, follower.outcome) = (self.follower(&task.id, 0), None);
            follower.exchange.park();
        }
        let status = match status_of(task)? {
            Status::Cancelled => Status::Cancelled,
            Status::Completed | Status::Failed => match self.outcome_of(follower).await {
                Ok(result) => {
                    task.state.set("result", to_json(&outcome::open_result(&result)?));
                    Status::Completed
                }
                Err(ClientError::Rpc(error)) => {
                    task.state.set("error", to_json(&error));
                    Status::Failed
                }
                Err(error) => return Err(error),
            },
            Status::Working | Status::InputRequired => match follower.exchange.open_questions() {
                questions if questions.is_empty() => Status::Working,
                questions => {
                    task.state.set("inputRequests", to_json(&questions));
                    Status::InputRequired
                }
            },
        };
        task.state.set("status", to_json(&status));
        Ok(())
    }

    async fn outcome_of(self, follower: &mut Follower) -> Result<Json, ClientError> {
        let patience = self.link.options.call_timeout;
        if follower.outcome.is_none() {
            follower.outcome = timeout(patience, follower.exchange.result()).await.ok();
        }
        follower.outcome.clone().unwrap_or(Err(ClientError::TimedOut(patience)))
    }
}

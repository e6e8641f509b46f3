//! A call that is tried. It runs in the background, on the replica that got its form first.
//!
//! All that passes between it and the browser is notes in the store, so any replica can show it and take its answers.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use mullion::store::Digest;
use mullion::wire::{
    Capabilities, Hold, InputRequest, Json, Method, Object, Peer, Reply, Request, Revision, RpcError, to_json,
};
use mullion::{Caller, Client};
use mullion_wire::background;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::sleep;

use crate::once;
use crate::problem::Problem;
use crate::state::SharedState;

/// How long a call may take, and then how long its outcome is kept.
const LIFETIME: SignedDuration = SignedDuration::from_mins(30);
const MAX_OUTCOME_BYTES: usize = 8 << 20;
/// How long a form waits for the outcome, before it leads to a page that follows the call.
const FORM_WAIT: Duration = Duration::from_secs(10);
const FIRST_POLL: Duration = Duration::from_millis(5);
const SLOWEST_POLL: Duration = Duration::from_millis(250);
const ABANDON_POLL: Duration = Duration::from_secs(2);

pub(super) type Questions = BTreeMap<String, InputRequest>;
pub(super) type Answers = BTreeMap<String, Json>;

/// How one round of a call ended.
#[derive(Serialize, Deserialize)]
pub(super) enum Outcome {
    Result { result: Json, duration: Duration },
    Error { code: i64, message: String, data: Option<Json> },
    Questions(Questions),
}

pub(super) struct Progress {
    pub arguments: Json,
    pub round: usize,
    /// `None` while the round runs.
    pub outcome: Option<Outcome>,
}

#[derive(Clone)]
pub(super) struct Run {
    state: SharedState,
    /// Whose notes they are: a caller, in a tenant.
    owner: String,
    /// The groups that it runs with, and which holder of the id started it. Signing in with others gives no way to it.
    standing: Json,
    tool: String,
    pub id: String,
}

impl Run {
    pub fn new(state: &SharedState, caller: &Caller, tool: &str, id: &str) -> Self {
        let standing = to_json(&(caller.groups(), state.endpoint.removed_at(caller)));
        let owner =
            Digest::of(to_json(&(caller.tenant(), caller.user(), caller.is_delegated())).get()).to_string();
        Self { state: state.clone(), owner, standing, tool: tool.to_owned(), id: id.to_owned() }
    }

    /// Makes the call, unless a form with this `token` has made the very same. Either way it gives that call.
    pub async fn start(
        state: &SharedState,
        caller: &Caller,
        client: Client,
        tool: &str,
        arguments: Json,
        token: &str,
    ) -> Result<Self, Problem> {
        let mut run = Self::new(state, caller, tool, "");
        let token = once::require(token)?;
        run.id = format!("{:.32}", Digest::of(to_json(&(&run.owner, token, tool, &arguments)).get()));
        // In a task of its own: a second click drops the first request, which may be the one that starts the call.
        let starting = background::detached(async move {
            if once::is_first(&run.state, &run.id).await? {
                run.put("arguments", &arguments).await?;
                background::spawn(run.clone().make(client, arguments));
            }
            Ok(run)
        });
        starting.await.map_err(Problem::internal)?
    }

    /// How far it has come. `None` if there is no such call of this owner, or no longer.
    pub async fn progress(&self) -> Result<Option<Progress>, Problem> {
        let Some(arguments) = self.get("arguments").await? else { return Ok(None) };
        let mut round = 0;
        while self.get::<Answers>(&answers_note(round)).await?.is_some() {
            round += 1;
        }
        Ok(Some(Progress { arguments, round, outcome: self.get(&outcome_note(round)).await? }))
    }

    /// Only the first answers to a round count.
    pub async fn answer(&self, round: usize, answers: &Answers) -> Result<(), Problem> {
        self.put(&answers_note(round), answers).await
    }

    /// Gives `round` a while to end, so that the next page mostly has its outcome.
    pub async fn wait_briefly(&self, round: usize) {
        let _ = tokio::time::timeout(FORM_WAIT, self.wait_for::<Outcome>(&outcome_note(round))).await;
    }

    async fn make(self, client: Client, arguments: Json) {
        // Its notes expire, or give way to its owner's newer ones. That bounds the calls that one person has open.
        let abandoned = async {
            while !matches!(self.get::<Json>("arguments").await, Ok(None)) {
                sleep(ABANDON_POLL).await;
            }
        };
        tokio::select! {
            () = abandoned => {}
            made = self.make_rounds(&client, arguments) => if let Err(problem) = made {
                tracing::warn!(%problem, "the outcome of a tried call was lost");
            }
        }
    }

    async fn make_rounds(&self, client: &Client, arguments: Json) -> Result<(), Problem> {
        let mut request =
            Request::from(Method::CallTool { name: self.tool.clone(), arguments: Some(arguments) });
        // A person can answer these. Roots would change what the app may touch.
        let declared = to_json(&json!({ "elicitation": { "form": {}, "url": {} }, "sampling": {} }));
        let peer =
            Peer::new(Revision::LATEST, Capabilities::new(Object::parse(&declared).unwrap_or_default()));
        let (mut round, mut duration) = (0, Duration::ZERO);
        loop {
            let began = Instant::now();
            let reply = client.send(request.clone(), peer.clone()).await;
            duration += began.elapsed();
            let last = match reply {
                Ok(Reply::InputRequired(required)) => {
                    let mut answers = Answers::new();
                    // With no question, the tool only wants to be asked again.
                    if required.requests.is_empty() {
                        sleep(SLOWEST_POLL).await;
                    } else {
                        self.put(&outcome_note(round), &Outcome::Questions(required.requests)).await?;
                        answers = self.wait_for(&answers_note(round)).await;
                        round += 1;
                    }
                    request.resume.answers =
                        answers.into_iter().map(|(key, answer)| (key, Ok(answer))).collect();
                    request.resume.state = required.state;
                    required.hold.into_iter().for_each(Hold::release);
                    continue;
                }
                Ok(Reply::Complete(result)) if result.size() <= MAX_OUTCOME_BYTES => {
                    Outcome::Result { result: to_json(&result), duration }
                }
                Ok(Reply::Complete(_)) => {
                    RpcError::internal("The call ran, and its result is over the 8 MiB that this page shows.")
                        .into()
                }
                Ok(_) => {
                    RpcError::internal("The call goes on as a task, which this page cannot follow.").into()
                }
                Err(error) => error.into(),
            };
            return self.put(&outcome_note(round), &last).await;
        }
    }

    /// It waits through a failure of the store too.
    async fn wait_for<T: DeserializeOwned>(&self, name: &str) -> T {
        let mut pause = FIRST_POLL;
        loop {
            if let Ok(Some(note)) = self.get(name).await {
                return note;
            }
            sleep(pause).await;
            pause = (pause * 2).min(SLOWEST_POLL);
        }
    }

    async fn put(&self, name: &str, value: &(impl Serialize + Sync)) -> Result<(), Problem> {
        let id = self.note_id(name);
        let sealed = self.state.seal.close(id.as_bytes(), value).ok_or(crate::Error::Seal)?;
        Ok(self.state.store.put_note(&self.owner, &id, &sealed, Timestamp::now() + LIFETIME).await?)
    }

    async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Problem> {
        let id = self.note_id(name);
        Ok(self.state.store.note(&id).await?.and_then(|sealed| self.state.seal.open(id.as_bytes(), &sealed)))
    }

    fn note_id(&self, name: &str) -> String {
        Digest::of(to_json(&(&self.owner, &self.standing, &self.tool, &self.id, name)).get()).to_string()
    }
}

impl From<RpcError> for Outcome {
    fn from(RpcError { code, message, data, .. }: RpcError) -> Self {
        Self::Error { code, message, data }
    }
}

fn outcome_note(round: usize) -> String {
    format!("outcome {round}")
}

fn answers_note(round: usize) -> String {
    format!("answers {round}")
}

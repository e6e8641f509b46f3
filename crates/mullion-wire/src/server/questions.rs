//! Requests from the server to a handshake-era client, and their answers.

use std::collections::BTreeMap;

use chacha20poly1305::aead::OsRng;
use chacha20poly1305::aead::rand_core::RngCore;
use foldhash::HashMap;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::dispatch::{Call, Visit};
use super::seal::{Opened, Purpose};
use super::tasks::relate;
use crate::members::text;
use crate::outlet::{Interim, Outlet};
use crate::{Answer, InputRequest, Object, RpcError, Service, message, to_json};

/// Random, so that an answer meant for an earlier process matches nothing here.
type Number = u64;

/// The questions that wait for an answer. A question's id is its number, sealed to the caller.
#[derive(Default)]
pub(super) struct Questions(Mutex<HashMap<Number, oneshot::Sender<Answer>>>);

/// A question that is withdrawn if it is dropped unanswered.
struct Pending<'a> {
    questions: &'a Questions,
    outlet: &'a Outlet,
    number: Number,
    id: &'a str,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if self.questions.0.lock().remove(&self.number).is_some() {
            self.outlet
                .offer(message::notification("notifications/cancelled", &json!({ "requestId": self.id })));
        }
    }
}

impl<S: Service> Call<S> {
    /// Asks all of `requests` at once, on behalf of `task` if there is one.
    pub(super) async fn ask(
        &self,
        requests: &BTreeMap<String, InputRequest>,
        task: Option<&str>,
    ) -> Result<BTreeMap<String, Answer>, RpcError> {
        let answers = try_join_all(requests.values().map(|request| self.ask_one(request, task)));
        let patience = self.shared().limits.input_timeout;
        tokio::select! {
            biased;
            answers = answers => Ok(requests.keys().cloned().zip(answers?).collect()),
            () = tokio::time::sleep(patience) => {
                Err(RpcError::internal(format!("The client did not answer within {patience:?}")))
            }
            () = self.visit.lifetime.closing() => Err(RpcError::internal("The server stopped before the client answered")),
        }
    }

    async fn ask_one(&self, request: &InputRequest, task: Option<&str>) -> Result<Answer, RpcError> {
        let unreachable =
            || RpcError::internal("The call needs input, and the client has no event stream open for it");
        let outlet = self.outlet().ok_or_else(unreachable)?;
        let questions = &self.shared().questions;
        let number = OsRng.next_u64();
        let id = self.shared().sealer.seal(Purpose::Question, self.visit.identity(), &number)?;

        let mut params =
            request.params.as_deref().and_then(|params| Object::parse(params).ok()).unwrap_or_default();
        // The handshake era requires an id on a URL elicitation; the stateless one has none.
        if params.read::<String>("mode").as_deref() == Some("url") && params.get("elicitationId").is_none() {
            params.set("elicitationId", to_json(&id));
        }
        if let Some(task) = task {
            relate(&mut params, task);
        }

        let (sender, answer) = oneshot::channel();
        questions.0.lock().insert(number, sender);
        let _pending = Pending { questions, outlet, number, id: &id };
        let question = message::request(&id, &request.method, &params);
        outlet.send(Interim::Message(question)).await.map_err(|_| unreachable())?;
        answer.await.map_err(|_| unreachable())
    }
}

impl<S: Service> Visit<S> {
    /// The question that `id` names, if it was put to this caller.
    pub(super) fn question(&self, id: &RawValue) -> Option<Opened<Number>> {
        self.shared().sealer.open(Purpose::Question, self.identity(), &text(id)?)
    }

    /// Delivers an answer. One that nobody waits for is ignored.
    pub(super) fn answer(&self, id: Option<&RawValue>, answer: Answer) {
        let question = id.and_then(|id| self.question(id));
        if let Some(waiting) =
            question.and_then(|question| self.shared().questions.0.lock().remove(&question.value))
        {
            let _ = waiting.send(answer);
        }
    }
}

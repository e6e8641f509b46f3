//! Requests from the server to a handshake-era client, and their answers.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use serde_json::json;
use serde_json::value::RawValue;

use super::context::{CallerContext, RequestContext};
use super::results::add_related_task;
use crate::json::members::{Members, text};
use crate::protocol::notice::{Interim, Notifier};
use crate::rpc::writer;
use crate::server::sealed::sealer::{Purpose, Unsealed};
use crate::server::service::Service;
use crate::server::session::pending_questions::{Answered, PendingQuestions, QuestionNumber};
use crate::{Answer, InputRequest, Object, RpcError, to_json};

/// A question that is withdrawn if it is dropped unanswered.
struct OpenQuestion<'a, C> {
    questions: &'a PendingQuestions<C>,
    notifier: &'a Notifier,
    number: QuestionNumber,
    id: &'a str,
}

impl<C> Drop for OpenQuestion<'_, C> {
    fn drop(&mut self) {
        if self.questions.remove(self.number).is_some() {
            self.notifier
                .try_send(writer::notification("notifications/cancelled", &json!({ "requestId": self.id })));
        }
    }
}

/// Asks all of `requests` at once, on behalf of `task` if there is one.
pub(crate) async fn ask<S: Service>(
    context: &RequestContext<S>,
    requests: &BTreeMap<String, InputRequest>,
    task: Option<&str>,
) -> Result<BTreeMap<String, Answer>, RpcError> {
    let answers = try_join_all(requests.values().map(|request| ask_one(context, request, task)));
    let time_limit = context.state().limits.input_timeout;
    tokio::select! {
        biased;
        answers = answers => {
            let mut by_key = BTreeMap::new();
            by_key.extend(requests.keys().cloned().zip(answers?));
            Ok(by_key)
        }
        () = tokio::time::sleep(time_limit) => {
            Err(RpcError::internal(format!("The client did not answer within {time_limit:?}")))
        }
        () = context.client.scope.closing() => Err(RpcError::internal("The server stopped before the client answered")),
    }
}

async fn ask_one<S: Service>(
    context: &RequestContext<S>,
    request: &InputRequest,
    task: Option<&str>,
) -> Result<Answer, RpcError> {
    let unreachable =
        || RpcError::internal("The call needs input, and the client has no event stream open for it");
    let notifier = context.notifier().ok_or_else(unreachable)?;
    let questions = &context.state().questions;
    let number = getrandom::u64().map_err(|error| RpcError::internal(error.to_string()))?;
    let id = context.state().sealer.seal(Purpose::Question, context.client.identity(), &number)?;

    let mut params =
        request.params.as_deref().and_then(|params| Object::parse(params).ok()).unwrap_or_default();
    // The handshake era requires an id on a URL elicitation; the stateless one has none.
    if params.read::<String>("mode").as_deref() == Some("url") && params.get("elicitationId").is_none() {
        params.set("elicitationId", to_json(&id));
    }
    if let Some(task) = task {
        add_related_task(&mut params, task);
    }

    let answer = questions.insert(number);
    let _open = OpenQuestion { questions, notifier, number, id: &id };
    let question = writer::request(&id, &request.method, &params);
    notifier.send(Interim::Message(question)).await.map_err(|_| unreachable())?;
    let Answered { answer, caller } = answer.await.map_err(|_| unreachable())?;
    context.renew_caller(caller);
    Ok(answer)
}

/// Refuses questions that the client has not said it can answer.
pub(crate) fn check_askable<S: Service>(
    context: &RequestContext<S>,
    requests: &BTreeMap<String, InputRequest>,
) -> Result<(), RpcError> {
    let mut missing = BTreeMap::<&str, Object>::new();
    for request in requests.values() {
        if ![InputRequest::ELICIT, InputRequest::SAMPLE, InputRequest::LIST_ROOTS].contains(&&*request.method)
        {
            return Err(RpcError::internal(format!("A client cannot be asked for {:.200}", request.method)));
        }
        if let Some((name, features)) = context.peer.capabilities.missing_for(request) {
            let needed = missing.entry(name).or_default();
            let features = Members::of(&features).unwrap_or_default();
            features.iter().for_each(|(feature, settings)| needed.set(feature, settings.to_owned()));
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.keys().copied().collect::<Vec<_>>().join(", ");
    Err(RpcError::missing_capability(&names, &missing))
}

/// The question that `id` names, if it was put to this caller.
pub(crate) fn open_id<S: Service>(
    client: &CallerContext<S>,
    id: &RawValue,
) -> Option<Unsealed<QuestionNumber>> {
    client.state().sealer.open(Purpose::Question, client.identity(), &text(id)?)
}

/// Delivers an answer. One that nobody waits for is ignored.
pub(crate) fn answer<S: Service>(client: &CallerContext<S>, id: Option<&RawValue>, answer: Answer) {
    let question = id.and_then(|id| open_id(client, id));
    if let Some(waiting) = question.and_then(|question| client.state().questions.remove(question.value)) {
        let _ = waiting.send(Answered { answer, caller: client.caller.clone() });
    }
}

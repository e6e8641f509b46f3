//! One request, from its sending to its response.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use serde::Serialize;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::background;
use crate::client::connection::inbound;
use crate::client::connection::pending::{Event, PendingRequest, Question, RoutingHints};
use crate::client::connection::state::{BACKGROUND_TIMEOUT, Connection, Outgoing, Sending};
use crate::client::error::ClientError;
use crate::rpc::writer;
use crate::{Answer, InputRequest, Json, Object, Peer, RpcError};

/// A request in flight. Dropping it cancels the request, and refuses its open questions.
pub(crate) struct Exchange {
    connection: Arc<Connection>,
    pub id: u64,
    /// Sends the request and, over HTTP, reads its response. It runs in the reader's task, which saves a task switch.
    transfer: Option<Sending>,
    detached_transfer: Option<AbortOnDropHandle<()>>,
    /// The questions put to the caller, by key.
    asked: BTreeMap<String, Question>,
    cancels_by_message: bool,
}

impl Exchange {
    pub fn new(
        connection: Arc<Connection>,
        id: u64,
        pending: PendingRequest,
        outgoing: Outgoing,
        cancels_by_message: bool,
    ) -> Self {
        connection.requests.lock().insert(id, pending);
        let transfer = connection.send(outgoing);
        Self {
            connection,
            id,
            transfer: Some(transfer),
            detached_transfer: None,
            asked: BTreeMap::new(),
            cancels_by_message,
        }
    }

    /// The next thing that happens. Nothing follows [`Event::Done`]. Cancel-safe.
    pub async fn next(&mut self) -> Event {
        poll_fn(|context| {
            if let Some(transfer) = &mut self.transfer {
                let ready = self.connection.requests.lock().get(self.id).and_then(|pending| {
                    // Events that the transfer yields are collected below, so they need not wake this task.
                    pending.waker = None;
                    pending.next_event()
                });
                if let Some(event) = ready {
                    return Poll::Ready(event);
                }
                if let Poll::Ready(sent) = transfer.as_mut().poll(context) {
                    self.transfer = None;
                    if let Err(error) = sent {
                        self.connection.requests.lock().complete(self.id, Err(error));
                    }
                }
            }
            let mut requests = self.connection.requests.lock();
            let Some(pending) = requests.get(self.id) else { return Poll::Pending };
            pending.next_event().map(Poll::Ready).unwrap_or_else(|| {
                pending.waker = Some(context.waker().clone());
                Poll::Pending
            })
        })
        .await
    }

    /// The response, for a request that relays nothing else. Cancel-safe.
    pub async fn result(&mut self) -> Result<Object, ClientError> {
        loop {
            match self.next().await {
                Event::Done(outcome) => return outcome,
                Event::Question(question) => self.connection.refuse(&question.id, &cannot_ask()),
                Event::Notice(_) | Event::Alive => {}
            }
        }
    }

    pub async fn result_within(mut self, time_limit: Duration) -> Result<Object, ClientError> {
        timeout(time_limit, self.result()).await.unwrap_or(Err(ClientError::TimedOut(time_limit)))
    }

    /// Finishes the request in the background, and drops its result.
    pub fn detach(self) {
        let connection = self.connection.clone();
        connection.spawn(async move {
            let _ = self.result_within(BACKGROUND_TIMEOUT).await;
        });
    }

    /// Keeps the request going while nobody reads it.
    pub fn suspend(&mut self) {
        if let Some(transfer) = self.transfer.take() {
            let (connection, id) = (self.connection.clone(), self.id);
            let task = background::spawn_on(
                &self.connection.runtime,
                Box::pin(async move {
                    if let Err(error) = transfer.await {
                        connection.requests.lock().complete(id, Err(error));
                    }
                }),
            );
            self.detached_transfer = Some(AbortOnDropHandle::new(task));
        }
        if let Some(pending) = self.connection.requests.lock().get(self.id) {
            pending.suspended = true;
        }
    }

    pub fn resume(&mut self) {
        if let Some(pending) = self.connection.requests.lock().get(self.id) {
            (pending.suspended, pending.since) = (false, Instant::now());
            self.asked.retain(|_, question| pending.relayed.iter().any(|id| id.get() == question.id.get()));
        }
    }

    /// Cancelled once the server no longer waits for all of the open questions.
    pub fn withdrawal(&self) -> CancellationToken {
        let (mut requests, withdrawn) = (self.connection.requests.lock(), CancellationToken::new());
        let is_complete = requests.is_complete(self.id);
        match requests
            .get(self.id)
            .filter(|pending| !is_complete && pending.relayed.len() == self.asked.len())
        {
            Some(pending) => pending.withdrawn = Some(withdrawn.clone()),
            None => withdrawn.cancel(),
        }
        withdrawn
    }

    pub fn is_complete(&self) -> bool {
        self.connection.requests.lock().is_complete(self.id)
    }

    /// Accepts a question for `peer`, or refuses it if `peer` lacks the capability.
    pub fn accept_question(&mut self, question: Question, peer: &Peer) -> bool {
        if let Some((name, _)) = peer.capabilities().missing_for(&question.request) {
            let why = format!("The caller's client does not support this kind of {name} request");
            self.connection.refuse(&question.id, &RpcError::new(RpcError::METHOD_NOT_FOUND, why));
            return false;
        }
        if let Some(pending) = self.connection.requests.lock().get(self.id) {
            pending.relayed.push(question.id.clone());
        }
        if let Some(params) = &question.request.params {
            self.connection.elicitations.open(params, peer);
        }
        self.asked.insert(format!("input-{}", self.connection.next_id()), question);
        true
    }

    /// The questions that wait for the caller's answers.
    pub fn open_questions(&self) -> BTreeMap<String, InputRequest> {
        self.asked.iter().map(|(key, question)| (key.clone(), question.request.clone())).collect()
    }

    /// Passes on those of `answers` that were asked for.
    pub async fn answer(&mut self, answers: &BTreeMap<String, Answer>) -> Result<(), ClientError> {
        for (key, answer) in answers {
            let Some(question) = self.asked.remove(key) else { continue };
            if let Some(pending) = self.connection.requests.lock().get(self.id) {
                pending.relayed.retain(|id| id.get() != question.id.get());
            }
            let sent = self.connection.answer(&question.id, answer).await;
            // A server that has finished without the answer may well refuse it.
            if !self.is_complete() {
                sent.map_err(ClientError::after_start)?;
            }
        }
        Ok(())
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cancelled<'a> {
    request_id: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a Json>,
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Some(pending) = self.connection.requests.lock().remove(self.id) else { return };
        let mut messages = Vec::new();
        let mut refused: Vec<_> = std::mem::take(&mut self.asked).into_values().collect();
        if pending.is_running() {
            if self.cancels_by_message {
                let reason = pending.cancel_reason.as_ref().and_then(|reason| reason.get());
                messages.push(writer::notification(
                    "notifications/cancelled",
                    &Cancelled { request_id: self.id, reason },
                ));
            }
            refused.extend(pending.questions);
        } else {
            // The call ended without these answers, so the questions may belong to another call of its owner.
            for question in pending.questions {
                let hints = RoutingHints { owner: pending.owner.as_deref(), ..RoutingHints::default() };
                inbound::route_question(&self.connection, question, hints);
            }
        }
        for question in refused {
            self.connection.requests.lock().roots_missed |=
                question.request.method == InputRequest::LIST_ROOTS;
            messages.push(writer::error(Some(&question.id), &cannot_ask()));
        }
        if !messages.is_empty() {
            self.connection.send_in_background(messages);
        }
    }
}

pub(crate) fn cannot_ask() -> RpcError {
    RpcError::internal("The caller can no longer be asked")
}

//! One request, from its sending to its response.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::ClientError;
use super::link::{BACKGROUND_PATIENCE, Link, Outgoing};
use super::table::{Clues, Entry, Event, Question};
use crate::{Answer, Capabilities, InputRequest, Json, RpcError, message};

/// A request in flight. Dropping it cancels the request, and refuses what the server asked in its course.
pub(super) struct Exchange {
    link: Arc<Link>,
    pub id: u64,
    /// Sends the request and, over HTTP, reads its response. It runs in the reader's task, which spares a hand-over.
    pump: Option<BoxFuture<'static, ()>>,
    detached_pump: Option<AbortOnDropHandle<()>>,
    /// The questions put to the caller, by key.
    asked: BTreeMap<String, Question>,
    cancels_by_message: bool,
}

impl Exchange {
    pub fn new(link: Arc<Link>, id: u64, entry: Entry, outgoing: Outgoing, cancels_by_message: bool) -> Self {
        link.table.lock().insert(id, entry);
        let sender = link.clone();
        let pump = Box::pin(async move {
            if let Err(error) = sender.send(outgoing).await {
                sender.table.lock().settle(id, Err(error));
            }
        });
        Self { link, id, pump: Some(pump), detached_pump: None, asked: BTreeMap::new(), cancels_by_message }
    }

    /// The next thing that happens. Nothing follows [`Event::Done`]. Cancel-safe.
    pub async fn next(&mut self) -> Event {
        poll_fn(|context| {
            if let Some(pump) = &mut self.pump {
                let ready = self.link.table.lock().get(self.id).and_then(|entry| {
                    // What the pump brings is collected below, so it need not wake this task again.
                    entry.waker = None;
                    entry.next_event()
                });
                if let Some(event) = ready {
                    return Poll::Ready(event);
                }
                if pump.as_mut().poll(context).is_ready() {
                    self.pump = None;
                }
            }
            let mut table = self.link.table.lock();
            let Some(entry) = table.get(self.id) else { return Poll::Pending };
            entry.next_event().map(Poll::Ready).unwrap_or_else(|| {
                entry.waker = Some(context.waker().clone());
                Poll::Pending
            })
        })
        .await
    }

    /// The response, for a request that relays nothing else. Cancel-safe.
    pub async fn result(&mut self) -> Result<Json, ClientError> {
        loop {
            match self.next().await {
                Event::Done(outcome) => return outcome,
                Event::Question(question) => self.link.refuse(&question.id, &cannot_ask()),
                Event::Notice(_) | Event::Alive => {}
            }
        }
    }

    pub async fn result_within(mut self, patience: Duration) -> Result<Json, ClientError> {
        timeout(patience, self.result()).await.unwrap_or(Err(ClientError::TimedOut(patience)))
    }

    /// Sees the request through, with nobody waiting for its result.
    pub fn forget(self) {
        let link = self.link.clone();
        link.spawn(async move {
            let _ = self.result_within(BACKGROUND_PATIENCE).await;
        });
    }

    /// Keeps the request going while nobody reads it.
    pub fn park(&mut self) {
        if let Some(pump) = self.pump.take() {
            self.detached_pump = Some(AbortOnDropHandle::new(self.link.runtime.spawn(pump)));
        }
        if let Some(entry) = self.link.table.lock().get(self.id) {
            entry.parked = true;
        }
    }

    pub fn unpark(&mut self) {
        if let Some(entry) = self.link.table.lock().get(self.id) {
            (entry.parked, entry.since) = (false, Instant::now());
            self.asked.retain(|_, question| entry.put.iter().any(|id| id.get() == question.id.get()));
        }
    }

    /// Cancelled once the server no longer waits for all of the open questions.
    pub fn moot(&self) -> CancellationToken {
        let (mut table, moot) = (self.link.table.lock(), CancellationToken::new());
        let is_settled = table.is_settled(self.id);
        match table.get(self.id).filter(|entry| !is_settled && entry.put.len() == self.asked.len()) {
            Some(entry) => entry.moot = Some(moot.clone()),
            None => moot.cancel(),
        }
        moot
    }

    pub fn is_settled(&self) -> bool {
        self.link.table.lock().is_settled(self.id)
    }

    /// Takes up a question for a caller with these capabilities, or refuses it if they fall short.
    pub fn take_up(&mut self, question: Question, capabilities: &Capabilities) -> bool {
        if let Some((name, _)) = capabilities.missing_for(&question.request) {
            let why = format!("The caller's client does not support this kind of {name} request");
            self.link.refuse(&question.id, &RpcError::new(RpcError::METHOD_NOT_FOUND, why));
            return false;
        }
        if let Some(entry) = self.link.table.lock().get(self.id) {
            entry.put.push(question.id.clone());
        }
        self.asked.insert(format!("input-{}", self.link.next_id()), question);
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
            if let Some(entry) = self.link.table.lock().get(self.id) {
                entry.put.retain(|id| id.get() != question.id.get());
            }
            let sent = self.link.answer(&question.id, answer).await;
            // A server that has finished without the answer may well refuse it.
            if !self.is_settled() {
                sent.map_err(ClientError::midway)?;
            }
        }
        Ok(())
    }
}

impl Link {
    /// Answers a request of the server.
    pub async fn answer(self: &Arc<Self>, id: &Json, answer: &Answer) -> Result<(), ClientError> {
        let body = match answer {
            Ok(result) => message::result(id, result),
            Err(error) => message::error(Some(id), error),
        };
        let patience = self.options.call_timeout;
        timeout(patience, self.tell(body)).await.unwrap_or(Err(ClientError::TimedOut(patience)))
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
        let Some(entry) = self.link.table.lock().remove(self.id) else { return };
        let mut messages = Vec::new();
        let mut refused: Vec<_> = std::mem::take(&mut self.asked).into_values().collect();
        if entry.is_running() {
            if self.cancels_by_message {
                let reason = entry.cancel_reason.as_ref().and_then(|reason| reason.get());
                messages.push(message::notification(
                    "notifications/cancelled",
                    &Cancelled { request_id: self.id, reason },
                ));
            }
            refused.extend(entry.questions);
        } else {
            // The call did without them, so they were meant for another of its owner's, or for none.
            for question in entry.questions {
                self.link.route(question, Clues { owner: entry.owner.as_deref(), ..Clues::default() });
            }
        }
        for question in refused {
            self.link.table.lock().roots_missed |= question.request.method == InputRequest::LIST_ROOTS;
            messages.push(message::error(Some(&question.id), &cannot_ask()));
        }
        if !messages.is_empty() {
            self.link.tell_later(messages);
        }
    }
}

pub(super) fn cannot_ask() -> RpcError {
    RpcError::internal("The caller can no longer be asked")
}

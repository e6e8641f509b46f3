//! All that is sent for one request. The transport drives it, so a plain call needs no task of its own.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::{future, iter, mem};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::lifetime::Lifetime;
use crate::outlet::{Interim, Outlet};
use crate::{RpcError, message};

/// A response on one line. It is in pieces so that a long list is never copied.
#[derive(Debug)]
pub(super) struct Response {
    pub first: Bytes,
    pub rest: Vec<Bytes>,
    pub error: Option<Box<RpcError>>,
}

impl Response {
    pub fn error(id: Option<&RawValue>, error: &RpcError) -> Self {
        Self { error: Some(Box::new(error.clone())), ..message::error(id, error).into() }
    }

    pub fn into_pieces(self) -> impl Iterator<Item = Bytes> {
        iter::once(self.first).chain(self.rest)
    }
}

impl From<Vec<u8>> for Response {
    fn from(message: Vec<u8>) -> Self {
        Self { first: message.into(), rest: Vec::new(), error: None }
    }
}

pub(super) enum Step {
    Interim(Interim),
    /// The last step. A cancelled request has no response.
    End(Option<Response>),
}

enum Work {
    Running(BoxFuture<'static, Option<Response>>),
    Done(Option<Response>),
}

/// Dropping an exchange cancels its request, unless it is [`Self::outliving`] its connection.
pub(super) struct Exchange {
    work: Work,
    interims: Option<mpsc::Receiver<Interim>>,
    heir: Option<Arc<Lifetime>>,
}

impl Exchange {
    pub fn new(
        work: impl Future<Output = Option<Response>> + Send + 'static,
        interims: Option<mpsc::Receiver<Interim>>,
    ) -> Self {
        Self { work: Work::Running(work.boxed()), interims, heir: None }
    }

    pub fn refusal(id: Option<&RawValue>, error: &RpcError) -> Self {
        Self { work: Work::Done(Some(Response::error(id, error))), interims: None, heir: None }
    }

    /// Runs `entries` at once, and responds with one array.
    pub fn batch(entries: Vec<Self>) -> Self {
        let (outlet, interims) = Outlet::new(1, None);
        let work = async move {
            let responses = join_all(entries.into_iter().map(|entry| entry.relay(&outlet))).await;
            let mut responses = responses.into_iter().flatten();
            let mut rest: Vec<Bytes> = responses.next()?.into_pieces().collect();
            rest.extend(responses.flat_map(|next| iter::once(Bytes::from(",")).chain(next.into_pieces())));
            rest.push("]".into());
            Some(Response { first: "[".into(), rest, error: None })
        };
        Self::new(work, Some(interims))
    }

    /// Lets the work finish within `lifetime` if the exchange is dropped early.
    pub fn outliving(mut self, lifetime: Option<Arc<Lifetime>>) -> Self {
        self.heir = lifetime;
        self
    }

    pub async fn next(&mut self) -> Step {
        future::poll_fn(|context| self.poll_next(context)).await
    }

    pub fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Step> {
        if let Work::Running(work) = &mut self.work
            && let Poll::Ready(response) = work.poll_unpin(context)
        {
            self.work = Work::Done(response);
            // What is queued still goes out first; a notice that comes later is too late.
            self.interims.iter_mut().for_each(mpsc::Receiver::close);
        }
        match (&mut self.work, &mut self.interims) {
            (Work::Running(_), None) => Poll::Pending,
            (Work::Running(_), Some(interims)) => match interims.poll_recv(context) {
                Poll::Ready(Some(interim)) => Poll::Ready(Step::Interim(interim)),
                Poll::Ready(None) | Poll::Pending => Poll::Pending,
            },
            (Work::Done(response), interims) => {
                if let Some(queued) = interims.as_mut().and_then(|interims| interims.try_recv().ok()) {
                    return Poll::Ready(Step::Interim(queued));
                }
                *interims = None;
                Poll::Ready(Step::End(response.take()))
            }
        }
    }

    async fn relay(mut self, outlet: &Outlet) -> Option<Response> {
        loop {
            match self.next().await {
                Step::Interim(interim) => outlet.send(interim).await.ok()?,
                Step::End(response) => return response,
            }
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let (Work::Running(work), Some(heir)) =
            (mem::replace(&mut self.work, Work::Done(None)), &self.heir)
        {
            heir.spawn(work.map(drop));
        }
    }
}

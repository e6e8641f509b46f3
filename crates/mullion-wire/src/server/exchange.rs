//! All that is sent for one request. The transport drives it, so a plain call needs no task of its own.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::{future, iter, mem, vec};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::task_scope::TaskScope;
use crate::protocol::notice::{Interim, Notifier};
use crate::rpc::writer::{self, MessageWriter};
use crate::{RpcError, boxed_in_place};

/// A response on one line. It is in chunks so that a long list or result is never copied.
#[derive(Debug)]
pub(crate) struct Response {
    pub leading: Vec<Bytes>,
    pub last: Bytes,
    /// How many of its bytes are a cache's, and so hold no memory of their own.
    pub cached_bytes: usize,
    pub error: Option<Box<RpcError>>,
}

pub(crate) type Chunks = iter::Chain<vec::IntoIter<Bytes>, iter::Once<Bytes>>;

impl Response {
    pub fn error(id: Option<&RawValue>, error: &RpcError) -> Self {
        Self { error: Some(Box::new(error.clone())), ..writer::error(id, error).into() }
    }

    pub fn size(&self) -> usize {
        self.leading.iter().chain([&self.last]).map(Bytes::len).sum()
    }

    pub fn into_chunks(self) -> Chunks {
        self.leading.into_iter().chain(iter::once(self.last))
    }
}

impl From<Vec<u8>> for Response {
    fn from(message: Vec<u8>) -> Self {
        Self { leading: Vec::new(), last: message.into(), cached_bytes: 0, error: None }
    }
}

impl From<MessageWriter> for Response {
    fn from(writer: MessageWriter) -> Self {
        let (leading, last) = writer.finish_in_chunks();
        Self { leading, ..last.into() }
    }
}

pub(crate) enum Step {
    Interim(Interim),
    /// The last step. A cancelled request has no response.
    End(Option<Response>),
}

enum Work {
    Running(BoxFuture<'static, Option<Response>>),
    Done(Option<Response>),
}

/// Dropping an exchange cancels its request, unless [`Self::detach_on_drop`] was called.
pub(crate) struct Exchange {
    work: Work,
    interims: Option<mpsc::Receiver<Interim>>,
    /// Where the work goes on if the exchange is dropped early.
    detach_to: Option<Arc<TaskScope>>,
}

impl Exchange {
    pub fn new<F: Future<Output = Option<Response>> + Send + 'static>(
        work: impl FnOnce() -> F,
        interims: Option<mpsc::Receiver<Interim>>,
    ) -> Self {
        Self { work: Work::Running(boxed_in_place(work)), interims, detach_to: None }
    }

    pub fn refusal(id: Option<&RawValue>, error: &RpcError) -> Self {
        Self { work: Work::Done(Some(Response::error(id, error))), interims: None, detach_to: None }
    }

    /// Runs `entries` at once, and responds with one array.
    pub fn batch(entries: Vec<Self>) -> Self {
        let (notifier, interims) = Notifier::new(1, None);
        let work = async move {
            let responses = join_all(entries.into_iter().map(|entry| entry.relay(&notifier))).await;
            let mut leading = Vec::new();
            for response in responses.into_iter().flatten() {
                leading.push(Bytes::from(if leading.is_empty() { "[" } else { "," }));
                leading.extend(response.into_chunks());
            }
            (!leading.is_empty()).then(|| Response {
                leading,
                last: "]".into(),
                cached_bytes: 0,
                error: None,
            })
        };
        Self::new(|| work, Some(interims))
    }

    /// Lets the work finish within `scope` if the exchange is dropped early.
    pub fn detach_on_drop(mut self, scope: Option<Arc<TaskScope>>) -> Self {
        self.detach_to = scope;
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
            // What is queued still goes out first; later notices are dropped.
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

    async fn relay(mut self, notifier: &Notifier) -> Option<Response> {
        loop {
            match self.next().await {
                Step::Interim(interim) => notifier.send(interim).await.ok()?,
                Step::End(response) => return response,
            }
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let (Work::Running(work), Some(scope)) =
            (mem::replace(&mut self.work, Work::Done(None)), &self.detach_to)
        {
            scope.spawn(work.map(drop));
        }
    }
}

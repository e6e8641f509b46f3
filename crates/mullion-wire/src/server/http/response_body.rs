//! The bodies of responses: whole JSON, or a stream that keeps its connection alive.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::vec;

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use tokio::time::{Sleep, sleep};

use crate::concurrency::LARGE_REPLY_BYTES;
use crate::protocol::notice::Interim;
use crate::server::exchange::{Chunks, Exchange, Response, Step};

type NextFrame = Poll<Option<Result<Frame<Bytes>, Infallible>>>;

/// A body of known length, whose chunks go to the socket as they are.
pub(crate) struct JsonBody {
    chunks: Chunks,
    bytes_left: usize,
}

impl From<Response> for JsonBody {
    fn from(response: Response) -> Self {
        Self { bytes_left: response.size(), chunks: response.into_chunks() }
    }
}

impl http_body::Body for JsonBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> NextFrame {
        let chunk = self.chunks.next().inspect(|chunk| self.bytes_left -= chunk.len());
        Poll::Ready(chunk.map(|chunk| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.bytes_left == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes_left as u64)
    }
}

/// How a body that is sent bit by bit is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Framing {
    Events,
    /// For a client that takes no event stream: white space, and then the response.
    Json,
}

impl Framing {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Events => "text/event-stream",
            Self::Json => "application/json",
        }
    }

    /// Bytes that a client skips.
    fn keep_alive(self) -> Bytes {
        match self {
            Self::Events => Bytes::from_static(b":\n\n"),
            Self::Json => Bytes::from_static(b"\n"),
        }
    }

    /// What goes before and after a message.
    fn delimiters(self) -> (&'static [u8], &'static [u8]) {
        match self {
            Self::Events => (b"event: message\ndata: ", b"\n\n"),
            Self::Json => (b"", b""),
        }
    }

    fn message(self, chunks: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Bytes {
        let (before, after) = self.delimiters();
        let mut frame = before.to_vec();
        for chunk in chunks {
            frame.extend_from_slice(chunk.as_ref());
        }
        frame.extend_from_slice(after);
        frame.into()
    }
}

/// The steps of an exchange as they come, with a keep-alive after each silence.
pub(crate) struct StreamedBody {
    exchange: Exchange,
    first: Option<Step>,
    /// What is left of a large response. It is not copied, so that it counts against its caller until it is sent.
    chunks: vec::IntoIter<Bytes>,
    framing: Framing,
    keep_alive: Duration,
    silence: Pin<Box<Sleep>>,
}

impl StreamedBody {
    pub fn new(first: Step, exchange: Exchange, framing: Framing, keep_alive: Duration) -> Self {
        let (chunks, silence) = (vec::IntoIter::default(), Box::pin(sleep(keep_alive)));
        Self { exchange, first: Some(first), chunks, framing, keep_alive, silence }
    }
}

impl http_body::Body for StreamedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> NextFrame {
        if let Some(chunk) = self.chunks.next() {
            return Poll::Ready(Some(Ok(Frame::data(chunk))));
        }
        let step = self.first.take().map_or_else(|| self.exchange.poll_next(context), Poll::Ready);
        let data = match step {
            Poll::Ready(Step::End(None)) => return Poll::Ready(None),
            Poll::Ready(Step::End(Some(response))) if response.size() >= LARGE_REPLY_BYTES => {
                let (before, after) = self.framing.delimiters();
                self.chunks = response.into_chunks().chain([after.into()]).collect::<Vec<_>>().into_iter();
                before.into()
            }
            Poll::Ready(Step::End(Some(response))) => self.framing.message(response.into_chunks()),
            Poll::Ready(Step::Interim(Interim::Message(message))) => self.framing.message([message]),
            Poll::Ready(Step::Interim(Interim::Opened)) => self.framing.keep_alive(),
            Poll::Pending => {
                ready!(self.silence.as_mut().poll(context));
                let next = sleep(self.keep_alive);
                self.silence.set(next);
                self.framing.keep_alive()
            }
        };
        Poll::Ready(Some(Ok(Frame::data(data))))
    }
}

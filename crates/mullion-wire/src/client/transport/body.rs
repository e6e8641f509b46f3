//! Reads the body of an HTTP response, whole or as events.

use std::error::Error;
use std::io;
use std::time::Duration;

use async_compression::tokio::bufread::{GzipDecoder, ZlibDecoder};
use bytes::{Bytes, BytesMut};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use reqwest::Response;
use tokio_util::io::{ReaderStream, StreamReader};

use super::events::{EventParser, ResumePoint, ServerEvent};
use crate::background;
use crate::client::error::ClientError;
use crate::concurrency::{Backlog, Reservation};

pub(crate) const EVENT_STREAM: &str = "text/event-stream";
/// No more than this is read of a message until its caller has room for it.
const UNRESERVED_BYTES: usize = 512 << 10;
const STALL: Duration = Duration::from_secs(1);

/// The first cause of an error, which is the one that says what happened.
pub(crate) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

pub(crate) fn broken(error: reqwest::Error) -> ClientError {
    ClientError::Interrupted(format!("the connection broke: {}", describe(error)))
}

pub(crate) fn is_event_stream(response: &Response) -> bool {
    let kind =
        response.headers().get(CONTENT_TYPE).and_then(|kind| kind.as_bytes().get(..EVENT_STREAM.len()));
    kind.is_some_and(|kind| kind.eq_ignore_ascii_case(EVENT_STREAM.as_bytes()))
}

/// A body with its content coding undone. No coding is asked for, but some servers and proxies apply one anyway.
enum Body {
    Plain(Response),
    /// It comes in small chunks, so a size limit holds however well the body was compressed.
    Decoded(BoxStream<'static, io::Result<Bytes>>),
}

impl Body {
    fn of(response: Response) -> Result<Self, ClientError> {
        let Some(coding) = response.headers().get(CONTENT_ENCODING) else { return Ok(Self::Plain(response)) };
        let coding = String::from_utf8_lossy(coding.as_bytes()).to_ascii_lowercase();
        let reader = |response: Response| {
            StreamReader::new(response.bytes_stream().map_err(|error| io::Error::other(describe(error))))
        };
        Ok(match coding.as_str() {
            "gzip" | "x-gzip" => {
                let mut decoder = GzipDecoder::new(reader(response));
                decoder.multiple_members(true);
                Self::Decoded(ReaderStream::new(decoder).boxed())
            }
            "deflate" => Self::Decoded(ReaderStream::new(ZlibDecoder::new(reader(response))).boxed()),
            "br" | "zstd" => {
                return Err(ClientError::Malformed(format!("it is compressed with {coding}, not with gzip")));
            }
            // As in browsers, anything else is taken for a misplaced label, such as `utf-8`.
            _ => Self::Plain(response),
        })
    }

    async fn chunk(&mut self) -> Result<Option<Bytes>, ClientError> {
        match self {
            Self::Plain(response) => response.chunk().await.map_err(broken),
            Self::Decoded(chunks) => {
                // A small body can take long to decode.
                tokio::task::consume_budget().await;
                let failed =
                    |error| ClientError::Interrupted(format!("its compressed reply broke off: {error}"));
                chunks.try_next().await.map_err(failed)
            }
        }
    }
}

/// Leaves a large message at the upstream while the caller that it is for has too much unread.
#[derive(Default)]
struct Backpressure {
    backlog: Backlog,
    reservation: Option<Reservation>,
}

impl Backpressure {
    /// The next chunk of a message that has at least `size` bytes, once there is room for it.
    async fn chunk(&mut self, body: &mut Body, size: usize) -> Result<Option<Bytes>, ClientError> {
        if size >= UNRESERVED_BYTES
            && let Some(read) = Box::pin(self.chunk_of_large(body)).await
        {
            return read;
        }
        self.reservation = None;
        body.chunk().await
    }

    /// `None` if the upstream has stalled. It must then not hold up the caller's results from others.
    async fn chunk_of_large(&mut self, body: &mut Body) -> Option<Result<Option<Bytes>, ClientError>> {
        if self.reservation.is_none() {
            self.reservation = self.backlog.reserve().await;
        }
        tokio::time::timeout(STALL, body.chunk()).await.ok()
    }
}

/// A response's body; `None` if it is larger than `max_bytes`, before or after decoding.
pub(crate) async fn read_body(response: Response, max_bytes: usize) -> Result<Option<Bytes>, ClientError> {
    read_body_for(Backlog::default(), response, max_bytes).await
}

/// The same, for the caller that has this `backlog`.
pub(crate) async fn read_body_for(
    backlog: Backlog,
    response: Response,
    max_bytes: usize,
) -> Result<Option<Bytes>, ClientError> {
    let length = usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
    if length > max_bytes {
        return Ok(None);
    }
    let (mut body, mut backpressure) = (Body::of(response)?, Backpressure { backlog, reservation: None });
    let first = body.chunk().await?.unwrap_or_default();
    let mut joined = BytesMut::new();
    while let Some(chunk) = backpressure.chunk(&mut body, length.max(joined.len())).await? {
        if joined.is_empty() {
            joined.reserve(length);
            joined.extend_from_slice(&first);
        }
        if joined.len() + chunk.len() > max_bytes {
            return Ok(None);
        }
        joined.extend_from_slice(&chunk);
    }
    Ok(Some(if joined.is_empty() { first } else { joined.freeze() }).filter(|body| body.len() <= max_bytes))
}

/// The events of one response.
pub(crate) struct EventStream {
    body: Body,
    backpressure: Backpressure,
    pub parser: EventParser,
}

impl EventStream {
    pub fn new(response: Response, max_bytes: usize, resume_point: ResumePoint) -> Result<Self, ClientError> {
        let parser = EventParser::new(max_bytes, resume_point);
        Ok(Self { body: Body::of(response)?, backpressure: Backpressure::default(), parser })
    }

    /// For a stream whose events are all for the caller that has this `backlog`.
    pub fn for_caller(self, backlog: Backlog) -> Self {
        Self { backpressure: Backpressure { backlog, reservation: None }, ..self }
    }

    pub async fn next(&mut self) -> Result<Option<ServerEvent>, ClientError> {
        loop {
            // One chunk can bring thousands of events.
            tokio::task::consume_budget().await;
            if let Some(event) = self.parser.pop() {
                return Ok(Some(event));
            }
            let read = self.backpressure.chunk(&mut self.body, self.parser.held_bytes()).await?;
            let Some(chunk) = read else { return Ok(None) };
            self.parser.feed(&chunk);
        }
    }

    /// Reads to the end in the background, without which the connection could not be used again.
    pub fn drain(self) {
        let Self { mut body, .. } = self;
        let reading = async move { while let Ok(Some(_)) = body.chunk().await {} };
        background::spawn(async { drop(tokio::time::timeout(Duration::from_secs(1), reading).await) });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures_util::{FutureExt, stream};

    use super::*;
    use crate::concurrency::ConcurrencyLimit;

    fn response(chunks: impl futures_util::Stream<Item = Vec<u8>> + Send + 'static) -> Response {
        http::Response::new(reqwest::Body::wrap_stream(chunks.map(io::Result::Ok))).into()
    }

    #[tokio::test]
    async fn a_large_body_waits_for_its_caller_and_not_for_a_stalled_one() {
        let calls = Arc::new(ConcurrencyLimit::new("calls", 9, None).with_unsent_bytes_per_caller(1));
        let (key, large) = (calls.key("own"), || stream::iter(vec![vec![0; UNRESERVED_BYTES]; 3]));
        let read = |response| read_body_for(Backlog::new(&calls, key), response, usize::MAX);

        let unread = calls.until_sent(key, 6, "unread".into()).unwrap();
        let mut waiting = Box::pin(read(response(large())));
        assert!(waiting.as_mut().now_or_never().is_none());
        assert_eq!(read(response(stream::iter([vec![1]]))).await.unwrap().unwrap(), [1][..]);
        drop(unread);
        assert_eq!(waiting.await.unwrap().unwrap().len(), 3 * UNRESERVED_BYTES);

        tokio::select! {
            biased;
            _ = read(response(large().chain(stream::pending()))) => panic!("it has no end"),
            read = tokio::time::timeout(30 * STALL, read(response(large()))) => assert!(read.is_ok()),
        }
    }
}

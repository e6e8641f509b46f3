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
use crate::client::error::ClientError;

pub(crate) const EVENT_STREAM: &str = "text/event-stream";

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

/// A response's body; `None` if it is larger than `max_bytes`, before or after decoding.
pub(crate) async fn read_body(response: Response, max_bytes: usize) -> Result<Option<Bytes>, ClientError> {
    if response.content_length().is_some_and(|length| length > max_bytes as u64) {
        return Ok(None);
    }
    let mut body = Body::of(response)?;
    let first = body.chunk().await?.unwrap_or_default();
    let mut joined = BytesMut::new();
    while let Some(chunk) = body.chunk().await? {
        if joined.is_empty() {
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
    pub parser: EventParser,
}

impl EventStream {
    pub fn new(response: Response, max_bytes: usize, resume_point: ResumePoint) -> Result<Self, ClientError> {
        Ok(Self { body: Body::of(response)?, parser: EventParser::new(max_bytes, resume_point) })
    }

    pub async fn next(&mut self) -> Result<Option<ServerEvent>, ClientError> {
        loop {
            // One chunk can bring thousands of events.
            tokio::task::consume_budget().await;
            if let Some(event) = self.parser.pop() {
                return Ok(Some(event));
            }
            let Some(chunk) = self.body.chunk().await? else { return Ok(None) };
            self.parser.feed(&chunk);
        }
    }

    /// Reads to the end in the background, without which the connection could not be used again.
    pub fn drain(mut self) {
        tokio::spawn(tokio::time::timeout(Duration::from_secs(1), async move {
            while let Ok(Some(_)) = self.body.chunk().await {}
        }));
    }
}

//! The stdio transport: one caller on a pair of byte streams, with one message on each line.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{Either, select};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::decode::{Incoming, Operation};
use super::exchange::{Exchange, Response, Step};
use super::handler::context::CallerContext;
use super::handler::{changes, dispatch, receive};
use super::limits::too_large;
use super::params::parse_message;
use super::service::Service;
use super::session::negotiated::Negotiated;
use super::session::state::Session;
use super::state::Server;
use crate::RpcError;
use crate::protocol::notice::Interim;
use crate::rpc::lines::{Line, Lines};
use crate::rpc::message::{self, Malformed};

/// When this many messages wait for the client to read them, we stop reading too.
const QUEUED_MESSAGES: usize = 1024;

impl<S: Service> Server<S> {
    /// Serves `caller` in the manner of stdio, in both eras, until `reader` ends.
    ///
    /// Requests in flight at that point get [`Limits::drain_timeout`](crate::Limits::drain_timeout) to finish.
    ///
    /// # Errors
    /// If reading or writing fails, other than by the client going away.
    pub async fn serve_lines(
        &self,
        caller: S::Caller,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let limits = &self.0.limits;
        let client = CallerContext { server: self.clone(), caller, scope: Arc::default(), streams: true };
        let scope = Arc::clone(&client.scope);
        let _guard = scope.guard();
        let (output, queue) = mpsc::channel(QUEUED_MESSAGES);
        let session = Arc::new(Session::new(Negotiated::assumed(Negotiated::NEWEST), Arc::default()));
        let reading = async {
            let read =
                Connection { client, session, output }.read(Lines::new(reader, limits.message_bytes)).await;
            scope.drain(limits.drain_timeout).await;
            read
        };
        let outcome = match select(pin!(reading), pin!(write(queue, writer))).await {
            Either::Left((read, writing)) => {
                read.and(timeout(limits.drain_timeout, writing).await.unwrap_or(Ok(())))
            }
            Either::Right((Ok(()), reading)) => reading.await,
            Either::Right((Err(error), _)) => Err(error),
        };
        outcome.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
    }
}

struct Connection<S: Service> {
    client: CallerContext<S>,
    /// The session of the latest handshake. It also tracks the connection's stateless requests, so that they can be cancelled.
    session: Arc<Session>,
    output: mpsc::Sender<Response>,
}

impl<S: Service> Connection<S> {
    async fn read(mut self, mut lines: Lines<impl AsyncRead + Unpin>) -> io::Result<()> {
        while self.output.reserve().await.is_ok() {
            let Some(line) = lines.next().await? else { break };
            if let Some(exchange) = self.receive(&line) {
                self.client.scope.spawn(forward(exchange, self.output.clone()));
            }
        }
        Ok(())
    }

    fn receive(&mut self, line: &Line) -> Option<Exchange> {
        let (client, session) = (self.client.clone(), Arc::clone(&self.session));
        let limits = &client.state().limits;
        let message = match line {
            Line::TooLong(outline) => Err(Malformed::of(outline, too_large(limits.message_bytes))),
            Line::Whole(bytes) => match message::batch(bytes) {
                Some(entries) => {
                    let batch = receive::batch(&client, &session, &entries);
                    return batch.unwrap_or_else(|error| Some(Exchange::refusal(None, &error)));
                }
                None => parse_message(bytes, limits.nesting),
            },
        };
        receive::message(&client, &session, message, |incoming| self.start(incoming))
    }

    fn start(&mut self, incoming: Incoming<'_>) -> Result<Exchange, RpcError> {
        let job = if incoming.is_stateless() {
            let peer = incoming.stateless_peer()?;
            self.client.decode_stateless(incoming, peer)?
        } else {
            self.client.decode_in(&self.session, incoming)?
        };
        let Operation::Initialize(negotiated) = &job.operation else {
            return Ok(dispatch::start(self.client.clone(), job, Some(Arc::clone(&self.session))));
        };
        self.session.subscriptions.close_stream();
        self.session = Arc::new(Session::new(negotiated.clone(), Arc::clone(&self.session.in_flight)));
        let mut changes = changes::session_stream(self.client.clone(), Arc::clone(&self.session));
        let (initialize, output) = (dispatch::start(self.client.clone(), job, None), self.output.clone());
        // The watch opens before the client can list, and its changes follow the response.
        let handshake = async move {
            let opened = matches!(changes.next().await, Step::Interim(_));
            forward(initialize, output.clone()).await;
            if opened {
                forward(changes, output).await;
            }
            None
        };
        Ok(Exchange::new(|| handshake, None))
    }
}

async fn forward(mut exchange: Exchange, output: mpsc::Sender<Response>) {
    loop {
        let message = match exchange.next().await {
            Step::Interim(Interim::Opened) => continue,
            Step::Interim(Interim::Message(message)) => message.into(),
            Step::End(Some(response)) => response,
            Step::End(None) => return,
        };
        if output.send(message).await.is_err() {
            return;
        }
    }
}

async fn write(mut queue: mpsc::Receiver<Response>, writer: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut writer = BufWriter::new(writer);
    while let Some(message) = queue.recv().await {
        for chunk in message.into_chunks() {
            writer.write_all(&chunk).await?;
        }
        writer.write_all(b"\n").await?;
        if queue.is_empty() {
            writer.flush().await?;
        }
    }
    writer.flush().await
}

//! The stdio transport: one message on each line.

use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use crate::client::connection::inbound;
use crate::client::connection::state::{Connection, Outgoing, OwnedConnection, Sending, Transport};
use crate::client::error::ClientError;
use crate::client::options::ClientOptions;
use crate::rpc::lines::Lines;

const QUEUED_MESSAGES: usize = 16;
const INPUT_CLOSED: &str = "it closed its input";

struct Pipe(mpsc::Sender<Outgoing>);

impl Transport for Pipe {
    fn send(self: Arc<Self>, _: Arc<Connection>, outgoing: Outgoing) -> Sending {
        Box::pin(async move {
            self.0.send(outgoing).await.map_err(|_| ClientError::Unreachable(INPUT_CLOSED.to_owned()))
        })
    }
}

/// The streams are boxed, so that it is compiled once, with this crate.
#[inline(never)]
pub(crate) fn open(
    reader: Box<dyn AsyncRead + Send + Unpin>,
    writer: Box<dyn AsyncWrite + Send + Unpin>,
    options: ClientOptions,
) -> OwnedConnection {
    let (sender, queue) = mpsc::channel(QUEUED_MESSAGES);
    let connection = Connection::open(Arc::new(Pipe(sender)), options);
    connection.spawn(write(connection.clone(), writer, queue));
    connection.spawn(read(connection.clone(), reader));
    connection
}

async fn read(connection: Arc<Connection>, reader: impl AsyncRead + Unpin) {
    let mut lines = Lines::new(reader, connection.options.max_message_bytes);
    while let Ok(Some(line)) = lines.next().await {
        inbound::receive_output(&connection, line);
        // One read can bring thousands of lines.
        tokio::task::consume_budget().await;
    }
    connection.close("it closed its output");
}

/// A task of its own writes, so that a caller who gives up never leaves half a line behind.
async fn write(
    connection: Arc<Connection>,
    mut writer: impl AsyncWrite + Unpin,
    mut queue: mpsc::Receiver<Outgoing>,
) {
    while let Some(Outgoing { id, body, .. }) = queue.recv().await {
        if id.is_some_and(|id| !connection.requests.lock().mark_sent(id)) {
            continue;
        }
        let mut line = Vec::from(body);
        line.push(b'\n');
        if writer.write_all(&line).await.is_err() {
            if let Some(id) = id {
                connection
                    .requests
                    .lock()
                    .complete(id, Err(ClientError::Unreachable(INPUT_CLOSED.to_owned())));
            }
            break;
        }
        if writer.flush().await.is_err() {
            break;
        }
    }
    // Gives the reader time for what the server wrote before it ended.
    drop(queue);
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    connection.close(INPUT_CLOSED);
}

//! The transport with a message a line.

use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use super::link::{Link, Opened, Outgoing, Transport};
use super::{ClientError, ClientOptions};
use crate::lines::Lines;

const QUEUED_MESSAGES: usize = 16;
const INPUT_CLOSED: &str = "it closed its input";

pub(super) struct Pipe(mpsc::Sender<Outgoing>);

impl Pipe {
    pub async fn send(&self, outgoing: Outgoing) -> Result<(), ClientError> {
        self.0.send(outgoing).await.map_err(|_| ClientError::Unreachable(INPUT_CLOSED.to_owned()))
    }
}

pub(super) fn open(
    reader: impl AsyncRead + Send + Unpin + 'static,
    writer: impl AsyncWrite + Send + Unpin + 'static,
    options: ClientOptions,
) -> Opened {
    let (sender, queue) = mpsc::channel(QUEUED_MESSAGES);
    let link = Link::open(Transport::Pipe(Pipe(sender)), options);
    link.spawn(write(link.clone(), writer, queue));
    link.spawn(read(link.clone(), reader));
    link
}

async fn read(link: Arc<Link>, reader: impl AsyncRead + Unpin) {
    let mut lines = Lines::new(reader, link.options.max_message_bytes);
    while let Ok(Some(line)) = lines.next().await {
        link.receive_line(&line, None);
        // One read can bring thousands of lines.
        tokio::task::consume_budget().await;
    }
    link.close("it closed its output");
}

/// A task of its own writes, so that a caller who gives up never leaves half a line behind.
async fn write(link: Arc<Link>, mut writer: impl AsyncWrite + Unpin, mut queue: mpsc::Receiver<Outgoing>) {
    while let Some(Outgoing { id, body, .. }) = queue.recv().await {
        if id.is_some_and(|id| !link.table.lock().depart(id)) {
            continue;
        }
        let mut line = Vec::from(body);
        line.push(b'\n');
        if writer.write_all(&line).await.is_err() {
            if let Some(id) = id {
                link.table.lock().settle(id, Err(ClientError::Unreachable(INPUT_CLOSED.to_owned())));
            }
            break;
        }
        if writer.flush().await.is_err() {
            break;
        }
    }
    // What it wrote before it went is still to be read.
    drop(queue);
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    link.close(INPUT_CLOSED);
}

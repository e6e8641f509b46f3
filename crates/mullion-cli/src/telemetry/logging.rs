//! The log, which goes to standard error.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::output::{printable, tell};

const QUEUED_EVENTS: usize = 4096;
const LAST_EVENTS_TIMEOUT: Duration = Duration::from_secs(1);

/// Where events go while there is a [`BackgroundLog`].
static QUEUE: Mutex<Option<SyncSender<String>>> = Mutex::new(None);

/// Starts logging at `level`, unless `MULLION_LOG` says otherwise or the host program logs already.
pub(crate) fn start(level: LevelFilter, json: bool) {
    let usual = Targets::new().with_default(level).with_target("sqlx", level.min(LevelFilter::ERROR));
    let filter =
        match std::env::var("MULLION_LOG").ok().filter(|text| !text.is_empty()).map(|text| text.parse()) {
            Some(Ok(filter)) => filter,
            Some(Err(error)) => {
                tell(format!("warning: MULLION_LOG is ignored: {error}"));
                usual
            }
            None => usual,
        };
    let format =
        tracing_subscriber::fmt::layer().with_ansi(false).with_target(false).with_writer(|| Printable);
    let format = if json { format.json().flatten_event(true).boxed() } else { format.boxed() };
    let _ = tracing_subscriber::registry().with(format).with(filter).try_init();
}

/// While this is held, a thread of its own writes the log, and events that it cannot keep up with are dropped.
///
/// A client that starts Mullion may never read its standard error, and a full pipe would stop the one thread that serves.
pub(crate) struct BackgroundLog(Receiver<()>);

impl BackgroundLog {
    pub fn start() -> io::Result<Self> {
        let ((queue, lines), (written, is_written)) = (mpsc::sync_channel(QUEUED_EVENTS), mpsc::channel());
        thread::Builder::new().spawn(move || {
            lines.into_iter().for_each(|line: String| print(&line));
            written.send(())
        })?;
        *QUEUE.lock() = Some(queue);
        Ok(Self(is_written))
    }
}

impl Drop for BackgroundLog {
    fn drop(&mut self) {
        *QUEUE.lock() = None;
        let _ = self.0.recv_timeout(LAST_EVENTS_TIMEOUT);
    }
}

/// A log that nobody reads any more must not stop the server.
fn print(line: &str) {
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Takes one whole event at a time.
struct Printable;

impl Write for Printable {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = printable(&String::from_utf8_lossy(event));
        let queue = QUEUE.lock().clone();
        match queue {
            Some(queue) => drop(queue.try_send(line)),
            None => print(&line),
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

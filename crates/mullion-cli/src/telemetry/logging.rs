//! The log, which goes to standard error.

use std::io::{self, Write};

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::output::{printable, tell};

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

/// Takes one whole event at a time.
struct Printable;

impl Write for Printable {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        // A log that nobody reads any more must not stop the server.
        let _ = io::stderr().write_all(printable(&String::from_utf8_lossy(event)).as_bytes());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! What an upstream says and what goes wrong with it, made safe to show.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mullion::provider::Health;
use mullion_wire::LogLevel;
use mullion_wire::client::Remark;
use parking_lot::Mutex;

use crate::secrets::Secrets;

/// How much of a line is searched for secrets. Far less is kept, so that one cut in two here is never shown.
pub(crate) const MAX_READ_BYTES: usize = 32 * 1024;
const MAX_SHOWN_BYTES: usize = 2048;
const TAIL_LINES: usize = 40;
const LOGGED_LINES_PER_WINDOW: u32 = 200;
const WINDOW: Duration = Duration::from_secs(10);

pub(crate) struct Journal {
    pub name: String,
    pub secrets: Secrets,
    records: Arc<Records>,
}

/// Shared by all instances of an upstream.
struct Records {
    last_error: Mutex<Option<String>>,
    tail: Mutex<VecDeque<String>>,
    /// When the window began, and how many lines there have been in it.
    logged: Mutex<(Instant, u32)>,
}

impl Journal {
    pub fn new(name: &str, secrets: Secrets) -> Self {
        let (last_error, tail) = Default::default();
        let records = Arc::new(Records { last_error, tail, logged: Mutex::new((Instant::now(), 0)) });
        Self { name: secrets.mask(name), secrets, records }
    }

    /// The same journal, for an instance that has other secrets.
    pub fn masking(&self, secrets: Secrets) -> Self {
        Self { name: self.name.clone(), secrets, records: self.records.clone() }
    }

    /// `text` as one short line, with no secret and no control character.
    pub fn tidy(&self, text: &str) -> String {
        let masked = self.secrets.mask(cut(text, MAX_READ_BYTES));
        cut(masked.trim_end(), MAX_SHOWN_BYTES).replace(char::is_control, " ")
    }

    /// Records a failure, and gives it back tidied. One that repeats the last is logged quietly.
    pub fn failure(&self, text: &str) -> String {
        let text = self.tidy(text);
        if self.records.last_error.lock().replace(text.clone()).as_ref() == Some(&text) {
            tracing::debug!(app = %self.name, "{text}");
        } else if self.may_log() {
            tracing::warn!(app = %self.name, "{text}");
        }
        text
    }

    /// Records a line of standard error, and gives it back tidied.
    pub fn stderr(&self, line: &str) -> String {
        let line = self.tidy(line);
        if self.may_log() {
            tracing::info!(app = %self.name, "stderr: {line}");
        }
        let mut tail = self.records.tail.lock();
        if tail.len() >= TAIL_LINES {
            tail.pop_front();
        }
        tail.push_back(line.clone());
        line
    }

    pub fn remark(&self, kind: Remark, text: &str) {
        match kind {
            Remark::Fault => drop(self.failure(text)),
            Remark::Log(level) if level < LogLevel::Warning => {
                tracing::debug!(app = %self.name, "log: {}", self.tidy(text));
            }
            _ if !self.may_log() => {}
            Remark::Log(_) => tracing::warn!(app = %self.name, "log: {}", self.tidy(text)),
            _ => tracing::info!(app = %self.name, "output: {}", self.tidy(text)),
        }
    }

    pub fn health(&self) -> Health {
        let mut health = Health::default();
        health.last_error.clone_from(&self.records.last_error.lock());
        health.stderr = self.records.tail.lock().iter().cloned().collect();
        health
    }

    /// One upstream must not be able to fill the log.
    fn may_log(&self) -> bool {
        let (began, lines) = &mut *self.records.logged.lock();
        if began.elapsed() > WINDOW {
            (*began, *lines) = (Instant::now(), 0);
        }
        *lines = lines.saturating_add(1);
        if *lines == LOGGED_LINES_PER_WINDOW + 1 {
            tracing::warn!(app = %self.name, "it writes too much: its output is left out for a while");
        }
        *lines <= LOGGED_LINES_PER_WINDOW
    }
}

fn cut(text: &str, max_bytes: usize) -> &str {
    text.get(..text.floor_char_boundary(max_bytes)).unwrap_or_default()
}

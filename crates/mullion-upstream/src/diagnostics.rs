//! An upstream's output and failures, masked and bounded for the log and the app's status.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use mullion::provider::Health;
use mullion_wire::LogLevel;
use mullion_wire::client::Diagnostic;
use parking_lot::Mutex;

use crate::secrets::LearningMasker;

/// How much of a line is searched for secrets. Far less is shown, so a secret that this limit splits never is.
pub(crate) const MAX_READ_BYTES: usize = 32 * 1024;
const MAX_SHOWN_BYTES: usize = 2048;
pub(crate) const TAIL_LINES: usize = 40;
const LOGGED_LINES_PER_WINDOW: u32 = 200;
const WINDOW: Duration = Duration::from_secs(10);

pub(crate) struct Diagnostics {
    pub name: String,
    pub masker: LearningMasker,
    shared: Arc<Shared>,
}

/// Shared by all instances of an upstream.
struct Shared {
    last_error: Mutex<Option<String>>,
    tail: Mutex<VecDeque<String>>,
    restarts: AtomicU64,
    /// When the window began, and how many lines there have been in it.
    logged: Mutex<(Instant, u32)>,
}

impl Diagnostics {
    pub fn new(name: &str, masker: LearningMasker) -> Self {
        let (last_error, tail, restarts) = Default::default();
        let shared = Arc::new(Shared { last_error, tail, restarts, logged: Mutex::new((Instant::now(), 0)) });
        Self { name: masker.for_logs().text(name).into_owned(), masker, shared }
    }

    /// The same records, for an instance that has other secrets.
    pub fn with_masker(&self, masker: LearningMasker) -> Self {
        Self { name: self.name.clone(), masker, shared: self.shared.clone() }
    }

    /// `text` as one short line, with no secret and no control character.
    pub fn tidy(&self, text: &str) -> String {
        let masked = self.masker.for_logs().text(cut(text, MAX_READ_BYTES));
        cut(masked.trim_end(), MAX_SHOWN_BYTES).replace(char::is_control, " ")
    }

    /// A failed call, put so that an agent can act on it.
    pub fn explain(&self, cause: &str, may_have_run: bool) -> String {
        let name = &self.name;
        self.tidy(&if may_have_run {
            format!("`{name}` failed: {cause}. The call may have run, and was not repeated.")
        } else {
            format!("`{name}` is not available: {cause}. The call did not run.")
        })
    }

    /// Records a failure, and gives it back tidied. One that repeats the last is logged quietly.
    pub fn failure(&self, text: &str) -> String {
        let text = self.tidy(text);
        if self.shared.last_error.lock().replace(text.clone()).as_ref() == Some(&text) {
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
        let mut tail = self.shared.tail.lock();
        if tail.len() >= TAIL_LINES {
            tail.pop_front();
        }
        tail.push_back(line.clone());
        line
    }

    pub fn report(&self, kind: Diagnostic, text: &str) {
        match kind {
            Diagnostic::Fault => drop(self.failure(text)),
            Diagnostic::Log(level) if level < LogLevel::Warning => {
                tracing::debug!(app = %self.name, "log: {}", self.tidy(text));
            }
            _ if !self.may_log() => {}
            Diagnostic::Log(_) => tracing::warn!(app = %self.name, "log: {}", self.tidy(text)),
            _ => tracing::info!(app = %self.name, "output: {}", self.tidy(text)),
        }
    }

    pub fn count_restart(&self) {
        self.shared.restarts.fetch_add(1, Ordering::Relaxed);
    }

    pub fn clear(&self) {
        self.shared.last_error.lock().take();
        self.shared.tail.lock().clear();
    }

    pub fn health(&self) -> Health {
        let mut health = Health::default();
        health.last_error.clone_from(&self.shared.last_error.lock());
        health.stderr = self.shared.tail.lock().iter().cloned().collect();
        health.restarts = self.shared.restarts.load(Ordering::Relaxed);
        health
    }

    /// One upstream must not be able to fill the log.
    fn may_log(&self) -> bool {
        let (began, lines) = &mut *self.shared.logged.lock();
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

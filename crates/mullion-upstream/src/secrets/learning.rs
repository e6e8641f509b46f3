//! The maskers of one instance, which follow its tokens as they are refreshed.

use std::collections::VecDeque;

use http::{HeaderMap, HeaderName, HeaderValue};
use parking_lot::RwLock;

use super::collect::Secrets;
use super::masker::Masker;

/// Tokens older than this many have expired.
const MAX_LEARNT_HEADERS: usize = 16;

/// Masks the configured secrets, and the latest values of headers that change.
pub struct LearningMasker {
    configured: Secrets,
    state: RwLock<State>,
}

struct State {
    learnt: VecDeque<(HeaderName, HeaderValue)>,
    for_callers: Masker,
    for_logs: Masker,
}

impl LearningMasker {
    /// One that knows these secrets for good.
    pub fn new(configured: Secrets) -> Self {
        let (for_callers, for_logs) = (configured.masker(), configured.log_masker());
        Self { configured, state: RwLock::new(State { learnt: VecDeque::new(), for_callers, for_logs }) }
    }

    /// What [`Secrets::masker`] gives for the secrets that are known now.
    pub fn for_callers(&self) -> Masker {
        self.state.read().for_callers.clone()
    }

    /// What [`Secrets::log_masker`] gives for them.
    pub fn for_logs(&self) -> Masker {
        self.state.read().for_logs.clone()
    }

    /// Adds the credentials that are about to be sent.
    pub fn learn(&self, headers: &HeaderMap) {
        for (name, value) in headers {
            let is_known =
                |state: &State| state.learnt.iter().any(|known| (&known.0, &known.1) == (name, value));
            if is_known(&self.state.read()) {
                continue;
            }
            let mut state = self.state.write();
            if is_known(&state) {
                continue;
            }
            state.learnt.truncate(MAX_LEARNT_HEADERS - 1);
            state.learnt.push_front((name.clone(), value.clone()));
            let mut secrets = self.configured.clone();
            for (name, value) in &state.learnt {
                secrets.add_header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
            }
            (state.for_callers, state.for_logs) = (secrets.masker(), secrets.log_masker());
        }
    }
}

impl std::fmt::Debug for LearningMasker {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("LearningMasker").finish_non_exhaustive()
    }
}

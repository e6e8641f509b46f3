//! Giving a handshake-era server its caller's roots before a call runs without them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};

use super::ClientError;
use super::call::{Call, PREPARATION_PATIENCE};
use super::draft::Draft;
use crate::peer::RootsVersion;
use crate::{Hold, InputRequest, InputRequired, Object, RpcError, message};

/// The key of the question, and the state of a call that waits for its answer.
pub(super) const ROOTS: &str = "roots";
/// The protocol has no sign that a server is about to ask for roots, or has applied them. Either gets this long.
const GRACE: Duration = Duration::from_millis(100);

/// Held while roots are being settled, so that no call overtakes them. It holds the version of the last call's.
pub(super) type RootsGate = tokio::sync::Mutex<Option<RootsVersion>>;

impl Call<'_> {
    /// Deals with a request for roots that came between calls, or is about to come.
    pub async fn settle_roots(self) -> Result<Option<InputRequired>, ClientError> {
        if !self.may_be_asked() {
            return Ok(None);
        }
        let has_roots = self.peer.capabilities().has(ROOTS);
        let mut settled = self.client.roots_gate.lock().await;
        if has_roots {
            let are_missed = std::mem::take(&mut self.link.table.lock().roots_missed);
            let are_stale = are_missed || settled.is_some_and(|version| version != self.peer.roots);
            if are_stale {
                let changed = message::notification("notifications/roots/list_changed", &json!({}));
                let _ = timeout(PREPARATION_PATIENCE, self.link.tell(changed)).await;
            }
            if (are_stale || settled.is_none()) && self.link.table.lock().roots_wanted.is_empty() {
                self.let_server_catch_up().await;
            }
            *settled = Some(self.peer.roots);
        }

        let refusal = Err(RpcError::new(RpcError::METHOD_NOT_FOUND, "The caller's client has no roots"));
        let answer = match self.request.resume.answers.get(ROOTS) {
            Some(answer) => answer,
            None if !has_roots => &refusal,
            None if self.link.table.lock().roots_wanted.is_empty() => return Ok(None),
            None => return Ok(Some(question())),
        };
        let wanted = std::mem::take(&mut self.link.table.lock().roots_wanted);
        self.link.table.lock().roots_missed |= !has_roots && !wanted.is_empty();
        for id in &wanted {
            self.link.answer(id, answer).await?;
        }
        if answer.is_ok() && !wanted.is_empty() {
            self.let_server_catch_up().await;
        }
        Ok(None)
    }

    /// Waits until the server has read all that was sent, and has had a moment to act on it.
    async fn let_server_catch_up(self) {
        let _ = Draft::new(self.link, "ping").start().result_within(PREPARATION_PATIENCE).await;
        sleep(GRACE).await;
    }
}

fn question() -> InputRequired {
    let question = InputRequest { method: InputRequest::LIST_ROOTS.to_owned(), params: None };
    InputRequired {
        requests: BTreeMap::from([(ROOTS.to_owned(), question)]),
        state: Some(ROOTS.to_owned()),
        rest: Object::default(),
        hold: Some(Hold::new(|| {})),
    }
}

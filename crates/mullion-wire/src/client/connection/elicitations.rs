//! The URL elicitations that the server may yet report as complete, and the client that each was shown to.

use std::collections::VecDeque;

use parking_lot::Mutex;
use serde_json::json;
use serde_json::value::RawValue;

use crate::Peer;
use crate::json::members::Members;
use crate::rpc::writer;

/// A server need not report completion, so past this many the oldest is forgotten.
const MAX_OPEN: usize = 1024;
const MAX_ID_BYTES: usize = 4096;

#[derive(Default)]
pub(crate) struct OpenElicitations(Mutex<VecDeque<(String, Peer)>>);

impl OpenElicitations {
    /// Notes that `peer` is shown a question with these parameters. The stateless era has no completion.
    pub fn open(&self, params: &RawValue, peer: &Peer) {
        let id = Members::of(params).and_then(|params| params.read::<String>("elicitationId"));
        let Some(id) = id.filter(|id| id.len() <= MAX_ID_BYTES && peer.revision().has_handshake()) else {
            return;
        };
        let mut open = self.0.lock();
        if open.len() >= MAX_OPEN {
            open.pop_front();
        }
        open.push_back((id, peer.clone()));
    }

    pub fn complete(&self, id: &str) {
        self.0.lock().retain(|(open, peer)| {
            if open == id {
                let params = json!({ "elicitationId": id });
                peer.notify_session(writer::notification("notifications/elicitation/complete", &params));
            }
            open != id
        });
    }
}

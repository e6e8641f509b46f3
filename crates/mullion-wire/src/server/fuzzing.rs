//! Entry points for fuzzers. Each panics if a law is broken.

use serde_json::value::RawValue;

use super::decode::Incoming;
use super::limits::Limits;
use super::params::parse_message;
use super::sealed::digest;
use super::sealed::sealer::{Purpose, Sealer};
use crate::Method;
use crate::json::check;
use crate::protocol::headers;
use crate::rpc::message::{self, Message};
use crate::rpc::writer;

/// Parses and decodes `bytes` as a message. One that is accepted is written on one line, and is accepted again.
pub fn envelope(bytes: &[u8]) {
    let nesting = Limits::default().nesting;
    let _ = (message::batch(bytes), headers::decode(bytes));
    if let Ok(text) = str::from_utf8(bytes) {
        assert!(check::agrees_with_serde_json(text));
    }
    let written = match Message::parse(bytes, nesting) {
        Ok(Message::Request { id, method, params }) => {
            let written = writer::request(id, &method, &params);
            if let Ok(Message::Request { params, .. }) = parse_message(bytes, nesting)
                && let incoming = Incoming::new(id, method, params)
                && let Ok(peer) = incoming.stateless_peer()
            {
                let _ = incoming.decode(peer, None, &Sealer::new(Some(b"fuzzing"), None), "caller");
            }
            written
        }
        Ok(Message::Notification { method, params }) => writer::notification(&method, &params),
        Ok(Message::Response { id: Some(id), outcome: Ok(result) }) => writer::result(id, result),
        Ok(Message::Response { id, outcome: Err(error) }) => writer::error(id, &error),
        Ok(Message::Response { .. }) => return,
        Err(malformed) => writer::error(malformed.id, &malformed.error),
    };
    assert!(!written.contains(&b'\n') && !written.contains(&b'\r'));
    assert!(Message::parse(&written, nesting).is_ok());
    let arguments = serde_json::from_slice::<&RawValue>(&written).ok().map(ToOwned::to_owned);
    assert!(digest::of(&Method::CallTool { name: String::new(), arguments }).is_some());
}

/// `text` is no valid sealed id; sealed, it opens for its own caller and purpose alone.
pub fn sealed_id(text: &str) {
    let sealer = Sealer::new(None, None);
    let open =
        |purpose, identity, token| sealer.open::<String>(purpose, identity, token).map(|opened| opened.value);
    assert_eq!(open(Purpose::Session, "caller", text), None);
    let token = sealer.seal(Purpose::Task, "caller", &text).unwrap_or_default();
    let extended = format!("{token}{text}");
    assert_eq!(open(Purpose::Task, "caller", &token).as_deref(), Some(text));
    assert_eq!(open(Purpose::Task, "other", &token), None);
    assert_eq!(open(Purpose::Session, "caller", &token), None);
    assert_eq!(open(Purpose::Task, "caller", &extended).is_some(), text.is_empty());
}

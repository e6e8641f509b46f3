//! Tells a child's messages from the logs that it prints among them.
//!
//! A log may quote a whole message, so a line counts only if it holds nothing but messages.

use serde_json::value::RawValue;

use crate::json::members::Members;
use crate::rpc::message;

/// Members that loggers add when they merge a logged object into their own record.
const LOG_MEMBERS: [&str; 10] =
    ["direction", "event", "level", "levelname", "log", "logger", "lvl", "message", "msg", "severity"];
/// A coloured log may reset the colour after its line end, and so at the start of the next line.
const COLOUR_RESET: &[u8] = b"\x1b[0m";

/// What a line of a child's output holds.
pub(crate) enum Output<'a> {
    /// One message, or something broken that may have been meant as one.
    Message(&'a [u8]),
    /// A batch, or messages with no line end between them.
    Messages(Vec<&'a RawValue>),
    Log,
}

pub(crate) fn classify(line: &[u8]) -> Output<'_> {
    let line = message::without_bom(line.strip_prefix(COLOUR_RESET).unwrap_or(line));
    if let Ok(members) = serde_json::from_slice::<Members>(line) {
        return if is_message(&members) { Output::Message(line) } else { Output::Log };
    }
    let in_a_row = || serde_json::Deserializer::from_slice(line).into_iter().map(Result::ok).collect();
    let Some(values) = message::batch(line).or_else(in_a_row) else { return Output::Message(line) };
    if values.iter().all(|value| Members::of(value).is_some_and(|members| is_message(&members))) {
        Output::Messages(values)
    } else {
        Output::Log
    }
}

/// Whether an object is meant as a message, valid or not.
pub(crate) fn is_message(members: &Members<'_>) -> bool {
    members.get("jsonrpc").is_some() && !members.iter().any(|(key, _)| LOG_MEMBERS.contains(&key))
}

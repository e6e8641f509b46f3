//! Writes JSON-RPC messages, each on one line.

use serde::Serialize;
use serde_json::value::RawValue;

use super::error::RpcError;
use crate::json::scan::Member;

/// A request, on one line with no line end. `params` must serialise as an object.
pub(crate) fn request(id: &(impl Serialize + ?Sized), method: &str, params: &impl Serialize) -> Vec<u8> {
    MessageWriter::message().member("id", id).member("method", method).member("params", params).finish()
}

/// A notification, on one line with no line end. `params` must serialise as an object.
pub(crate) fn notification(method: &str, params: &impl Serialize) -> Vec<u8> {
    MessageWriter::message().member("method", method).member("params", params).finish()
}

/// A successful response, on one line with no line end.
pub(crate) fn result(id: &RawValue, result: &(impl Serialize + ?Sized)) -> Vec<u8> {
    MessageWriter::message().member("id", id).member("result", result).finish()
}

/// An error response, on one line with no line end.
pub(crate) fn error(id: Option<&RawValue>, error: &RpcError) -> Vec<u8> {
    MessageWriter::message().members(id.map(|id| ("id", id))).member("error", error).finish()
}

/// Writes a message member by member. The output never has a line break.
pub(crate) struct MessageWriter {
    bytes: Vec<u8>,
    depth: usize,
}

impl MessageWriter {
    /// Begins a message, with its `jsonrpc` member.
    pub fn message() -> Self {
        Self::with_capacity(0)
    }

    /// Begins a message that will carry about `payload` bytes.
    pub fn with_capacity(payload: usize) -> Self {
        let mut writer = Self::object(payload);
        writer.bytes.extend_from_slice(br#""jsonrpc":"2.0""#);
        writer
    }

    /// Begins an object that is only a part of a message.
    pub fn object(payload: usize) -> Self {
        let mut bytes = Vec::with_capacity(payload + 256);
        bytes.push(b'{');
        Self { bytes, depth: 1 }
    }

    /// Adds a member, whose `Serialize` cannot fail.
    pub fn member(mut self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.key(key);
        let _ = serde_json::to_writer(&mut self.bytes, value);
        self
    }

    pub fn members<'a>(self, members: impl IntoIterator<Item = (&'a str, &'a RawValue)>) -> Self {
        members.into_iter().fold(self, |writer, (key, value)| writer.member(key, value))
    }

    /// Begins a member that is an object. What follows goes into it.
    pub fn open(mut self, key: &str) -> Self {
        self.key(key);
        self.bytes.push(b'{');
        self.depth += 1;
        self
    }

    /// Adds a member as it was written.
    pub fn verbatim(mut self, member: Member<'_>) -> Self {
        self.separate();
        self.bytes.extend_from_slice(member.text);
        self
    }

    /// Ends the innermost object.
    pub fn close(mut self) -> Self {
        self.bytes.push(b'}');
        self.depth = self.depth.saturating_sub(1);
        self
    }

    /// Ends every open object.
    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.extend(std::iter::repeat_n(b'}', self.depth));
        self.one_line()
    }

    /// Begins a member that is an array, and leaves the rest of the message to the caller.
    pub fn open_array(mut self, key: &str) -> Vec<u8> {
        self.key(key);
        self.bytes.push(b'[');
        self.one_line()
    }

    fn one_line(mut self) -> Vec<u8> {
        // In valid JSON a raw line break can only be white space.
        if memchr::memchr2(b'\n', b'\r', &self.bytes).is_some() {
            self.bytes.retain(|byte| !matches!(byte, b'\n' | b'\r'));
        }
        self.bytes
    }

    fn separate(&mut self) {
        if self.bytes.last() != Some(&b'{') {
            self.bytes.push(b',');
        }
    }

    fn key(&mut self, key: &str) {
        self.separate();
        let _ = serde_json::to_writer(&mut self.bytes, key);
        self.bytes.push(b':');
    }
}

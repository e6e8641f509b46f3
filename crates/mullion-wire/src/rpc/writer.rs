//! Writes JSON-RPC messages, each on one line.

use std::mem;

use bytes::Bytes;
use serde::Serialize;
use serde_json::value::RawValue;

use super::error::RpcError;

/// A shorter value is cheaper to copy than to write separately.
const SHARED_BYTES: usize = 8 * 1024;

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
    /// All up to the last large value, which is not copied.
    chunks: Vec<Bytes>,
    shared_bytes: usize,
    /// What follows the chunks.
    bytes: Vec<u8>,
    /// Whether the innermost object or array has an entry yet.
    needs_comma: bool,
    depth: usize,
}

impl MessageWriter {
    /// Begins a message, with its `jsonrpc` member.
    pub fn message() -> Self {
        Self::with_capacity(0)
    }

    /// Begins a message that will carry about `payload` bytes.
    pub fn with_capacity(payload: usize) -> Self {
        let mut bytes = Vec::with_capacity(payload.min(SHARED_BYTES) + 256);
        bytes.extend_from_slice(br#"{"jsonrpc":"2.0""#);
        Self { chunks: Vec::new(), shared_bytes: 0, bytes, needs_comma: true, depth: 1 }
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

    /// Adds a member whose value is valid JSON.
    pub fn shared_member(mut self, key: &str, value: Bytes) -> Self {
        self.key(key);
        self.share(if has_line_break(&value) { one_line(value.into()).into() } else { value });
        self
    }

    /// Adds a member that is an array. Each of `runs` is some of its items with commas between, on one line.
    pub fn shared_array(mut self, key: &str, runs: impl IntoIterator<Item = Bytes>) -> Self {
        self.key(key);
        self.bytes.push(b'[');
        for (index, run) in runs.into_iter().filter(|run| !run.is_empty()).enumerate() {
            self.bytes.extend((index > 0).then_some(b','));
            self.share(run);
        }
        self.bytes.push(b']');
        self
    }

    /// Begins a member that is an object. What follows goes into it.
    pub fn open(mut self, key: &str) -> Self {
        self.key(key);
        self.bytes.push(b'{');
        (self.needs_comma, self.depth) = (false, self.depth + 1);
        self
    }

    /// Ends the innermost object.
    pub fn close(mut self) -> Self {
        self.bytes.push(b'}');
        (self.needs_comma, self.depth) = (true, self.depth.saturating_sub(1));
        self
    }

    /// The length of the values so far that it has not copied.
    pub fn shared_bytes(&self) -> usize {
        self.shared_bytes
    }

    /// Ends every open object.
    pub fn finish(self) -> Vec<u8> {
        match self.finish_in_chunks() {
            (chunks, last) if chunks.is_empty() => last,
            (chunks, last) => [chunks.concat(), last].concat(),
        }
    }

    /// The same, with no large value copied: the chunks up to the last such value, and the rest.
    pub fn finish_in_chunks(mut self) -> (Vec<Bytes>, Vec<u8>) {
        self.bytes.extend(std::iter::repeat_n(b'}', self.depth));
        (self.chunks, one_line(self.bytes))
    }

    fn share(&mut self, json: Bytes) {
        if json.len() < SHARED_BYTES {
            self.bytes.extend_from_slice(&json);
        } else {
            self.shared_bytes += json.len();
            self.chunks.extend([one_line(mem::take(&mut self.bytes)).into(), json]);
        }
    }

    fn key(&mut self, key: &str) {
        self.bytes.extend(mem::replace(&mut self.needs_comma, true).then_some(b','));
        let _ = serde_json::to_writer(&mut self.bytes, key);
        self.bytes.push(b':');
    }
}

fn has_line_break(json: &[u8]) -> bool {
    memchr::memchr2(b'\n', b'\r', json).is_some()
}

/// In valid JSON a raw line break can only be white space.
fn one_line(mut json: Vec<u8>) -> Vec<u8> {
    if has_line_break(&json) {
        json.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    }
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_value_is_copied_only_to_lose_its_line_breaks() {
        let long = "x".repeat(SHARED_BYTES);
        let (plain, indented) = (Bytes::from(format!(r#""{long}""#)), format!("[\r\n\"{long}\"\n]"));
        let write = || {
            let writer = MessageWriter::message().open("result").shared_member("a", plain.clone());
            writer.shared_member("b", indented.clone().into()).shared_member("c", "[\n]".into())
        };
        assert_eq!(write().finish_in_chunks().0[1].as_ptr(), plain.as_ptr());
        let written = String::from_utf8(write().finish()).unwrap().replace(&long, "LONG");
        assert_eq!(written, r#"{"jsonrpc":"2.0","result":{"a":"LONG","b":["LONG"],"c":[]}}"#);
    }
}

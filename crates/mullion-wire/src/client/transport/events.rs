//! Server-sent events, parsed in bounded memory.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use crate::rpc::lines::{Line, Outline};

/// Longer than any field's name, with a byte order mark before it.
const MAX_NAME_BYTES: usize = 16;
/// The longest `id`, `event` or `retry`. A longer one is ignored.
const MAX_VALUE_BYTES: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ServerEvent {
    /// Empty if the event has no name.
    pub name: Vec<u8>,
    pub data: Line,
}

impl ServerEvent {
    pub fn is_message(&self) -> bool {
        matches!(&*self.name, b"" | b"message")
    }
}

/// Where a stream can be resumed.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub(crate) struct ResumePoint {
    pub last_id: Option<Vec<u8>>,
    pub retry: Option<Duration>,
}

#[derive(Default)]
pub(crate) struct EventParser {
    pub resume_point: ResumePoint,
    max_bytes: usize,
    ready: VecDeque<ServerEvent>,
    // The line being read.
    field: Vec<u8>,
    past_colon: bool,
    past_space: bool,
    value: Vec<u8>,
    after_return: bool,
    // The event being read.
    name: Vec<u8>,
    id: Option<Vec<u8>>,
    data: Vec<u8>,
    overflow: Option<Outline>,
}

impl EventParser {
    pub fn new(max_bytes: usize, resume_point: ResumePoint) -> Self {
        Self { max_bytes, resume_point, ..Self::default() }
    }

    /// The next event that has data.
    pub fn pop(&mut self) -> Option<ServerEvent> {
        self.ready.pop_front()
    }

    /// How much has come of an event that is not whole yet.
    pub fn held_bytes(&self) -> usize {
        self.data.len()
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            if mem::take(&mut self.after_return) {
                bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
            }
            let (part, rest) = bytes.split_at(memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len()));
            self.continue_line(part);
            let Some((end, rest)) = rest.split_first() else { return };
            self.end_line();
            self.after_return = *end == b'\r';
            bytes = rest;
        }
    }

    fn continue_line(&mut self, mut part: &[u8]) {
        if !self.past_colon {
            let (name, rest) = part.split_at(memchr::memchr(b':', part).unwrap_or(part.len()));
            self.field.extend(name.iter().take(MAX_NAME_BYTES - self.field.len()));
            let Some((_, rest)) = rest.split_first() else { return };
            (self.past_colon, part) = (true, rest);
        }
        if !part.is_empty() && !mem::replace(&mut self.past_space, true) {
            part = part.strip_prefix(b" ").unwrap_or(part);
        }
        if self.field() == b"data" {
            self.add_data(part);
        } else {
            self.value.extend(part.iter().take(MAX_VALUE_BYTES + 1 - self.value.len()));
        }
    }

    fn field(&self) -> &[u8] {
        self.field.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.field)
    }

    fn add_data(&mut self, part: &[u8]) {
        // One more byte is allowed for the last line end, which is removed later.
        if self.overflow.is_none() && self.data.len() + part.len() <= self.max_bytes.saturating_add(1) {
            return self.data.extend_from_slice(part);
        }
        let outline = self.overflow.get_or_insert_default();
        outline.feed(&mem::take(&mut self.data));
        outline.feed(part);
    }

    fn end_line(&mut self) {
        let value = mem::take(&mut self.value);
        match self.field() {
            b"" if !self.past_colon => self.end_event(),
            b"data" => self.add_data(b"\n"),
            _ if value.len() > MAX_VALUE_BYTES => {}
            b"event" => self.name = value,
            b"id" if !value.contains(&0) => self.id = Some(value),
            b"retry" => {
                let millis = str::from_utf8(&value).ok().and_then(|digits| digits.parse().ok());
                self.resume_point.retry = millis.map(Duration::from_millis).or(self.resume_point.retry);
            }
            _ => {}
        }
        self.field.clear();
        (self.past_colon, self.past_space) = (false, false);
    }

    fn end_event(&mut self) {
        if let Some(id) = self.id.take() {
            self.resume_point.last_id = Some(id).filter(|id| !id.is_empty());
        }
        let (name, mut data) = (mem::take(&mut self.name), mem::take(&mut self.data));
        data.pop();
        match self.overflow.take() {
            Some(outline) => self.ready.push_back(ServerEvent { name, data: Line::TooLong(outline.kept) }),
            None if data.trim_ascii().is_empty() => {}
            None => self.ready.push_back(ServerEvent { name, data: Line::Whole(data) }),
        }
    }
}

/// Panics if how `bytes` are cut into chunks changes the events.
#[cfg(any(test, feature = "__fuzzing"))]
pub(crate) fn assert_chunking_is_irrelevant(bytes: &[u8]) {
    for max_bytes in [6, 1 << 20] {
        let whole = parse_in_chunks(bytes, bytes.len(), max_bytes);
        for chunk_bytes in [1, 2, 3, 7] {
            assert_eq!(parse_in_chunks(bytes, chunk_bytes, max_bytes), whole);
        }
    }
}

#[cfg(any(test, feature = "__fuzzing"))]
fn parse_in_chunks(bytes: &[u8], chunk_bytes: usize, max_bytes: usize) -> (Vec<ServerEvent>, ResumePoint) {
    let mut parser = EventParser::new(max_bytes, ResumePoint::default());
    bytes.chunks(chunk_bytes.max(1)).for_each(|chunk| parser.feed(chunk));
    (std::iter::from_fn(|| parser.pop()).collect(), parser.resume_point)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn data(stream: &str, max_bytes: usize) -> Vec<Line> {
        parse_in_chunks(stream.as_bytes(), 3, max_bytes).0.into_iter().map(|event| event.data).collect()
    }

    #[test]
    fn every_line_end_comment_and_mark_is_understood() {
        let stream =
            "\u{feff}data: a\r\n\r\n: ping\n\ndata:b\rdata\rdata:  c\r\rid: 1\ndata:\n\ndata: unfinished\n";
        assert_eq!(data(stream, 100), [Line::Whole(b"a".into()), Line::Whole(b"b\n\n c".into())]);
    }

    #[test]
    fn only_a_finished_event_moves_the_bookmark() {
        let (_, resume_point) =
            parse_in_chunks(b"id: 1\nretry: 250\ndata:\n\nid: 2\nretry: soon\ndata: {", 5, 100);
        assert_eq!(
            resume_point,
            ResumePoint { last_id: Some(b"1".into()), retry: Some(Duration::from_millis(250)) }
        );
    }

    #[test]
    fn an_oversized_event_keeps_its_outline_and_harms_no_other() {
        let stream = format!(
            "data: {{\"result\":{{\"a\":\"{}\"}},\"id\":7}}\n\ndata: 0123456789\n\n",
            "x".repeat(999)
        );
        let outline = b"{\"result\":{},\"id\":7}\n";
        assert_eq!(data(&stream, 10), [Line::TooLong(outline.into()), Line::Whole(b"0123456789".into())]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn how_a_stream_is_cut_makes_no_difference(
            stream in "(data|id|event|retry|:| |\r|\n|\n\n|1|\\{|\u{feff}){0,60}",
        ) {
            assert_chunking_is_irrelevant(stream.as_bytes());
        }
    }
}

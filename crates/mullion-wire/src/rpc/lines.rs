//! Newline framing with bounded memory.

use std::{io, mem};

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

const READ_BUFFER_BYTES: usize = 64 * 1024;
const OUTLINE_BYTES: usize = 1024;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Line {
    /// A line that is not blank, without its line end.
    Whole(Vec<u8>),
    /// A line past the limit, with its nested values emptied: `{"result":{},"id":7}`.
    /// [`Malformed::of`](crate::rpc::message::Malformed::of) finds the id in that.
    TooLong(Vec<u8>),
}

pub(crate) struct Lines<R> {
    reader: BufReader<R>,
    max_bytes: usize,
    line: Vec<u8>,
    overflow: Option<Outline>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, max_bytes: usize) -> Self {
        let reader = BufReader::with_capacity(READ_BUFFER_BYTES, reader);
        Self { reader, max_bytes, line: Vec::new(), overflow: None }
    }

    /// The next line, or `None` at the end. The last line needs no line end. Cancel-safe.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            let available = self.reader.fill_buf().await?;
            if available.is_empty() {
                return Ok(self.end_line());
            }
            let end = memchr::memchr(b'\n', available);
            let part = end.and_then(|end| available.get(..end)).unwrap_or(available);
            if self.overflow.is_none() && self.line.len() + part.len() <= self.max_bytes {
                self.line.extend_from_slice(part);
            } else {
                let outline = self.overflow.get_or_insert_default();
                outline.feed(&mem::take(&mut self.line));
                outline.feed(part);
            }
            let used = part.len() + usize::from(end.is_some());
            self.reader.consume(used);
            if let Some(line) = end.and_then(|_| self.end_line()) {
                return Ok(Some(line));
            }
        }
    }

    fn end_line(&mut self) -> Option<Line> {
        if let Some(outline) = self.overflow.take() {
            return Some(Line::TooLong(outline.kept));
        }
        let mut line = mem::take(&mut self.line);
        line.truncate(line.trim_ascii_end().len());
        (!line.is_empty()).then_some(Line::Whole(line))
    }
}

/// The top level of a JSON text that is too long to keep.
#[derive(Default)]
pub(crate) struct Outline {
    pub kept: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let depth_before = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = self.in_string,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth = self.depth.saturating_add(1),
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if depth_before.min(self.depth) <= 1 && self.kept.len() < OUTLINE_BYTES {
                self.kept.push(byte);
            }
        }
    }
}

//! Undoing one layer of escapes, and finding where a place in the result came from.

use std::iter;

/// Which escapes a layer has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Escapes {
    /// Those of a JSON string.
    Backslash,
    /// `%2F` and the like.
    Percent,
}

/// An escape, and the bytes that it stands for.
struct Escape {
    start: usize,
    end: usize,
    bytes: [u8; 4],
    length: usize,
}

impl Escapes {
    /// `None` if `text` has no such escape.
    pub fn decode(self, text: &[u8]) -> Option<Vec<u8>> {
        let mut escapes = self.find(text).peekable();
        escapes.peek()?;
        let (mut decoded, mut done) = (Vec::with_capacity(text.len()), 0);
        for escape in escapes {
            decoded.extend_from_slice(&text[done..escape.start]);
            decoded.extend_from_slice(&escape.bytes[..escape.length]);
            done = escape.end;
        }
        decoded.extend_from_slice(&text[done..]);
        Some(decoded)
    }

    /// Turns ascending offsets into the decoded text into offsets into `text`.
    pub fn map_back<'a>(self, text: &[u8], offsets: impl Iterator<Item = &'a mut usize>) {
        let (mut escapes, mut removed) = (self.find(text).peekable(), 0);
        for offset in offsets {
            while let Some(escape) = escapes.next_if(|escape| escape.start - removed < *offset) {
                removed += escape.end - escape.start - escape.length;
            }
            *offset += removed;
        }
    }

    fn find(self, text: &[u8]) -> impl Iterator<Item = Escape> {
        let introducer = if self == Self::Backslash { b'\\' } else { b'%' };
        let mut from = 0;
        iter::from_fn(move || {
            loop {
                let start = from + memchr::memchr(introducer, text.get(from..)?)?;
                from = start + 1;
                let rest = &text[from..];
                let mut bytes = [0; 4];
                let sizes = match self {
                    Self::Backslash => {
                        backslash(rest).map(|(c, read)| (read, c.encode_utf8(&mut bytes).len()))
                    }
                    Self::Percent => hex(rest, 2).map(|byte| {
                        bytes = byte.to_le_bytes();
                        (2, 1)
                    }),
                };
                if let Some((read, length)) = sizes {
                    from += read;
                    return Some(Escape { start, end: from, bytes, length });
                }
            }
        })
    }
}

/// The character that a backslash and the start of `rest` stand for, and how much of `rest` that takes.
fn backslash(rest: &[u8]) -> Option<(char, usize)> {
    let character = match *rest.first()? {
        b'u' => return unicode(&rest[1..]),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        byte @ (b'"' | b'\'' | b'/' | b'\\') => byte.into(),
        _ => return None,
    };
    Some((character, 1))
}

fn unicode(digits: &[u8]) -> Option<(char, usize)> {
    let first = hex(digits, 4)?;
    if let Some(character) = char::from_u32(first) {
        return Some((character, 5));
    }
    let second = digits[4..].strip_prefix(b"\\u").and_then(|digits| hex(digits, 4));
    let pair = second.and_then(|second| char::decode_utf16([first as u16, second as u16]).next()?.ok());
    Some(pair.map_or((char::REPLACEMENT_CHARACTER, 5), |character| (character, 11)))
}

fn hex(digits: &[u8], count: usize) -> Option<u32> {
    digits
        .get(..count)?
        .iter()
        .try_fold(0, |value, digit| Some(value * 16 + char::from(*digit).to_digit(16)?))
}

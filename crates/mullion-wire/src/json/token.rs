//! Checks one string, number or literal. Each function takes the position of its first byte, and gives that after its last.

use super::scan::BLOCK_BYTES;

/// Also tells whether the string may have an escape.
#[inline]
pub(super) fn string(bytes: &[u8], start: usize) -> Option<(usize, bool)> {
    bytes.get(start).filter(|first| **first == b'"')?;
    let (mut at, mut may_have_escape) = (start + 1, false);
    loop {
        let stop = at + BLOCK_BYTES;
        while at < stop {
            if let Some(word) = bytes.get(at..)?.first_chunk() {
                let plain = plain_bytes(*word);
                at += plain;
                if plain == word.len() {
                    continue;
                }
            }
            at += match bytes.get(at)? {
                b'"' => return Some((at + 1, may_have_escape)),
                b'\\' => {
                    may_have_escape = true;
                    escape_length(bytes.get(at + 1..)?)?
                }
                ..b' ' => return None,
                _ => 1,
            };
        }
        may_have_escape = true;
        while let Some(block) = bytes.get(at..)?.first_chunk().filter(|block| is_usual_text(block)) {
            at += BLOCK_BYTES + usize::from(block[BLOCK_BYTES - 1] == b'\\');
        }
    }
}

/// How many bytes come before the first quote, backslash or control character.
fn plain_bytes(word: [u8; 8]) -> usize {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    // A byte's top bit tells whether it is below `limit`. Only the first such byte is sure, since it borrows from the next.
    let below = |bytes: u64, limit| bytes.wrapping_sub(each(limit)) & !bytes & each(0x80);
    let word = u64::from_le_bytes(word);
    let special = below(word, b' ') | below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1);
    special.trailing_zeros() as usize / 8
}

fn escape_length(after_backslash: &[u8]) -> Option<usize> {
    match after_backslash {
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Some(2),
        [b'u', digits @ ..] => digits.first_chunk::<4>()?.iter().all(u8::is_ascii_hexdigit).then_some(6),
        _ => None,
    }
}

/// Whether the string goes on through the block, with no escapes but `\"`, `\n`, `\r` and `\t`. The last byte only ends an escape.
///
/// JSON in a text has an escape every few bytes, and stopping at each makes a call five times as slow.
fn is_usual_text(block: &[u8; BLOCK_BYTES + 1]) -> bool {
    let is_unusual = |byte: u8, next: u8| {
        let (is_escape, is_quote) = (byte == b'\\', next == b'"');
        let is_usual_escape = is_quote | (next == b'n') | (next == b'r') | (next == b't');
        (byte < b' ') | (is_escape & !is_usual_escape) | (!is_escape & is_quote)
    };
    !(0..BLOCK_BYTES).fold(block[0] == b'"', |found, at| found | is_unusual(block[at], block[at + 1]))
}

pub(super) fn literal(bytes: &[u8], start: usize) -> Option<usize> {
    let rest = bytes.get(start..)?;
    let word = ["true", "false", "null"].into_iter().find(|word| rest.starts_with(word.as_bytes()))?;
    Some(start + word.len())
}

pub(super) fn number(bytes: &[u8], start: usize) -> Option<usize> {
    let after = |at: usize, any_of: &[u8]| bytes.get(at).filter(|byte| any_of.contains(byte)).map(|_| at + 1);
    let digits = |at: usize| {
        let count = bytes.get(at..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(at + count)
    };
    let first_digit = after(start, b"-").unwrap_or(start);
    let integer_end = after(first_digit, b"0").or_else(|| digits(first_digit))?;
    let fraction_end = after(integer_end, b".").map_or(Some(integer_end), digits)?;
    after(fraction_end, b"eE").map_or(Some(fraction_end), |at| digits(after(at, b"+-").unwrap_or(at)))
}

//! Where a piece of a text ends: between items or lines if it can, and always between characters.

use std::ops::Range;

use crate::{json, tokens};

/// The end of the piece that starts at `start` and has at most `limit` tokens, though never less than a character.
///
/// `json` is where the text holds JSON, if it does.
pub(crate) fn end(text: &str, json: Option<&Range<usize>>, start: usize, limit: usize) -> usize {
    let shortest = text.ceil_char_boundary(start + 1);
    let mut longest = start + tokens::prefix_length(&text[start..], limit);
    loop {
        if longest <= shortest {
            return shortest;
        }
        let room = start..longest;
        let end = (longest == text.len())
            .then_some(longest)
            .or_else(|| after_item(text, json?, &room))
            .or_else(|| after_line(text, &room))
            .or_else(|| after_word(text, &room))
            .unwrap_or(longest);
        // The parts of a text can have fewer tokens than the whole.
        if tokens::count(&text[start..end]) <= limit {
            return end;
        }
        longest = text.floor_char_boundary(start + (end - start) * 9 / 10);
    }
}

/// After the last of the outermost separators in the second half of `room`.
fn after_item(text: &str, json: &Range<usize>, room: &Range<usize>) -> Option<usize> {
    let earliest = room.start.midpoint(room.end);
    let (mut depth, mut best, mut follows_comma) = (0_usize, None, false);
    let scanned = text.get(json.start..room.end.min(json.end))?;
    for (end, (byte, is_outside)) in (json.start + 1..).zip(json::scan(scanned)) {
        if !byte.is_ascii_whitespace() {
            follows_comma = byte == b',';
        }
        match byte {
            _ if !is_outside => continue,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        // Where a line break follows a comma, the cut goes after both.
        let ends_item = match byte {
            b',' => !text[end..].starts_with(['\r', '\n']),
            b'\n' => depth == 0 || follows_comma,
            _ => false,
        };
        if ends_item && end > earliest && best.is_none_or(|(least, _)| depth <= least) {
            best = Some((depth, end));
        }
    }
    best.map(|(_, end)| end)
}

/// After the last whole line, unless the next is too long for a piece of its own and must be cut anyway.
fn after_line(text: &str, room: &Range<usize>) -> Option<usize> {
    let end = room.start + text[room.clone()].rfind('\n')? + 1;
    let next_room = &text[end..text.floor_char_boundary(end + room.len())];
    (end > room.start.midpoint(room.end) || next_room.contains('\n') || text.len() - end <= room.len())
        .then_some(end)
}

fn after_word(text: &str, room: &Range<usize>) -> Option<usize> {
    let end = room.start + text[room.clone()].rfind(' ')? + 1;
    (end > room.start.midpoint(room.end)).then_some(end)
}

//! Entry points for a fuzzer. No part of the API.

use super::events::{Bookmark, EventParser, ServerEvent};

/// Parses `bytes` as an event stream.
///
/// # Panics
/// If how the stream is cut makes a difference.
pub fn events(bytes: &[u8]) {
    for max_bytes in [6, 1 << 20] {
        let whole = parse_in_pieces(bytes, bytes.len(), max_bytes);
        for piece_bytes in [1, 2, 3, 7] {
            assert_eq!(parse_in_pieces(bytes, piece_bytes, max_bytes), whole);
        }
    }
}

pub(super) fn parse_in_pieces(
    bytes: &[u8],
    piece_bytes: usize,
    max_bytes: usize,
) -> (Vec<ServerEvent>, Bookmark) {
    let mut parser = EventParser::new(max_bytes, Bookmark::default());
    bytes.chunks(piece_bytes.max(1)).for_each(|piece| parser.feed(piece));
    (std::iter::from_fn(|| parser.pop()).collect(), parser.bookmark)
}

//! Counting no more tokens than an answer needs.

pub(crate) use mullion_surface::count_tokens as count;

/// A longer text's tokens are estimated from samples.
const MAX_COUNTED_BYTES: usize = SAMPLES * SAMPLE_BYTES;
const SAMPLES: usize = 64;
const SAMPLE_BYTES: usize = 16 << 10;

/// The length of a beginning of `text` that has about as many as `limit` tokens.
pub(crate) fn prefix_length(text: &str, limit: usize) -> usize {
    let (mut end, mut left) = (0_usize, limit);
    loop {
        // No token is shorter than a byte, so this many bytes always fit.
        let next = text.floor_char_boundary(end.saturating_add(left));
        if next == end || next == text.len() {
            return next;
        }
        left = left.saturating_sub(count(&text[end..next]));
        end = next;
    }
}

/// Whether `text` has at most `limit` tokens.
pub(crate) fn fits(text: &str, limit: usize) -> bool {
    let length = prefix_length(text, limit);
    // Counting in parts gives a few too many, so a near miss is counted whole.
    length == text.len() || (text.len() - length < length / 4 && count(text) <= limit)
}

/// The tokens of `text`: exactly up to a mebibyte, and from samples beyond.
pub(crate) fn estimate(text: &str) -> usize {
    if text.len() <= MAX_COUNTED_BYTES {
        return count(text);
    }
    let stride = text.len() / SAMPLES;
    let sample =
        |start| &text[text.floor_char_boundary(start)..text.floor_char_boundary(start + SAMPLE_BYTES)];
    let sampled: usize = (0..SAMPLES).map(|number| count(sample(number * stride))).sum();
    (sampled as u64 * stride as u64 / SAMPLE_BYTES as u64) as usize
}

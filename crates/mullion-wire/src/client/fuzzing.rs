//! Entry points for a fuzzer. No part of the API.

use super::transport::events::assert_chunking_is_irrelevant;

/// Parses `bytes` as an event stream.
///
/// # Panics
/// If how the stream is cut makes a difference.
pub fn events(bytes: &[u8]) {
    assert_chunking_is_irrelevant(bytes);
}

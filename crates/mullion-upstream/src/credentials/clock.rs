//! The time, as stored records and links hold it.

/// Seconds since 1970.
pub(super) fn unix_time() -> u64 {
    jiff::Timestamp::now().as_second().unsigned_abs()
}

//! Who shares an instance.

/// Who shares one process or session of an upstream. The stricter compares greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Isolation {
    /// Everyone.
    Shared,
    /// The callers of one tenant.
    #[default]
    Tenant,
    /// Nobody: each caller has its own.
    Caller,
}

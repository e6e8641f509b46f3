//! An answer to a question of access, with its reason.

use std::fmt;

use crate::settings::Requirement;

/// An answer that borrows its reason from a snapshot, so that deciding a whole list allocates nothing.
#[derive(Clone, Copy)]
pub(crate) enum Verdict<'a> {
    Roles(mullion_access::Decision<'a>),
    Builtin {
        requirement: Requirement,
        is_met: bool,
        why: Option<mullion_access::Decision<'a>>,
    },
    Open,
    Filtered {
        by_request: bool,
    },
    NotAdmitted,
    /// A guard cannot check it, and so withholds it.
    #[cfg(feature = "guards")]
    Guarded {
        guard: &'a mullion_guard::Guard,
        why: &'a str,
    },
}

impl<'a> Verdict<'a> {
    /// The policy's part in it, if it had one.
    pub fn by_policy(&self) -> Option<mullion_access::Decision<'a>> {
        match *self {
            Self::Roles(decision) => Some(decision),
            Self::Builtin { why, .. } => why,
            _ => None,
        }
    }

    pub fn is_offered(&self) -> bool {
        match self {
            Self::Roles(decision) => decision.is_offered(),
            Self::Builtin { is_met, .. } => *is_met,
            Self::Open => true,
            Self::Filtered { .. } | Self::NotAdmitted => false,
            #[cfg(feature = "guards")]
            Self::Guarded { .. } => false,
        }
    }
}

impl fmt::Display for Verdict<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Roles(decision) => decision.fmt(formatter),
            Self::Builtin { requirement, why: None, .. } => write!(formatter, "a built-in for {requirement}"),
            Self::Builtin { requirement, why: Some(why), .. } => {
                write!(formatter, "a built-in for {requirement}: {why}")
            }
            #[cfg(feature = "guards")]
            Self::Guarded { guard, why } => write!(formatter, "a guard withholds it, since {why}: {guard}"),
            Self::Open => formatter.write_str("the registry is served to every caller"),
            Self::Filtered { by_request: false } => formatter.write_str("the endpoint's tag filter hides it"),
            Self::Filtered { by_request: true } => formatter.write_str("the request's tag filter hides it"),
            Self::NotAdmitted => formatter.write_str("the host's authorizer does not admit its name"),
        }
    }
}

/// The verdict on one request. It is made once, and travels with the request to the audit log.
pub(crate) struct Decision {
    is_allowed: bool,
    reason: String,
}

impl Decision {
    /// For a request that names nothing that could be allowed.
    pub fn refused(reason: impl Into<String>) -> Self {
        Self { is_allowed: false, reason: reason.into() }
    }

    pub fn is_allowed(&self) -> bool {
        self.is_allowed
    }

    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl From<Verdict<'_>> for Decision {
    fn from(verdict: Verdict<'_>) -> Self {
        // Sized for the usual reason, which would otherwise be moved three times as it is written.
        let mut reason = String::with_capacity(64);
        let _ = fmt::Write::write_fmt(&mut reason, format_args!("{verdict}"));
        Self { is_allowed: verdict.is_offered(), reason }
    }
}

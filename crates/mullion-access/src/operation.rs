//! What can be done to a tree.

use std::fmt;
use std::ops::{BitAnd, BitOr};
use std::str::FromStr;

use crate::names::{NameError, serde_as_text};

/// One thing that a rule allows or denies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// Get a key's value.
    Read,
    /// Put a value, or compare and swap it.
    Write,
    /// Delete a key.
    Delete,
    /// List keys and values.
    Scan,
    /// Call an action.
    Call,
    /// Change apps, groups, bindings, rules and keys.
    Admin,
    /// Read all that an admin can, and change nothing.
    Audit,
}

impl Operation {
    const EACH: [Self; 7] =
        [Self::Read, Self::Write, Self::Delete, Self::Scan, Self::Call, Self::Admin, Self::Audit];

    /// The lower-case name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Delete => "delete",
            Self::Scan => "scan",
            Self::Call => "call",
            Self::Admin => "admin",
            Self::Audit => "audit",
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Operation {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let found = Self::EACH.into_iter().find(|each| each.as_str().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| {
            NameError::new("operation", text, "expected read, write, delete, scan, call, admin or audit")
        })
    }
}

serde_as_text!(Operation);

/// A set of operations, written `read,scan`, `all` or `none`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Operations(u8);

impl Operations {
    /// No operation.
    pub const NONE: Self = Self(0);
    /// Read, write, delete and scan.
    pub const DATA: Self = Self(0b1111);
    /// Every operation.
    pub const ALL: Self = Self(0b111_1111);

    /// Whether the set is empty.
    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// Whether every one of `other` is in the set.
    pub fn contains(self, other: impl Into<Self>) -> bool {
        let other = other.into();
        self & other == other
    }

    /// The operations in the set.
    pub fn iter(self) -> impl Iterator<Item = Operation> {
        Operation::EACH.into_iter().filter(move |each| self.contains(*each))
    }
}

impl From<Operation> for Operations {
    fn from(operation: Operation) -> Self {
        Self(1 << operation as u8)
    }
}

impl<const N: usize> From<[Operation; N]> for Operations {
    fn from(operations: [Operation; N]) -> Self {
        operations.into_iter().collect()
    }
}

impl FromIterator<Operation> for Operations {
    fn from_iter<I: IntoIterator<Item = Operation>>(operations: I) -> Self {
        operations.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}

impl<T: Into<Operations>> BitOr<T> for Operations {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl BitAnd for Operations {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl fmt::Display for Operations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ALL => f.pad("all"),
            Self::NONE => f.pad("none"),
            some => f.pad(&some.iter().map(Operation::as_str).collect::<Vec<_>>().join(",")),
        }
    }
}

impl fmt::Debug for Operations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Operations {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        match text.trim().to_ascii_lowercase().as_str() {
            "all" | "*" => Ok(Self::ALL),
            "none" => Ok(Self::NONE),
            list => list.split(',').map(Operation::from_str).collect(),
        }
    }
}

serde_as_text!(Operations);

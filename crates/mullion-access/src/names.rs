//! Validated names. Each is cheap to clone, and is written and read as plain text.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

/// Text that is not a valid name of its kind.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a valid {kind}: {why}")]
pub struct NameError {
    kind: &'static str,
    text: String,
    why: &'static str,
}

impl NameError {
    pub(crate) fn new(kind: &'static str, text: &str, why: &'static str) -> Self {
        Self { kind, text: text.chars().take(80).collect(), why }
    }
}

/// Gives a type with `Display` and `FromStr` the same text in serde.
macro_rules! serde_as_text {
    ($name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text: String = serde::Deserialize::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The name as it is written.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        serde_as_text!($name);
    };
}

/// What every free-form name must satisfy to be shown on one line and told from its neighbours.
pub(crate) fn check_label(kind: &'static str, text: &str) -> Result<(), NameError> {
    let why = if text.is_empty() {
        "it is empty"
    } else if text.len() > 512 {
        "it is longer than 512 bytes"
    } else if text.contains(char::is_control) {
        "it holds a control character"
    } else if text.trim() != text {
        "it starts or ends with a space"
    } else {
        return Ok(());
    };
    Err(NameError::new(kind, text, why))
}

name! {
    /// An app's name: at most 32 lower-case letters, digits and hyphens, starting with a letter.
    Slug
}

impl Slug {
    /// The slug of Mullion's own built-in tools, which no app can have.
    pub fn mullion() -> Self {
        Self("mullion".into())
    }
}

impl FromStr for Slug {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let why = if !text.starts_with(|c: char| c.is_ascii_lowercase()) {
            "it must start with a lower-case letter"
        } else if !text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-') {
            "it may hold only lower-case letters, digits and hyphens"
        } else if text.len() > 32 {
            "it is longer than 32 characters"
        } else {
            return Ok(Self(text.into()));
        };
        Err(NameError::new("slug", text, why))
    }
}

name! {
    /// A tenant's name. A caller with no tenant has the tenant `default`.
    Tenant
}

impl Default for Tenant {
    fn default() -> Self {
        static DEFAULT: LazyLock<Tenant> = LazyLock::new(|| Tenant("default".into()));
        DEFAULT.clone()
    }
}

impl FromStr for Tenant {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        check_label("tenant", text).map(|()| Self(text.into()))
    }
}

name! {
    /// A user id, a group written `group:NAME`, or `*` for everyone.
    Principal
}

const GROUP: &str = "group:";
const EVERYONE: &str = "*";

impl Principal {
    /// The user with this id. An id that could be read as a group is refused.
    pub fn user(id: &str) -> Result<Self, NameError> {
        check_label("user id", id)?;
        if id == EVERYONE {
            return Err(NameError::new("user id", id, "it stands for everyone"));
        }
        if id.get(..GROUP.len()).is_some_and(|start| start.eq_ignore_ascii_case(GROUP)) {
            return Err(NameError::new("user id", id, "\"group:\", in lower case, is how a group starts"));
        }
        Ok(Self(id.into()))
    }

    /// The user `local`: whoever runs a program that has no users of its own.
    pub fn local() -> Self {
        Self("local".into())
    }

    /// Every caller. Only a deny can be for everyone: a binding, membership or allow with it gives nothing.
    pub fn everyone() -> Self {
        static ONE: LazyLock<Principal> = LazyLock::new(|| Principal(EVERYONE.into()));
        ONE.clone()
    }

    /// Whether this is [`everyone`](Self::everyone).
    pub fn is_everyone(&self) -> bool {
        self.as_str() == EVERYONE
    }

    /// Whether this is one user.
    pub fn is_user(&self) -> bool {
        !self.is_group() && !self.is_everyone()
    }

    /// The group with this name, which is given without `group:`.
    pub fn group(name: &str) -> Result<Self, NameError> {
        check_label("group name", name).map(|()| Self(format!("{GROUP}{name}").into()))
    }

    /// The group that a person means by `text`, with or without `group:`.
    pub fn typed_group(text: &str) -> Result<Self, NameError> {
        Self::group(text.strip_prefix(GROUP).unwrap_or(text))
    }

    /// The group's name without `group:`, or `None` for a user.
    pub fn group_name(&self) -> Option<&str> {
        self.0.strip_prefix(GROUP)
    }

    /// Whether this is a group.
    pub fn is_group(&self) -> bool {
        self.group_name().is_some()
    }
}

impl FromStr for Principal {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        match text.strip_prefix(GROUP) {
            Some(name) => Self::group(name),
            None if text == EVERYONE => Ok(Self::everyone()),
            None => Self::user(text),
        }
    }
}

/// On whose right something was set. A tenant's admin cannot undo what was set on the cluster's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    /// The configuration's, the operator's or a cluster admin's, also when they act within one tenant.
    #[default]
    Cluster,
    /// That of a tenant's own admin.
    Tenant,
}

impl Authority {
    /// Whether it may change or remove what was set on the authority `set_by`.
    pub fn may_undo(self, set_by: Self) -> bool {
        self == Self::Cluster || set_by == Self::Tenant
    }
}

/// Where a membership, binding, rule or install counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// In every tenant.
    #[default]
    Cluster,
    /// In this tenant alone.
    Tenant(Tenant),
}

impl Reach {
    /// The one tenant, or `None` for the cluster.
    pub fn tenant(&self) -> Option<&Tenant> {
        match self {
            Self::Cluster => None,
            Self::Tenant(tenant) => Some(tenant),
        }
    }

    /// Whether it counts in `tenant`.
    pub fn includes(&self, tenant: &Tenant) -> bool {
        self.tenant().is_none_or(|own| own == tenant)
    }

    /// Whether all of `other` lies within it: what an admin of this reach may change.
    pub fn covers(&self, other: &Reach) -> bool {
        *self == Self::Cluster || self == other
    }
}

impl From<Option<Tenant>> for Reach {
    fn from(tenant: Option<Tenant>) -> Self {
        tenant.map_or(Self::Cluster, Self::Tenant)
    }
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster => f.write_str("cluster"),
            Self::Tenant(tenant) => write!(f, "tenant:{tenant}"),
        }
    }
}

impl FromStr for Reach {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        match text.strip_prefix("tenant:") {
            Some(tenant) => tenant.parse().map(Self::Tenant),
            None if text == "cluster" => Ok(Self::Cluster),
            None => Err(NameError::new("reach", text, "expected \"cluster\" or \"tenant:NAME\"")),
        }
    }
}

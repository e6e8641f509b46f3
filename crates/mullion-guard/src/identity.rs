//! What a condition can take from the caller.

use std::fmt;
use std::str::FromStr;

use serde_json::{Map, Value};

use crate::values::serde_as_text;

use crate::ConditionError;

/// Who is calling.
#[derive(Debug, Clone, Copy)]
pub struct Identity<'a> {
    user: &'a str,
    tenant: &'a str,
    claims: Option<&'a Map<String, Value>>,
}

impl<'a> Identity<'a> {
    /// A caller with no claims.
    pub fn new(user: &'a str, tenant: &'a str) -> Self {
        Self { user, tenant, claims: None }
    }

    /// Adds the claims of the caller's token.
    #[must_use]
    pub fn with_claims(self, claims: Option<&'a Map<String, Value>>) -> Self {
        Self { claims, ..self }
    }

    /// `None` for a claim that the caller lacks, or that is empty.
    pub(crate) fn get(&self, part: &IdentityPart) -> Option<Value> {
        match part {
            IdentityPart::User => Some(self.user.into()),
            IdentityPart::Tenant => Some(self.tenant.into()),
            IdentityPart::Claim(name) => {
                let (claims, mut path) = (self.claims?, name.split('.'));
                let nested = || {
                    path.next()
                        .and_then(|first| path.try_fold(claims.get(first)?, |value, key| value.get(key)))
                };
                let is_empty = |value: &Value| {
                    value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)
                };
                claims.get(name).or_else(nested).filter(|value| !is_empty(value)).cloned()
            }
        }
    }
}

/// A part of a caller's identity, written `user`, `tenant` or `claim:NAME`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum IdentityPart {
    /// Its user id.
    User,
    /// The tenant that it acts in.
    Tenant,
    /// A claim of its token. Dots lead into nested claims.
    Claim(String),
}

impl FromStr for IdentityPart {
    type Err = ConditionError;

    fn from_str(text: &str) -> Result<Self, ConditionError> {
        match (text, text.strip_prefix("claim:")) {
            ("user", _) => Ok(Self::User),
            ("tenant", _) => Ok(Self::Tenant),
            (_, Some(name)) if !name.is_empty() => Ok(Self::Claim(name.to_owned())),
            _ => Err(ConditionError(format!(
                r#"{text:?} is no part of a caller: write "user", "tenant" or "claim:NAME""#
            ))),
        }
    }
}

impl fmt::Display for IdentityPart {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => formatter.write_str("user"),
            Self::Tenant => formatter.write_str("tenant"),
            Self::Claim(name) => write!(formatter, "claim:{name}"),
        }
    }
}

serde_as_text!(IdentityPart);

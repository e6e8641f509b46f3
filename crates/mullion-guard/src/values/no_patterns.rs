//! Without the feature `patterns`, no `hosts` or `matches` condition can be made.

use std::fmt;
use std::str::FromStr;

use crate::ConditionError;

macro_rules! unavailable {
    ($name:ident, $condition:literal) => {
        #[doc = concat!("The value of `", $condition, "`, which needs the cargo feature `guard-patterns`.")]
        #[derive(Debug, Clone, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {}

        impl FromStr for $name {
            type Err = ConditionError;

            fn from_str(_: &str) -> Result<Self, ConditionError> {
                Err(ConditionError(format!("`{}` needs the cargo feature `guard-patterns`", $condition)))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {}
            }
        }

        super::serde_as_text!($name);
    };
}

unavailable!(HostPattern, "hosts");
unavailable!(WholeMatch, "matches");

impl HostPattern {
    pub(crate) fn any_matches(_: &[Self], _: &str) -> bool {
        false
    }
}

impl WholeMatch {
    pub(crate) fn matches(&self, _: &str) -> bool {
        match *self {}
    }
}

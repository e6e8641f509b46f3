//! What one argument may be.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Number, Value};

use crate::identity::IdentityPart;
use crate::values::{Decimal, Folder, HostPattern, WholeMatch, equals, folded, listed, text};

/// What one argument may be. All its parts must hold and, for a list, hold of each item.
///
/// It is displayed as what follows "must be".
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Condition {
    /// It is one of these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub one_of: Option<Vec<Value>>,
    /// It is none of these, whatever its letter case and surrounding space.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub none_of: Option<Vec<Value>>,
    /// It is a number, and no less.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Number>,
    /// It is a number, and no more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Number>,
    /// It is a string that matches as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matches: Option<WholeMatch>,
    /// It is a path in one of these folders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub under: Option<Vec<Folder>>,
    /// It is a URL on one of these hosts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hosts: Option<Vec<HostPattern>>,
    /// It is this value, which is filled in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed: Option<Value>,
    /// It is this part of the caller's identity, which is filled in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<IdentityPart>,
    /// It is not given.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub absent: bool,
    /// It may be left out. The server's own default is then not checked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// Why a condition makes no sense.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConditionError(pub(crate) String);

impl Condition {
    /// A condition that says nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allows only these values.
    pub fn one_of(self, values: impl IntoIterator<Item: Into<Value>>) -> Self {
        Self { one_of: Some(values.into_iter().map(Into::into).collect()), ..self }
    }

    /// Allows any other value of the same type.
    pub fn none_of(self, values: impl IntoIterator<Item: Into<Value>>) -> Self {
        Self { none_of: Some(values.into_iter().map(Into::into).collect()), ..self }
    }

    /// Allows numbers from this one up.
    pub fn min(self, min: impl Into<Number>) -> Self {
        Self { min: Some(min.into()), ..self }
    }

    /// Allows numbers up to this one.
    pub fn max(self, max: impl Into<Number>) -> Self {
        Self { max: Some(max.into()), ..self }
    }

    /// Allows strings that match as a whole.
    pub fn matches(self, pattern: WholeMatch) -> Self {
        Self { matches: Some(pattern), ..self }
    }

    /// Allows paths in these folders.
    pub fn under(self, folders: impl IntoIterator<Item = Folder>) -> Self {
        Self { under: Some(folders.into_iter().collect()), ..self }
    }

    /// Allows URLs on these hosts.
    pub fn hosts(self, hosts: impl IntoIterator<Item = HostPattern>) -> Self {
        Self { hosts: Some(hosts.into_iter().collect()), ..self }
    }

    /// Fills in this value, and allows no other.
    pub fn fixed(value: impl Into<Value>) -> Self {
        Self { fixed: Some(value.into()), ..Self::default() }
    }

    /// Fills in this part of the caller's identity, and allows no other value.
    pub fn from_caller(part: IdentityPart) -> Self {
        Self { from: Some(part), ..Self::default() }
    }

    /// Refuses the argument, whatever its value.
    pub fn absent() -> Self {
        Self { absent: true, ..Self::default() }
    }

    /// Also allows the argument to be left out.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// Refuses a condition that says nothing, or that nothing could meet.
    pub fn validate(&self) -> Result<(), ConditionError> {
        let is_numeric = self.min.is_some() || self.max.is_some();
        let is_textual = self.matches.is_some() || self.under.is_some() || self.hosts.is_some();
        let has_tests = is_numeric || is_textual || self.one_of.is_some() || self.none_of.is_some();
        let exclusive = [self.fixed.is_some(), self.from.is_some(), self.absent, has_tests];
        let lengths = [
            self.one_of.as_ref().map(Vec::len),
            self.none_of.as_ref().map(Vec::len),
            self.under.as_ref().map(Vec::len),
            self.hosts.as_ref().map(Vec::len),
        ];
        let mut listed = self.one_of.iter().chain(&self.none_of).flatten();
        let why = match exclusive.into_iter().filter(|is_set| *is_set).count() {
            0 => {
                "the condition says nothing: give one_of, none_of, min, max, matches, under, hosts, fixed, from or absent"
            }
            2.. => "`fixed`, `from` and `absent` each stand alone",
            _ if self.optional && !has_tests => "`optional` does not go with `fixed`, `from` or `absent`",
            _ if lengths.contains(&Some(0)) => "a list in a condition cannot be empty",
            _ if listed.any(|value| value.is_array() || value.is_object()) => {
                "`one_of` and `none_of` take strings, numbers and booleans; on a list, each item is tested"
            }
            _ if is_numeric && is_textual => "no value is both a number and a string",
            _ if self
                .min
                .as_ref()
                .zip(self.max.as_ref())
                .is_some_and(|(min, max)| Decimal::of(min) > Decimal::of(max)) =>
            {
                "`min` is above `max`"
            }
            _ => return Ok(()),
        };
        Err(ConditionError(why.to_owned()))
    }

    /// Whether the caller has no say in the argument, so that it is left out of the schema.
    pub(crate) fn is_hidden(&self) -> bool {
        self.fixed.is_some() || self.from.is_some() || self.absent
    }

    /// Whether a single value passes the tests. One of another type does not.
    pub(crate) fn admits(&self, value: &RawValue) -> bool {
        let (text, number) = (text(value), Decimal::parse(value.get()));
        let as_text = |test: &dyn Fn(&str) -> bool| text.as_deref().is_some_and(test);
        let compared = |bound: &Number| Some(number.as_ref()?.cmp(&Decimal::of(bound)?));
        self.one_of.as_ref().is_none_or(|allowed| allowed.iter().any(|allowed| equals(value, allowed)))
            && self.none_of.as_ref().is_none_or(|refused| is_none_of(value, refused))
            && self.min.as_ref().is_none_or(|min| compared(min).is_some_and(std::cmp::Ordering::is_ge))
            && self.max.as_ref().is_none_or(|max| compared(max).is_some_and(std::cmp::Ordering::is_le))
            && self.matches.as_ref().is_none_or(|pattern| as_text(&|text| pattern.matches(text)))
            && self
                .under
                .as_ref()
                .is_none_or(|folders| as_text(&|path| folders.iter().any(|it| it.contains(path))))
            && self.hosts.as_ref().is_none_or(|hosts| as_text(&|url| HostPattern::any_matches(hosts, url)))
    }
}

fn is_none_of(value: &RawValue, refused: &[Value]) -> bool {
    if let Some(given) = text(value) {
        let given = folded(&given);
        // A server may read `"0"` as the number.
        let is_it = |it: &Value| given == it.as_str().map_or_else(|| it.to_string(), folded);
        return refused.iter().any(Value::is_string) && !refused.iter().any(is_it);
    }
    let is_number = Decimal::parse(value.get()).is_some();
    let has_its_type = |it: &Value| {
        if is_number { it.is_number() } else { it.is_boolean() && matches!(value.get(), "true" | "false") }
    };
    refused.iter().any(has_its_type) && !refused.iter().any(|it| equals(value, it) || it == value.get())
}

impl fmt::Display for Condition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bounds = match (&self.min, &self.max) {
            (Some(min), Some(max)) => Some(format!("a number from {min} to {max}")),
            (Some(min), None) => Some(format!("a number, at least {min}")),
            (None, Some(max)) => Some(format!("a number, at most {max}")),
            (None, None) => None,
        };
        let parts = [
            self.absent.then(|| "left out".to_owned()),
            self.fixed.as_ref().map(ToString::to_string),
            self.from.as_ref().map(|part| format!("the caller's own {part}")),
            self.one_of.as_ref().map(|values| format!("one of {}", listed(values, ", "))),
            bounds,
            self.under
                .as_ref()
                .map(|folders| format!("an absolute path under {}, with no `..`", listed(folders, " or "))),
            self.hosts.as_ref().map(|hosts| format!("an http or https URL on {}", listed(hosts, " or "))),
            self.matches.as_ref().map(|pattern| format!("a string that matches `{pattern}` as a whole")),
            self.none_of.as_ref().map(|values| format!("none of {}", listed(values, ", "))),
        ];
        formatter.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", and "))
    }
}

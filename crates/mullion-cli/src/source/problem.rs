//! One thing that is wrong in a file.

use std::fmt::Display;
use std::ops::Range;

use mullion::closest;

/// The keys and array positions that lead to a value.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct KeyPath(Vec<String>);

impl KeyPath {
    pub const ROOT: Self = Self(Vec::new());

    pub fn of(key: &str) -> Self {
        Self::ROOT.join(key)
    }

    pub fn join(&self, step: impl Display) -> Self {
        Self(self.0.iter().cloned().chain([step.to_string()]).collect())
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.split_last().map(|(_, parent)| Self(parent.to_vec()))
    }

    pub fn steps(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

#[derive(Debug, Clone)]
pub(super) enum Place {
    Span(Option<Range<usize>>),
    Key(KeyPath),
    Value(KeyPath),
}

/// Its message never holds a value that came from a variable, or that may be secret.
#[derive(Debug, Clone)]
pub(crate) struct Problem {
    pub(super) place: Place,
    pub(super) message: String,
    pub(super) help: Option<String>,
}

impl Problem {
    fn new(place: Place, message: impl Display) -> Self {
        Self { place, message: message.to_string(), help: None }
    }

    pub fn at_span(span: Option<Range<usize>>, message: impl Display) -> Self {
        Self::new(Place::Span(span), message)
    }

    pub fn at_key(path: &KeyPath, message: impl Display) -> Self {
        Self::new(Place::Key(path.clone()), message)
    }

    pub fn at_value(path: &KeyPath, message: impl Display) -> Self {
        Self::new(Place::Value(path.clone()), message)
    }

    pub fn moved_to(self, value: &KeyPath) -> Self {
        Self { place: Place::Value(value.clone()), ..self }
    }

    pub fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    /// Suggests the candidate that is closest to `given` or, if none is close, says `otherwise`.
    pub fn suggest<'a>(
        self,
        given: &str,
        candidates: impl IntoIterator<Item = &'a str>,
        otherwise: impl Display,
    ) -> Self {
        match closest(given, candidates) {
            Some(candidate) => self.help(format!("did you mean `{candidate}`?")),
            None => self.help(otherwise),
        }
    }

    /// Rewords a deserializer's message, and takes out the value that it quotes.
    pub fn from_serde(span: Option<Range<usize>>, message: &str) -> Self {
        let unknown = |what| message.strip_prefix(what)?.rsplit_once("`, expected ");
        let choices = |expected: &'_ str| -> Vec<String> {
            expected.split('`').skip(1).step_by(2).map(str::to_owned).collect()
        };
        if let Some((key, expected)) = unknown("unknown field `") {
            return Self::at_span(span, format!("unknown key `{key}`")).suggest(
                key,
                choices(expected).iter().map(String::as_str),
                format!("expected {expected}"),
            );
        }
        if let Some((value, expected)) = unknown("unknown variant `") {
            let problem = Self::at_span(span, format!("expected {expected}"));
            return match closest(value, choices(expected).iter().map(String::as_str)) {
                Some(choice) => problem.help(format!("did you mean `{choice}`?")),
                None => problem,
            };
        }
        let message = if let Some((_, expected)) = message.rsplit_once(", expected ")
            && message.starts_with("invalid ")
        {
            format!("expected {}", in_plain_words(expected))
        } else if let Some((_, why)) = message.rsplit_once("\" is not a valid ") {
            format!("this is not a valid {why}")
        } else {
            message.replace("missing field", "missing key")
        };
        Self::at_span(span, message)
    }
}

fn in_plain_words(expected: &str) -> &str {
    match expected {
        "a sequence" => "a list in square brackets",
        "a map" => "a table",
        "a boolean" => "true or false",
        "path string" => "a path",
        "usize" | "u64" | "u32" => "a whole number that is not negative",
        _ if expected.starts_with("a nonzero") => "a whole number above zero",
        _ if expected.starts_with("struct ") => "a table",
        _ => expected,
    }
}

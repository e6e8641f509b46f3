//! Text with environment variables in it.

use std::fmt;
use std::path::PathBuf;

/// Looks a variable up. Tests pass their own.
pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// This process's environment.
pub(crate) fn process_environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Displayed in the config file's syntax.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Template(Vec<Segment>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Segment {
    Text(String),
    Variable { name: String, default: Option<String> },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TemplateError {
    #[error("the variable `{0}` is not set")]
    Unset(String),
    #[error("this `${{` does not start a variable")]
    Malformed,
    #[error("`${{{0}}}` works only in an app's `args`, `env`, `cwd`, `url` and `headers`")]
    Misplaced(String),
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, String),
}

/// A part of a string in the config file.
pub(crate) enum Token<'a> {
    Text(String),
    /// What stands between `${` and `}`.
    Reference(&'a str),
}

/// Reads the config file's syntax, in which each `$$` before a `{` stands for one `$`.
pub(crate) fn tokens(mut text: &str) -> Result<Vec<Token<'_>>, TemplateError> {
    let mut tokens = Vec::new();
    while let Some((before, after)) = text.split_once("${") {
        let plain = before.trim_end_matches('$');
        let dollars = before.len() - plain.len() + 1;
        tokens.push(Token::Text(plain.to_owned() + &"$".repeat(dollars / 2)));
        if dollars.is_multiple_of(2) {
            tokens.push(Token::Text("{".to_owned()));
            text = after;
        } else {
            let (reference, rest) = after.split_once('}').ok_or(TemplateError::Malformed)?;
            tokens.push(Token::Reference(reference));
            text = rest;
        }
    }
    tokens.push(Token::Text(text.to_owned()));
    Ok(tokens)
}

impl TemplateError {
    pub fn help(&self) -> String {
        match self {
            Self::Unset(name) => format!("set it, or give it a default: `${{{name}:-value}}`"),
            Self::Malformed => {
                "write `${NAME}`, `${NAME:-default}` or `${file:PATH}`; for a literal `${`, write `$${`"
                    .into()
            }
            Self::Misplaced(name) => format!("for the environment variable, write `${{env:{name}}}`"),
            Self::Unreadable(..) => "a relative path starts from this file's folder".into(),
        }
    }
}

impl Segment {
    /// The variable that the text between `${` and `}` names.
    pub fn variable(reference: &str) -> Option<Self> {
        let (name, default) = match reference.split_once(":-") {
            Some((_, default)) if default.contains("${") => return None,
            Some((name, default)) => (name, Some(default.to_owned())),
            None => (reference, None),
        };
        let name = name.strip_prefix("env:").unwrap_or(name);
        is_variable_name(name).then(|| Self::Variable { name: name.to_owned(), default })
    }

    /// As in a shell, a default also stands in for an empty value.
    pub fn expand(&self, environment: Environment<'_>) -> Result<String, TemplateError> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Variable { name, default: None } => {
                environment(name).ok_or_else(|| TemplateError::Unset(name.clone()))
            }
            Self::Variable { name, default: Some(default) } => {
                Ok(environment(name).filter(|value| !value.is_empty()).unwrap_or_else(|| default.clone()))
            }
        }
    }
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Template {
    pub fn text(text: impl Into<String>) -> Self {
        Self(vec![Segment::Text(text.into())])
    }

    /// Reads text that has variables alone, as [`fmt::Display`] writes it.
    pub fn parse(text: &str) -> Result<Self, TemplateError> {
        let segment = |token| match token {
            Token::Text(text) => Ok(Segment::Text(text)),
            Token::Reference(reference) => Segment::variable(reference).ok_or(TemplateError::Malformed),
        };
        tokens(text)?.into_iter().map(segment).collect()
    }

    pub fn push(&mut self, segment: Segment) {
        match segment {
            Segment::Text(text) => self.push_text(&text),
            variable => self.0.push(variable),
        }
    }

    pub fn push_text(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Segment::Text(last)) => last.push_str(text),
            _ if text.is_empty() => {}
            _ => self.0.push(Segment::Text(text.to_owned())),
        }
    }

    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    /// The text, if there is no variable in it.
    pub fn as_text(&self) -> Option<&str> {
        match self.segments() {
            [] => Some(""),
            [Segment::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// Fills the variables in.
    pub fn expand(&self, environment: Environment<'_>) -> Result<String, TemplateError> {
        self.0.iter().map(|segment| segment.expand(environment)).collect()
    }
}

impl FromIterator<Segment> for Template {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        let mut template = Self::default();
        segments.into_iter().for_each(|segment| template.push(segment));
        template
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let double_final_dollars = |f: &mut fmt::Formatter<'_>, text: &str| {
            write!(f, "{text}{}", "$".repeat(text.len() - text.trim_end_matches('$').len()))
        };
        let mut segments = self.0.iter().peekable();
        while let Some(segment) = segments.next() {
            match segment {
                Segment::Text(text) => {
                    let mut rest = text.as_str();
                    while let Some((before, after)) = rest.split_once('{') {
                        double_final_dollars(f, before)?;
                        f.write_str("{")?;
                        rest = after;
                    }
                    if segments.peek().is_some() {
                        double_final_dollars(f, rest)?
                    } else {
                        f.write_str(rest)?
                    }
                }
                // Alone, these names are placeholders.
                Segment::Variable { name, default: None }
                    if ["tenant", "user", "data"].contains(&name.as_str()) =>
                {
                    write!(f, "${{env:{name}}}")?;
                }
                Segment::Variable { name, default: None } => write!(f, "${{{name}}}")?,
                Segment::Variable { name, default: Some(default) } => write!(f, "${{{name}:-{default}}}")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(text: &str) -> Result<String, TemplateError> {
        let template = Template::parse(text)?;
        assert_eq!(
            Template::parse(&template.to_string()).as_ref(),
            Ok(&template),
            "{text} is rewritten wrongly"
        );
        template.expand(&|name| match name {
            "A" => Some("a".into()),
            "EMPTY" => Some(String::new()),
            "NESTED" => Some("${A}".into()),
            _ => None,
        })
    }

    #[test]
    fn every_spelling_expands() {
        for (text, expected) in [
            ("${A}/${env:A}", "a/a"),
            ("${A:-x} ${B:-x:-y} ${env:B:-} ${EMPTY:-z}${EMPTY}", "a x:-y  z"),
            ("$${A} $$${A} $$$${A}", "${A} $a $${A}"),
            ("$A pa$$word {} $", "$A pa$$word {} $"),
            ("${NESTED}", "${A}"),
        ] {
            assert_eq!(expand(text).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn what_cannot_expand_is_an_error() {
        assert_eq!(expand("x${B}"), Err(TemplateError::Unset("B".into())));
        for text in ["${A", "${}", "${1}", "${A B}", "${input:a}", "${B:-${A}}"] {
            assert_eq!(expand(text), Err(TemplateError::Malformed), "{text}");
        }
    }
}

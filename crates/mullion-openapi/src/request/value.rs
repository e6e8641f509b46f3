//! An argument as text, in each of the specification's styles. Numbers keep their digits.

use std::borrow::Cow;

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::value::RawValue;

use crate::operation::style::{Serialization, Style};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// With `allowReserved`: just what would end the value, or be decoded to something else.
const ENDS_VALUE: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'%').add(b'&').add(b'+').add(b';');
const ENDS_COOKIE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b',').add(b';').add(b'\\');

/// Each value in a `deepObject` repeats the keys that lead to it.
const MAX_NAME_BYTES: usize = 256;

/// In a query or a form, this replaces the request's method on Rails, Laravel and Spring.
pub(super) const METHOD_OVERRIDE: &str = "_method";

/// How text is escaped where it is going.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Escaping {
    Url,
    UrlAllowingReserved,
    Cookie,
    None,
}

/// An argument, opened one level deep. Members and items that are `null` are left out.
pub(super) enum Value<'a> {
    Scalar(Cow<'a, str>),
    List(Vec<&'a RawValue>),
    Object(IndexMap<String, &'a RawValue>),
}

pub(super) fn is_null(json: &RawValue) -> bool {
    json.get() == "null"
}

/// A string's content. Anything else is its JSON.
pub(super) fn text(json: &RawValue) -> Result<Cow<'_, str>, String> {
    match json.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        None => Ok(json.get().into()),
        Some(plain) if !plain.contains('\\') => Ok(plain.into()),
        Some(_) => serde_json::from_str::<String>(json.get()).map(Cow::Owned).map_err(unreadable),
    }
}

fn unreadable(error: serde_json::Error) -> String {
    format!("cannot be read: {error}")
}

impl<'a> Value<'a> {
    pub fn open(json: &'a RawValue) -> Result<Self, String> {
        let mut value = match json.get().as_bytes().first() {
            Some(b'[') => Self::List(serde_json::from_str(json.get()).map_err(unreadable)?),
            Some(b'{') => Self::Object(serde_json::from_str(json.get()).map_err(unreadable)?),
            _ => Self::Scalar(text(json)?),
        };
        match &mut value {
            Self::Scalar(_) => {}
            Self::List(items) => items.retain(|item| !is_null(item)),
            Self::Object(members) => members.retain(|_, member| !is_null(member)),
        }
        Ok(value)
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::List(items) if items.is_empty())
            || matches!(self, Self::Object(all) if all.is_empty())
    }

    /// Its items, or its keys and values, with `delimiter` between them.
    fn join(&self, delimiter: char, explode: bool, escaping: Escaping) -> Result<String, String> {
        let plain = delimiter.to_string();
        let between = if delimiter == ',' { plain.as_str().into() } else { escaping.apply(&plain) };
        let item = |text: &str| match escaping.apply(text) {
            escaped if escaped.contains(&*between) => {
                Err(format!("has {delimiter:?} in an item, which would split it"))
            }
            escaped => Ok(escaped.into_owned()),
        };
        let items: Result<Vec<_>, String> = match self {
            Self::Scalar(text) => return Ok(escaping.apply(text).into_owned()),
            Self::List(items) => items.iter().map(|json| item(&text(json)?)).collect(),
            Self::Object(members) => {
                let link = if explode { "=" } else { &between };
                members.iter().map(|(key, json)| Ok([item(key)?, item(&text(json)?)?].join(link))).collect()
            }
        };
        Ok(items?.join(&between))
    }
}

impl Escaping {
    pub fn apply(self, text: &str) -> Cow<'_, str> {
        match self {
            Self::Url => utf8_percent_encode(text, RESERVED).into(),
            Self::UrlAllowingReserved => utf8_percent_encode(text, ENDS_VALUE).into(),
            Self::Cookie => utf8_percent_encode(text, ENDS_COOKIE).into(),
            Self::None => text.into(),
        }
    }
}

/// The argument as it stands in a path or a header.
pub(super) fn inline(
    name: &str,
    json: &RawValue,
    how: Serialization,
    escaping: Escaping,
) -> Result<String, String> {
    match how.style {
        Style::Delimited(delimiter) => Value::open(json)?.join(delimiter, how.explode, escaping),
        Style::Label => Ok(format!(
            ".{}",
            Value::open(json)?.join(if how.explode { '.' } else { ',' }, how.explode, escaping)?
        )),
        Style::Matrix => {
            let pairs = pairs(name, json, how, escaping)?.into_iter().map(|(name, value)| {
                format!(";{}{}{value}", escaping.apply(&name), if value.is_empty() { "" } else { "=" })
            });
            Ok(pairs.collect())
        }
        Style::DeepObject | Style::Json => Ok(escaping.apply(json.get()).into_owned()),
    }
}

/// The argument as it stands in a query, a cookie or a form: names, each with its escaped value.
pub(super) fn pairs(
    name: &str,
    json: &RawValue,
    how: Serialization,
    escaping: Escaping,
) -> Result<Vec<(String, String)>, String> {
    let pair = |name: &str, json| Ok((name.to_owned(), escaping.apply(&text(json)?).into_owned()));
    let nested = |key: &dyn std::fmt::Display, json| pairs(&format!("{name}[{key}]"), json, how, escaping);
    let flatten = |all: Result<Vec<Vec<_>>, String>| Ok(all?.into_iter().flatten().collect());
    match (how.style, Value::open(json)?) {
        (Style::Json, _) => Ok(vec![(name.to_owned(), escaping.apply(json.get()).into_owned())]),
        (_, value) if value.is_empty() => Ok(Vec::new()),
        (Style::DeepObject, _) if name.len() > MAX_NAME_BYTES => Err("has keys that are too long".to_owned()),
        (Style::DeepObject, Value::Object(members)) => {
            flatten(members.into_iter().map(|(key, json)| nested(&key, json)).collect())
        }
        (Style::DeepObject, Value::List(items)) => {
            flatten(items.into_iter().enumerate().map(|(index, json)| nested(&index, json)).collect())
        }
        (_, Value::List(items)) if how.explode => items.into_iter().map(|json| pair(name, json)).collect(),
        (_, Value::Object(members)) if how.explode => {
            members.into_iter().map(|(key, json)| pair(&key, json)).collect()
        }
        (style, value) => {
            let delimiter = if let Style::Delimited(delimiter) = style { delimiter } else { ',' };
            Ok(vec![(name.to_owned(), value.join(delimiter, false, escaping)?)])
        }
    }
}

/// Appends `name=value` to a query or a form. The value is escaped already.
pub(super) fn append(form: &mut String, name: &str, value: &str) {
    form.extend([if form.is_empty() { "" } else { "&" }, &Escaping::Url.apply(name), "=", value]);
}

/// Refuses a member of an exploded object that would be read as another value.
pub(super) fn check_member(own: &str, member: &str, is_taken: impl Fn(&str) -> bool) -> Result<(), String> {
    let stem = stem(member);
    let is_own = member.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with('['));
    if !is_own && (is_taken(member) || is_taken(stem) || stem == METHOD_OVERRIDE) {
        return Err(format!("has the key `{member}`, which is the name of another value"));
    }
    Ok(())
}

/// Many servers read `owner[]` as `owner`.
pub(super) fn stem(key: &str) -> &str {
    key.split('[').next().unwrap_or_default()
}

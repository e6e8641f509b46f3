//! Reads an entry's members, under any spelling of their names.

use std::time::Duration;

use indexmap::IndexMap;
use mullion::access::Pattern;
use serde_json::{Map, Value};

use super::server::ListString;
use super::variables::Variables;
use crate::config::template::Template;
use crate::source::{KeyPath, Problem};

/// One object of the list. Its methods take [`folded`] names, and read the first of them that has a value.
pub(super) struct Fields<'a> {
    pub at: KeyPath,
    pub members: &'a Map<String, Value>,
    pub variables: &'a Variables<'a>,
}

/// Lower case without separators, so that `serverUrl`, `serverURL` and `server_url` are one.
pub(super) fn folded(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

impl<'a> Fields<'a> {
    pub fn get(&self, names: &[&str]) -> Option<(KeyPath, &'a Value)> {
        let set = || self.members.iter().filter(|(_, value)| !value.is_null() && value.as_str() != Some(""));
        let (key, value) = names.iter().find_map(|name| set().find(|(key, _)| folded(key) == *name))?;
        Some((self.at.join(key), value))
    }

    /// `None` if the value is no object.
    pub fn nested(&self, name: &str) -> Option<Self> {
        let (at, value) = self.get(&[name])?;
        Some(Self { at, members: value.as_object()?, variables: self.variables })
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, Problem> {
        let Some((at, value)) = self.get(&[name]) else { return Ok(None) };
        let flag = value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok());
        flag.map(Some).ok_or_else(|| Problem::at_value(&at, "expected true or false"))
    }

    pub fn duration(&self, names: &[&str], unit_in_seconds: f64) -> Result<Option<Duration>, Problem> {
        let Some((at, value)) = self.get(names) else { return Ok(None) };
        let duration =
            number(value).and_then(|number| Duration::try_from_secs_f64(number * unit_in_seconds).ok());
        let duration =
            duration.ok_or_else(|| Problem::at_value(&at, "expected a length of time, as a number"))?;
        Ok(Some(duration).filter(|duration| !duration.is_zero()))
    }

    /// `value` with its variables found. A number or boolean is taken as text.
    pub fn to_string(&self, at: KeyPath, value: &Value) -> Result<ListString, Problem> {
        let template = match value {
            Value::String(text) => {
                self.variables.template(text).map_err(|why| Problem::at_value(&at, why))?
            }
            other => Template::text(other.to_string()),
        };
        Ok(ListString { template, at })
    }

    pub fn string(&self, names: &[&str]) -> Result<Option<ListString>, Problem> {
        match self.get(names) {
            Some((at, text @ (Value::String(_) | Value::Number(_)))) => self.to_string(at, text).map(Some),
            Some((at, _)) => Err(Problem::at_value(&at, "expected a string")),
            None => Ok(None),
        }
    }

    pub fn items(&self, names: &[&str]) -> Result<Vec<(KeyPath, &'a Value)>, Problem> {
        match self.get(names) {
            Some((at, Value::Array(items))) => {
                Ok(items.iter().zip(0..).map(|(item, i)| (at.join(i), item)).collect())
            }
            Some((at, _)) => Err(Problem::at_value(&at, "expected a list in square brackets")),
            None => Ok(Vec::new()),
        }
    }

    pub fn strings(&self, names: &[&str]) -> Result<Vec<ListString>, Problem> {
        self.items(names)?.into_iter().map(|(at, item)| self.to_string(at, item)).collect()
    }

    /// An object's names, each with its place and its value, which may be null.
    pub fn pairs(&self, names: &[&str]) -> Result<Vec<(&'a String, KeyPath, &'a Value)>, Problem> {
        match self.get(names) {
            Some((at, Value::Object(members))) => {
                Ok(members.iter().map(|(name, value)| (name, at.join(name), value)).collect())
            }
            Some((_, Value::Array(items))) if items.is_empty() => Ok(Vec::new()),
            Some((at, _)) => Err(Problem::at_value(&at, "expected an object of names and values")),
            None => Ok(Vec::new()),
        }
    }

    pub fn table(&self, names: &[&str]) -> Result<IndexMap<String, ListString>, Problem> {
        let set = self.pairs(names)?.into_iter().filter(|(_, _, value)| !value.is_null());
        set.map(|(name, at, value)| Ok((name.clone(), self.to_string(at, value)?))).collect()
    }

    pub fn patterns(&self, names: &[&str]) -> Result<Option<Vec<Pattern>>, Problem> {
        if self.get(names).is_none() {
            return Ok(None);
        }
        let read = |(at, name): (KeyPath, &Value)| {
            let pattern = name.as_str().and_then(|name| name.parse().ok());
            pattern.ok_or_else(|| Problem::at_value(&at, "expected a tool's name, whole or with a final `*`"))
        };
        self.items(names)?.into_iter().map(read).collect::<Result<_, _>>().map(Some)
    }
}

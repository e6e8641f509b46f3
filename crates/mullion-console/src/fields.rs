//! A form whose fields are not known in advance, or that is shown again as it was typed.

use std::fmt::Display;
use std::str::FromStr;

use serde::Deserialize;

use crate::problem::Problem;

#[derive(Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Fields(Vec<(String, String)>);

impl Fields {
    /// Exactly as it was sent, unless it was not.
    pub fn sent(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Without the space around it. One that was not sent is empty.
    pub fn get(&self, name: &str) -> &str {
        self.sent(name).unwrap_or_default().trim()
    }

    /// `None` if it is empty. That often stands for all, so white space alone is refused.
    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Problem> {
        if self.get(name).is_empty() {
            self.require_empty(name)?;
        }
        Some(self.get(name))
            .filter(|text| !text.is_empty())
            .map(str::parse)
            .transpose()
            .map_err(Problem::invalid)
    }

    /// The items of a field, which commas or line breaks part.
    pub fn items(&self, name: &str) -> impl Iterator<Item = &str> {
        self.get(name).split([',', '\n']).map(str::trim).filter(|item| !item.is_empty())
    }

    /// An empty list often stands for all, so white space and commas alone are refused.
    pub fn parse_items<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Vec<T>, Problem> {
        if self.items(name).next().is_none() {
            self.require_empty(name)?;
        }
        self.items(name).map(|item| item.parse().map_err(Problem::invalid)).collect()
    }

    fn require_empty(&self, name: &str) -> Result<(), Problem> {
        if self.sent(name).is_none_or(str::is_empty) {
            return Ok(());
        }
        Err(Problem::invalid(format!("the field `{name}` names nothing: fill it in, or leave it empty")))
    }

    pub fn set(&mut self, name: &str, value: String) {
        self.0.retain(|(key, _)| key != name);
        self.0.push((name.to_owned(), value));
    }

    /// Those that a person filled in, for carrying them through another form.
    pub fn typed(&self) -> impl Iterator<Item = &(String, String)> {
        self.0
            .iter()
            .filter(|(name, value)| !value.is_empty() && !["csrf", "once", "step"].contains(&name.as_str()))
    }
}

//! Leading a call back to its action.

use std::{borrow::Cow, fmt, sync::LazyLock};

use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{Group, Target};
use crate::{ActionId, Catalog, json::Json};

static NO_ARGUMENTS: LazyLock<Box<RawValue>> = LazyLock::new(|| Json::object([]).to_raw());

/// A call that has found its action. The arguments are not validated yet.
#[derive(Debug, Clone)]
pub struct Routed<'a> {
    /// The action, for which `allowed` has said yes.
    pub action: ActionId,
    /// The arguments as they came, less the discriminator. Absent or `null` ones are `{}`.
    pub arguments: Cow<'a, RawValue>,
}

/// Why a call reaches no action.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RouteError {
    /// No tool has this name, or the caller has no action in it.
    #[error("unknown tool")]
    UnknownTool,
    /// The tool is a group, and the call selects none of the caller's actions in it.
    #[error(transparent)]
    WrongAction(WrongAction),
}

/// A wrong or missing discriminator. It reads the same for a withheld action as for an invented one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{} `{discriminator}`: it must be one of {}.", if *given { "Unknown" } else { "Missing" }, choices.join(", "))]
pub struct WrongAction {
    discriminator: String,
    given: bool,
    choices: Vec<String>,
}

impl Catalog {
    /// Finds the action that a call means, among those that `allowed` admits.
    ///
    /// Flat and group names are honoured whatever form the caller was shown. A flat name costs one
    /// lookup, one question to `allowed` and no allocation.
    pub fn route<'a>(
        &self,
        name: &str,
        arguments: Option<&'a RawValue>,
        mut allowed: impl FnMut(ActionId) -> bool,
    ) -> Result<Routed<'a>, RouteError> {
        let arguments = arguments.filter(|raw| raw.get() != "null").unwrap_or_else(|| &NO_ARGUMENTS);
        match self.targets.get(name) {
            Some(&Target::Action(action)) if allowed(action) => {
                Ok(Routed { action, arguments: Cow::Borrowed(arguments) })
            }
            Some(&Target::Group(index)) => self.route_in(&self.groups[index], arguments, allowed),
            _ => Err(RouteError::UnknownTool),
        }
    }

    fn route_in<'a>(
        &self,
        group: &Group,
        arguments: &RawValue,
        mut allowed: impl FnMut(ActionId) -> bool,
    ) -> Result<Routed<'a>, RouteError> {
        let discriminator = group.discriminator(self, &mut allowed);
        let parted = part(arguments, discriminator);
        let given = parted.is_some();
        let named = parted.and_then(|(selector, rest)| Some((group.find(self, &decode(selector)?)?, rest)));
        if let Some((action, rest)) = named.filter(|(action, _)| allowed(*action)) {
            return Ok(Routed { action, arguments: Cow::Owned(rest) });
        }
        let members = group.members.iter().filter(|&&id| allowed(id));
        let choices: Vec<_> = members.map(|&id| self.entry(id).selector.clone()).collect();
        if choices.is_empty() {
            return Err(RouteError::UnknownTool);
        }
        let discriminator = discriminator.to_owned();
        Err(RouteError::WrongAction(WrongAction { discriminator, given, choices }))
    }
}

/// The text of a JSON string, borrowed unless it has escapes.
fn decode(raw: &RawValue) -> Option<Cow<'_, str>> {
    let text = raw.get();
    if text.contains('\\') {
        return serde_json::from_str(text).ok();
    }
    Some(Cow::Borrowed(text.strip_prefix('"')?.strip_suffix('"')?))
}

/// The value of `key` and the object without it, if `arguments` is an object that has the key once.
fn part<'a>(arguments: &'a RawValue, key: &str) -> Option<(&'a RawValue, Box<RawValue>)> {
    let parter = Parter { key, rest: String::with_capacity(arguments.get().len()) };
    let (value, rest) = serde_json::Deserializer::from_str(arguments.get()).deserialize_map(parter).ok()?;
    Some((value?, RawValue::from_string(rest).ok()?))
}

struct Parter<'k> {
    key: &'k str,
    rest: String,
}

impl<'de> Visitor<'de> for Parter<'_> {
    type Value = (Option<&'de RawValue>, String);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        self.rest.push('{');
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            if decode(key).as_deref() != Some(self.key) {
                let comma = if self.rest.len() > 1 { "," } else { "" };
                self.rest.extend([comma, key.get(), ":", value.get()]);
            } else if found.replace(value).is_some() {
                return Err(serde::de::Error::custom("the discriminator is given twice"));
            }
        }
        self.rest.push('}');
        Ok((found, self.rest))
    }
}

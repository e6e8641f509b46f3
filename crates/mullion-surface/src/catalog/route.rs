//! Finding the action that a call is for.

use std::{borrow::Cow, sync::LazyLock};

use serde_json::value::RawValue;

use super::{Catalog, groups::GroupTool};
use crate::{
    json::{Json, raw},
    options::Form,
    set::ActionId,
};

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
        allowed: impl FnMut(ActionId) -> bool,
    ) -> Result<Routed<'a>, RouteError> {
        self.route_as_shown(name, arguments, None, allowed)
    }

    /// Like [`route`](Self::route), but if `form` is given a group's name reaches only the actions that are
    /// [callable as](Self::is_callable_as) it in that form.
    pub fn route_as_shown<'a>(
        &self,
        name: &str,
        arguments: Option<&'a RawValue>,
        form: Option<Form>,
        mut allowed: impl FnMut(ActionId) -> bool,
    ) -> Result<Routed<'a>, RouteError> {
        let arguments = arguments.filter(|raw| raw.get() != "null").unwrap_or_else(|| &NO_ARGUMENTS);
        match self.find_flat(name) {
            Some(action) if allowed(action) => Ok(Routed { action, arguments: Cow::Borrowed(arguments) }),
            Some(_) => Err(RouteError::UnknownTool),
            None if form.is_some_and(|form| !self.may_list_groups(form)) => Err(RouteError::UnknownTool),
            None => {
                let tool = self.grouping().tool(name).ok_or(RouteError::UnknownTool)?;
                self.route_in(tool, arguments, form, allowed)
            }
        }
    }

    fn route_in<'a>(
        &self,
        tool: &GroupTool,
        arguments: &RawValue,
        form: Option<Form>,
        mut allowed: impl FnMut(ActionId) -> bool,
    ) -> Result<Routed<'a>, RouteError> {
        let discriminator = self.grouping().group_of(tool).discriminator(&mut allowed);
        let mut is_reachable =
            |id| form.is_none_or(|form| self.is_callable_as(id, &tool.name, form)) && allowed(id);
        let taken = take_field(arguments, discriminator);
        let given = taken.is_some();
        let selected = taken.and_then(|(selector, rest)| Some((tool.find(&raw::text(&selector)?)?, rest)));
        if let Some((action, rest)) = selected.filter(|(action, _)| is_reachable(*action)) {
            return Ok(Routed { action, arguments: Cow::Owned(rest) });
        }
        let members = tool.members.iter().filter(|&&id| is_reachable(id));
        let choices: Vec<_> = members.map(|&id| self.named(id).selector.clone()).collect();
        if choices.is_empty() {
            return Err(RouteError::UnknownTool);
        }
        let discriminator = discriminator.to_owned();
        Err(RouteError::WrongAction(WrongAction { discriminator, given, choices }))
    }
}

/// The value of `name` and the object without it, if `arguments` is an object that has the field once.
fn take_field<'a>(arguments: &'a RawValue, name: &str) -> Option<(Cow<'a, RawValue>, Box<RawValue>)> {
    let mut fields = raw::fields(arguments)?;
    let taken = fields.remove(fields.iter().position(|field| field.name == name)?);
    let is_repeated = fields.iter().any(|field| field.name == name);
    if is_repeated { None } else { Some((taken.value, raw::object(&fields)?)) }
}

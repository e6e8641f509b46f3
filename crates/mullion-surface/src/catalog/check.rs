//! Checking a call's arguments in the light of what its caller was shown.

use serde_json::value::RawValue;

use super::Catalog;
use crate::{
    action::Invalid,
    arguments::{FieldPath, OtherActions, Undeclared},
    options::Form,
    set::ActionId,
};

impl Catalog {
    /// Checks the arguments of a call by a caller who has the `allowed` actions and is shown `form`. It gives the
    /// arguments to send on, if they are not those given.
    ///
    /// - Where the action is in a group, a field that only the caller's other actions there have is refused, or
    ///   dropped if it is `null`. That holds across the group's parts.
    /// - In an on-demand form, so is an undeclared argument, unless the schema says that it takes others.
    /// - The arguments are then [validated](crate::Validation).
    pub fn check_arguments(
        &self,
        id: ActionId,
        arguments: &RawValue,
        form: Form,
        mut allowed: impl FnMut(ActionId) -> bool,
    ) -> Result<Option<Box<RawValue>>, Invalid> {
        let undeclared = if form.is_on_demand() { Undeclared::RefuseArguments } else { Undeclared::Allow };
        let mut others = self.group_tool(id, form).map(|tool| {
            move |field: FieldPath<'_>| {
                let owners = self.grouping().fields_beside(tool, &self.actions).owners(field);
                // The action may declare a nested name at another place, and then the name proves nothing.
                let owners = if owners.contains(&id) { &[] } else { owners };
                let has_argument =
                    |other| field.inside.is_none_or(|name| self.action(other).has_parameter(name));
                let visible = owners.iter().filter(|&&other| has_argument(other) && allowed(other));
                visible.map(|&other| self.named(other).selector.clone()).collect()
            }
        });
        let others = others.as_mut().map(|others| others as OtherActions<'_>);
        self.action(id).check_call(self.flat_name(id), arguments, undeclared, others)
    }
}

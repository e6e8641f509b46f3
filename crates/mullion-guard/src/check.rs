//! Testing a call's arguments.

use std::fmt;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::condition::Condition;
use crate::fit::{Fitted, Node};
use crate::identity::Identity;
use crate::values::{equals, items, members};

const MAX_FAILURES: usize = 10;
const MAX_NAME_CHARS: usize = 100;

/// Why arguments do not pass a guard. It names the argument and what is allowed, never the value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    argument: String,
    problem: String,
    can_be_approved: bool,
}

impl Failure {
    pub(crate) fn unmet(argument: &str, condition: &Condition) -> Self {
        Self { argument: argument.to_owned(), problem: format!("must be {condition}"), can_be_approved: true }
    }

    /// Whether a person may let the call through all the same. Nobody can if the guard could not judge it.
    pub fn can_be_approved(&self) -> bool {
        self.can_be_approved
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}` {}", self.argument, self.problem)
    }
}

impl Fitted {
    /// Tests the arguments as they will be sent on. No failure means that they pass.
    pub fn check(&self, arguments: &RawValue, caller: &Identity<'_>) -> Vec<Failure> {
        let mut checker = Checker { caller, failures: self.unmet.iter().cloned().collect() };
        checker.object(&self.root, arguments);
        checker.failures
    }
}

struct Checker<'a> {
    caller: &'a Identity<'a>,
    failures: Vec<Failure>,
}

impl Checker<'_> {
    fn object(&mut self, node: &Node, value: &RawValue) {
        let Some(given) = members(value) else {
            return self
                .refuse(if node.name.is_empty() { "arguments" } else { &node.name }, "must be an object");
        };
        // Some servers ignore letter case, so `Path` could stand in for `path`.
        for (key, _) in given.iter().filter(|(key, _)| !node.declared.contains(&**key)).take(MAX_FAILURES) {
            self.refuse(&node.name_of(key), "is no argument of this action");
        }
        for (key, child) in &node.children {
            let mut values = given.iter().filter(|(name, _)| name == key).map(|(_, value)| *value);
            self.place(child, values.next());
            if values.next().is_some() {
                self.refuse(&child.name, "is given twice");
            }
        }
    }

    fn place(&mut self, node: &Node, value: Option<&RawValue>) {
        if let Some(condition) = &node.condition {
            self.condition(node, condition, value);
        }
        if node.children.is_empty() {
            return;
        }
        match value.map(|value| single_values(node, value)) {
            Some(None) => self.refuse(&node.name, wrong_shape(node)),
            Some(Some(objects)) if !objects.is_empty() => {
                objects.into_iter().for_each(|it| self.object(node, it))
            }
            _ => node.children.iter().for_each(|(_, child)| self.place(child, None)),
        }
    }

    fn condition(&mut self, node: &Node, condition: &Condition, value: Option<&RawValue>) {
        if condition.absent {
            if value.is_some() {
                self.fail(node, "must be left out".to_owned());
            }
        } else if condition.is_hidden() {
            match filled_value(node, condition, self.caller) {
                Some(own) if value.is_some_and(|value| equals(value, &own)) => {}
                Some(own) => self.fail(node, format!("must be {own}: leave it out, and it is filled in")),
                None => self.refuse(
                    &node.name,
                    &format!("is taken from {condition}, which this caller does not have"),
                ),
            }
        } else {
            match value.map_or(Some(Vec::new()), |value| single_values(node, value)) {
                None => self.refuse(&node.name, wrong_shape(node)),
                // A server may take an empty list, like a missing argument, for "all".
                Some(values) if values.is_empty() && !condition.optional => {
                    self.fail(node, format!("must be given, and be {condition}"));
                }
                Some(values) if values.iter().all(|value| condition.admits(value)) => {}
                Some(_) if node.takes_single => self.fail(node, format!("must be {condition}")),
                Some(_) => self.fail(node, format!("must be a list in which each item is {condition}")),
            }
        }
    }

    fn fail(&mut self, node: &Node, problem: String) {
        self.push(Failure { argument: node.name.clone(), problem, can_be_approved: true });
    }

    fn refuse(&mut self, argument: &str, problem: &str) {
        let argument = argument.chars().take(MAX_NAME_CHARS).flat_map(char::escape_debug).collect();
        self.push(Failure { argument, problem: problem.to_owned(), can_be_approved: false });
    }

    /// Past the limit, only a failure that changes the verdict is kept.
    fn push(&mut self, failure: Failure) {
        let changes_verdict = !failure.can_be_approved && self.failures.iter().all(Failure::can_be_approved);
        if (changes_verdict || self.failures.len() < MAX_FAILURES) && !self.failures.contains(&failure) {
            self.failures.push(failure);
        }
    }
}

/// The value itself or, of a list, its items. There are none in `null`. `None` if the schema has another shape here.
fn single_values<'a>(node: &Node, value: &'a RawValue) -> Option<Vec<&'a RawValue>> {
    fn flatten<'a>(value: &'a RawValue, into: &mut Vec<&'a RawValue>) {
        match items(value).filter(|items| !items.is_empty()) {
            Some(items) => items.into_iter().for_each(|item| flatten(item, into)),
            None => into.push(value),
        }
    }
    let mut values = Vec::new();
    match items(value) {
        None if value.get() == "null" => {}
        None if node.takes_single => values.push(value),
        Some(items) if node.takes_list => items.into_iter().for_each(|item| flatten(item, &mut values)),
        _ => return None,
    }
    Some(values)
}

fn wrong_shape(node: &Node) -> &'static str {
    if node.takes_list { "must be a list" } else { "cannot be a list" }
}

/// What a `fixed` or `from` argument is for this caller. Where only a list may stand, it is a list of one.
pub(crate) fn filled_value(node: &Node, condition: &Condition, caller: &Identity<'_>) -> Option<Value> {
    let value = condition.fixed.clone().or_else(|| caller.get(condition.from.as_ref()?))?;
    Some(if node.takes_single || value.is_array() { value } else { Value::Array(vec![value]) })
}

//! Conditions that are valid, but unlikely to do what is meant with an action's schema.

use serde_json::Value;
use serde_json::value::to_raw_value;

use crate::condition::Condition;
use crate::fit::find;
use crate::guard::Guard;
use crate::schema::{Place, one_or_many};

impl Guard {
    /// What its author should know of the guard's conditions on an action with this input schema.
    pub fn lint(&self, schema: &Value) -> Vec<String> {
        let root = Place::root(schema);
        let mut findings = Vec::new();
        for (name, condition) in &self.arguments {
            let problems = match find(&root, name).as_deref() {
                Some([.., (key, place)]) => {
                    let is_required = key == name && root.values("required").any(|it| it == key);
                    problems(condition, place, is_required && self.approval.is_none())
                }
                _ if condition.from.is_some() => {
                    vec!["is no argument, so nothing ties the call to its caller".into()]
                }
                _ => Vec::new(),
            };
            findings.extend(problems.into_iter().map(|problem| format!("`{name}` {problem}")));
        }
        findings
    }
}

fn problems(condition: &Condition, place: &Place<'_>, is_required: bool) -> Vec<String> {
    let mut problems = Vec::new();
    let listed = || {
        condition
            .one_of
            .iter()
            .chain(&condition.none_of)
            .flatten()
            .chain(condition.fixed.iter().flat_map(one_or_many))
    };
    if place.values("enum").next().is_some() {
        let is_same = |one: &Value, other: &Value| match (one.as_str(), other.as_str()) {
            (Some(one), Some(other)) => one.eq_ignore_ascii_case(other),
            _ => one == other,
        };
        let unknown = listed().filter(|value| !place.values("enum").any(|known| is_same(known, value)));
        problems.extend(unknown.map(|value| format!("is never {value}")));
    }
    let takes = |types: &[&str]| {
        let mut declared = place.values("type").filter(|it| *it != "array" && *it != "null").peekable();
        declared.peek().is_none() || declared.any(|it| types.iter().any(|name| it == name))
    };
    let is_textual = condition.matches.is_some() || condition.under.is_some() || condition.hosts.is_some();
    if (is_textual || listed().any(Value::is_string)) && !takes(&["string"]) {
        problems.push("is never a string".into());
    }
    let is_numeric = condition.min.is_some() || condition.max.is_some();
    if (is_numeric || listed().any(Value::is_number)) && !takes(&["number", "integer"]) {
        problems.push("is never a number".into());
    }
    if condition.absent && is_required {
        problems.push("is required, so it is never absent".into());
    }
    let fails =
        |value: &&Value| !value.is_null() && !to_raw_value(value).is_ok_and(|value| condition.admits(&value));
    if let Some(default) = place.values("default").find(fails).filter(|_| condition.optional) {
        problems.push(format!("is optional, and the server's default of {default} would not pass"));
    }
    problems
}

//! Guards, as pure functions.

#![allow(clippy::unwrap_used, reason = "helpers fail a test as its own code would")]

mod conditions;
mod laws;
mod schemas;

use mullion_guard::{Fitted, Guard, Identity};
use serde_json::value::RawValue;
use serde_json::{Value, json};

fn guard(arguments: Value) -> Guard {
    let mut guard = Guard::new("app".parse().unwrap());
    guard.arguments = serde_json::from_value(arguments).unwrap();
    guard
}

fn raw(json: &str) -> Box<RawValue> {
    RawValue::from_string(json.to_owned()).unwrap()
}

fn object(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties })
}

/// The failures of a call by `clerk` of `acme`, once its arguments are filled in.
fn failures(fitted: &Fitted, arguments: &str) -> Vec<String> {
    let (caller, arguments) = (Identity::new("clerk", "acme"), raw(arguments));
    let filled = fitted.fill(&arguments, &caller).unwrap_or(arguments);
    fitted.check(&filled, &caller).iter().map(ToString::to_string).collect()
}

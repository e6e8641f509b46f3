//! Writing a guard into the schema that its callers are shown, so that they get a call right the first time.

use serde_json::{Map, Value};

use crate::condition::Condition;
use crate::fit::{Fitted, Node};
use crate::guard::Approval;
use crate::schema::{COMBINATORS, one_or_many, referent};
use crate::values::Decimal;

type Schema = Map<String, Value>;

/// The most references that are copied in for one guard, which bounds a schema that refers to itself.
const MAX_COPIES: usize = 64;

impl Fitted {
    /// Narrows an action's input schema to what the guard allows.
    ///
    /// Where a person can approve other values, they stay possible, and only the descriptions change.
    pub fn narrow(&self, schema: &mut Value) {
        let original = schema.clone();
        Narrower { original: &original, approval: self.approval.as_ref(), copies: 0 }
            .object(schema, &self.root);
    }
}

struct Narrower<'a> {
    original: &'a Value,
    approval: Option<&'a Approval>,
    copies: usize,
}

impl Narrower<'_> {
    /// Narrows the properties of an object, or of the objects in a list.
    fn object(&mut self, schema: &mut Value, node: &Node) {
        let Some(schema) = self.own_copy(schema) else { return };
        for branch in branches(schema) {
            self.object(branch, node);
        }
        if let Some(items) = schema.get_mut("items") {
            self.object(items, node);
        }
        for (key, child) in &node.children {
            let is_hidden = |it: &Condition| it.is_hidden() && !(it.absent && self.approval.is_some());
            if child.condition.as_ref().is_some_and(is_hidden) {
                remove_property(schema, key);
                continue;
            }
            let Some(property) = schema.get_mut("properties").and_then(|properties| properties.get_mut(key))
            else {
                continue;
            };
            if let Some(condition) = &child.condition {
                self.property(property, condition, child);
            }
            if !child.children.is_empty() {
                self.object(property, child);
            }
            if self.approval.is_none() && child.any(&|it| !it.optional && !it.is_hidden()) {
                require(schema, key);
            }
        }
    }

    fn property(&mut self, schema: &mut Value, condition: &Condition, node: &Node) {
        let subject = if node.takes_single { "Must" } else { "Each must" };
        let remark = match self.approval {
            Some(Approval::Confirm) => {
                Some(format!("Unless it is {condition}, the user is asked to confirm."))
            }
            Some(Approval::Approvers(_)) => {
                Some(format!("Unless it is {condition}, the call waits for approval."))
            }
            None => {
                self.restrict(schema, condition);
                let rest = Condition { min: None, max: None, optional: false, ..condition.clone() };
                (rest.one_of.is_none() && rest != Condition::new()).then(|| format!("{subject} be {rest}."))
            }
        };
        if let (Some(remark), Some(schema)) = (remark, self.own_copy(schema)) {
            let own = schema.get("description").and_then(Value::as_str).unwrap_or_default().trim_end();
            let joint = if own.is_empty() {
                ""
            } else if own.ends_with(['.', '!', '?']) {
                " "
            } else {
                ". "
            };
            schema.insert("description".into(), format!("{own}{joint}{remark}").into());
        }
    }

    /// Writes `one_of` as an enum and `min` and `max` as bounds, and takes out the values that would be refused.
    fn restrict(&mut self, schema: &mut Value, condition: &Condition) {
        let Some(schema) = self.own_copy(schema) else { return };
        let passes = |value: &Value| match value {
            Value::Null => condition.optional,
            _ => serde_json::value::to_raw_value(value).is_ok_and(|value| condition.admits(&value)),
        };
        if !condition.optional
            || schema.get("default").is_some_and(|default| !one_or_many(default).iter().all(passes))
        {
            schema.shift_remove("default");
        }
        schema.shift_remove("examples");
        if !condition.optional {
            forbid_null(schema);
        }
        let mut is_single = !has_only_type(schema, "array") && !has_only_type(schema, "null");
        for key in ["anyOf", "oneOf"] {
            let Some(Value::Array(branches)) = schema.get_mut(key) else { continue };
            branches.iter_mut().for_each(|branch| self.restrict(branch, condition));
            if branches.iter().any(|branch| !allows_nothing(branch)) {
                branches.retain(|branch| !allows_nothing(branch));
            }
            is_single = false;
        }
        if has_type(schema, "array") {
            self.restrict(
                schema.entry("items").or_insert(Value::Bool(true)),
                &Condition { optional: false, ..condition.clone() },
            );
            if !condition.optional {
                tighten(schema, "minItems", Some(&1.into()), Decimal::gt);
            }
        }
        if is_single {
            restrict_single(schema, condition, passes);
        }
    }

    /// The schema as an object that is this place's alone: a definition may be shared with unguarded places.
    fn own_copy<'s>(&mut self, schema: &'s mut Value) -> Option<&'s mut Schema> {
        if *schema == Value::Bool(true) {
            *schema = Schema::new().into();
        }
        let schema = schema.as_object_mut()?;
        while self.copies < MAX_COPIES {
            self.copies += 1;
            let inner = match (referent(self.original, schema), schema.get("allOf").map(one_or_many)) {
                (Some(Value::Object(definition)), _) => {
                    schema.shift_remove("$ref").map(|_| definition.clone())
                }
                (_, Some([Value::Object(only)])) => {
                    Some(only.clone()).inspect(|_| drop(schema.shift_remove("allOf")))
                }
                _ => None,
            };
            let Some(inner) = inner else {
                self.copies -= 1;
                break;
            };
            for (key, value) in inner {
                schema.entry(key).or_insert(value);
            }
        }
        Some(schema)
    }
}

fn restrict_single(schema: &mut Schema, condition: &Condition, passes: impl Fn(&Value) -> bool) {
    let own = match schema.shift_remove("const") {
        Some(only) => Some(vec![only]),
        None => schema.get("enum").and_then(Value::as_array).cloned(),
    };
    let of_its_type = |value: &&Value| {
        !schema.contains_key("type") || type_names(value).iter().any(|name| has_type(schema, name))
    };
    let allowed =
        own.or_else(|| Some(condition.one_of.as_ref()?.iter().filter(of_its_type).cloned().collect()));
    if let Some(allowed) = allowed {
        schema.insert("enum".into(), allowed.into_iter().filter(passes).collect());
    }
    tighten(schema, "minimum", condition.min.as_ref(), Decimal::gt);
    tighten(schema, "maximum", condition.max.as_ref(), Decimal::lt);
}

fn tighten(
    schema: &mut Schema,
    key: &str,
    bound: Option<&serde_json::Number>,
    is_tighter: fn(&Decimal, &Decimal) -> bool,
) {
    let Some(bound) = bound else { return };
    let own = schema.get(key).and_then(Value::as_number).and_then(Decimal::of);
    if own.zip(Decimal::of(bound)).is_none_or(|(own, bound)| is_tighter(&bound, &own)) {
        schema.insert(key.into(), bound.clone().into());
    }
}

fn forbid_null(schema: &mut Schema) {
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_mut_slice() {
            let only = only.take();
            schema.insert("type".into(), only);
        }
    }
    for key in ["anyOf", "oneOf"] {
        if let Some(Value::Array(branches)) = schema.get_mut(key) {
            branches.retain(|branch| !branch.as_object().is_some_and(|branch| has_only_type(branch, "null")));
        }
    }
}

fn allows_nothing(schema: &Value) -> bool {
    schema.get("enum").and_then(Value::as_array).is_some_and(Vec::is_empty)
}

fn type_names(value: &Value) -> &'static [&'static str] {
    match value {
        Value::String(_) => &["string"],
        Value::Bool(_) => &["boolean"],
        Value::Number(number) if number.is_f64() => &["number"],
        Value::Number(_) => &["number", "integer"],
        _ => &[],
    }
}

fn has_type(schema: &Schema, name: &str) -> bool {
    schema.get("type").is_some_and(|types| one_or_many(types).iter().any(|it| it == name))
}

/// A type that also allows `null` counts.
fn has_only_type(schema: &Schema, name: &str) -> bool {
    has_type(schema, name)
        && schema
            .get("type")
            .is_some_and(|types| one_or_many(types).iter().all(|it| it == name || it == "null"))
}

fn branches(schema: &mut Schema) -> impl Iterator<Item = &mut Value> {
    let combined = schema.iter_mut().filter(|(key, _)| COMBINATORS.contains(&key.as_str()));
    combined.filter_map(|(_, branches)| branches.as_array_mut()).flatten()
}

fn remove_property(schema: &mut Schema, key: &str) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.shift_remove(key);
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name != key);
        if required.is_empty() {
            schema.shift_remove("required");
        }
    }
}

fn require(schema: &mut Schema, key: &str) {
    if let Value::Array(required) = schema.entry("required").or_insert_with(|| Value::Array(Vec::new()))
        && !required.iter().any(|name| name == key)
    {
        required.push(key.into());
    }
}

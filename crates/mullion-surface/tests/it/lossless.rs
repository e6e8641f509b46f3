//! A reader of grouped tools that shares no code with the compiler. It recovers each action's
//! definition from the tool alone, as a model would have to, and compares it with the original.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// What a schema says, as `path keyword value`, with references followed and alternatives pooled.
fn facts(root: &Value, schema: &Value, path: &str, refs: usize, found: &mut BTreeSet<String>) {
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("$ref", _) if refs == 0 => {}
            ("$ref", Value::String(to)) => {
                facts(root, root.pointer(&to[1..]).expect(to), path, refs - 1, found)
            }
            ("properties", Value::Object(properties)) => {
                for (name, property) in properties {
                    facts(root, property, &format!("{path}.{name}"), refs, found);
                }
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(arms)) => {
                arms.iter().for_each(|arm| facts(root, arm, path, refs, found));
            }
            ("items" | "additionalProperties", Value::Object(_)) => {
                facts(root, value, &format!("{path}/{keyword}"), refs, found);
            }
            ("type", Value::Array(kinds)) => {
                found.extend(kinds.iter().map(|kind| format!("{path} type {kind}")))
            }
            ("description", Value::String(_)) if path.is_empty() => {}
            ("additionalProperties", Value::Bool(true)) | ("default", Value::Null) => {}
            ("description", _) if value == "" => {}
            ("minLength" | "minItems", _) if value == 0 => {}
            ("required", _) if *value == json!([]) => {}
            ("propertyNames", _) if *value == json!({"type": "string"}) => {}
            _ => drop(found.insert(format!("{path} {keyword} {value}"))),
        }
    }
}

fn facts_of(root: &Value, schemas: &[&Value]) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    schemas.iter().for_each(|schema| facts(root, schema, "", 8, &mut found));
    found
}

fn text(schema: &Value) -> &str {
    schema["description"].as_str().unwrap_or_default()
}

/// The text after the label that names `action`, if one does.
fn labelled<'a>(description: &'a str, action: &str) -> Option<&'a str> {
    line_starts(description).find_map(|line| {
        let rest = line.strip_prefix("For ")?;
        let (label, text) = rest.split_at(rest.find([':', '\n']).unwrap_or(rest.len()));
        label.split(", ").any(|name| name == action).then(|| text.strip_prefix(": ").unwrap_or_default())
    })
}

/// The text after the label for all actions that no other label names.
fn for_others(description: &str) -> Option<&str> {
    line_starts(description)
        .find_map(|line| line.strip_prefix("Others: ").or((line == "Others").then_some("")))
}

/// The rest of the text from the start of each line.
fn line_starts(text: &str) -> impl Iterator<Item = &str> {
    [text].into_iter().chain(text.match_indices('\n').map(|(at, _)| &text[at + 1..]))
}

fn check_field(tool: &Value, original: &Value, name: &str, actions: &[Value]) {
    let action = original["name"].as_str().unwrap();
    let (root, own_root) = (&tool["inputSchema"], &original["inputSchema"]);
    let (field, own) = (&root["properties"][name], &own_root["properties"][name]);
    let mut field = field.clone();
    if let Some(Value::String(to)) = field.get("$ref").cloned().filter(|_| own.get("$ref").is_none()) {
        let keywords = field.as_object_mut().unwrap();
        keywords.remove("$ref");
        keywords.extend(root.pointer(&to[1..]).unwrap().as_object().unwrap().clone());
    }
    let place = format!("{action}.{name}: {field}");

    let has_label = |arm: &Value| {
        for_others(text(arm)).is_some()
            || actions.iter().any(|it| labelled(text(arm), it.as_str().unwrap()).is_some())
    };
    let arms = field["anyOf"].as_array().filter(|arms| arms.iter().any(has_label));
    assert!(arms.is_none_or(|arms| arms.iter().all(has_label)), "{place}");
    let mut shared = field.clone();
    let variant = match arms {
        Some(arms) => {
            shared.as_object_mut().unwrap().remove("anyOf");
            let own_arm = arms.iter().find(|arm| labelled(text(arm), action).is_some());
            own_arm.or_else(|| arms.iter().find(|arm| for_others(text(arm)).is_some())).expect(&place)
        }
        None => &field,
    };
    assert_eq!(facts_of(root, &[&shared, variant]), facts_of(own_root, &[own]), "{place}");
    let description = labelled(text(variant), action).or(for_others(text(variant))).unwrap_or(text(variant));
    let is_common = arms.is_some() && description.is_empty();
    assert!(if is_common { text(&field) } else { description }.starts_with(text(own)), "{place}");
}

/// The text that a field's description must end with.
fn usage(originals: &[&Value], name: &str) -> String {
    let (mut required, mut optional) = (Vec::new(), Vec::new());
    for original in originals.iter().filter(|tool| tool["inputSchema"]["properties"].get(name).is_some()) {
        if is_required(original, name) { &mut required } else { &mut optional }
            .push(original["name"].as_str().unwrap());
    }
    match (required.join(", "), optional.join(", ")) {
        _ if required.len() == originals.len() => "(always required)".to_owned(),
        (required, optional) if optional.is_empty() => format!("Required for: {required}"),
        (required, optional) if required.is_empty() => format!("For: {optional}"),
        (required, optional) => format!("Required for: {required}. For: {optional}"),
    }
}

fn is_required(tool: &Value, name: &str) -> bool {
    tool["inputSchema"]["required"].as_array().is_some_and(|names| names.iter().any(|one| one == name))
}

/// Asserts that `tool` says all that the `originals` do, of each the right thing, and no more.
pub fn check(tool: &Value, originals: &[&Value], toon: bool) {
    let schema = &tool["inputSchema"];
    let discriminator = schema["required"][0].as_str().unwrap();
    let actions = schema["properties"][discriminator]["enum"].as_array().unwrap();
    assert_eq!(*actions, originals.iter().map(|tool| tool["name"].clone()).collect::<Vec<_>>());
    assert!(["oneOf", "anyOf", "allOf", "$schema"].iter().all(|keyword| schema.get(keyword).is_none()));
    let table = text(tool).split("\n\n").next().unwrap();
    let table: Option<Value> = toon.then(|| toon_format::decode_strict(table).unwrap());

    for (index, original) in originals.iter().enumerate() {
        let (action, description) = (original["name"].as_str().unwrap(), text(original).trim());
        let names: Vec<_> = original["inputSchema"]["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name)
            .collect();
        names.iter().for_each(|name| check_field(tool, original, name, actions));
        let hints = match &table {
            Some(table) => {
                let row = &table["actions"][index];
                let marked =
                    |name: &&String| format!("{name}{}", if is_required(original, name) { "" } else { "?" });
                assert_eq!(row[discriminator], action);
                assert_eq!(row["params"], names.iter().map(marked).collect::<Vec<_>>().join(" "));
                let below = format!("\n{action}: {description}");
                assert!(!text(row).contains(['\n', '"']), "{action}");
                assert!(text(row) == description || text(tool).contains(&below), "{action}");
                row["hints"].as_str().unwrap_or_default()
            }
            None => {
                for name in names {
                    let field = text(&schema["properties"][name]);
                    assert!(field.ends_with(&usage(originals, name)), "{name}: {field}");
                }
                let whole = text(tool);
                let entries = whole
                    .match_indices(&format!("\n{action}"))
                    .map(|(at, head)| &whole[at + head.len()..])
                    .collect::<Vec<_>>();
                let entry = entries
                    .iter()
                    .find(|rest| rest.is_empty() || rest.starts_with([' ', ':', '\n']))
                    .unwrap();
                let hints = entry.split([':', '\n']).next().unwrap();
                assert!(
                    description.is_empty() || entry[hints.len() + 2..].starts_with(description),
                    "{action}"
                );
                hints
            }
        };
        let declares = |hint: &str| original["annotations"][hint] == true;
        assert_eq!(hints.contains("readonly"), declares("readOnlyHint"), "{action}");
        assert_eq!(hints.contains("destructive"), declares("destructiveHint"), "{action}");
        let closed = schema["additionalProperties"] == false || hints.contains("no-other-fields");
        assert_eq!(closed, original["inputSchema"]["additionalProperties"] == false, "{action}");
        for key in ["title", "icons", "_meta", "outputSchema"] {
            let kept = tool["_meta"]["mullion/actions"][action].get(key);
            assert_eq!(
                kept.or(tool.get(key).filter(|_| key == "outputSchema")),
                original.get(key),
                "{action}"
            );
        }
    }
}

use serde_json::{Value, json};

use crate::{guard, object};

fn narrowed(conditions: Value, mut schema: Value) -> Value {
    guard(conditions).fit(&schema.clone()).unwrap().narrow(&mut schema);
    schema
}

#[test]
fn a_schema_shows_what_may_be_passed() {
    let mut schema = object(json!({
        "repo": { "type": "string", "default": "any" },
        "state": { "anyOf": [{ "$ref": "#/$defs/State" }, { "type": "null" }] },
        "unguarded": { "$ref": "#/$defs/State" },
        "limit": { "type": "integer", "minimum": 5, "maximum": 1000, "default": 10 },
        "paths": { "type": "array", "items": { "type": "string" }, "description": "The files" },
        "owner": { "type": "string" },
        "force": { "type": "boolean" },
    }));
    (schema["required"], schema["$defs"]) =
        (json!(["owner"]), json!({ "State": { "enum": ["open", "closed"] } }));
    let conditions = json!({
        "repo": { "one_of": ["a", "b", 3] },
        "state": { "none_of": ["CLOSED"] },
        "limit": { "min": 1, "max": 50, "optional": true },
        "paths": { "under": ["/srv"] },
        "owner": { "from": "user" },
        "force": { "absent": true },
    });
    let expected = json!({
        "type": "object",
        "properties": {
            "repo": { "type": "string", "enum": ["a", "b"] },
            "state": { "anyOf": [{ "enum": ["open"] }], "description": "Must be none of \"CLOSED\"." },
            "unguarded": { "$ref": "#/$defs/State" },
            "limit": { "type": "integer", "minimum": 5, "maximum": 50, "default": 10 },
            "paths": {
                "type": "array", "items": { "type": "string" }, "minItems": 1,
                "description": "The files. Each must be an absolute path under /srv, with no `..`.",
            },
        },
        "required": ["repo", "state", "paths"],
        "$defs": { "State": { "enum": ["open", "closed"] } },
    });
    assert_eq!(narrowed(conditions, schema), expected);
}

#[test]
fn what_a_person_can_approve_stays_possible() {
    let mut schema = object(json!({ "amount": { "type": "number" } }));
    let guard = guard(json!({ "amount": { "max": 100 } })).approvers(["group:finance".parse().unwrap()]);
    guard.fit(&schema.clone()).unwrap().narrow(&mut schema);
    let remark = "Unless it is a number, at most 100, the call waits for approval.";
    assert_eq!(schema, object(json!({ "amount": { "type": "number", "description": remark } })));
}

#[test]
fn a_schema_that_refers_to_itself_is_narrowed_in_bounded_time() {
    let schema = json!({ "anyOf": [{ "$ref": "#" }, { "$ref": "#" }], "properties": { "a": { "items": { "$ref": "#/properties/a" }, "type": "array" } } });
    assert_eq!(narrowed(json!({ "a": { "max": 1 } }), schema)["required"], json!(["a"]));
}

#[test]
fn conditions_that_are_unlikely_to_be_meant_are_named() {
    let mut schema = crate::object(json!({
        "id": { "type": "string" },
        "state": { "enum": ["open", "void"] },
        "limit": { "type": "integer", "default": 1000 },
    }));
    schema["required"] = json!(["id"]);
    for (arguments, expected) in [
        (json!({ "state": { "none_of": ["VOID", "viod"] } }), r#"`state` is never "viod""#),
        (json!({ "id": { "fixed": 3 } }), "`id` is never a number"),
        (json!({ "limit": { "matches": "1" } }), "`limit` is never a string"),
        (json!({ "id": { "absent": true } }), "`id` is required, so it is never absent"),
        (
            json!({ "limit": { "max": 10, "optional": true } }),
            "`limit` is optional, and the server's default of 1000 would not pass",
        ),
        (
            json!({ "id": { "matches": "1" }, "owner": { "from": "user" } }),
            "`owner` is no argument, so nothing ties the call to its caller",
        ),
        (json!({ "limit": { "max": 10 }, "state": { "one_of": ["open"] } }), ""),
    ] {
        assert_eq!(crate::guard(arguments).lint(&schema).join("\n"), expected);
    }
}

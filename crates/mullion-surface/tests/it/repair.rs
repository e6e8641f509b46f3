//! Forgiving validation: repairs, and keywords that validators read differently.

use mullion_surface::{Form, Validation};
use serde_json::{Value, json};

use crate::support::*;

/// What is sent on when `x` has this schema and value.
fn sent(field: Value, value: &str) -> Result<String, String> {
    let catalog = app(vec![action("a", json!({"properties": {"x": field}}))]);
    let sent = checked(&catalog, Form::Flat, format!(r#"{{"x":{value}}}"#))?;
    Ok(sent.strip_prefix(r#"{"x":"#).map_or("", |rest| &rest[..rest.len() - 1]).to_owned())
}

#[test]
fn a_value_sent_as_a_string_is_read() {
    let integers = json!({"type": "array", "items": {"type": "integer"}});
    for (field, given, expected) in [
        (json!({"type": "integer"}), r#""18446744073709551616""#, "18446744073709551616"),
        (json!({"type": "number"}), r#"" 1.50 ""#, "1.50"),
        (json!({"type": ["boolean", "null"]}), r#""False""#, "false"),
        (json!({"enum": [1, 2]}), r#""2""#, "2"),
        (json!({"anyOf": [{"const": "auto"}, {"type": "integer"}]}), r#""5""#, "5"),
        (json!({"allOf": [{"minimum": 1}, {"type": "integer"}]}), r#""5""#, "5"),
        (integers.clone(), r#"[1,"2"]"#, "[1,2]"),
        (integers, r#""[1,\n \"2\"]""#, "[1,2]"),
        (json!({"prefixItems": [{"type": "string"}, {"type": "integer"}]}), r#"["1","2"]"#, r#"["1",2]"#),
        (
            json!({"type": "object", "additionalProperties": {"type": "integer"}}),
            r#""{\"b\":\"1\"}""#,
            r#"{"b":1}"#,
        ),
    ] {
        assert_eq!(sent(field, given).unwrap(), expected);
    }
}

#[test]
fn what_is_not_plain_is_refused() {
    for (kind, given) in [
        ("integer", r#""007""#),
        ("integer", r#""1.5""#),
        ("integer", r#""""#),
        ("integer", r#""1,000""#),
        ("integer", r#""null""#),
        ("boolean", r#""yes""#),
        ("boolean", r#""1""#),
        ("string", "1"),
        ("array", r#""a""#),
        ("array", r#""[1] [2]""#),
        ("object", r#""{\"a\":{\"b\":1,\"\\u0062\":2}}""#),
    ] {
        assert!(sent(json!({"type": kind}), given).is_err(), "{given} as {kind}");
    }
    assert!(sent(json!({"type": "integer", "minimum": 1}), r#""0""#).unwrap_err().contains("minimum of 1"));
}

#[test]
fn null_is_dropped_only_from_an_optional_field_that_cannot_take_it() {
    let text = json!({"type": "string"});
    let inner =
        json!({"properties": {"a": text, "b": {"type": ["string", "null"]}, "c": text}, "required": ["c"]});
    assert_eq!(sent(text.clone(), "null").unwrap(), "");
    assert_eq!(sent(inner.clone(), r#"{"a":null,"b":null,"c":""}"#).unwrap(), r#"{"b":null,"c":""}"#);
    assert!(sent(inner, r#"{"c":null}"#).is_err());
    assert!(sent(json!({"additionalProperties": text}), r#"{"label":null}"#).is_err());
    assert!(sent(json!({"items": text}), "[null]").is_err());
}

#[test]
fn a_repair_leaves_all_else_as_it_was_written() {
    let fields = json!({"n": {"type": "integer"}, "s": {"type": ["string", "integer"]}, "any": {}});
    let catalog = app(vec![action("a", json!({"properties": fields}))]);
    let call = |n| format!(r#"{{"z":[1.50, 1e999],"\u006e":{n},"s":"1","any":"true","\u00e9":null}}"#);
    assert_eq!(checked(&catalog, Form::Flat, call(r#""1""#)).unwrap(), call("1"));
    let valid = r#"{ "n": 1, "s": "1" }"#;
    assert_eq!(checked(&catalog, Form::Flat, valid).unwrap(), valid);
}

#[test]
fn a_union_is_repaired_by_the_arm_that_its_tag_selects() {
    let arm = |tag, kind| json!({"properties": {"tag": {"const": tag}, "v": {"type": kind}, "in": {"$ref": "#/properties/x"}}});
    let union = json!({"oneOf": [arm("text", "string"), arm("count", "integer")]});
    assert_eq!(
        sent(union, r#"{"tag":"text","v":"1","in":{"tag":"count","v":"2"}}"#).unwrap(),
        r#"{"tag":"text","v":"1","in":{"tag":"count","v":2}}"#
    );
}

#[test]
fn keywords_that_validators_read_differently_are_not_enforced() {
    for (field, passes, fails) in [
        (json!({"type": "string", "pattern": "^[[:alpha:]]+$"}), r#""abc""#, "1"),
        (json!({"pattern": r"^\w+$"}), r#""Zoë""#, r#""a b""#),
        (json!({"pattern": r"^\d+$"}), r#""٣""#, r#""x""#),
        (json!({"pattern": "^[a-z]+$"}), r#""a\n""#, r#""é""#),
        (json!({"pattern": "^a{,2}$", "type": "string"}), r#""aa""#, "1"),
        (json!({"not": {"pattern": r"\W"}, "type": "string"}), r#""é""#, "1"),
        (json!({"oneOf": [{"type": "number"}, {"type": "integer"}]}), "1", "[]"),
        (
            json!({"oneOf": [{"type": "array"}, {"items": {"$ref": "#/properties/x/oneOf/0"}, "type": "array"}]}),
            "[]",
            "1",
        ),
        (json!({"multipleOf": 0.1, "maximum": 1}), "0.30000000000000004", "2"),
        (json!({"type": "string", "enum": ["a"], "nullable": true}), "null", r#""b""#),
        (
            json!({"type": "object", "patternProperties": {"(": {}}, "additionalProperties": false}),
            r#"{"a":1}"#,
            "1",
        ),
    ] {
        action("a", json!({"properties": {"x": field}})).check().unwrap();
        assert_eq!(sent(field.clone(), passes).unwrap(), passes, "{field}");
        assert!(sent(field.clone(), fails).is_err(), "{field}");
    }
    let error = sent(json!({"pattern": r"^\w+$"}), r#""a b""#).unwrap_err();
    assert!(error.contains(r#"`x` does not match "^\w+$"."#), "{error}");
}

#[test]
fn validation_can_be_strict_or_left_to_the_provider() {
    let with = |validation, field| {
        app(vec![action("a", json!({"properties": {"x": field}})).with_validation(validation)])
    };
    let arguments = r#"{"x":"1"}"#;
    assert!(checked(&with(Validation::Strict, json!({"type": "integer"})), Form::Flat, arguments).is_err());
    for field in [json!({"type": "integer"}), json!({"type": "int"})] {
        let catalog = with(Validation::Off, field);
        assert!(catalog.actions().all(|(_, action)| action.check().is_ok()));
        assert_eq!(checked(&catalog, Form::Flat, arguments).unwrap(), arguments);
        assert!(checked(&catalog, Form::Flat, "[]").is_err());
        assert!(checked(&catalog, Form::Search, r#"{"y":1}"#).is_err());
    }
}

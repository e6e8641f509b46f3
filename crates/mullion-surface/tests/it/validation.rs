use serde_json::{Value, json};

use crate::support::*;

fn valid(field: Value, value: &str) -> bool {
    action("a", json!({"properties": {"x": field}})).validate(&raw(format!(r#"{{"x":{value}}}"#))).is_ok()
}

#[test]
fn an_error_names_field_expectation_and_signature_but_no_value() {
    let schema = json!({"additionalProperties": false, "required": ["id"], "properties": {
        "id": {"type": "string", "description": "Invoice id"},
        "lines": {"type": "array", "items": {"properties": {"amount": {"type": "number"}}}},
        "mode": {"enum": ["full", "part"]},
    }});
    let arguments = raw(json!({"lines": [{"amount": "secret"}], "mode": "secret", "extra": 1}));
    let error = action("billing.refund", schema).validate(&arguments).unwrap_err();
    let text = error.to_string();
    for part in [
        "`id` is required",
        r#"`lines.0.amount` is not of type "number""#,
        r#"`mode` must be one of ["full","part"]"#,
        "unknown field `extra`",
        r#"Signature: billing.refund(id: string, lines?: array, mode?: "full"|"part")"#,
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert!(error.detailed().contains("Invoice id") && !error.detailed().contains("secret"));
}

#[test]
fn long_numbers_are_numbers() {
    for number in ["18446744073709551616", "-9223372036854775809", "1e999", &"9".repeat(400)] {
        assert!(valid(json!({"type": "integer"}), number), "{number}");
        assert!(!valid(json!({"minimum": 0, "maximum": 10}), number), "{number}");
    }
    let draft4 = json!({"$schema": "http://json-schema.org/draft-04/schema#", "properties": {"x": {"type": "integer"}}});
    action("a", draft4).validate(&raw(r#"{"x":18446744073709551616}"#)).unwrap();
    assert!(valid(json!({"multipleOf": 0.01}), "19.99"));
}

#[test]
fn formats_are_not_asserted_and_old_spellings_keep_their_meaning() {
    assert!(valid(
        json!({"format": "uuid", "description": null, "required": true, "examples": {}}),
        r#""x""#
    ));
    assert!(!valid(json!({"minimum": 0, "exclusiveMinimum": true}), "0"));
    assert!(!valid(json!({"items": [{"type": "string"}]}), "[1]"));
}

#[test]
fn a_costly_pattern_gives_up() {
    assert!(!valid(json!({"pattern": r"^(a+)+\1(?=b)$"}), &format!("\"{}!\"", "a".repeat(200))));
    assert!(valid(json!({"pattern": r"^(?!x)[a-z]+$"}), &format!("\"{}\"", "a".repeat(50_000))));
}

#[test]
fn unreadable_arguments_are_refused() {
    assert!(named("a").validate(&raw("[]")).is_err());
    assert!(!valid(json!({}), &format!("{}{}", "[".repeat(5000), "]".repeat(5000))));
    // `serde_json::Value` may read this object as the number inside it.
    assert!(!valid(json!({"type": "integer"}), r#"{"\u0024serde_json::private::RawValue":"1"}"#));
}

#[test]
fn alternatives_that_recurse_do_not_multiply_the_work_of_an_error() {
    let arm = |key: &str| json!({"type": "object", "properties": {"x": {"$ref": "#/$defs/t"}, key: {}}});
    let schema = json!({"properties": {"x": {"$ref": "#/$defs/t"}}, "$defs": {"t": {"anyOf": [arm("a"), arm("b"), arm("c")]}}});
    let arguments = format!("{}1{}", r#"{"x":"#.repeat(40), "}".repeat(40));
    let error = action("a", schema).validate(&raw(arguments)).unwrap_err();
    assert!(error.to_string().contains("`x`"), "{error}");
}

#[test]
fn patterns_in_the_dialects_of_other_languages_are_understood() {
    for pattern in
        [r"(?i)^A_B$", r"^(?P<x>a)_b$", r"\Aa_b\z", r"\Aa_b\Z", r"^a\_b$", r"^[\w-.]+$", r"^\p{L}_b$"]
    {
        assert!(valid(json!({"pattern": pattern}), r#""a_b""#), "{pattern}");
        assert!(!valid(json!({"pattern": pattern}), r#""a b""#), "{pattern}");
    }
}

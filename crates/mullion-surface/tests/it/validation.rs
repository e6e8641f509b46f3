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
fn the_spellings_of_other_generators_keep_their_meaning() {
    for (field, right, wrong) in [
        (json!({"type": "string", "nullable": true}), "null", "1"),
        (json!({"type": "STRING", "maxLength": "2"}), r#""ab""#, r#""abc""#),
        (json!({"type": "any", "minimum": 2}), "[]", "1"),
    ] {
        assert!(valid(field.clone(), right) && !valid(field.clone(), wrong), "{field}");
    }
    for name in ["Shipping Address", "Тип", "Page[User]", "Map<K|V>"] {
        let to =
            json!({"$ref": format!("#/properties/x/$defs/{name}"), "$defs": {name: {"type": "integer"}}});
        assert!(valid(to.clone(), "1") && !valid(to, "[]"), "{name}");
    }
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

#[test]
fn a_pattern_that_cannot_be_read_is_reported_and_the_rest_is_still_checked() {
    for pattern in [r"^[^]*$", r"^[\uD800-\uDBFF][\uDC00-\uDFFF]|x$", "^{.*}$|x", "("] {
        assert!(valid(json!({"type": "string", "pattern": pattern}), r#""x""#), "{pattern}");
        assert!(!valid(json!({"type": "string", "pattern": pattern}), "1"), "{pattern}");
    }
    let action = action("a", json!({"properties": {"x": {"pattern": "("}, "y": {"pattern": "^y$"}}}));
    assert_eq!(action.check().unwrap(), ["("]);
    assert!(action.validate(&raw(r#"{"y":"n"}"#)).is_err());
}

#[test]
fn what_is_too_costly_to_explain_is_only_named() {
    let arm = |op: &str| json!({"properties": {"op": {"const": op}, "arg": {"$ref": "#/$defs/f"}}, "type": "object"});
    let filter = json!({"anyOf": [arm("not"), arm("all"), arm("any"), {"type": "string"}]});
    let properties = json!({"x": {"$ref": "#/$defs/f"}, "limit": {"type": "integer"}});
    let action = action("a", json!({"properties": properties, "required": ["x"], "$defs": {"f": filter}}));
    let error = |depth, leaf, limit| {
        let x = format!("{}{leaf}{}", r#"{"op":"any","arg":"#.repeat(depth), "}".repeat(depth));
        action.validate(&raw(format!(r#"{{"x":{x},"limit":{limit}}}"#))).err().map(|error| error.to_string())
    };
    assert_eq!(error(100, r#""ok""#, "1"), None);
    assert!(error(1, "1", "1").unwrap().contains("`x` fits none of its alternatives"));
    assert!(error(100, "1", "1").unwrap().contains("a: `x` does not match the schema"));
    assert!(error(100, r#""ok""#, "null").unwrap().contains("a: `limit` is not of type \"integer\".\n"));

    let to = |index: usize| json!({"$ref": format!("#/$defs/d{index}")});
    let mut defs: serde_json::Map<_, _> =
        (0..14).map(|i| (format!("d{i}"), json!({"anyOf": [to(i + 1), to(i + 1)]}))).collect();
    defs.insert("d14".into(), json!({"type": "string"}));
    let wide = crate::support::action("a", json!({"properties": {"x": to(0)}, "$defs": defs}));
    assert!(
        wide.validate(&raw(json!({"x": vec![1; 1000]})))
            .unwrap_err()
            .to_string()
            .contains("too large or deep")
    );
}

#[test]
fn a_small_value_is_explained_beside_a_wide_recursive_union() {
    let arms: Vec<_> = (0..30)
        .map(
            |arm| json!({"required": [format!("f{arm}")], "properties": {"not": {"$ref": "#/$defs/filter"}}}),
        )
        .collect();
    let point = json!({"properties": {"at": {"items": {"properties": {"x": {"type": "integer"}}}}}});
    let body = json!({"properties": {"filter": {"$ref": "#/$defs/filter"}, "points": {"items": point}}});
    let schema = json!({"properties": {"body": body}, "$defs": {"filter": {"anyOf": arms}}});
    let arguments = raw(json!({"body": {"points": [{"at": [{"x": []}]}]}}));
    let error = crate::support::action("a", schema).validate(&arguments).unwrap_err().to_string();
    assert!(error.contains(r#"x` is not of type "integer""#), "{error}");
}

#[test]
fn a_long_chain_that_recurses_never_overflows_the_stack() {
    for links in [1, 20, 60, 240] {
        let to = |index: usize| json!({"$ref": format!("#/$defs/d{index}")});
        let link = |index| (format!("d{index}"), json!({"allOf": [to(index + 1)]}));
        let mut defs: serde_json::Map<_, _> = (0..links).map(link).collect();
        defs.insert(format!("d{links}"), json!({"type": "array", "items": to(0)}));
        let action = action("a", json!({"properties": {"x": to(0)}, "$defs": defs}));
        let nested =
            |depth, leaf| raw(format!(r#"{{"x":{}{leaf}{}}}"#, "[".repeat(depth), "]".repeat(depth)));
        assert!((1..120).all(|depth| action.validate(&nested(depth, "1")).is_err()));
        let deepest = (1..120).take_while(|depth| action.validate(&nested(*depth, "")).is_ok()).count();
        assert_eq!(deepest, (512 / (2 * links + 2) - 1).min(119));
    }
}

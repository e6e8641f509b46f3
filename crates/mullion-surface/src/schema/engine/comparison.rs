//! The built-in validator is held to the verdicts and the words of the complete one.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json, value::to_raw_value};

use super::{builtin, complete};
use crate::json::Json;
use crate::limits::Limits;
use crate::schema::{Draft, OriginalPatterns};

const KEYS: [&str; 3] = ["a", "b", "7"];
const PATTERNS: [&str; 7] = [r"^\d+$", "^[a-b]*$", r"\s", r"^\S+$", r"^[\s\S]$", r"^\w.", r"[^\s]"];

fn tree(schema: &Value) -> Json {
    Json::parse(&to_raw_value(schema).unwrap()).unwrap()
}

fn small(schema: &Value) -> Result<builtin::Compiled, String> {
    builtin::Compiled::new(&tree(schema), Draft::Draft202012, &Limits::default())
}

fn large(schema: &Value) -> complete::Compiled {
    complete::Compiled::new(&tree(schema), Draft::Draft202012, &Limits::default()).unwrap()
}

fn number() -> impl Strategy<Value = Value> + Clone {
    let numbers = json!([-1, 0, 1, 1.0, 1.5, 2, 6, u64::MAX, u64::MAX - 1, i64::MIN, 1e300]);
    select(numbers.as_array().unwrap().clone())
}

fn value() -> BoxedStrategy<Value> {
    let others = json!([null, true, "", "a", "ab", "7", "é", "٣", "a b", "\u{a0}"]);
    let scalar = prop_oneof![number(), select(others.as_array().unwrap().clone())];
    let nested = |inner: BoxedStrategy<Value>| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((select(&KEYS[..]), inner), 0..4).prop_map(Value::from_iter),
        ]
    };
    scalar.prop_recursive(2, 8, 3, nested).boxed()
}

type Member = BoxedStrategy<(&'static str, Value)>;

fn any_of<T: Into<Value> + std::fmt::Debug + 'static>(
    keywords: &'static [&'static str],
    values: impl Strategy<Value = T> + 'static,
) -> Member {
    (select(keywords), values.prop_map(Into::into)).boxed()
}

fn assertion() -> Member {
    let types = vec!["array", "boolean", "integer", "null", "number", "object", "string"];
    let sizes = &["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
    prop_oneof![
        any_of(&["type"], subsequence(types, 1..5)),
        any_of(&["const"], value()),
        any_of(&["enum"], prop::collection::vec(value(), 1..4)),
        any_of(&["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], number()),
        any_of(sizes, 0..3_u8),
        any_of(&["minContains", "maxContains"], 0..3_u8),
        any_of(&["multipleOf"], 1..3_u8),
        any_of(&["pattern"], select(&PATTERNS[..])),
        any_of(&["uniqueItems"], any::<bool>()),
        any_of(&["required"], subsequence(&KEYS[..], 1..3)),
        any_of(&["dependentRequired"], Just(json!({ "a": ["b"] }))),
    ]
    .boxed()
}

fn schema() -> impl Strategy<Value = Value> {
    let object = |member: Member| prop::collection::vec(member, 1..4).prop_map(Value::from_iter);
    let leaf = prop_oneof![1 => any::<bool>().prop_map(Value::from), 3 => object(assertion())];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        let by = |keys: &'static [&str]| object((select(keys), inner.clone()).boxed());
        let single = &["not", "if", "then", "else", "items", "contains", "propertyNames"];
        let member = prop_oneof![
            assertion(),
            any_of(single, inner.clone()),
            any_of(&["additionalProperties", "unevaluatedProperties"], inner.clone()),
            any_of(&["allOf", "anyOf", "oneOf", "prefixItems"], prop::collection::vec(inner.clone(), 1..3)),
            any_of(&["properties", "properties", "dependentSchemas"], by(&KEYS)),
            any_of(&["patternProperties"], by(&PATTERNS)),
            any_of(&["items", "additionalProperties"], Just(json!({ "$ref": "#" }))),
        ];
        object(member.boxed())
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn both_give_the_same_verdict(schema in schema(), values in prop::collection::vec(value(), 20)) {
        let (small, large) = (small(&schema).unwrap(), large(&schema));
        for value in values.iter().map(|value| to_raw_value(value).unwrap()) {
            let is_valid = large.is_valid(&value).unwrap();
            prop_assert_eq!(small.is_valid(&value).unwrap(), is_valid, "{} on {}", schema, value);
            let problems = small.problems(&value, &OriginalPatterns::default(), &|_| false).unwrap();
            prop_assert_eq!(problems.is_empty(), is_valid, "{} on {}", schema, value);
        }
    }
}

#[test]
fn both_word_the_common_problems_alike() {
    let closed = json!({ "properties": { "a": {} }, "additionalProperties": false });
    for (field, value) in [
        (json!({ "type": "integer" }), json!("secret")),
        (json!({ "type": ["string", "null"] }), json!(1)),
        (json!({ "enum": ["a", "b"] }), json!("secret")),
        (json!({ "const": 1 }), json!(2)),
        (json!({ "minimum": 1 }), json!(0)),
        (json!({ "exclusiveMaximum": 1 }), json!(1)),
        (json!({ "minLength": 1 }), json!("")),
        (json!({ "maxItems": 2 }), json!([1, 2, 3])),
        (json!({ "uniqueItems": true }), json!([1, 1.0])),
        (json!({ "pattern": "^a" }), json!("secret")),
        (json!({ "items": { "required": ["id"] } }), json!([{ "id": 1 }, {}])),
        (json!({ "oneOf": [{ "const": "a" }, { "type": "object" }] }), json!(1)),
        (closed, json!({ "b": 1, "c": 2 })),
    ] {
        let (schema, value) =
            (json!({ "properties": { "x": field } }), to_raw_value(&json!({ "x": value })).unwrap());
        let patterns = OriginalPatterns::default();
        let expected = large(&schema).problems(&value, &patterns, &|_| false).unwrap();
        assert_eq!(small(&schema).unwrap().problems(&value, &patterns, &|_| false).unwrap(), expected);
        assert_eq!(expected.len(), 1);
    }
}

#[test]
fn the_built_in_one_refuses_what_it_cannot_enforce() {
    for schema in [
        json!({ "unevaluatedItems": false }),
        json!({ "multipleOf": 0.01 }),
        json!({ "$dynamicRef": "#node" }),
        json!({ "items": { "$id": "https://example.com/item" } }),
    ] {
        assert!(small(&schema).unwrap_err().contains("`json-schema`"), "{schema}");
    }
    for malformed in [json!({ "type": "text" }), json!({ "minimum": "1" }), json!({ "$ref": "other.json" })] {
        assert!(small(&malformed).is_err(), "{malformed}");
    }
    for pattern in ["(?!a)", r"(a)\1", r"\p{L}"] {
        assert!(!builtin::Compiled::reads_pattern(pattern, &Limits::default()), "{pattern}");
        assert!(!builtin::ajv_reads_pattern(pattern));
    }
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    assert!(builtin::Compiled::check_readable(serde_json::from_str(&deep).unwrap()).is_err());
}

#[test]
fn a_recursive_type_is_checked_once_at_each_level() {
    let arm =
        |name: &str| json!({ "allOf": [{ "properties": { "a": { "$ref": "#" } } }, { "required": [name] }] });
    let schema = json!({ "anyOf": [arm("b"), arm("a"), { "type": "null" }] });
    let value = (0..60).fold(Value::Null, |inner, _| json!({ "a": inner }));
    assert!(small(&schema).unwrap().is_valid(&to_raw_value(&value).unwrap()).unwrap());
}

#[test]
fn the_built_in_one_lists_no_output_schema_that_ajv_rejects() {
    for (schema, is_read) in [
        (json!({ "type": ["object", "null"], "properties": { "a": { "minimum": 0 } } }), true),
        (json!({ "properties": { "a": { "required": true } } }), false),
        (json!({ "$defs": { "a": true }, "items": { "type": "STRING" } }), false),
        (json!({ "properties": { "a": 1 } }), false),
    ] {
        assert_eq!(builtin::ajv_reads_keywords(&tree(&schema)), is_read, "{schema}");
        assert_eq!(complete::ajv_reads_keywords(&tree(&schema)), is_read, "{schema}");
    }
}

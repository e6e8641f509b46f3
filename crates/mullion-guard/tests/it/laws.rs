//! What holds of every guard, on generated conditions and values.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};

use crate::{failures, guard, object};

fn values() -> Vec<Value> {
    let texts = ["a", "A", "b", "/srv/a", "/etc"].map(Value::from);
    texts.into_iter().chain((-2..5).map(Value::from)).collect()
}

fn condition() -> impl Strategy<Value = Value> {
    let listed = || subsequence(values(), 1..6);
    prop_oneof![
        listed().prop_map(|values| json!({ "one_of": values })),
        (listed(), listed()).prop_map(|(allowed, refused)| json!({ "one_of": allowed, "none_of": refused })),
        (-2..2, 2..5).prop_map(|(min, max)| json!({ "min": min, "max": max })),
        (listed(), 0..4).prop_map(|(values, max)| json!({ "one_of": values, "max": max })),
        listed().prop_map(|values| json!({ "one_of": values, "under": ["/srv"] })),
    ]
}

fn field() -> impl Strategy<Value = Value> {
    select(vec![
        json!({}),
        json!({ "type": "string" }),
        json!({ "type": "integer", "maximum": 3 }),
        json!({ "enum": ["a", "b", 1, 4] }),
    ])
}

fn is_shown_as_allowed(field: &Value, value: &Value) -> bool {
    let within = |key, holds: fn(&i64, &i64) -> bool| {
        field[key].as_i64().is_none_or(|bound| value.as_i64().is_some_and(|it| holds(&it, &bound)))
    };
    field["enum"].as_array().is_none_or(|allowed| allowed.contains(value))
        && within("minimum", i64::ge)
        && within("maximum", i64::le)
        && field["type"].as_str().is_none_or(|name| (name == "string") == value.is_string())
}

#[test]
fn the_schema_shows_as_allowed_exactly_what_the_action_takes_and_every_guard_passes() {
    let config = Config { cases: 2000, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let law = |(own, conditions): (Value, Vec<Value>)| {
        let schema = object(json!({ "it": own }));
        let guards: Vec<_> =
            conditions.iter().map(|it| guard(json!({ "it": it })).fit(&schema).unwrap()).collect();
        let mut narrowed = schema.clone();
        guards.iter().for_each(|fitted| fitted.narrow(&mut narrowed));
        for value in values() {
            let passes =
                guards.iter().all(|fitted| failures(fitted, &json!({ "it": value }).to_string()).is_empty());
            let is_shown = is_shown_as_allowed(&narrowed["properties"]["it"], &value);
            prop_assert_eq!(
                is_shown,
                passes && is_shown_as_allowed(&own, &value),
                "{} in {}",
                value,
                narrowed
            );
        }
        Ok(())
    };
    runner.run(&(field(), prop::collection::vec(condition(), 1..4)), law).unwrap();
}

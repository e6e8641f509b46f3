//! Schemas that are hard to merge.

use mullion_surface::{Form, View};
use serde_json::{Value, json};

use crate::support::*;

const DRAFT4: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT7: &str = "http://json-schema.org/draft-07/schema#";

/// Groups the schemas, which share no field, and asserts that the group's schema and the action's own
/// both accept the first arguments and both refuse the second.
fn check(cases: &[(Value, Value, Value)]) -> Value {
    let actions =
        cases.iter().enumerate().map(|(index, (schema, ..))| action(&format!("a{index}"), schema.clone()));
    let catalog = app(actions.collect());
    let [toon, plain] = [true, false].map(|toon| {
        let [tool] =
            list(&catalog, &catalog.all(), &View::new(Form::Grouped).with_toon(toon)).try_into().unwrap();
        tool
    });
    for ((_, own), (_, good, bad)) in catalog.actions().zip(cases) {
        for (arguments, expected) in [(good, true), (bad, false)] {
            assert_eq!(own.validate(&raw(arguments)).is_ok(), expected, "{arguments}");
            for tool in [&toon, &plain] {
                let call = with_action(arguments.clone(), "action", own.name());
                assert_eq!(accepts(&tool["inputSchema"], &call), expected, "{arguments} in {tool}");
            }
        }
    }
    plain
}

#[test]
fn one_definition_name_keeps_each_of_its_meanings() {
    let wrapping = |field: &str, kind| {
        json!({"properties": {field: {"$ref": "#/$defs/T"}},
            "$defs": {"T": {"items": {"$ref": "#/$defs/U"}}, "U": {"type": kind}, "unused": {}}})
    };
    let tool = check(&[
        (wrapping("a", "string"), json!({"a": ["x"]}), json!({"a": [1]})),
        (wrapping("b", "integer"), json!({"b": [1]}), json!({"b": ["x"]})),
        (wrapping("c", "string"), json!({"c": ["x"]}), json!({"c": [1]})),
        (
            json!({"$schema": DRAFT7, "properties": {"d": {"$ref": "#/definitions/T"}}, "definitions": {"T": {"type": "boolean"}}}),
            json!({"d": true}),
            json!({"d": []}),
        ),
    ]);
    assert_eq!(tool["inputSchema"]["$defs"].as_object().unwrap().len(), 5);
}

#[test]
fn every_kind_of_local_reference_survives() {
    check(&[
        (
            json!({"properties": {"a": {"type": "string"}, "kids": {"items": {"$ref": "#"}}}}),
            json!({"kids": [{"a": "x"}]}),
            json!({"kids": [{"a": 1}]}),
        ),
        (
            json!({"properties": {"b/~ é": {"type": "string"}, "c": {"$ref": "#/properties/b~1~0%20%C3%A9"}}}),
            json!({"c": "x"}),
            json!({"c": 1}),
        ),
        (
            json!({"$id": "urn:root", "properties": {"d": {"$ref": "urn:root#word"}}, "$defs": {"x": {"$anchor": "word", "type": "string"}}}),
            json!({"d": "x"}),
            json!({"d": 1}),
        ),
        (
            json!({"$ref": "#/$defs/In", "$defs": {"In": {"properties": {"e": {"const": 1}}}}}),
            json!({"e": 1}),
            json!({"e": 2}),
        ),
        (json!({"allOf": [{"properties": {"f": {"const": 1}}}]}), json!({"f": 1}), json!({"f": 2})),
    ]);
}

#[test]
fn older_drafts_mean_the_same_in_a_group() {
    check(&[
        (
            json!({"$schema": DRAFT4, "properties": {"a": {"minimum": 0, "exclusiveMinimum": true}}}),
            json!({"a": 1}),
            json!({"a": 0}),
        ),
        (
            json!({"$schema": DRAFT7, "properties": {"b": {"items": [{"type": "string"}], "additionalItems": false}}}),
            json!({"b": ["x"]}),
            json!({"b": ["x", "y"]}),
        ),
        (
            json!({"$schema": DRAFT7, "properties": {"c": {"dependencies": {"p": ["q"], "q": {"required": ["r"]}}}}}),
            json!({"c": {"p": 1, "q": 1, "r": 1}}),
            json!({"c": {"p": 1, "q": 1}}),
        ),
        (
            json!({"$schema": DRAFT7, "properties": {"d": {"$ref": "#/definitions/n", "maximum": 1}}, "definitions": {"n": {"type": "number"}}}),
            json!({"d": 5}),
            json!({"d": "x"}),
        ),
    ]);
}

#[test]
fn what_an_older_draft_ignores_does_not_break_a_group() {
    for keyword in [
        "then",
        "else",
        "contentSchema",
        "$vocabulary",
        "deprecated",
        "readOnly",
        "examples",
        "contentEncoding",
    ] {
        let odd = json!({"$schema": DRAFT4, "properties": {"a": {keyword: 1}}});
        let catalog = app(vec![action("odd", odd), action("b", json!({})), action("c", json!({}))]);
        let tools = list(&catalog, &catalog.all(), &View::new(Form::Grouped));
        let group = tools.iter().find(|tool| tool["name"] == "app").unwrap();
        assert!(accepts(&group["inputSchema"], &json!({"action": "b"})), "{keyword}");
    }
}

#[test]
fn names_and_values_are_never_taken_for_keywords() {
    let inner = json!({"$ref": {"type": "string"}, "$defs": {"const": {"$ref": "#/x", "$comment": 1}}, "title": false, "id": {}});
    check(&[
        (
            json!({"properties": {"properties": {"properties": inner}, "description": true}}),
            json!({"properties": {"$ref": "x", "$defs": {"$ref": "#/x", "$comment": 1}}, "description": 1}),
            json!({"properties": {"title": 1}}),
        ),
        (json!({"properties": {"never": false}}), json!({}), json!({"never": 1})),
    ]);
}

#[test]
fn a_large_repeat_is_written_once() {
    let address = json!({"type": "object", "required": ["street"], "properties": {
        "street": {"type": "string", "description": "The street, with the number of the house after it"}}});
    let tool = check(&[
        (json!({"properties": {"home": address}}), json!({"home": {"street": "x"}}), json!({"home": {}})),
        (
            json!({"properties": {"all": {"items": address}}}),
            json!({"all": [{"street": "x"}]}),
            json!({"all": [{}]}),
        ),
    ]);
    assert_eq!(tool.to_string().matches("number of the house").count(), 1);
    assert_eq!(tool["inputSchema"]["properties"]["all"]["items"]["$ref"], "#/$defs/home");
}

#[test]
fn what_the_root_says_in_passing_joins_the_actions_text() {
    let tool = group(vec![action(
        "a",
        json!({"title": "aArguments", "description": "About", "examples": [{"x": 1}]}),
    )]);
    assert_eq!(tool["description"], "Actions:\na: About. Input: {\"examples\":[{\"x\":1}]}");
}

#[test]
fn what_a_list_of_fields_cannot_say_stays_flat() {
    for schema in [
        json!({"oneOf": [{"required": ["x"]}, {"required": ["y"]}]}),
        json!({"allOf": [{"required": ["x"]}, {"required": ["y"]}]}),
        json!({"if": {"required": ["x"]}, "then": {"required": ["y"]}}),
        json!({"$schema": DRAFT7, "dependencies": {"x": ["y"]}}),
        json!({"additionalProperties": {"type": "string"}}),
        json!({"patternProperties": {"^x": {"type": "string"}}}),
        json!({"minProperties": 1}),
        json!({"properties": {"x": {"$id": "urn:x", "type": "string"}}}),
        json!({"$dynamicAnchor": "node", "properties": {"x": {"$dynamicRef": "#node"}}}),
        json!({"$schema": DRAFT7, "properties": {"x": {"prefixItems": [false]}}}),
    ] {
        let catalog = app(vec![action("a", schema.clone()), named("b")]);
        assert_eq!(tool_names(&catalog, Form::Grouped), ["app_a", "app"], "{schema}");
        assert_eq!(list_all(&catalog, Form::Grouped)[0], list_all(&catalog, Form::Flat)[0]);
    }
}

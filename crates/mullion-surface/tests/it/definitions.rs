use mullion_surface::{DefinitionError, Dialect, Form, View};
use serde_json::{Map, Value, json};

use crate::support::*;

#[test]
fn a_flat_tool_keeps_order_unknown_fields_and_digits() {
    let definition = r#"{"x-new":[1.50],"name":"a","inputSchema":{"type":"object","properties":{"n":{"maximum":18446744073709551616}}}}"#;
    let catalog = app(vec![parse(definition.replace(',', ",\r\n  ")).unwrap()]);
    let text = |form| catalog.render(&catalog.all(), &View::new(form))[0].json.to_string();
    assert_eq!(text(Form::Flat), definition.replace(r#""a""#, r#""app_a""#));
    assert!(text(Form::Grouped).contains(":18446744073709551616}") && text(Form::Grouped).contains("[1.50]"));
}

#[test]
fn what_is_plain_in_meaning_is_repaired() {
    let empty = json!({"type": "object", "properties": {}});
    for (given, schema) in [
        (json!({"name": "a"}), &empty),
        (
            json!({"name": "a", "inputSchema": null, "description": null, "annotations": [], "_meta": 1}),
            &empty,
        ),
        (json!({"name": "a", "inputSchema": {"properties": {}, "required": null}, "icons": [{}]}), &empty),
        (
            json!({"name": "a", "inputSchema": {"type": ["object", "null"], "properties": []}}),
            &json!({"type": "object"}),
        ),
    ] {
        let repaired: Value = serde_json::from_str(parse(given).unwrap().definition().get()).unwrap();
        assert_eq!(repaired, json!({"name": "a", "inputSchema": schema}));
    }
    assert!(
        !parse(json!({"name": "a", "annotations": {"readOnlyHint": "true"}})).unwrap().hints().is_read_only()
    );
}

#[test]
fn what_is_not_is_refused_by_name() {
    assert_eq!(parse(json!({"name": ""})).unwrap_err(), DefinitionError::NoName);
    assert_eq!(
        parse(json!({"name": "a", "inputSchema": {"type": "string"}})).unwrap_err(),
        DefinitionError::NotAnObject
    );
    assert!(matches!(parse("[]"), Err(DefinitionError::Malformed(_))));
    let surrogate = r#"{"name":"a","inputSchema":{"properties":{"x":{"items":{"title":"\ud800"}}}}}"#;
    assert!(matches!(parse(surrogate), Err(DefinitionError::Malformed(_))));
    for unusable in [json!({"type": "text"}), json!({"$ref": "#/$defs/gone"}), json!({"$ref": "other.json"})]
    {
        let action = action("a", json!({"properties": {"x": unusable}}));
        assert!(matches!(action.check(), Err(DefinitionError::Schema(_))), "{unusable}");
        assert!(action.validate(&raw("{}")).is_err());
    }
}

#[test]
fn size_and_depth_are_limited() {
    let large = json!({"name": "a", "description": "x".repeat(1 << 20)});
    assert!(matches!(parse(large), Err(DefinitionError::TooLarge { .. })));
    let nested = |depth| {
        format!(r#"{{"name":"a","inputSchema":{}{{}}{}}}"#, r#"{"not":"#.repeat(depth), "}".repeat(depth))
    };
    assert_eq!(parse(nested(50_000)).unwrap_err(), DefinitionError::TooDeep { limit: 100 });
    parse(nested(98)).unwrap().check().unwrap();
}

/// Definitions `d0` to `d{length}`, each made by `link` from a reference to the next.
fn chain(length: usize, link: impl Fn(Value) -> Value) -> Value {
    let to = |index: usize| json!({"$ref": format!("#/$defs/d{index}")});
    let mut defs: Map<_, _> = (0..length).map(|index| (format!("d{index}"), link(to(index + 1)))).collect();
    defs.insert(format!("d{length}"), json!({"type": "string"}));
    json!({"name": "a", "inputSchema": {"properties": {"x": to(0)}, "$defs": defs}})
}

#[test]
fn references_that_multiply_or_never_end_are_refused() {
    let expands = DefinitionError::Expands { limit: 1_000_000 };
    assert_eq!(parse(chain(40, |next| json!({"allOf": [next, next]}))).unwrap_err(), expands);
    assert_eq!(parse(chain(40, |next| json!({"properties": {"l": next, "r": next}}))).unwrap_err(), expands);
    let recursive = |next| json!({"anyOf": [next, next], "items": {"$ref": "#"}});
    assert_eq!(parse(chain(40, recursive)).unwrap_err(), expands);
    assert!(matches!(parse(chain(10_000, |next| next)), Err(DefinitionError::TooDeep { .. })));
    for cycle in [
        json!({"$ref": "#"}),
        json!({"properties": {"x": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"anyOf": [{"$ref": "#/$defs/b"}]}, "b": {"$ref": "#/$defs/a"}}}),
        json!({"properties": {"x": {"$id": "urn:x", "not": {"$ref": "urn:x"}}}}),
    ] {
        assert_eq!(
            parse(json!({"name": "a", "inputSchema": cycle})).unwrap_err(),
            DefinitionError::ReferenceCycle
        );
    }
}

#[test]
fn the_longest_chain_allowed_fits_the_stack() {
    for definition in [
        chain(500, |next| next),
        chain(250, |next| json!({"allOf": [next]})),
        chain(250, |next| json!({"items": next, "type": "array"})),
    ] {
        let action = parse(definition).unwrap();
        action.check().unwrap();
        assert!(action.validate(&raw(r#"{"x":1}"#)).is_err());
        assert_eq!(tool_names(&app_with(vec![action], |it| it.parts = None), Form::Grouped), ["app"]);
    }
}

#[test]
fn types_that_all_refer_to_each_other_are_accepted() {
    let any: Vec<_> = (0..30).map(|index| json!({"$ref": format!("#/$defs/d{index}")})).collect();
    let defs: Map<_, _> =
        (0..30).map(|index| (format!("d{index}"), json!({"properties": {"next": {"anyOf": any}}}))).collect();
    action("a", json!({"properties": {"x": any[0]}, "$defs": defs})).check().unwrap();
}

#[test]
fn each_dialect_is_given_what_it_accepts() {
    let definition = json!({"name": "a", "outputSchema": {"type": "array"}, "inputSchema": {"properties": {
        "any": true,
        "region": {"type": "string", "x-mcp-header": "Region"},
        "again": {"type": "string", "x-mcp-header": "region"},
        "ratio": {"type": "number", "x-mcp-header": "Ratio"},
        "list": {"items": {"type": "string", "x-mcp-header": "Item"}},
    }}});
    let catalog = app(vec![parse(definition).unwrap()]);
    let tool = |dialect| list(&catalog, &catalog.all(), &View::default().with_dialect(dialect)).remove(0);
    let (old, new) = (tool(Dialect::Handshake), tool(Dialect::Stateless));
    assert_eq!((old.get("outputSchema"), &old["inputSchema"]["properties"]["any"]), (None, &json!({})));
    assert_eq!(
        (&new["outputSchema"]["type"], &new["inputSchema"]["properties"]["any"]),
        (&json!("array"), &json!(true))
    );
    assert_eq!(new.to_string().matches("x-mcp-header").count(), 1);
    let [binding] = catalog.action(catalog.find_flat("app_a").unwrap()).header_bindings() else { panic!() };
    assert_eq!((binding.path.join("."), &*binding.name), ("region".to_owned(), "Region"));
}

#[test]
fn an_older_client_gets_no_output_schema_that_would_fail_its_list() {
    let shown = |field: &Value, dialect| {
        let output = json!({"type": "object", "properties": {"x": field}, "$defs": {"A b": {}}});
        let catalog = app(vec![parse(json!({"name": "a", "outputSchema": output})).unwrap()]);
        let tool = list(&catalog, &catalog.all(), &View::default().with_dialect(dialect)).remove(0);
        tool["outputSchema"]["properties"]["x"].clone()
    };
    let sound =
        json!({"pattern": r"^(?<a>\p{L})[\-]$", "required": [], "$ref": "#/$defs/A b", "title": null});
    for (given, expected) in [
        (sound.clone(), sound),
        (json!({"pattern": "|".repeat(2048)}), json!({"pattern": "|".repeat(2048)})),
        (json!({"pattern": "(".repeat(2048)}), json!({})),
        (json!({"type": "string", "pattern": r"^\d{3}\-\d{4}$"}), json!({"type": "string"})),
        (json!({"patternProperties": {"(?P<a>x)": {}}, "additionalProperties": false}), json!({})),
        (json!({"nullable": true, "id": "x"}), json!({})),
        (json!({"minimum": 1, "exclusiveMinimum": true}), json!({"exclusiveMinimum": 1})),
        (json!({"$ref": "#/$defs/gone"}), Value::Null),
        (json!({"type": "text"}), Value::Null),
    ] {
        assert_eq!(shown(&given, Dialect::Handshake), expected);
        assert_eq!(shown(&given, Dialect::Stateless), given);
    }
}

#[test]
fn common_fields_join_without_disturbing_definitions_or_recursion() {
    let own = json!({"properties": {"t": {"$ref": "#/$defs/T"}, "next": {"$ref": "#"}, "n": {"maximum": 5}},
        "$defs": {"T": {"type": "integer"}}, "additionalProperties": false});
    let common = json!({"properties": {"tenant": {"$ref": "#/$defs/T"}, "n": {"minimum": 1}}, "required": ["tenant"],
        "$defs": {"T": {"type": "string"}}});
    let action = action("a", own).with_common_fields(&raw(common)).unwrap();
    let valid = |arguments: Value| action.validate(&raw(arguments)).is_ok();
    assert!(valid(json!({"tenant": "x", "t": 1, "n": 3, "next": {"t": 2}})));
    for wrong in [
        json!({}),
        json!({"tenant": 1}),
        json!({"tenant": "x", "t": "y"}),
        json!({"tenant": "x", "n": 0}),
        json!({"tenant": "x", "n": 6}),
    ] {
        assert!(!valid(wrong));
    }
}

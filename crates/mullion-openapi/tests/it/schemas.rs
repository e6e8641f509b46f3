//! Schemas keep their meaning.

use serde_json::{Value, json};

use crate::support::*;

fn to(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

async fn gateway(version: &str, body: Value, schemas: Value) -> Gateway {
    let body = json!({ "required": true, "content": { "application/json": { "schema": body } } });
    let mut document = one_operation("post", "/a", json!({ "requestBody": body }));
    (document["openapi"], document["components"]) = (version.into(), json!({ "schemas": schemas }));
    Gateway::of(document).await
}

async fn check(gateway: &Gateway, taken: Value, refused: Value) {
    assert!(jsonschema::meta::is_valid(&gateway.tool("op").await["inputSchema"]));
    for body in taken.as_array().unwrap() {
        assert_eq!(gateway.sent(json!({ "body": body })).await.text(), body.to_string());
    }
    for body in refused.as_array().unwrap() {
        gateway.refused(json!({ "body": body })).await;
    }
}

#[tokio::test]
async fn a_cycle_is_a_reference_and_only_what_is_reached_is_carried() {
    let tree =
        json!({ "type": "object", "properties": { "children": { "type": "array", "items": to("Tree") } } });
    let gateway = gateway("3.0.3", to("Tree"), json!({ "Tree": tree, "Other": { "type": "string" } })).await;
    let children = json!({ "type": "array", "items": { "$ref": "#/$defs/Tree" } });
    let definitions = json!({ "Tree": { "type": "object", "properties": { "children": children } } });
    assert_eq!(gateway.tool("op").await["inputSchema"]["$defs"], definitions);
    check(
        &gateway,
        json!([{ "children": [{ "children": [] }] }]),
        json!([{ "children": [{ "children": [1] }] }]),
    )
    .await;
}

#[tokio::test]
async fn null_passes_where_it_is_nullable() {
    let nullables = [
        json!({ "type": "integer", "nullable": true }),
        json!({ "type": "integer", "enum": [1], "x-nullable": true }),
        json!({ "allOf": [to("One")], "nullable": true }),
        json!({ "$ref": "#/components/schemas/One", "nullable": true }),
    ];
    for schema in nullables {
        let gateway = gateway("3.0.3", schema, json!({ "One": { "type": "integer" } })).await;
        let listed = jsonschema::validator_for(&gateway.tool("op").await["inputSchema"]).unwrap();
        assert!(listed.is_valid(&json!({ "body": null })));
        check(&gateway, json!([null, 1]), json!([[]])).await;
    }
}

#[tokio::test]
async fn a_read_only_property_is_not_asked_for() {
    let schemas = json!({
        "Id": { "type": "integer", "readOnly": true },
        "Base": { "properties": { "id": to("Id"), "made": { "readOnly": true }, "name": {} }, "required": ["id", "name"] },
    });
    let gateway = gateway(
        "3.0.3",
        json!({ "allOf": [to("Base"), { "required": ["made"] }], "required": ["id"] }),
        schemas,
    )
    .await;
    let base = json!({ "Base": { "properties": { "name": {} }, "required": ["name"] } });
    assert_eq!(gateway.tool("op").await["inputSchema"]["$defs"], base);
    check(&gateway, json!([{ "name": 1 }]), json!([{}])).await;
}

#[tokio::test]
async fn an_exclusive_bound_is_read_in_either_spelling() {
    let old = json!({ "minimum": 0, "exclusiveMinimum": true, "maximum": 2, "exclusiveMaximum": false });
    for (version, schema) in [("3.0.3", old), ("3.1.0", json!({ "exclusiveMinimum": 0, "maximum": 2 }))] {
        check(&gateway(version, schema, json!({})).await, json!([1, 2]), json!([0, 3])).await;
    }
}

#[tokio::test]
async fn keywords_beside_a_reference_count_from_3_1() {
    let (schema, schemas) =
        (json!({ "$ref": "#/components/schemas/N", "maximum": 1 }), json!({ "N": { "type": "integer" } }));
    check(&gateway("3.0.3", schema.clone(), schemas.clone()).await, json!([2]), json!([[]])).await;
    check(&gateway("3.1.0", schema, schemas).await, json!([1]), json!([2])).await;
}

#[tokio::test]
async fn subtypes_that_extend_their_own_union_work() {
    let pet = json!({ "required": ["kind"], "oneOf": [to("Cat"), to("Dog")], "discriminator": { "propertyName": "kind" } });
    let subtype = |field: &str| json!({ "allOf": [to("Pet"), { "required": [field] }] });
    let gateway =
        gateway("3.0.3", to("Pet"), json!({ "Pet": pet, "Cat": subtype("lives"), "Dog": subtype("bark") }))
            .await;
    check(&gateway, json!([{ "kind": "cat", "lives": 9 }]), json!([{ "kind": "cat" }, { "lives": 9 }])).await;
}

#[tokio::test]
async fn small_violations_are_read_as_they_were_meant() {
    let properties = json!({
        "a": { "type": "String", "enum": [1, true], "required": true, "description": 5, "minLength": -1, "pattern": "(" },
        "b": { "type": "int", "multipleOf": 0, "allOf": [], "$id": "x", "properties": [], "maximum": "10" },
        "c": { "type": "array", "enum": ["x"], "minItems": 1.0 },
        "d": { "type": "integer", "enum": ["1"] },
        "e": null,
        "f": { "pattern": "/^a+$/" },
        "g": { "type": "string", "format": "int-or-string" },
    });
    let gateway =
        gateway("3.0.3", json!({ "properties": properties, "required": ["a", "a"] }), json!({})).await;
    check(
        &gateway,
        json!([{ "a": "1", "b": 10, "c": ["x"], "d": 1, "e": 1, "f": "aa", "g": 80 }]),
        json!([{}, { "a": "1", "c": ["y"] }, { "a": "1", "f": "b" }, { "a": "1", "b": 11 }, { "a": "1", "c": [] }]),
    )
    .await;
}

#[tokio::test]
async fn a_model_too_large_to_carry_is_cut_far_from_the_root() {
    let link = |index: usize| {
        let properties =
            json!({ "n": { "type": "integer" }, "next": to(&format!("S{}", (index + 1) % 100)) });
        (format!("S{index}"), json!({ "description": "x".repeat(20_000), "properties": properties }))
    };
    let gateway = gateway("3.0.3", to("S0"), (0..100).map(link).collect()).await;
    assert_has(gateway.status().warnings.join("\n"), "their farthest parts take any value");
    check(&gateway, json!([{ "next": { "n": 1 } }]), json!([{ "next": { "n": [] } }])).await;
}

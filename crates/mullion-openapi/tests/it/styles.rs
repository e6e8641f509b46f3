//! Each cell of the specification's table of styles, and Swagger's `collectionFormat`.

use serde_json::{Value, json};

use crate::support::*;

async fn gateway(place: &str, mut parameter: Value) -> Gateway {
    (parameter["name"], parameter["in"]) = ("color".into(), place.into());
    let path = if place == "path" { "/a/x{color}" } else { "/a" };
    let is_swagger = parameter.get("type").is_some();
    let mut document = one_operation("get", path, json!({ "parameters": [parameter] }));
    if is_swagger {
        document = json!({ "swagger": "2.0", "paths": document["paths"] });
    }
    Gateway::of(document).await
}

async fn written(gateway: &Gateway, place: &str, value: &Value) -> String {
    let seen = gateway.sent(json!({ "color": value })).await;
    let written = match place {
        "path" => seen.head.uri.path().strip_prefix("/a/x"),
        "query" => seen.head.uri.query(),
        "header" => seen.header("color"),
        _ => seen.header("cookie"),
    };
    written.unwrap_or("nothing").to_owned()
}

#[tokio::test]
async fn every_cell_of_the_table() {
    let values = [
        json!(""),
        json!("blue"),
        json!(["blue", "black", "brown"]),
        json!({ "R": 100, "G": 200, "B": 150 }),
    ];
    // A dash is a cell that the table leaves undefined.
    #[rustfmt::skip]
    let table = [
        ("path", "matrix", false, [";color", ";color=blue", ";color=blue,black,brown", ";color=R,100,G,200,B,150"]),
        ("path", "matrix", true, [";color", ";color=blue", ";color=blue;color=black;color=brown", ";R=100;G=200;B=150"]),
        ("path", "label", false, [".", ".blue", ".blue,black,brown", ".R,100,G,200,B,150"]),
        ("path", "label", true, [".", ".blue", ".blue.black.brown", ".R=100.G=200.B=150"]),
        ("path", "simple", false, ["-", "blue", "blue,black,brown", "R,100,G,200,B,150"]),
        ("path", "simple", true, ["-", "blue", "blue,black,brown", "R=100,G=200,B=150"]),
        ("header", "simple", false, ["", "blue", "blue,black,brown", "R,100,G,200,B,150"]),
        ("header", "simple", true, ["", "blue", "blue,black,brown", "R=100,G=200,B=150"]),
        ("query", "form", false, ["color=", "color=blue", "color=blue,black,brown", "color=R,100,G,200,B,150"]),
        ("query", "form", true, ["color=", "color=blue", "color=blue&color=black&color=brown", "R=100&G=200&B=150"]),
        ("cookie", "form", false, ["color=", "color=blue", "color=blue,black,brown", "color=R,100,G,200,B,150"]),
        ("cookie", "form", true, ["color=", "color=blue", "color=blue; color=black; color=brown", "R=100; G=200; B=150"]),
        ("query", "spaceDelimited", false, ["-", "-", "color=blue%20black%20brown", "color=R%20100%20G%20200%20B%20150"]),
        ("query", "pipeDelimited", false, ["-", "-", "color=blue%7Cblack%7Cbrown", "color=R%7C100%7CG%7C200%7CB%7C150"]),
        ("query", "deepObject", true, ["-", "-", "-", "color%5BR%5D=100&color%5BG%5D=200&color%5BB%5D=150"]),
    ];
    for (place, style, explode, cells) in table {
        let gateway = gateway(place, json!({ "style": style, "explode": explode, "schema": {} })).await;
        for (value, cell) in values.iter().zip(cells).filter(|(_, cell)| *cell != "-") {
            assert_eq!(written(&gateway, place, value).await, cell, "{style} in {place}, explode {explode}");
        }
    }
}

#[tokio::test]
async fn each_place_has_its_default_style() {
    for (place, cell) in
        [("path", "a,b"), ("header", "a,b"), ("query", "color=a&color=b"), ("cookie", "color=a; color=b")]
    {
        let gateway = gateway(place, json!({ "schema": {} })).await;
        assert_eq!(written(&gateway, place, &json!(["a", "b"])).await, cell);
    }
}

#[tokio::test]
async fn every_collection_format() {
    let table = [
        ("query", json!(null), "color=a,b"),
        ("query", json!("csv"), "color=a,b"),
        ("query", json!("ssv"), "color=a%20b"),
        ("query", json!("tsv"), "color=a%09b"),
        ("query", json!("pipes"), "color=a%7Cb"),
        ("query", json!("multi"), "color=a&color=b"),
        ("path", json!("pipes"), "a%7Cb"),
        ("header", json!("ssv"), "a b"),
    ];
    for (place, format, cell) in table {
        let gateway = gateway(place, json!({ "type": "array", "collectionFormat": format })).await;
        assert_eq!(written(&gateway, place, &json!(["a", "b"])).await, cell);
    }
}

#[tokio::test]
async fn an_item_never_splits_in_two() {
    let commas = gateway("query", json!({ "explode": false })).await;
    assert_eq!(written(&commas, "query", &json!(["a,b", "c&d=e"])).await, "color=a%2Cb,c%26d%3De");
    let pipes = gateway("query", json!({ "style": "pipeDelimited" })).await;
    assert_has(pipes.refused(json!({ "color": ["a|b"] })).await, "`color` has '|' in an item");
    let cookie = gateway("cookie", json!({})).await;
    assert_eq!(written(&cookie, "cookie", &json!("a=; admin=1")).await, "color=a=%3B%20admin=1");
}

#[tokio::test]
async fn a_deep_object_nests_and_content_is_json() {
    let deep = gateway("query", json!({ "style": "deepObject" })).await;
    let value = json!({ "a": { "b": [1, 2] }, "none": null });
    assert_eq!(
        written(&deep, "query", &value).await,
        "color%5Ba%5D%5Bb%5D%5B0%5D=1&color%5Ba%5D%5Bb%5D%5B1%5D=2"
    );
    let content = gateway("query", json!({ "content": { "application/json": { "schema": {} } } })).await;
    assert_eq!(written(&content, "query", &json!({ "a": 1 })).await, "color=%7B%22a%22%3A1%7D");
}

#[tokio::test]
async fn reserved_characters_pass_only_where_they_end_nothing() {
    let gateway = gateway("query", json!({ "allowReserved": true })).await;
    assert_eq!(written(&gateway, "query", &json!("a/b:c?&d=#")).await, "color=a/b:c?%26d=%23");
}

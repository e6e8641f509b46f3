use mullion_guard::{Condition, Identity, canonical};
use serde_json::{Value, json};

use crate::{failures, guard, object, raw};

/// `passing` and `failing` are JSON texts of an argument of any type.
#[track_caller]
fn check(condition: Value, passing: &[&str], failing: &[&str]) {
    let fitted = guard(json!({ "it": condition })).fit(&object(json!({ "it": {} }))).unwrap();
    for (values, passes) in [(passing, true), (failing, false)] {
        for value in values {
            assert_eq!(failures(&fitted, &format!(r#"{{"it":{value}}}"#)).is_empty(), passes, "{value}");
        }
    }
}

#[track_caller]
fn check_texts(condition: Value, passing: &[&str], failing: &[&str]) {
    let [passing, failing] =
        [passing, failing].map(|all| all.iter().map(|it| json!(it).to_string()).collect::<Vec<_>>());
    let [passing, failing] =
        [&passing, &failing].map(|all| all.iter().map(String::as_str).collect::<Vec<_>>());
    check(condition, &passing, &failing);
}

#[test]
fn under_compares_whole_segments_and_refuses_every_way_out() {
    let passing = [
        "/srv/docs",
        "/srv/docs/",
        "/srv//docs/./a",
        "/srv/docs/a..b",
        "/srv/docs/100%.md",
        "/srv/docs/é~",
        "/srv/docs/a%20b",
    ];
    let failing = [
        "/srv/docs/../secret",
        "/srv/docs/./../x",
        "/srv/docs-private/x",
        "/srv/docs/..",
        "/srv",
        "/SRV/docs/a",
        "srv/docs/a",
        "",
        "~/x",
        "/srv/docs/~/x",
        "/srv/docs/a\0",
        "/srv/docs/a\n/etc/passwd",
        r"/srv/docs/..\x",
        "/srv/docs/%2e%2E/x",
        "/srv/docs/%252e%252e/x",
        "/srv/docs/..%2fx",
        "/srv/docs/a%00",
        "/srv/docs/%5c",
        "/srv/docs/%c0%ae%c0%ae/x",
        "/srv/docs/%u002e%u002e/x",
        "/srv/docs/\u{ff0e}\u{ff0e}/x",
        "/srv/docs/.. /x",
        "/srv/docs/..;/x",
        "//srv/docs/a",
        "file:///srv/docs/a",
        " /srv/docs/a",
    ];
    check_texts(json!({ "under": ["/srv/docs/"] }), &passing, &failing);
    check_texts(json!({ "under": ["/", "C:/docs"] }), &["/etc", "C:/docs/a"], &["etc", "C:/other", "C:docs"]);
}

#[test]
fn hosts_are_read_as_every_parser_reads_them() {
    let passing = [
        "https://good.example/a?b=@#c",
        "HTTP://GOOD.example:8080",
        "https://good.example./",
        "https://a.b.wiki.example",
        "http://127.0.0.1:81/",
    ];
    let failing = [
        "https://good.example@evil.example/",
        "https://good.example.evil.example/",
        "https://user@good.example/",
        "https://@good.example/",
        "https://evilgood.example",
        r"https://good.example\@evil.example/",
        "https://a.good.example",
        "https://wiki.example",
        "https://evilwiki.example",
        "https://evil.example#.wiki.example",
        "ftp://good.example",
        "good.example",
        "https:good.example",
        "https:///good.example",
        " https://good.example",
        "https://good.exam\tple",
        "https://good%2eexample",
        "https://good\u{3002}example",
        "http://127.0.0.1:82/",
    ];
    check_texts(json!({ "hosts": ["Good.Example", "*.wiki.example", "127.0.0.1:81"] }), &passing, &failing);
}

#[test]
fn numbers_are_compared_exactly() {
    let failing = [
        "100.0000000000000000001",
        "1e999",
        "1e99999999999999999999",
        "-0.11",
        "101",
        r#""5""#,
        "true",
        "null",
        "{}",
    ];
    check(
        json!({ "min": -0.1, "max": 100 }),
        &["100", "1e2", "100.000", "-0", "-1E-1", "0.001", "99.99999999999999999999"],
        &failing,
    );
    check(json!({ "max": 9007199254740992_u64 }), &["9007199254740992"], &["9007199254740993"]);
}

#[test]
fn listed_values_have_their_types() {
    check(
        json!({ "one_of": ["a", 1, true] }),
        &[r#""\u0061""#, "1.0", "true"],
        &[r#""A""#, r#""1""#, "false", "null"],
    );
    check_texts(
        json!({ "none_of": ["Main", "secret"] }),
        &["dev", "mainly"],
        &["main", " MAIN\n", "ſecret", "ｍain"],
    );
    check(
        json!({ "none_of": ["main"] }),
        &[],
        &["1", "true", "null", r#"{"a":"main"}"#, r#"["dev","main"]"#, r#"[["main"]]"#],
    );
    check(json!({ "none_of": [0] }), &["1"], &["0.0", "-0", r#""0""#, r#""1""#]);
}

#[test]
fn a_pattern_must_match_the_whole_value() {
    check_texts(json!({ "matches": "a|b+" }), &["a", "bb"], &["ab", "xb", "a\n", "\na", ""]);
    assert!(serde_json::from_value::<Condition>(json!({ "matches": "a)|(?:b" })).is_err());
}

#[test]
fn an_argument_must_be_given_in_its_declared_shape_and_under_its_own_name() {
    let schema = object(json!({ "path": { "type": "string" }, "paths": { "type": "array" }, "other": {} }));
    let under = json!({ "under": ["/a"] });
    let fitted = guard(json!({ "path": under, "paths": under })).fit(&schema).unwrap();
    assert!(failures(&fitted, r#"{"path":"/a","paths":["/a/1","/a/2"],"other":1}"#).is_empty());
    for (arguments, failure) in [
        (r#"{"path":"/a","paths":["/a"],"Path":"/b"}"#, "`Path` is no argument of this action"),
        (r#"{"path":"/a","paths":["/a"],"p\u0061th":"/b"}"#, "`path` is given twice"),
        (r#"{"paths":["/a"]}"#, "`path` must be given, and be an absolute path under /a, with no `..`"),
        (
            r#"{"path":"/a","paths":[]}"#,
            "`paths` must be given, and be an absolute path under /a, with no `..`",
        ),
        (
            r#"{"path":"/a","paths":["/a","/b"]}"#,
            "`paths` must be a list in which each item is an absolute path under /a, with no `..`",
        ),
        (r#"{"path":"/a","paths":"/a"}"#, "`paths` must be a list"),
        (r#"{"path":["/a"],"paths":["/a"]}"#, "`path` cannot be a list"),
    ] {
        assert_eq!(failures(&fitted, arguments), [failure]);
    }
    assert!(guard(json!({ "source": under })).fit(&schema).is_none());
}

#[test]
fn conditions_reach_into_objects_lists_and_definitions() {
    let mut schema =
        object(json!({ "edits": { "type": "array", "items": { "$ref": "#/$defs/Edit" } }, "a.b": {} }));
    schema["$defs"] = json!({ "Edit": object(json!({ "depth": {}, "more": { "$ref": "#/$defs/Edit" } })) });
    let fitted = guard(json!({ "edits.depth": { "max": 3, "optional": true }, "a.b": { "absent": true } }))
        .fit(&schema)
        .unwrap();
    for passing in ["{}", r#"{"edits":[]}"#, r#"{"edits":[{"depth":3},{},{"depth":null}]}"#] {
        assert!(failures(&fitted, passing).is_empty(), "{passing}");
    }
    assert_eq!(
        failures(&fitted, r#"{"edits":[{"depth":1},{"depth":4}]}"#),
        ["`edits.depth` must be a number, at most 3"]
    );
    assert_eq!(
        failures(&fitted, r#"{"edits":[{"Depth":4}]}"#),
        ["`edits.Depth` is no argument of this action"]
    );
    assert_eq!(failures(&fitted, r#"{"edits":["{\"depth\":4}"]}"#), ["`edits` must be an object"]);
    assert_eq!(failures(&fitted, r#"{"a.b":null}"#), ["`a.b` must be left out"]);
}

#[test]
fn fixed_values_and_the_callers_own_are_filled_in_and_no_other_passes() {
    let schema = object(
        json!({ "n": {}, "owner": {}, "tenants": { "type": "array" }, "options": object(json!({ "org": {} })) }),
    );
    let conditions = json!({ "owner": { "from": "user" }, "tenants": { "from": "tenant" }, "options.org": { "fixed": 7 } });
    let fitted = guard(conditions).fit(&schema).unwrap();
    let filled = fitted.fill(&raw(r#"{"n":18446744073709551616}"#), &Identity::new("clerk", "acme")).unwrap();
    assert_eq!(
        filled.get(),
        r#"{"n":18446744073709551616,"owner":"clerk","tenants":["acme"],"options":{"org":7}}"#
    );
    assert!(failures(&fitted, r#"{"owner":"clerk","options":null}"#).is_empty());
    assert_eq!(
        failures(&fitted, r#"{"owner":"boss"}"#),
        [r#"`owner` must be "clerk": leave it out, and it is filled in"#]
    );

    let fitted = guard(json!({ "owner": { "from": "claim:org.id" } })).fit(&schema).unwrap();
    let claims = json!({ "org": { "id": 5 } });
    let caller = Identity::new("clerk", "acme").with_claims(claims.as_object());
    assert_eq!(fitted.fill(&raw("{}"), &caller).unwrap().get(), r#"{"owner":5}"#);
    let lacking = fitted.check(&raw(r#"{"owner":5}"#), &Identity::new("clerk", "acme"));
    assert!(!lacking[0].can_be_approved());
}

#[test]
fn a_condition_that_says_nothing_or_the_impossible_is_refused() {
    for condition in [
        json!({}),
        json!({ "optional": true }),
        json!({ "one_of": [] }),
        json!({ "min": 2, "max": 1 }),
        json!({ "fixed": 1, "max": 2 }),
        json!({ "max": 1, "matches": "a" }),
        json!({ "one_of": [["a"]] }),
        json!({ "under": ["docs"] }),
        json!({ "under": ["/a/../b"] }),
        json!({ "hosts": ["https://a.example"] }),
        json!({ "hosts": ["a.*.example"] }),
        json!({ "from": "email" }),
        json!({ "maximum": 1 }),
    ] {
        let read = serde_json::from_value::<Condition>(condition.clone());
        assert!(!read.is_ok_and(|read| read.validate().is_ok()), "{condition}");
    }
}

#[test]
fn key_order_and_spelling_do_not_change_the_canonical_form_but_digits_do() {
    assert_eq!(
        canonical(&raw(r#"{ "b": [1.50, {"d":0,"c":0}], "\u0061": "\/" }"#)),
        r#"{"a":"/","b":[1.50,{"c":0,"d":0}]}"#
    );
}

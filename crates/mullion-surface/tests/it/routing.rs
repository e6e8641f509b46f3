use std::borrow::Cow;

use mullion_surface::{ActionId, Form, RouteError, View};
use serde_json::json;

use crate::support::*;

#[test]
fn a_flat_call_asks_once_and_borrows_its_arguments() {
    let (catalog, arguments, mut asked) =
        (app(vec![named("a"), named("b")]), raw(r#"{ "x": 1 }"#), Vec::new());
    let routed = catalog.route("app_b", Some(&arguments), |id| {
        asked.push(id);
        true
    });
    assert!(matches!(routed.unwrap().arguments, Cow::Borrowed(same) if same.get() == arguments.get()));
    assert_eq!(asked, [ActionId::new(1)]);
    assert_eq!(catalog.route("app_a", Some(&raw("null")), |_| true).unwrap().arguments.get(), "{}");
}

#[test]
fn a_grouped_call_keeps_digits_escapes_and_order() {
    let sent = raw(r#"{"z":18446744073709551616, "\u0061ction":"\u0061","\u00e9":[1.50, {"action":1e999}]}"#);
    let routed = app(vec![named("a")]).route("app", Some(&sent), |_| true).unwrap();
    assert_eq!(routed.arguments.get(), r#"{"z":18446744073709551616,"\u00e9":[1.50, {"action":1e999}]}"#);
}

#[test]
fn a_withheld_action_answers_like_an_invented_one() {
    let catalog = app(["a", "b", "secret"].map(named).into());
    let call =
        |arguments: &str| catalog.route("app", Some(&raw(arguments)), |id| id.index() < 2).unwrap_err();
    for wrong in [r#"{"action":"secret"}"#, r#"{"action":"nothing"}"#, r#"{"action":1}"#] {
        assert_eq!(call(wrong).to_string(), "Unknown `action`: it must be one of a, b.");
    }
    for missing in ["{}", "[]", r#"{"action":"a","action":"b"}"#] {
        assert_eq!(call(missing).to_string(), "Missing `action`: it must be one of a, b.");
    }
    for name in ["app", "app_a", "app_nothing"] {
        assert_eq!(catalog.route(name, None, |_| false).unwrap_err(), RouteError::UnknownTool);
    }
}

#[test]
fn clashing_fields_are_judged_by_the_actions_own_schema() {
    let catalog = app(vec![
        action("a", json!({"properties": {"format": {"enum": ["ui", "api"]}}})),
        action("b", json!({"properties": {"format": {"enum": ["api", "raw"]}}})),
        action("c", json!({"properties": {"action": {"type": "string"}}})),
    ]);
    let call = |arguments: &str| {
        let routed = catalog
            .route("app", Some(&raw(arguments)), |_| true)
            .map(|r| (r.action, r.arguments.into_owned()));
        let (id, arguments) = routed.unwrap();
        catalog.action(id).validate(&arguments).map(|()| arguments.to_string())
    };
    assert!(call(r#"{"operation":"a","format":"raw"}"#).is_err());
    assert!(call(r#"{"operation":"b","format":"raw"}"#).is_ok());
    assert_eq!(call(r#"{"operation":"c","action":"a"}"#).unwrap(), r#"{"action":"a"}"#);
}

#[test]
fn only_a_visible_parameter_renames_the_discriminator() {
    let branching = json!({"oneOf": [{"required": ["action"]}, {"required": ["operation"]}]});
    let catalog = app(vec![named("a"), action("b", branching)]);
    let required = |indexes| {
        list(&catalog, &set(indexes), &View::new(Form::Brief))[0]["inputSchema"]["required"].clone()
    };
    assert_eq!(required(&[0]), json!(["action"]));
    assert_eq!(required(&[0, 1]), json!(["action_2"]));
    assert!(catalog.route("app", Some(&raw(r#"{"action":"a"}"#)), |id| id.index() == 0).is_ok());
}

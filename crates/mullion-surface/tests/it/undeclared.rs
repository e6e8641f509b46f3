//! Fields that an action does not declare.

use mullion_surface::{ActionId, Catalog, Form, PartLimits};
use serde_json::{Value, json};

use crate::support::*;

fn files() -> Catalog {
    let options = |name: &str| json!({"properties": {name: {}}});
    let write = json!({"properties": {"path": {}, "options": options("fileMode")}, "required": ["path"]});
    let edit =
        json!({"properties": {"path": {}, "dryRun": {"type": "boolean"}, "options": options("backup")}});
    app(vec![action("write", write), action("edit", edit)])
}

#[test]
fn another_actions_field_is_refused_in_a_group_and_dropped_if_null() {
    for form in [Form::Grouped, Form::Brief] {
        assert_eq!(
            checked(&files(), form, json!({"path": "a", "dryRun": true})).unwrap_err(),
            "Invalid arguments for app_write: unknown field `dryRun`, which is only for edit.\n\
            Signature: app_write(path: any, options?: any)"
        );
        assert_eq!(checked(&files(), form, json!({"dryRun": null, "path": "a"})).unwrap(), r#"{"path":"a"}"#);
        let nested = checked(&files(), form, json!({"path": "a", "options": {"backup": true}}));
        assert!(nested.unwrap_err().contains("`options.backup`, which is only for edit"));
    }
    assert!(checked(&files(), Form::Grouped, json!({"path": "a", "invented": 1})).is_ok());
    assert!(checked(&files(), Form::Flat, json!({"path": "a", "dryRun": true})).is_ok());
}

#[test]
fn that_holds_across_parts() {
    let with = |name, field: &str| {
        action(name, json!({"properties": {field: {}}})).with_description("word ".repeat(20))
    };
    let actions =
        [("a_1", "x"), ("a_2", "x"), ("a_3", "x"), ("b_1", "y"), ("b_2", "y")].map(|(a, b)| with(a, b));
    let catalog = app_with(actions.into(), |options| options.parts = Some(PartLimits::new(450, 5000)));
    assert_eq!(tool_names(&catalog, Form::Grouped).len(), 2);
    assert!(checked(&catalog, Form::Grouped, json!({"y": 1})).is_err());
}

#[test]
fn a_withheld_actions_field_is_like_an_invented_one() {
    let catalog = files();
    for form in Form::ALL {
        for value in [json!(true), Value::Null] {
            let call = |name: &str| {
                let arguments = raw(json!({"path": "a", name: value}));
                let checked =
                    catalog.check_arguments(ActionId::new(0), &arguments, *form, |id| id.index() == 0);
                checked
                    .map(|changed| changed.is_some())
                    .map_err(|error| error.detailed().replace(name, "NAME"))
            };
            assert_eq!(call("dryRun"), call("wetRun"));
        }
    }
}

#[test]
fn on_demand_an_undeclared_argument_is_refused_with_the_name_probably_meant() {
    let fields = json!({"path": {}, "dryRun": {}, "edits": {"type": "array", "items": {"properties": {"oldText": {}}}}});
    let catalog = app(vec![action("edit", json!({"properties": fields}))]);
    for form in [Form::Brief, Form::Search] {
        for (arguments, problem) in [
            (json!({"dry_run": true}), "`dry_run` (did you mean `dryRun`?)."),
            (json!({"file_path": "a"}), "`file_path` (did you mean `path`?)."),
            (json!({"force": null}), "unknown field `force`."),
            (json!({"edits": [{}, {"old_text": ""}]}), "`edits.1.old_text` (did you mean `oldText`?)."),
            (json!({"edits": r#"[{"old_text": ""}]"#}), "`edits.0.old_text` (did you mean `oldText`?)."),
        ] {
            let error = checked(&catalog, form, arguments).unwrap_err();
            assert!(error.contains(problem) && error.contains("Signature: app_edit("), "{error}");
        }
        assert!(checked(&catalog, form, json!({"edits": [{"comment": ""}]})).is_ok());
    }
}

#[test]
fn on_demand_a_schema_can_declare_a_field_anywhere_or_take_others() {
    for schema in [
        json!({"additionalProperties": true}),
        json!({"additionalProperties": {}}),
        json!({"unevaluatedProperties": {"type": "integer"}}),
        json!({"patternProperties": {"^x": {}}}),
        json!({"required": ["x"]}),
        json!({"$ref": "#/$defs/In", "$defs": {"In": {"additionalProperties": true}}}),
        json!({"anyOf": [{"required": ["y"]}, {"properties": {"x": {}}}]}),
        json!({"if": {}, "then": {"properties": {"x": {}}}}),
    ] {
        assert!(
            checked(&app(vec![action("a", schema.clone())]), Form::Search, json!({"x": 1})).is_ok(),
            "{schema}"
        );
    }
    assert!(checked(&app(vec![named("a")]), Form::Search, json!({"x": 1})).is_err());
}

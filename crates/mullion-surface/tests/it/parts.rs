use mullion_surface::{Action, ActionId, Catalog, Form, PartLimits, RouteError, View};
use serde_json::json;

use crate::support::*;

const NAMES: [&str; 12] =
    ["get_a", "get_b", "get_c", "getD", "put_a", "put_b", "put_c", "v", "w", "x", "y", "z"];

fn described(name: &str) -> Action {
    named(name).with_description(format!("Short. {}", "word ".repeat(20)))
}

fn divided(actions: Vec<Action>) -> Catalog {
    app_with(actions, |options| options.parts = Some(PartLimits::new(700, 5000)))
}

fn tool_of(catalog: &Catalog, index: usize) -> String {
    catalog.invocation(ActionId::new(index), Form::Grouped, |_| true).tool.to_owned()
}

#[test]
fn a_group_is_divided_only_as_far_as_each_form_needs() {
    let catalog = divided(NAMES.map(described).into());
    assert_eq!(tool_names(&catalog, Form::Grouped), ["app_get", "app_put", "app_other"]);
    assert_eq!(tool_names(&catalog, Form::Brief), ["app"]);
    assert!(
        list_all(&catalog, Form::Grouped).iter().all(|it| it["description"].as_str().unwrap().len() <= 700)
    );
}

#[test]
fn parts_keep_their_names_when_grants_change_or_a_family_is_added() {
    let catalog = divided(NAMES.map(described).into());
    let listed = catalog.render(&set(&[0, 11]), &View::new(Form::Grouped));
    assert_eq!(listed.into_iter().map(|tool| tool.name).collect::<Vec<_>>(), ["app_get", "app_other"]);

    let grown = divided(NAMES.into_iter().chain(["list_a", "list_b", "list_c"]).map(described).collect());
    assert!((0..NAMES.len()).all(|index| tool_of(&grown, index) == tool_of(&catalog, index)));
}

#[test]
fn the_whole_groups_name_stays_callable_and_a_part_carries_only_its_own() {
    let catalog = divided(NAMES.map(described).into());
    let arguments = raw(json!({"action": "put_a"}));
    let call =
        |name, form| catalog.route_as_shown(name, Some(&arguments), Some(form), |_| true).map(|it| it.action);
    assert_eq!(call("app", Form::Grouped), Ok(ActionId::new(4)));
    assert_eq!(call("app_put", Form::Grouped), Ok(ActionId::new(4)));
    assert!(matches!(call("app_get", Form::Grouped), Err(RouteError::WrongAction(_))));
    assert_eq!(call("app_put", Form::Brief), Err(RouteError::UnknownTool));
    assert_eq!(call("app", Form::Flat), Err(RouteError::UnknownTool));
}

#[test]
fn an_action_that_is_too_large_by_itself_is_listed_as_its_author_wrote_it() {
    let catalog = divided(vec![named("big").with_description("word ".repeat(200)), named("a"), named("b")]);
    assert_eq!(tool_names(&catalog, Form::Grouped), ["app_big", "app"]);
    assert_eq!(list_all(&catalog, Form::Grouped)[0], list_all(&catalog, Form::Flat)[0]);
    // The group's hints do not cover it, so the group must not reach it.
    assert!(!catalog.is_callable_as(ActionId::new(0), "app", Form::Grouped));
    assert_eq!(tool_names(&catalog, Form::Brief), ["app"]);
}

#[test]
fn a_parts_name_fits_every_client() {
    let word = "w".repeat(50);
    let names = ["a", "b", "c"].map(|last| format!("{word}_{last}"));
    let catalog = divided(names.iter().map(String::as_str).chain(NAMES).map(described).collect());
    assert!(tool_of(&catalog, 0).starts_with("app_www") && tool_of(&catalog, 0).len() == 46);
}

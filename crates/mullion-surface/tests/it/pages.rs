//! MCP Apps.

use mullion_surface::{ActionId, Catalog, Form, View};
use serde_json::{Value, json};

use crate::support::*;

fn monitor() -> Catalog {
    let with = |name, ui: Value| parse(json!({"name": name, "_meta": {"ui": ui}})).unwrap();
    app(vec![
        with("show", json!({"resourceUri": "ui://monitor"})),
        with("poll", json!({"resourceUri": "ui://monitor", "visibility": ["app"]})),
        with("secret", json!({"visibility": ["model"]})),
        named("plain"),
    ])
}

#[test]
fn a_host_with_pages_gets_their_tools_in_every_form() {
    let catalog = monitor();
    for form in Form::ALL {
        let tools = list(&catalog, &catalog.all(), &View::new(*form).with_pages(true));
        assert_eq!(tools[0]["name"], "app_show");
        assert_eq!(tools[0]["_meta"]["ui"]["resourceUri"], "ui://monitor");
        for tool in tools.iter().filter(|tool| tool.to_string().contains("poll")) {
            assert_eq!(tool["_meta"]["ui"]["visibility"], json!(["app"]), "{form}");
        }
    }
    assert!(tool_names(&catalog, Form::Search).is_empty());
}

#[test]
fn a_page_knows_actions_by_their_own_names() {
    let catalog = monitor();
    let found = ["poll", "plain", "secret", "app_poll"].map(|name| catalog.find_for_page(name));
    assert_eq!(found, [Some(ActionId::new(1)), Some(ActionId::new(3)), None, None]);
    assert_eq!(app(vec![named("plain")]).find_for_page("plain"), None);
    assert_eq!(catalog.actions_with_page("ui://monitor"), [0, 1].map(ActionId::new));

    let mut view = View::new(Form::Search).with_pages(true);
    view.for_pages = set(&[1, 3]);
    let [tool] = list(&catalog, &set(&[3]), &view).try_into().unwrap();
    assert_eq!((&tool["name"], &tool["_meta"]), (&json!("plain"), &json!({"ui": {"visibility": ["app"]}})));
}

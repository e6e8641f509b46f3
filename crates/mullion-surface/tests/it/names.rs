use mullion_surface::{Catalog, Form, Names, Options, split_name, wire_names};

use crate::support::*;

#[test]
fn the_last_dot_parts_namespace_from_action() {
    assert_eq!(split_name("ping"), Ok((None, "ping")));
    assert_eq!(split_name("support.tickets.search"), Ok((Some("support.tickets"), "search")));
    assert!(["a.b.c.d", "", "a.", ".a", "a..b"].iter().all(|name| split_name(name).is_err()));
}

#[test]
fn awkward_names_become_distinct_and_portable() {
    let long = "x".repeat(70);
    let catalog = app(["Mower Status", "a.b", "a_b", &long, &format!("{long}y")].map(named).into());
    let names = tool_names(&catalog, Form::Flat);
    assert_eq!((&*names[0], &*names[2]), ("app_Mower_Status", "app_a_b"));
    assert!(names[1].starts_with("app_a_b_"));
    assert!(names[3].len() == 46 && names[4].len() == 46 && names[3] != names[4]);
    assert_eq!(catalog.action(catalog.find_flat(&names[1]).unwrap()).name(), "a.b");
}

#[test]
fn names_stay_distinct_in_a_client_that_cuts_them() {
    let start = "x".repeat(45);
    let local = [format!("{start}_get"), format!("{start}_set"), "y".repeat(60)];
    let names = wire_names(Some("app"), &local, &Options::default());
    assert!(names[0].len() == 46 && names[1].len() == 46 && names[0] != names[1]);
    assert_eq!(names[2], format!("app_{}", local[2]));
}

#[test]
fn exact_names_keep_the_dot_and_the_separator_never_touches_the_slug() {
    let catalog = app_with(vec![named("support.tickets.search").namespaced().unwrap()], |options| {
        options.names = Names::Exact;
        options.separator = "--".to_owned();
    });
    assert_eq!(tool_names(&catalog, Form::Flat), ["app_support.tickets--search"]);
}

#[test]
fn a_prefix_goes_unless_that_would_take_anothers_name() {
    let mut options = Options::default();
    options.strip_prefix = Some("git_".to_owned());
    let local = ["git_status", "git_log", "log", "git_"];
    let expected = ["git_status", "git_git_log", "git_log", "git_git_"];
    assert_eq!(wire_names(Some("git"), &local, &options), expected);
    let catalog = Catalog::new(Some("git"), local.map(named).into(), Vec::new(), options);
    assert_eq!(tool_names(&catalog, Form::Flat), expected);
}

#[test]
fn a_group_yields_its_name_to_an_action() {
    let catalog =
        app(["billing", "billing.a", "billing.b"].map(|name| named(name).namespaced().unwrap()).into());
    let names = tool_names(&catalog, Form::Authored);
    assert!(names[0] == "app_billing" && names[1].starts_with("app_billing_"));
}

#[test]
fn without_a_slug_actions_with_no_namespace_stay_alone() {
    let actions = ["ping", "billing.a"].map(|name| named(name).namespaced().unwrap()).into();
    let catalog = Catalog::new(None, actions, Vec::new(), Options::default());
    assert_eq!(tool_names(&catalog, Form::Grouped), ["ping", "billing"]);
}

#[test]
fn a_name_does_not_pass_to_an_action_that_is_added_later() {
    for (first, added) in [("日本", "中国"), ("é", "_"), ("a.b", "a b")] {
        let before = wire_names(Some("app"), &[first], &Options::default());
        let after = wire_names(Some("app"), &[first, added], &Options::default());
        assert_ne!(after[1], before[0]);
        assert_eq!(after[0] == before[0], !first.is_ascii());
    }
}

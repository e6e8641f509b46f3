use std::time::Duration;

use mullion::access::{Operations, Rule, Target};
use mullion::*;

use crate::support::*;

fn team(files: &Mock) -> Settings {
    let app = files.app("files").bind("reader", parse("group:staff")).bind("writer", parse("group:support"));
    Settings::new()
        .app(app)
        .group(parse("group:support"), [parse("support-bot")])
        .group(parse("group:contractors"), [parse("contractor")])
        .group(
            parse("group:staff"),
            [parse("group:support"), parse("group:contractors"), parse("group:staff")],
        )
}

#[tokio::test]
async fn a_readers_group_holds_no_trace_of_a_writing_action() {
    let mock = files();
    let reader = start(team(&mock)).await.client(caller("contractor")).form(Form::Grouped);
    let group = &tools(&reader).await[0];
    assert_eq!((&group["name"], &group["annotations"]["readOnlyHint"]), (&json!("files"), &json!(true)));
    assert!(!group.to_string().contains("wipe"));

    let answer = async |action: &str| call(&reader, "files", json!({ "action": action })).await;
    assert_eq!(answer("wipe").await, answer("never").await);
    assert_eq!(call(&reader, "files_wipe", json!({})).await, unknown("files_wipe"));
    assert!(mock.calls.lock().unwrap().is_empty());
}

#[tokio::test]
async fn every_right_without_a_binding_reveals_nothing() {
    let everything = Rule::allow(parse("root"), Operations::ALL, Target::Cluster);
    let endpoint = start(team(&files()).rules([everything])).await;
    let root = endpoint.client(caller("root")).form(Form::Grouped);
    assert!(names(&root).await.is_empty());
    for tool in ["files", "files_read"] {
        assert_eq!(call(&root, tool, json!({ "action": "read" })).await, unknown(tool));
    }
}

#[tokio::test]
async fn filters_narrow_and_what_they_hide_cannot_be_called() {
    let tagged = |name: &str, tags: &[&str]| query(name).tags(tags.to_vec()).handle(async || "ran");
    let actions = [tagged("a", &["public"]), tagged("b", &["public", "beta"]), tagged("c", &["internal"])];
    let registry = actions.into_iter().try_fold(Registry::new(), Registry::merge).unwrap();
    let list = |tag: &str| vec![tag.to_owned()];
    let settings = Settings::alone(registry).filter(Filter::default().exclude(list("internal")));
    let client = start(settings).await.client(Caller::default());
    assert_eq!(names(&client).await, ["a", "b"]);

    let narrower = client.filter(Filter::default().any_tag(["beta", "internal"]));
    assert_eq!(names(&narrower).await, ["b"]);
    for tool in ["a", "c"] {
        assert_eq!(call(&narrower, tool, json!({})).await, unknown(tool));
    }
}

#[tokio::test]
async fn an_explanation_names_the_cause_in_five_lines() {
    let hidden = files().app("lab").tags(["internal"]).bind("*", parse("group:staff"));
    let settings = team(&files())
        .app(hidden)
        .rules(deny("group:support", "files", &["wi*"]))
        .filter(Filter::default().exclude(["internal"]))
        .authorizer(|_: &Caller, name: ActionName<'_>| name.flat != "files_list");
    let endpoint = start(settings).await;
    for (user, tool, offered, cause) in [
        ("support-bot", "files_read", true, "support-bot > group:support > group:staff"),
        ("support-bot", "files_wipe", false, "the test"),
        ("contractor", "files_write", false, "writer is bound to group:support"),
        ("support-bot", "lab_read", false, "tag filter"),
        ("support-bot", "files_list", false, "authorizer"),
        ("support-bot", "files_reed", false, "files_read"),
        ("support-bot", "other_read", false, "there is no app"),
    ] {
        let explanation = endpoint.explain(&caller(user), tool).unwrap();
        let text = explanation.to_string();
        assert!(
            explanation.offered == offered && text.contains(cause) && text.lines().count() <= 5,
            "{text}"
        );
        assert_eq!(flat_names(&endpoint, user).await.contains(&tool.to_owned()), offered);
    }
}

#[tokio::test]
async fn a_region_argument_must_name_this_region_unless_it_is_the_actions_own() {
    let own = json!({ "name": "deploy", "inputSchema": { "type": "object", "properties": { "region": { "type": "string" } } } });
    let app = Mock::new([tool("read", true), own]).app("a").bind("*", parse("user"));
    let client = start(Settings::new().app(app).region("eu")).await.client(caller("user"));
    assert_eq!(call(&client, "a_read", json!({ "region": "eu", "x": 1 })).await, r#"read {"x":1}"#);
    for other in [json!("us"), json!(["eu"])] {
        assert!(
            call(&client, "a_read", json!({ "region": other }))
                .await
                .starts_with("error: This endpoint serves the region `eu`")
        );
    }
    assert_eq!(call(&client, "a_deploy", json!({ "region": "us" })).await, r#"deploy {"region":"us"}"#);
}

#[tokio::test]
async fn capabilities_report_built_in_groups_and_never_apps() {
    let rights = |settings: Settings| {
        settings.admin(parse("root")).rules([Rule::allow(parse("root"), Operation::Read, Target::Cluster)])
    };
    let brief = files().app("files").bind("*", parse("root"));
    let (without, with) =
        (start(rights(Settings::new())).await, start(rights(Settings::new().app(brief))).await);
    let report = async |endpoint: &Endpoint, user| {
        let text =
            call(&endpoint.client(caller(user)).form(Form::Brief), "mullion_capabilities", json!({})).await;
        serde_json::from_str::<Value>(&text).unwrap()
    };
    let root = report(&with, "root").await;
    assert_eq!(root, report(&without, "root").await);
    assert_eq!(
        root["groups"].as_array().unwrap().iter().map(|group| &group["name"]).collect::<Vec<_>>(),
        ["mullion_data", "mullion_admin"]
    );
    assert_eq!(report(&with, "user").await, json!({ "user": "user", "tenant": "default", "groups": [] }));
    assert_eq!(
        call(&with.client(caller("user")), "mullion_admin", json!({ "action": "apps" })).await,
        unknown("mullion_admin")
    );
}

#[tokio::test]
async fn only_a_list_that_could_hold_a_starting_app_waits_for_it() {
    let late = Mock::starting();
    let settings = team(&files()).app(late.app("late").bind("*", parse("support-bot")));
    let endpoint = Endpoint::start(settings.first_list_wait(Duration::from_secs(3600))).await.unwrap();
    assert_eq!(flat_names(&endpoint, "contractor").await, ["files_read", "files_list"]);
    assert!(!endpoint.is_ready());

    let (listed, ()) =
        tokio::join!(flat_names(&endpoint, "support-bot"), async { late.offer([tool("go", true)]) });
    assert_eq!(listed.last().unwrap(), "late_go");
    assert!(endpoint.is_ready());
}

#[tokio::test]
async fn an_app_that_never_starts_delays_a_list_for_a_bounded_time() {
    let settings = team(&files()).app(Mock::starting().app("hung").bind("*", parse("contractor")));
    let endpoint = Endpoint::start(settings.first_list_wait(Duration::from_millis(10))).await.unwrap();
    assert_eq!(flat_names(&endpoint, "contractor").await, ["files_read", "files_list"]);
}

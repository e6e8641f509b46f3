use mullion::*;

use crate::support::*;

fn manifest(tools: &[(&str, &str)]) -> Manifest {
    let manifest = Manifest::new(parse("broken")).role(Role::tools_only("user")).tool("fine", "user");
    tools.iter().fold(manifest, |manifest, (name, role)| manifest.tool(*name, *role))
}

/// The app `broken`, whose tool `fine` pairs, is gone for each of `causes`, and its neighbour is untouched.
async fn check(declared: &[(&str, &str)], providers: &[&[&str]], causes: &[&str]) {
    let mocks = providers.iter().map(|names| Mock::new(names.iter().map(|name| tool(name, true))));
    let broken = mocks.fold(App::new(manifest(declared)), App::provider).bind("*", parse("user"));
    let endpoint =
        start(Settings::new().app(broken).app(files().app("files").bind("reader", parse("user")))).await;
    let client = endpoint.client(caller("user"));

    assert_eq!(names(&client).await, ["files_read", "files_list"]);
    assert_eq!(call(&client, "files_read", json!({})).await, "read {}");
    assert_eq!(call(&client, "broken_fine", json!({})).await, unknown("broken_fine"));
    let status = endpoint.apps().remove(0);
    assert_eq!(
        (status.state, status.failures.len()),
        (AppState::Failed, causes.len()),
        "{:?}",
        status.failures
    );
    let explanation = endpoint.explain(&caller("user"), "broken_fine").unwrap().to_string();
    for cause in causes {
        assert!(
            status.failures.iter().any(|failure| failure.contains(cause)),
            "{cause}: {:?}",
            status.failures
        );
        assert!(explanation.contains(cause), "{explanation}");
    }
}

#[tokio::test]
async fn declared_but_not_implemented() {
    check(&[("absent", "user")], &[&["fine"]], &["\"absent\" is declared but not implemented"]).await;
}

#[tokio::test]
async fn implemented_but_not_declared() {
    check(&[], &[&["fine", "extra"]], &["\"extra\" is implemented but not declared"]).await;
}

#[tokio::test]
async fn declared_twice() {
    check(&[("fine", "user")], &[&["fine"]], &["declared twice"]).await;
}

#[tokio::test]
async fn implemented_twice() {
    check(&[], &[&["fine"], &["fine"]], &["implemented twice"]).await;
    check(&[], &[&["fine", "fine"]], &["implemented twice"]).await;
}

#[tokio::test]
async fn an_implementation_with_no_name() {
    check(&[], &[&["fine", ""]], &["no name"]).await;
}

#[tokio::test]
async fn an_undeclared_role() {
    check(&[("other", "ghost")], &[&["fine", "other"]], &["ghost"]).await;
}

#[tokio::test]
async fn every_cause_is_reported() {
    check(&[("absent", "user")], &[&["fine", "extra"]], &["absent", "extra"]).await;
}

#[tokio::test]
async fn an_app_with_no_provider_offers_nothing() {
    check(&[], &[], &["not implemented"]).await;
}

#[tokio::test]
async fn providers_share_a_slug_and_the_manifests_description_wins() {
    let app =
        App::new(manifest(&[]).described_tool("other", "user", "As declared.")).bind("user", parse("user"));
    let app = app.provider(Mock::new([tool("fine", true)]));
    let settings =
        Settings::new().provider(parse("broken"), Mock::new([tool("other", true)])).app(app.clone()).app(app);
    let client = start(settings).await.client(caller("user"));
    let described: Vec<_> =
        tools(&client).await.iter().take(2).map(|tool| tool["description"].clone()).collect();
    assert_eq!(described, ["Does fine.", "As declared."]);
    assert_eq!(call(&client, "broken_other", json!({})).await, "other {}");
}

#[tokio::test]
async fn an_app_never_has_a_reserved_slug_even_for_a_caller_without_that_built_in() {
    let host = Builtins::new(
        parse("host"),
        Right::Admin,
        Registry::new().merge(query("read").handle(async || "own")).unwrap(),
    );
    let slugs = ["mullion", "lattice", "repocontext", "host"];
    let apps = slugs.map(|slug| files().app(slug).bind("*", parse("user")).bind("*", parse("root")));
    let endpoint = start(
        apps.into_iter().fold(Settings::new(), Settings::app).builtins(host.unwrap()).admin(parse("root")),
    )
    .await;

    let client = endpoint.client(caller("user"));
    assert_eq!(
        tools(&client).await.iter().map(|tool| &tool["name"]).collect::<Vec<_>>(),
        ["mullion_capabilities"]
    );
    for tool in slugs.map(|slug| format!("{slug}_read")) {
        assert_eq!(call(&client, &tool, json!({})).await, unknown(&tool));
    }
    assert_eq!(call(&endpoint.client(caller("root")), "host_read", json!({})).await, "own");
    assert!(endpoint.apps().iter().all(|app| app.failures[0].contains("reserved")));
}

#[tokio::test]
async fn a_derived_manifest_leaves_out_an_unusable_tool_with_a_warning() {
    let remote = json!({ "name": "remote", "inputSchema": { "type": "object", "properties": { "a": { "$ref": "https://example.com/a" } } } });
    let endpoint =
        start(Settings::new().app(Mock::new([remote, tool("ok", false)]).app("a").bind("*", parse("user"))))
            .await;
    assert_eq!(flat_names(&endpoint, "user").await, ["a_ok"]);
    assert!(endpoint.apps()[0].warnings[0].contains("\"remote\" is left out"));
}

//! Trying a tool.

use mullion::{App, Context, Elicited, ToolError, mutation};
use serde_json::{Value, json};

use crate::provider::{Upstream, tool};
use crate::server::{MARKUP, Server, eventually, registry, slug, who};

const WIPE: &str = "/console/call?tool=lab_wipe";

/// The tool `lab_wipe`, with an argument of each kind.
pub fn with_many_fields() -> Value {
    let mut wipe = tool("wipe", false);
    wipe["inputSchema"] = json!({
        "type": "object",
        "properties": {
            "amount": { "type": "integer", "description": "How many records to wipe" },
            "dry_run": { "type": "boolean", "default": true },
            "mode": { "anyOf": [{ "$ref": "#/$defs/mode" }, { "type": "null" }] },
            "name": { "type": "string" },
            "owner": { "type": "object", "properties": { "team": { "type": "string" } } },
            "result": { "type": "object" },
            "tags": { "type": "array", "items": { "type": "string" } },
        },
        "required": ["amount"],
        "$defs": { "mode": { "enum": ["soft", "hard"] } },
    });
    wipe
}

/// The app `planner`, whose tool asks a person, and then a model.
pub fn asking() -> App {
    let plan = async |context: Context| -> Result<String, ToolError> {
        let Elicited::Accept(Place { city, days }) = context.ask("place", "Where to?")? else {
            return Ok("No trip".to_owned());
        };
        Ok(format!("{days} days in {city}: {}", context.sample("idea", "Suggest a sight", 50)?))
    };
    let actions = registry([mutation("plan").describe("Plan a trip").handle(plan)]);
    App::derived(slug("planner")).provider(actions).bind("*", who("group:staff"))
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Place {
    city: String,
    days: u32,
}

#[tokio::test]
async fn the_form_follows_the_schema_and_sends_what_was_typed() {
    let upstream = Upstream::new([with_many_fields()]);
    let mut user = upstream.served().await.signed_in("review-bot").await;
    user.get(WIPE).await.says("How many records to wipe").says("soft hard").says("owner.team");
    let typed = [
        ("field/amount", "12345678901234567890"),
        ("field/dry_run", "false"),
        ("field/mode", "\"hard\""),
        ("field/name", "007"),
        ("field/owner/team", "ops"),
        ("field/result", ""),
        ("field/tags", "a\r\n\r\nb c\r\n"),
    ];
    let sent = r#"{"amount":12345678901234567890,"dry_run":false,"mode":"hard","name":"007","owner":{"team":"ops"},"tags":["a","b c"]}"#;
    user.act(WIPE, &typed).await.says(&format!("got {sent}")).has("value=\"007\"").says("\"dry_run\": false");
    let page = user.act(WIPE, &[("field/amount", "many"), ("field/name", "kept")]).await;
    page.is(400).says("amount takes a number").has("value=\"kept\"");
    assert_eq!(upstream.calls(), 1);
}

#[tokio::test]
async fn a_second_click_and_a_reload_show_the_one_call() {
    let upstream = Upstream::new([tool("wipe", false)]);
    let mut user = upstream.served().await.signed_in("review-bot").await;
    let (form, fields, mut second) = (user.get(WIPE).await, [("arguments", "{}")], user.clone());
    upstream.is_open.send_replace(false);
    let opening = async {
        eventually(async || upstream.calls() > 0).await;
        upstream.is_open.send_replace(true);
    };
    let (one, other, ()) = tokio::join!(
        user.submit_from(&form, WIPE, &fields),
        second.submit_from(&form, WIPE, &fields),
        opening
    );
    let result = one.header("location");
    assert_eq!(result, other.header("location"));
    assert_eq!(result, user.submit_from(&form, WIPE, &fields).await.header("location"));
    user.get(result).await.says("got {}");
    let page = user.get(result).await;
    assert_eq!(upstream.calls(), 1);

    user.submit_from(page.says("got {}"), WIPE, &fields).await.is(303);
    assert_eq!(upstream.calls(), 2);
}

#[tokio::test]
async fn a_result_is_its_callers_alone() {
    let server = Upstream::new([tool("wipe", false)]).served().await;
    let sent = server.signed_in("review-bot").await.submit(WIPE, &[("arguments", r#"{"pin":"8472"}"#)]).await;
    server.signed_in("platform-admin").await.follow(sent).await.says("no longer kept").lacks("\"pin\"");
}

#[tokio::test]
async fn each_block_of_a_result_is_shown_as_what_it_is() {
    let mut user = Upstream::new([tool("wipe", false)]).served().await.signed_in("review-bot").await;
    let content = json!([
        { "type": "text", "text": format!("Connect at http://localhost:8080/connect/abc. {MARKUP}") },
        { "type": "text", "text": r#"{"total":12345678901234567890123}"# },
        { "type": "image", "mimeType": "image/png", "data": "aW1hZ2U=" },
        { "type": "audio", "mimeType": "audio/wav", "data": "YXVkaW8=" },
        { "type": "resource", "resource": { "uri": "file:///a/page.html", "mimeType": "text/html", "blob": "cGFnZQ==" } },
        { "type": "resource_link", "name": "Notes", "uri": "javascript:void(0)" },
    ]);
    let result = json!({ "result": { "content": content, "structuredContent": { "rows": 3 } } });
    let page = user.act(WIPE, &[("arguments", &result.to_string())]).await;
    page.has("<a href=\"http://localhost:8080/connect/abc\"")
        .says(MARKUP)
        .says("\"total\": 12345678901234567890123");
    page.has("<img src=\"data:image/png;base64,aW1hZ2U=\"").has("<audio controls src=\"data:audio/wav;");
    page.has("href=\"data:application/octet-stream;base64,cGFnZQ==\" download=\"page.html\"")
        .says("\"rows\": 3");
    assert!(!page.html.contains("href=\"javascript") && !page.html.contains("<img src=x"));
}

#[tokio::test]
async fn a_tools_questions_are_answered_on_the_page() {
    let server = Server::start().await;
    server.reconfigure(|settings| settings.app(asking())).await;
    let (mut user, plan) = (server.signed_in("review-bot").await, "/console/call?tool=planner_plan");
    let run = user.submit(plan, &[]).await.header("location").to_owned();
    user.get(&run).await.says("Where to?").has("name=\"answer0/city\"");
    let answer =
        |days| [("round", "0"), ("answer", "accept"), ("answer0/city", "Lyon"), ("answer0/days", days)];
    user.act(&run, &answer("two")).await.is(400).says("days takes a number").has("value=\"Lyon\"");
    user.act(&run, &answer("2")).await.says("Answer in its place").says("Suggest a sight");
    user.act(&run, &answer("3")).await.says("Answer in its place");
    user.act(&run, &[("round", "1"), ("answer0/text", "The old town")])
        .await
        .says("2 days in Lyon: The old town");

    let run = user.submit(plan, &[]).await.header("location").to_owned();
    user.act(&run, &[("round", "0"), ("answer", "decline")]).await.says("No trip");
}

#[tokio::test]
async fn a_result_does_not_pass_to_the_next_user_with_the_same_id() {
    use mullion::store::ExposeSecret;

    let server = Upstream::new([tool("wipe", false)]).served().await;
    let new_temp = async || {
        let (_, secret) = server.operator().create_key(mullion::NewKey::new(who("temp"))).await.unwrap();
        server.operator().add_member(who("group:engineering"), who("temp")).await.unwrap();
        let mut browser = crate::browser::Browser::new(&server.origin);
        browser.sign_in(&[("key", secret.expose_secret())]).await.is(303);
        browser
    };
    let sent = new_temp().await.submit(WIPE, &[("arguments", r#"{"pin":"8472"}"#)]).await;
    server.operator().remove_user(&who("temp")).await.unwrap();
    new_temp().await.follow(sent).await.says("no longer kept").lacks("\"pin\"");
}

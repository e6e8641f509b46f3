use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use mullion::store::{Actor, AuditKind, AuditRecord, Verdict};
use mullion::wire::Method;
use mullion::{App, Caller, Message, Registry, prompt, resource};

use crate::server::{Server, echo, registry, slug, who};

pub fn call(user: &str, action: &str, verdict: Verdict, minutes_ago: i64, millis: u64) -> AuditRecord {
    let mut record = AuditRecord::new(AuditKind::Call, Actor::new(user, "key"), action, verdict);
    record.method = Some("tools/call".into());
    record.time = Timestamp::now() - SignedDuration::from_mins(minutes_ago);
    (record.tenant, record.duration) = (Some(Default::default()), Duration::from_millis(millis));
    record
}

#[tokio::test]
async fn the_figures_count_the_calls_that_match() {
    let server = Server::start().await;
    let mut records: Vec<_> =
        (1..=99).map(|n| call("review-bot", "repos_get_issue", Verdict::Allowed, 10, n)).collect();
    records.push(call("review-bot", "repos_get_issue", Verdict::Failed, 10, 100));
    records.push(call("agency-bot", "files_move_file", Verdict::Denied, 5, 9000));
    records.push(call("agency-bot", "files_read_file", Verdict::Allowed, 3 * 24 * 60, 1500));
    server.endpoint.store().unwrap().append_audit(&records).await.unwrap();

    let mut admin = server.signed_in("platform-admin").await;
    let day = admin.get("/console/activity").await;
    day.says("Calls 101 Denied 1 Failed 1 Median latency 50 ms 95th percentile 95 ms").says("Older");
    admin
        .get("/console/activity?range=7d&action=files_*")
        .await
        .says("Calls 2 Denied 1 Failed 0 Median latency 1.5 s");
    admin
        .get("/console/activity?who=agency-bot")
        .await
        .says("Calls 1 ")
        .lacks("repos_get_issue")
        .lacks("Older");
    admin.get("/console/activity?verdict=failed").await.says("Calls 1 ").lacks("files_move_file");
    admin.get("/console/activity?kind=change").await.lacks("repos_get_issue");
    admin.get("/console/activity?action=*_file").await.is(400).has("value=\"*_file\"");
}

#[tokio::test]
async fn paging_and_the_charts_reach_every_record() {
    let server = Server::start().await;
    let user = |n| if n % 100 == 0 { "rare-bot" } else { "busy-bot" };
    let records: Vec<_> =
        (0..6000).map(|n| call(user(n), "files_read_file", Verdict::Allowed, 1, 1)).collect();
    server.endpoint.store().unwrap().append_audit(&records).await.unwrap();

    let mut admin = server.signed_in("platform-admin").await;
    admin.get("/console/activity").await.says("Calls 6,000 ");
    let first = admin.get("/console/activity?who=rare-bot").await;
    let before = first.html.split_once("before=").unwrap().1.split('#').next().unwrap();
    let second = admin.get(&format!("/console/activity?who=rare-bot&before={before}")).await;
    assert_eq!([&first, second.lacks("Older")].map(|page| page.html.matches("<time").count()), [50, 10]);
}

#[tokio::test]
async fn resource_reads_prompts_and_tasks_are_shown_as_what_they_are() {
    let server = Server::start().await;
    let content = Registry::new().merge(resource("docs://guide", "guide").handle(async || "Text")).and_then(
        |registry| registry.merge(prompt("review").handle(async || vec![Message::user("Review it")])),
    );
    let app = App::derived(slug("docs")).provider(content.unwrap()).bind("reader", who("group:staff"));
    server.reconfigure(|settings| settings.app(app)).await;
    let client = server.endpoint.client(Caller::new(who("support-bot")));
    client.request(Method::ReadResource { uri: "docs://guide".into() }).await.unwrap();
    client.request(Method::GetPrompt { name: "docs_review".into(), arguments: None }).await.unwrap();
    client.request(Method::ReadResource { uri: "docs://\u{202e}none".into() }).await.unwrap_err();
    let mut task = call("review-bot", "repos_merge_review", Verdict::Denied, 0, 1);
    (task.method, task.outcome) = (Some("tasks/cancel".into()), Some("other_region".into()));
    server.endpoint.store().unwrap().append_audit(&[task]).await.unwrap();

    let mut admin = server.signed_in("platform-admin").await;
    let page = admin.get("/console/activity").await;
    page.says("Calls 4 Denied 2").says("docs://guide resource docs ·").says("docs_review prompt docs ·");
    page.says("repos_merge_review tasks/cancel denied other region").says(r"docs://\u202enone resource");
    admin.get("/console/activity?app=docs").await.says("docs://guide").lacks("repos_merge_review");
    server.signed_in("acme-admin").await.get("/console/activity").await.says("Calls 0 ");
}

#[tokio::test]
async fn the_app_filter_does_not_show_a_tenant_that_a_hidden_app_exists() {
    let server = Server::start().await;
    let app = App::derived(slug("payroll")).provider(registry([echo("get_slip", "Get a slip")]));
    server.reconfigure(|settings| settings.app(app.tenants(["default".parse().unwrap()]))).await;
    let mut record = call("acme-bot", "payroll_get_slip", Verdict::Denied, 1, 1);
    (record.tenant, record.app) = ("acme".parse().ok(), Some(slug("payroll")));
    server.endpoint.store().unwrap().append_audit(&[record]).await.unwrap();

    let path = "/console/activity?app=payroll";
    server.signed_in("platform-admin").await.get(path).await.says("Calls 1 ").says("payroll_get_slip");
    server.signed_in("acme-admin").await.get(path).await.says("Calls 0 ").lacks("payroll_get_slip");
}

#[tokio::test]
async fn a_record_shows_its_connection_and_a_bounded_part_of_its_arguments() {
    let server = Server::start().await;
    let mut record = call("review-bot", "repos_get_issue", Verdict::Allowed, 1, 1);
    let actor = &mut record.actor;
    [actor.name, actor.key_id, actor.client] = ["<b>Review</b>", "0a1b", "agent/2"].map(|it| Some(it.into()));
    (actor.address, record.arguments) = ("192.0.2.1".parse().ok(), Some("x".repeat(1 << 20)));
    server.endpoint.store().unwrap().append_audit(&[record]).await.unwrap();
    let page = server.signed_in("platform-admin").await.get("/console/activity").await;
    page.says("default · key · 0a1b · 192.0.2.1 · agent/2").says("x… [truncated]");
    assert!(page.html.len() < 100_000 && !page.html.contains("<b>Review"));
}

#[tokio::test]
async fn a_range_counts_all_of_its_time() {
    let server = Server::start().await;
    let ages = [24 * 60 - 6, 24 * 60 + 6, 7 * 24 * 60 - 14, 7 * 24 * 60 + 14];
    let records = ages.map(|age| call("agency-bot", "files_move_file", Verdict::Denied, age, 1));
    server.endpoint.store().unwrap().append_audit(&records).await.unwrap();
    let mut admin = server.signed_in("platform-admin").await;
    admin.get("/console/activity").await.says("Calls 1 Denied 1 ");
    admin.get("/console/activity?range=7d").await.says("Calls 3 Denied 3 ");
}

#[tokio::test]
async fn names_are_found_as_people_type_them_and_the_tiles_follow_the_kind() {
    let server = Server::start().await;
    let mut sized = call("review-bot", "repos_get_issue", Verdict::Allowed, 1, 1);
    sized.result_bytes = Some(4000);
    let mut refused = AuditRecord::new(AuditKind::SignIn, Actor::new("", "key"), "sign_in", Verdict::Denied);
    refused.count = Some(7);
    let records = [sized, call("agency-bot", "files_read_file", Verdict::Allowed, 1, 1), refused];
    server.endpoint.store().unwrap().append_audit(&records).await.unwrap();
    server.operator().disable(&slug("crm")).await.unwrap();

    let mut admin = server.signed_in("platform-admin").await;
    admin.get("/console/activity").await.says("Refused sign-ins 7").says("repos_get_issue 1 1,000 1,000");
    for filter in ["who=Review-Bot", "action=get_issue", "action=Repos_Get_*"] {
        admin.get(&format!("/console/activity?{filter}")).await.says("Calls 1 ").lacks("files_read_file");
    }
    admin.get("/console/activity?who=reviw-bot").await.says("did you mean `review-bot`?");
    admin.get("/console/activity?kind=change&who=operator").await.says("Changes 1 ").lacks("Median latency");
    admin.get("/console/activity?kind=sign_in").await.says("Refused sign-ins 7").lacks("app.disable");
}

#[tokio::test]
async fn an_export_has_every_match_and_no_formula() {
    let server = Server::start().await;
    let mut records = vec![call("review-bot", "repos_get_issue", Verdict::Allowed, 1, 1); 2100];
    for action in ["=1+1", "\t@SUM(A1)", "-2,\"3\"\r\n+4"] {
        records.push(call("agency-bot", action, Verdict::Denied, 1, 1));
    }
    server.endpoint.store().unwrap().append_audit(&records).await.unwrap();

    let mut admin = server.signed_in("platform-admin").await;
    let page = admin.get("/console/activity?who=agency-bot").await;
    let csv = admin.get(&page.link("Export CSV")).await;
    assert!(csv.header("content-disposition").starts_with("attachment"));
    csv.has(r#","'=1+1","#).has(r#","' @SUM(A1)","#).has(r#","'-2,""3""  +4","#);
    assert_eq!(csv.html.lines().count(), 4);

    let lines = admin.get("/console/activity/export?format=jsonl&kind=call").await.html;
    let read = |line| serde_json::from_str::<serde_json::Value>(line).unwrap();
    let ids: std::collections::BTreeSet<_> = lines.lines().map(|line| read(line)["id"].as_i64()).collect();
    assert_eq!(
        (ids.len(), read(lines.lines().next().unwrap())["action"].as_str()),
        (2103, Some("-2,\"3\"\r\n+4"))
    );
    let of_acme = server.signed_in("acme-admin").await.get("/console/activity/export?format=jsonl").await;
    assert_eq!(of_acme.is(200).html, "");
}

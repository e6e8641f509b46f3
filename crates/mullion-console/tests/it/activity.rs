use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use mullion::store::{Actor, AuditKind, AuditRecord, Verdict};

use crate::server::Server;

pub fn call(user: &str, action: &str, verdict: Verdict, minutes_ago: i64, millis: u64) -> AuditRecord {
    let mut record = AuditRecord::new(AuditKind::Call, Actor::new(user, "key"), action, verdict);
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

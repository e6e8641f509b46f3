use std::time::Duration;

use jiff::Timestamp;
use mullion_access::{Operation, Rule, Target};
use mullion_store::{Actor, AuditFilter, AuditKind, AuditRecord, Change, Digest, Key, State, Store, Verdict};

use crate::database::{TestDatabase, actor, bind, commit, p};

on_each_database!(
    each_change_is_recorded_with_its_actor_and_tenant,
    a_change_fails_if_its_record_does,
    a_batch_is_read_back_whole_page_by_page,
    each_filter_narrows,
    a_rare_record_is_found_behind_many_that_resemble_it,
    pruning_deletes_only_older_records,
    a_name_too_long_for_an_index_is_cut_and_still_found,
    a_period_finds_a_record_that_was_written_late,
    a_long_past_period_ends_with_its_last_record_to_be_written,
    a_histogram_counts_by_interval_verdict_and_duration,
    the_manuals_queries_run,
    a_follower_gets_each_record_of_racing_writers_once,
    pages_and_spans_say_when_there_is_more,
    a_restored_log_gives_no_cursor_out_again,
    a_calls_end_replaces_its_running_record_alone,
    a_batch_whose_fate_is_unknown_is_written_once,
    one_process_at_a_time_sends_to_a_sink,
    a_keys_last_use_never_goes_back,
);

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn call(n: i64) -> AuditRecord {
    let (who, verdict) = if n % 2 == 0 { ("analyst", Verdict::Allowed) } else { ("reader", Verdict::Denied) };
    let mut record =
        AuditRecord::new(AuditKind::Call, Actor::new(who, "http"), format!("notes_{n}"), verdict);
    record.time = at(n);
    record.duration = Duration::from_micros(n.unsigned_abs());
    record.tenant = (n % 3 == 1).then(|| p("acme"));
    record.app = (n % 4 == 1).then(|| p("crm"));
    (record.method, record.outcome) = (Some("tools/call".into()), (n % 2 == 0).then(|| "done".into()));
    record.arguments = (n % 5 == 1).then(|| r#"{"q":"it's $1 ?"}"#.into());
    if n % 7 == 1 {
        let actor = &mut record.actor;
        [actor.name, actor.key_id, actor.grant_id, actor.client] =
            ["name", "key", "grant", "client"].map(|it| Some(it.into()));
        (actor.address, actor.forwarded_for, record.count) = (Some(p("::1")), Some(p("192.0.2.1")), Some(3));
    }
    record
}

async fn all(store: &Store) -> Vec<AuditRecord> {
    store.audit(&AuditFilter::default(), u32::MAX).await.unwrap()
}

async fn each_change_is_recorded_with_its_actor_and_tenant(database: &TestDatabase) {
    let store = database.open().await;
    let (key, _) = Key::mint(p("analyst"), p("globex")).unwrap();
    let id = key.id.clone();
    let rule = Rule::deny(p("analyst"), Operation::Write, Target::Cluster);
    commit(&store, [Change::AddRule(rule), Change::AddKey(key)]).await;
    commit(&store, [bind("notes", "tenant:acme"), Change::RemoveRule(1), Change::RevokeKey(id.clone())])
        .await;

    let records = all(&store).await;
    assert!(records.iter().all(|record| record.actor == actor() && record.kind == AuditKind::Change));
    let lines = records.iter().take(3).map(|it| (&*it.action, it.tenant.clone(), it.reason.clone()));
    let expected = [
        ("key.revoke", Some(p("globex")), format!("key {id} of analyst (tenant:globex)")),
        ("rule.remove", None, "deny write on everything to analyst (rule 1)".into()),
        (
            "binding.add",
            Some(p("acme")),
            "binding of role reader of notes to group:staff (tenant:acme)".into(),
        ),
    ];
    assert_eq!(lines.collect::<Vec<_>>(), expected);
}

async fn a_change_fails_if_its_record_does(database: &TestDatabase) {
    let store = database.open().await;
    database.sql("DROP TABLE mullion_audit").await;
    store.commit(&actor(), [bind("notes", "cluster")]).await.unwrap_err();
    assert_eq!(store.load().await.unwrap(), State::default());
}

async fn a_batch_is_read_back_whole_page_by_page(database: &TestDatabase) {
    let store = database.open().await;
    let mut records: Vec<_> = (1..=777).map(call).collect();
    records[5].action = "odd\0name".into();
    records[6].time = p("2026-01-02T03:04:05.000006Z");
    store.append_audit(&records).await.unwrap();
    records[5].action = "odd\u{fffd}name".into();
    store.append_audit(&[]).await.unwrap();
    let ids: Vec<_> = all(&store).await.iter().rev().map(|record| record.id).collect();
    assert!(ids.is_sorted_by(|earlier, later| earlier < later));
    records.iter_mut().zip(ids).for_each(|(record, id)| record.id = id);

    let mut filter = AuditFilter::default();
    for expected in records.rchunks(100) {
        let mut page = store.audit(&filter, 100).await.unwrap();
        filter.before_id = page.last().map(|record| record.id);
        page.reverse();
        assert_eq!(page, expected);
    }
    assert_eq!(store.audit(&filter, 100).await.unwrap(), []);
}

async fn each_filter_narrows(database: &TestDatabase) {
    let store = database.open().await;
    for batch in [1..=2, 3..=3, 4..=12] {
        store.append_audit(&batch.map(call).collect::<Vec<_>>()).await.unwrap();
    }
    commit(&store, [bind("notes", "cluster")]).await;
    type Case = (fn(&mut AuditFilter), &'static [usize]);
    let cases: [Case; 12] = [
        (|f| f.app = Some(p("crm")), &[9, 5, 1]),
        (|f| f.app = Some(p("notes")), &[13]),
        (|f| (f.since, f.until) = (Some(Timestamp::MIN), Some(at(2))), &[1]),
        (|f| f.since = Some(Timestamp::MAX), &[]),
        (|f| (f.since, f.until) = (Some(at(3)), Some(at(5))), &[4, 3]),
        (|f| f.kind = Some(AuditKind::Change), &[13]),
        (|f| f.who = Some("reader".into()), &[11, 9, 7, 5, 3, 1]),
        (|f| (f.tenant, f.verdict) = (Some(p("acme")), Some(Verdict::Denied)), &[7, 1]),
        (|f| f.action = Some(p("notes_1")), &[1]),
        (|f| f.action = Some(p("notes_1*")), &[12, 11, 10, 1]),
        (|f| f.action = Some(p("%*")), &[]),
        (|f| f.who = Some("' OR ''='".into()), &[]),
    ];
    let every = all(&store).await;
    for (narrow, expected) in cases {
        let mut filter = AuditFilter::default();
        narrow(&mut filter);
        let expected: Vec<_> = expected.iter().map(|n| every[every.len() - n].clone()).collect();
        assert_eq!(store.audit(&filter, 99).await.unwrap(), expected, "{filter:?}");
    }
}

async fn a_rare_record_is_found_behind_many_that_resemble_it(database: &TestDatabase) {
    let store = database.open().await;
    let mut rare = call(1);
    rare.actor.who = r#"o"\dd"#.into();
    store.append_audit(std::slice::from_ref(&rare)).await.unwrap();
    let mut common = call(2);
    common.reason = rare.actor.who.clone();
    store.append_audit(&vec![common; 10_000]).await.unwrap();

    let mut filter = AuditFilter::default();
    filter.who = Some(rare.actor.who.clone());
    let found = store.audit(&filter, 5).await.unwrap();
    assert_eq!(found.iter().map(|record| &record.actor).collect::<Vec<_>>(), [&rare.actor]);
}

async fn pruning_deletes_only_older_records(database: &TestDatabase) {
    let store = database.open().await;
    store.append_audit(&(1..=5010).map(call).collect::<Vec<_>>()).await.unwrap();
    let newest = store.audit(&AuditFilter::default(), 2).await.unwrap();
    assert_eq!(store.prune_audit(at(5009)).await.unwrap(), 5008);
    assert_eq!(all(&store).await, newest);
    assert_eq!(store.prune_audit(at(6000)).await.unwrap(), 2);
}

async fn a_name_too_long_for_an_index_is_cut_and_still_found(database: &TestDatabase) {
    let store = database.open().await;
    let mut record = call(1);
    record.action = (0..200).map(|n| Digest::of([n]).to_string()).collect();
    store.append_audit(std::slice::from_ref(&record)).await.unwrap();
    let mut filter = AuditFilter::default();
    filter.action = Some(p(&record.action));
    assert_eq!(store.audit(&filter, 1).await.unwrap()[0].action, record.action[..2048]);
}

async fn a_long_past_period_ends_with_its_last_record_to_be_written(database: &TestDatabase) {
    let store = database.open().await;
    let records: Vec<_> = (0..80_000).chain([7]).chain(80_000..101_000).map(call).collect();
    store.append_audit(&records).await.unwrap();
    let mut filter = AuditFilter::default();
    filter.until = Some(at(50_500));
    let times: Vec<_> = store.audit(&filter, 3).await.unwrap().iter().map(|record| record.time).collect();
    assert_eq!(times, [7, 50_499, 50_498].map(at));
}

async fn a_period_finds_a_record_that_was_written_late(database: &TestDatabase) {
    let store = database.open().await;
    store.append_audit(&[5, 1, 9, 4, 8, 3].map(call)).await.unwrap();
    let mut filter = AuditFilter::default();
    (filter.since, filter.until) = (Some(at(3)), Some(at(6)));
    let found = store.audit(&filter, 9).await.unwrap();
    assert_eq!(found.iter().map(|record| record.time).collect::<Vec<_>>(), [3, 4, 5].map(at));
}

async fn a_histogram_counts_by_interval_verdict_and_duration(database: &TestDatabase) {
    let store = database.open().await;
    let mut records = [58, 60, 61, 100, 102, 108, 110, 118, 120, 1000, 1010].map(call);
    records[7].time = Timestamp::new(119, 999_999_000).unwrap();
    store.append_audit(&records).await.unwrap();
    let bins = async |filter: &AuditFilter| {
        let bins = store.audit_histogram(filter, 60.try_into().unwrap()).await.unwrap();
        let mut bins: Vec<_> = bins
            .iter()
            .map(|bin| (bin.start.as_second(), bin.duration.as_micros(), bin.verdict.as_str(), bin.count))
            .collect();
        bins.sort_unstable();
        bins
    };
    let mut filter = AuditFilter::default();
    filter.since = Some(at(60));
    let expected = [
        (60, 60, "allowed", 1),
        (60, 61, "denied", 1),
        (60, 108, "allowed", 3),
        (60, 118, "allowed", 2),
        (120, 120, "allowed", 1),
        (960, 1010, "allowed", 2),
    ];
    assert_eq!(bins(&filter).await, expected);
    filter.who = Some("reader".into());
    assert_eq!(bins(&filter).await, [(60, 61, "denied", 1)]);
}

async fn the_manuals_queries_run(database: &TestDatabase) {
    let store = database.open().await;
    let mut records = [1, 2, 3].map(call);
    records.iter_mut().for_each(|record| record.time = Timestamp::now());
    store.append_audit(&records).await.unwrap();
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/audit.md")).unwrap();
    let queries = manual.split("```sql\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    database.sql(queries).await;

    let refusals = if database.schema.is_some() {
        "SELECT count(*), who FROM mullion_audit WHERE verdict = 'denied' AND time >= now() - interval '1 hour' GROUP BY who"
    } else {
        "SELECT count(*), who FROM mullion_audit WHERE verdict = 'denied' AND time >= datetime('now', '-1 hour') GROUP BY who"
    };
    assert_eq!(database.pairs(refusals).await, [(2, "reader".into())]);
}

async fn a_follower_gets_each_record_of_racing_writers_once(database: &TestDatabase) {
    let mut writers = tokio::task::JoinSet::new();
    // Small batches would commit ahead of a large one that began before them.
    for (first, size) in [(0, 500), (2000, 20), (4000, 50)] {
        let store = database.open().await;
        writers.spawn(async move {
            for batch in (first..first + 2000).map(call).collect::<Vec<_>>().chunks(size) {
                store.append_audit(batch).await.unwrap();
            }
        });
    }
    let (store, mut cursor, mut seen) = (database.open().await, 0, Vec::new());
    loop {
        while writers.try_join_next().transpose().unwrap().is_some() {}
        let page = store.audit_after(&AuditFilter::default(), cursor, 700).await.unwrap();
        seen.extend(page.records.iter().map(|record| record.time.as_second()));
        cursor = page.cursor;
        if writers.is_empty() && !page.has_more {
            break;
        }
    }
    seen.sort_unstable();
    assert!(seen.iter().copied().eq(0..6000), "{} records", seen.len());
}

async fn pages_and_spans_say_when_there_is_more(database: &TestDatabase) {
    let store = database.open().await;
    let mut records: Vec<_> = (1..=6).map(call).collect();
    records[0].arguments = Some("x".repeat(5 << 20));
    store.append_audit(&records).await.unwrap();
    let ids: Vec<_> = all(&store).await.iter().rev().map(|record| record.id).collect();
    let mut filter = AuditFilter::default();
    filter.who = Some("reader".into());
    let page = async |filter: &AuditFilter, cursor, limit| {
        let page = store.audit_after(filter, cursor, limit).await.unwrap();
        (page.records.len(), page.cursor, page.has_more)
    };
    assert_eq!(page(&filter, 0, 9).await, (1, ids[0], true));
    assert_eq!(page(&filter, ids[0], 1).await, (1, ids[2], true));
    assert_eq!(page(&filter, ids[0], 2).await, (2, ids[5], false));
    for (limit, after, is_cut_short) in [(2, ids[0], true), (3, ids[0] - 1, false)] {
        let span = store.audit_span(&filter, limit).await.unwrap();
        assert_eq!((span.after, span.last, span.is_cut_short), (after, ids[4], is_cut_short));
    }
    filter.argument_characters = Some(3);
    assert_eq!(store.audit(&filter, 9).await.unwrap()[2].arguments.as_deref(), Some("xxx… [truncated]"));
}

async fn a_restored_log_gives_no_cursor_out_again(database: &TestDatabase) {
    let store = database.open().await;
    store.append_audit(&[1, 2, 3].map(call)).await.unwrap();
    let cursor = all(&store).await[0].id;
    database.sql("DELETE FROM mullion_audit WHERE duration_us > 1").await;
    if database.schema.is_none() {
        database.sql("DELETE FROM sqlite_sequence").await;
    }
    store.append_audit(&[call(4)]).await.unwrap();
    let page = store.audit_after(&AuditFilter::default(), cursor, 9).await.unwrap();
    assert_eq!(page.records.iter().map(|record| record.time).collect::<Vec<_>>(), [at(4)]);
}

async fn a_calls_end_replaces_its_running_record_alone(database: &TestDatabase) {
    let store = database.open().await;
    let (mut running, mut ended) = (call(2), call(2));
    (running.outcome, ended.replaces_running) = (Some(AuditRecord::RUNNING.into()), true);
    let mut anothers = running.clone();
    anothers.actor.who = "other".into();
    store.append_audit(&[anothers, call(2), running.clone(), running, ended]).await.unwrap();
    let left: Vec<_> =
        all(&store).await.into_iter().map(|it| format!("{} {}", it.actor.who, it.outcome.unwrap())).collect();
    assert_eq!(left, ["analyst done", "analyst running", "analyst done", "other running"]);
}

async fn a_batch_whose_fate_is_unknown_is_written_once(database: &TestDatabase) {
    let store = database.open().await;
    store.append_audit(&[1, 2].map(call)).await.unwrap();
    for batch in [[1, 2], [3, 4], [3, 4]] {
        store.append_audit_again(&batch.map(call).as_slice().into()).await.unwrap();
    }
    assert_eq!(all(&store).await.iter().map(|record| record.time).collect::<Vec<_>>(), [4, 3, 2, 1].map(at));
}

async fn one_process_at_a_time_sends_to_a_sink(database: &TestDatabase) {
    let (store, minute) = (database.open().await, Duration::from_mins(1));
    let sink = async || store.audit_sink("file").await.unwrap();
    let (mut first, mut second) = (sink().await, sink().await);
    assert!(first.claim(minute).await.unwrap() && !sink().await.claim(minute).await.unwrap());
    first.release(7).await.unwrap();
    assert!(!second.claim(minute).await.unwrap(), "it would send from the old cursor");

    let mut stalled = sink().await;
    assert!(stalled.claim(Duration::ZERO).await.unwrap());
    let mut successor = sink().await;
    assert!(successor.claim(minute).await.unwrap() && successor.cursor() == 7);
    successor.release(20).await.unwrap();
    stalled.release(9).await.unwrap();
    assert_eq!([sink().await.cursor(), store.audit_sink("otlp").await.unwrap().cursor()], [20, 0]);
}

async fn a_keys_last_use_never_goes_back(database: &TestDatabase) {
    let store = database.open().await;
    store.note_key_uses(vec!["b", "a"], at(200)).await.unwrap();
    store.note_key_uses(vec!["a"], at(100)).await.unwrap();
    store.note_key_uses(vec!["b"], at(300)).await.unwrap();
    assert_eq!(
        store.key_uses(&["a", "b", "c"]).await.unwrap(),
        [("a".into(), at(200)), ("b".into(), at(300))].into()
    );
}

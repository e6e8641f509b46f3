//! The audit log: what it records, and how it is read and shipped.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use mullion::store::{Actor, AuditKind, AuditRecord, Digest, Location, Store, Verdict};
use serde_json::{Value, json};

use crate::support::*;

fn parse(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn audit(project: &Project, options: &str) -> Vec<Value> {
    parse(&project.run(&format!("audit --jsonl {options}")).exits(0).stdout)
}

/// Waits until `count` records match.
#[track_caller]
fn recorded(project: &Project, options: &str, count: usize) -> Vec<Value> {
    eventually("the records were written", || audit(project, options).len() >= count);
    let records = audit(project, options);
    assert_eq!(records.len(), count, "{records:#?}");
    records
}

fn field<'a>(records: &'a [Value], name: &str) -> Vec<&'a str> {
    records.iter().map(|record| record[name].as_str().unwrap_or("null")).collect()
}

fn post(server: &Server, key: &str, body: String) -> reqwest::RequestBuilder {
    let request = http().post(format!("{}/mcp", server.origin)).header("content-type", "application/json");
    if key.is_empty() { request.body(body) } else { request.bearer_auth(key).body(body) }
}

/// Its JSON has line breaks.
fn call(server: &Server, key: &str, tool: &str, arguments: Value) -> reqwest::RequestBuilder {
    let params = json!({"name": tool, "arguments": arguments});
    post(
        server,
        key,
        format!("{:#}", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})),
    )
}

fn read(server: &Server, path: &str) -> reqwest::RequestBuilder {
    call(server, "reader", "files_read_file", json!({"path": path}))
}

#[test]
fn a_record_names_the_key_the_address_and_the_client() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    let [used, _unused] = [(); 2].map(|()| project.run("key create reader --json").exits(0).json());
    let server = project.serve("");
    server.client("reader", Era::Handshake).call("files_read_file", json!({"path": "a"}));
    let meta = json!({"io.modelcontextprotocol/clientInfo": {"name": "agent", "version": "2.0"}});
    let params = json!({"name": "files_read_file", "arguments": {"path": "a"}, "_meta": meta});
    server.client(used["key"].as_str().unwrap(), Era::Stateless).request("tools/call", params);
    server.send(read(&server, "a").header("x-forwarded-for", "192.0.2.1, 198.51.100.7"));

    let records = recorded(&project, "--kind call", 3);
    assert_eq!(field(&records, "key_id"), ["config", used["id"].as_str().unwrap(), "config"]);
    assert_eq!(field(&records, "client"), ["test/1", "agent/2.0", "null"]);
    assert_eq!(field(&records, "address"), ["127.0.0.1"; 3]);
    assert_eq!(field(&records, "forwarded_for"), ["null", "null", "198.51.100.7"]);
    project.run("audit").exits(0).says("198.51.100.7 via 127.0.0.1").says("key (config)");
    let keys = project.run("key list --json").exits(0).json();
    assert!(keys[0]["last_used"].is_string() && keys[1]["last_used"].is_null(), "{keys}");
    project.run("key list").exits(0).says("LAST USED");
}

#[cfg(unix)]
#[test]
fn refused_requests_are_counted() {
    let project = Project::new("users.reader.key = 'reader'");
    let revoked = project.run("key create reader --json").exits(0).json();
    project.run("key revoke reader").exits(1);
    let mut server = project.serve("");
    let status = |request| server.send(request).0;
    for n in 0..300 {
        assert_eq!(status(post(&server, &format!("guess-{n}"), String::new())), 401);
    }
    assert_eq!(status(post(&server, revoked["key"].as_str().unwrap(), String::new())), 401);
    assert_eq!(status(post(&server, "", String::new())), 401);
    assert_eq!(status(post(&server, "reader", String::new()).header("mullion-tenant", "acme")), 403);
    assert_eq!(status(post(&server, "reader", String::new()).header("origin", "https://a.example")), 403);
    server.process.signal("TERM");
    assert_eq!(server.process.status(), Some(0));

    let records = audit(&project, "--kind sign_in --verdict denied");
    let count = |name: &str, value: &Value| {
        records.iter().filter(|it| it[name] == *value).map(|it| it["count"].as_u64().unwrap()).sum::<u64>()
    };
    let outcomes = ["invalid_credential", "no_credential", "other_tenant", "other_origin"];
    assert_eq!(outcomes.map(|outcome| count("outcome", &outcome.into())), [301, 1, 1, 1]);
    assert_eq!([count("key_id", &revoked["id"]), count("who", &"reader".into())], [1, 1]);
    assert!(records.len() < 20 && !json!(records).to_string().contains("guess-"), "{records:#?}");
}

#[test]
fn each_config_leaves_its_digest_even_one_that_turns_calls_off() {
    let files = Mock::files();
    let on = two_users(&files);
    let (off, wrong) = (format!("audit.calls = false\n{on}"), format!("audit.cals = true\n{on}"));
    let project = Project::new(&on);
    let server = project.serve("");
    for (config, logged) in [(&off, "Reloaded"), (&wrong, "is ignored"), (&on, "Reloaded")] {
        project.write("mullion.toml", config);
        server.process.logs(logged);
    }
    project.write("quiet.toml", &off);
    recorded(&project, "--action 'config.*'", 4);
    project.run(r#"-c quiet.toml call --as reader files_read_file '{"path": "a"}'"#).exits(0);

    let records = recorded(&project, "--action 'config.*'", 5);
    assert_eq!(field(&records, "verdict"), ["allowed", "allowed", "failed", "allowed", "allowed"]);
    for (reason, config) in field(&records, "reason").into_iter().zip([&on, &off, &wrong, &on, &off]) {
        assert!(reason.contains(&Digest::of(config).to_string()), "{reason}");
        assert_eq!(reason.ends_with("calls are not recorded"), *config == off);
        assert_eq!(reason.contains("cals"), *config == wrong);
    }
}

#[cfg(unix)]
#[test]
fn a_hangup_and_a_broken_new_file_are_recorded_with_the_digest_of_each_file_of_policy() {
    let (config, team, lock) = (
        "include = ['teams/*']\nusers.me.key = '${file:key.toml}'",
        "users.first = {}",
        r#"{"format": 1, "apps": {}}"#,
    );
    let project = Project::new(config);
    for (name, text) in [("teams/first", team), ("mullion.lock", lock), ("key.toml", "short")] {
        project.write(name, text);
    }
    let server = project.serve("");
    server.process.signal("HUP");
    server.process.logs("Reloaded");
    project.write("teams/second", "[users");
    server.process.logs("is ignored");
    project.write("reader.toml", "");

    let records = recorded(&project, "-c reader.toml --action 'config.*'", 3);
    assert_eq!(field(&records, "action"), ["config.load", "config.load", "config.reject"]);
    let digests = |reason: &str| {
        [config, team, lock, "[users", "short"].map(|text| reason.contains(&Digest::of(text).to_string()))
    };
    let reasons = field(&records, "reason");
    assert_eq!(digests(reasons[1]), [true, true, true, false, false]);
    assert_eq!(digests(reasons[2]), [true, true, false, true, false]);
}

#[test]
fn only_a_server_deletes_what_is_past_its_retention() {
    let files = Mock::files();
    let project = Project::new(&format!("audit.retention = '1ms'{}", two_users(&files)));
    project.run("group add staff stored").exits(0);
    let call = Running::start(project.command(r#"call --as reader files_read_file '{"path": "held"}'"#));
    eventually("the call ran", || !files.received("tools/call").is_empty());
    // A server would have begun to prune by then.
    std::thread::sleep(std::time::Duration::from_millis(2500));
    drop(call);
    assert_eq!(audit(&project, "--who operator").len(), 1);

    let _server = project.serve("");
    eventually("the record was deleted", || audit(&project, "--who operator").is_empty());
}

#[test]
fn a_slow_call_has_one_record_whether_it_ends_or_its_process_is_killed() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    let server = project.serve("");
    let hold = || {
        let request = read(&server, "held");
        RUNTIME.spawn(async { request.send().await })
    };
    let slow = hold();
    let running = recorded(&project, "--kind call", 1);
    assert_eq!(field(&running, "outcome"), ["running"]);
    files.release();
    RUNTIME.block_on(slow).unwrap().unwrap();
    let ended = recorded(&project, &format!("--after {}", field(&running, "cursor")[0]), 1);
    assert_eq!(ended[0]["time"], running[0]["time"]);

    hold();
    recorded(&project, "--kind call", 2);
    drop(server);
    assert_eq!(field(&audit(&project, "--kind call"), "outcome"), ["done", "running"]);
}

#[test]
fn stored_arguments_are_masked_and_bounded() {
    const TOKEN: &str = "ghp_4xQ9zR7mK2vL8nB3cD6fH1jT5wY0";
    let files = Mock::files();
    let headers = format!("headers.Authorization = 'Bearer {TOKEN}'");
    let project = Project::new(&format!("audit.arguments = true\n{}{headers}", two_users(&files)));
    let server = project.serve("");
    // The cut falls within the token.
    let body = format!("{}{TOKEN}{}", "x".repeat(240), "y".repeat(100_000));
    for tool in ["files_read_file", "files_write_file", "files_missing", "read_file"] {
        server.send(call(&server, "reader", tool, json!({"body": body, "path": TOKEN})));
    }
    server.send(read(&server, "a"));
    let records = recorded(&project, "--kind call", 5);
    let kept = format!("{}[secret]yyyyyyyy… [truncated: 100248 bytes in all]", "x".repeat(240));
    for record in &records[..4] {
        assert_eq!(record["arguments"], json!({"body": kept, "path": "[secret]"}));
    }
    assert_eq!(records[4]["arguments"], json!({"path": "a"}));
    assert_eq!(files.requests("tools/call")[0].1["params"]["arguments"]["path"], TOKEN);
}

#[test]
fn an_answer_that_is_cut_short_says_so() {
    let project = Project::new("");
    let record =
        AuditRecord::new(AuditKind::Call, Actor::new("reader", "key"), "files_read", Verdict::Allowed);
    RUNTIME.block_on(async {
        let store = Store::open_at(Location::Sqlite(project.path("mullion.db"))).await.unwrap();
        store.append_audit(&vec![record; 2060]).await.unwrap();
    });
    let run = |options: &str| project.run(&format!("audit --json {options}")).exits(0);
    let all = run("--after 0");
    let records = all.json().as_array().unwrap().clone();
    assert_eq!((records.len(), &*all.stderr), (2060, ""));
    assert_eq!(run("--since 1h").says("cut short").json(), json!(records[2010..]));
    assert_eq!(run("-n 2060").stderr, "");
    let cursors = field(&records, "cursor");
    let page = run(&format!("--after {} -n 2", cursors[0])).says(&format!("--after {}", cursors[2]));
    assert_eq!(page.json(), json!(records[1..3]));
    assert_eq!(run(&format!("--after {}", cursors[2059])).json(), json!([]));
    run("--after 1").says("no longer reaches back");
    project.run("audit --after yesterday").exits(2).says("cursor");
}

#[cfg(unix)]
#[test]
fn sinks_get_each_record_once_across_an_outage_and_a_restart() {
    let (bodies, requests) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicUsize::new(0)));
    let collected = bodies.clone();
    let collect = async move |headers: axum::http::HeaderMap, axum::Json(logs): axum::Json<Value>| {
        if requests.fetch_add(1, Ordering::Relaxed) == 0 || headers["x-key"] != "collector" {
            return StatusCode::SERVICE_UNAVAILABLE;
        }
        let records = logs["resourceLogs"][0]["scopeLogs"][0]["logRecords"].as_array().unwrap().iter();
        collected
            .lock()
            .unwrap()
            .extend(records.flat_map(|it| parse(it["body"]["stringValue"].as_str().unwrap())));
        StatusCode::OK
    };
    let router = axum::Router::new().route("/v1/logs", axum::routing::post(collect));
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let collector = format!("http://{}", listener.local_addr().unwrap());
    RUNTIME.spawn(async { axum::serve(listener, router).await });

    let files = Mock::files();
    let project = Project::new(&format!(
        "audit = {{ file = 'audit.jsonl', otlp_endpoint = '{collector}', otlp_headers.x-key = 'collector' }}\n{}",
        two_users(&files)
    ));
    for round in ["first", "second"] {
        let mut server = project.serve("");
        eventually("the collector was sent records", || !bodies.lock().unwrap().is_empty());
        server.send(call(&server, "reader", round, json!({})));
        server.process.signal("TERM");
        assert_eq!(server.process.status(), Some(0));
        std::fs::rename(project.path("audit.jsonl"), project.path(round)).unwrap();
    }
    let all = audit(&project, "--after 0");
    assert_eq!(field(&all, "action").last(), Some(&"second"));
    assert_eq!(parse(&(project.read("first") + &project.read("second"))), all);
    assert_eq!(*bodies.lock().unwrap(), all);
}

/// Makes `calls` calls at two replicas, restarts one of them and the follower halfway, and reads what was followed.
#[cfg(unix)]
fn follow_across_a_restart(store: &str, calls: usize) {
    const CALLS_PER_REQUEST: usize = 50;
    let secret = "5f0c1e9b7a3d48e2b6c4a1f8d7e09b35";
    let project = Project::new(&format!(
        "server = {{ store = '{store}', secret = '{secret}', lease = '1m' }}\naudit = {{ arguments = true, file = 'audit.jsonl' }}\nusers.reader.key = 'reader'"
    ));
    let send = |server: &Server, numbers: std::ops::Range<usize>| {
        for batch in numbers.collect::<Vec<_>>().chunks(CALLS_PER_REQUEST) {
            let params = |n| json!({"name": "mullion_capabilities", "arguments": {"n": n}});
            let batch = batch
                .iter()
                .map(|n| json!({"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": params(n)}));
            assert_eq!(server.send(post(server, "reader", batch.collect::<Value>().to_string())).0, 200);
        }
    };
    let follow =
        |cursor: &str| Running::start(project.command(&format!("audit --follow --jsonl --after {cursor}")));
    let number = |line: &str| {
        let record: Value = serde_json::from_str(line).unwrap();
        let number = record["arguments"]["n"].as_u64().filter(|_| record["outcome"] != "running");
        (number, record["cursor"].as_str().unwrap().to_owned())
    };

    let (steady, mut restarted, mut seen) = (project.serve(""), project.serve(""), HashSet::new());
    std::thread::scope(|scope| {
        let (send, project) = (&send, &project);
        let steady = scope.spawn(move || (send(&steady, 0..calls / 2), steady));
        let restarted = scope.spawn(move || {
            send(&restarted, calls / 2..calls / 4 * 3);
            restarted.process.signal("TERM");
            assert_eq!(restarted.process.status(), Some(0));
            let restarted = project.serve("");
            send(&restarted, calls / 4 * 3..calls);
            restarted
        });
        let mut cursor = "0".to_owned();
        for wanted in [calls / 2, calls] {
            let follower = follow(&cursor);
            while seen.len() < wanted {
                let call;
                (call, cursor) = number(&follower.receive());
                assert!(call.is_none_or(|n| seen.insert(n)), "{call:?} came twice");
            }
        }
        let _servers = (steady.join().unwrap(), restarted.join().unwrap());
        assert_eq!(audit(project, &format!("--kind call --after {cursor}")), [] as [Value; 0]);
        // The sink may be far behind the follower, so it is given as long as it makes progress.
        let length = || project.path("audit.jsonl").metadata().map_or(0, |file| file.len());
        let mut known_length = 0;
        while known_length == 0 || !project.read("audit.jsonl").contains(&cursor) {
            eventually("the file grew", || length() > known_length);
            known_length = length();
        }
        let mut in_file: Vec<_> =
            project.read("audit.jsonl").lines().filter_map(|line| number(line).0).collect();
        in_file.sort_unstable();
        assert!(in_file.iter().copied().eq(0..calls as u64), "{} calls are in the file", in_file.len());
    });
}

#[cfg(unix)]
#[test]
fn a_follower_gets_each_call_once_across_a_restart() {
    follow_across_a_restart("sqlite:mullion.db", 2000);
}

#[cfg(unix)]
#[test]
#[ignore = "takes a minute"]
fn a_follower_gets_each_of_100_000_calls_once_on_sqlite() {
    follow_across_a_restart("sqlite:mullion.db", 100_000);
}

#[cfg(all(unix, feature = "postgres"))]
#[test]
#[ignore = "needs PostgreSQL and psql, and takes a minute"]
fn a_follower_gets_each_of_100_000_calls_once_on_postgres() {
    let url = std::env::var("MULLION_TEST_POSTGRES").expect("MULLION_TEST_POSTGRES must be a URL");
    let sql = |sql: String| Ran::of(std::process::Command::new("psql").args([&url, "-c", &sql]), "").exits(0);
    let (schema, joint) =
        (format!("test_follower_{}", std::process::id()), if url.contains('?') { '&' } else { '?' });
    sql(format!("CREATE SCHEMA {schema}"));
    follow_across_a_restart(&format!("{url}{joint}options[search_path]={schema}"), 100_000);
    sql(format!("DROP SCHEMA {schema} CASCADE"));
}

#[test]
fn no_record_is_written_into_a_clients_stream() {
    let files = Mock::files();
    let project = Project::new(&format!("audit.file = '/dev/stdout'\n{}", two_users(&files)));
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    let ran = Ran::of(&mut project.command("stdio --as reader"), &format!("{ping}\n")).exits(0);
    assert_eq!(ran.json()["id"], 1);
}

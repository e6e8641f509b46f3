//! Metrics and traces.

use serde_json::json;

use crate::support::*;

#[test]
fn metrics_count_calls_and_hold_nothing_that_a_caller_chose() {
    let files = Mock::files();
    let project = Project::new(&format!("{}[apps.broken]\ncommand = './missing'", two_users(&files)));
    let server = project.serve("");
    let mut reader = server.client("reader", Era::Stateless);
    for (tool, path) in
        [("read_file", "a"), ("read_file", "a"), ("read_file", "fail"), ("write_file", "a"), ("made_up", "a")]
    {
        reader.call(&format!("files_{tool}"), json!({"path": path}));
    }
    let metrics = server.text("/metrics");
    for line in [
        r#"mullion_calls_total{app="files",ending="done"} 2"#,
        r#"mullion_calls_total{app="files",ending="failed"} 1"#,
        r#"mullion_calls_total{app="files",ending="refused"} 1"#,
        r#"mullion_calls_total{app="",ending="refused"} 1"#,
        r#"mullion_call_duration_seconds_count{app="files"} 3"#,
        r#"mullion_call_duration_seconds_bucket{le="+Inf",app="files"} 3"#,
        r#"mullion_app_state{app="broken",state="failed"} 1"#,
        "mullion_ready 1",
        "mullion_audit_records_lost_total 0",
    ] {
        assert!(metrics.lines().any(|it| it == line), "no {line} in\n{metrics}");
    }
    assert!(!metrics.contains("reader") && !metrics.contains("made_up"), "{metrics}");

    let request =
        http().get(format!("{}/metrics", server.origin)).header("accept", "text/plain; version=0.0.4");
    let (media_type, plain) = RUNTIME.block_on(async {
        let response = request.send().await.unwrap();
        (response.headers()["content-type"].clone(), response.text().await.unwrap())
    });
    assert_eq!(media_type, "text/plain; version=0.0.4; charset=utf-8");
    assert!(plain.contains("# TYPE mullion_calls_total counter") && !plain.contains("# EOF"), "{plain}");
}

#[test]
fn a_metrics_key_is_asked_of_everyone() {
    let project = Project::new("telemetry.metrics_key = 'scraper'\nusers.admin.key = 'admin'");
    let server = project.serve("");
    let status = |key| server.send(http().get(format!("{}/metrics", server.origin)).bearer_auth(key)).0;
    assert_eq!([server.get("/metrics"), status("admin"), status("scraper")], [401, 401, 200]);
}

#[cfg(all(unix, feature = "traces"))]
#[test]
fn a_span_joins_the_callers_trace_and_is_the_upstreams_parent() {
    const TRACES: [&str; 2] = ["0af7651916cd43dd8448eb211c80319c", "4bf92f3577b34da6a3ce929d0e0e4736"];
    const CALLERS_SPAN: &str = "00f067aa0ba902b7";
    let [in_header, in_meta] = TRACES.map(|trace| format!("00-{trace}-{CALLERS_SPAN}-01"));

    for by_variable in [false, true] {
        let (exports, exported) = std::sync::mpsc::channel();
        let collect = async move |body: axum::body::Bytes| exports.send(hex::encode(body)).unwrap();
        let router = axum::Router::new().route("/v1/traces", axum::routing::post(collect));
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let collector = format!("http://{}", listener.local_addr().unwrap());
        RUNTIME.spawn(async { axum::serve(listener, router).await });

        let files = Mock::files();
        let key =
            if by_variable { String::new() } else { format!("telemetry.otlp_endpoint = '{collector}'") };
        let project = Project::new(&(key + &two_users(&files)));
        let mut command = project.command("serve --listen 0 --as reader");
        command.envs(by_variable.then_some(("OTEL_EXPORTER_OTLP_ENDPOINT", &collector)));
        let mut server = Server::start(command);
        for meta in [json!({"traceparent": "not one"}), json!({"traceparent": in_meta, "tracestate": "a=b"})]
        {
            let params = json!({"name": "files_read_file", "arguments": {"path": "a"}, "_meta": meta});
            let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
            let request = http().post(format!("{}/mcp", server.origin)).header("traceparent", &in_header);
            assert_eq!(server.send(request.json(&call)).0, 200);
        }
        server.process.signal("TERM");
        assert_eq!(server.process.status(), Some(0));

        let (spans, calls) = (exported.try_iter().collect::<String>(), files.requests("tools/call"));
        assert_eq!(calls[1].1["params"]["_meta"]["tracestate"], "a=b");
        for ((_, call), trace) in calls.iter().zip(TRACES) {
            let onward: Vec<_> =
                call["params"]["_meta"]["traceparent"].as_str().unwrap().split('-').collect();
            assert_eq!(onward[1], trace);
            // The first, second and fourth fields of an OTLP span: its trace, its own id and its parent's.
            assert!(spans.contains(&format!("0a10{trace}1208{}2208{CALLERS_SPAN}", onward[2])), "{spans}");
        }
        assert!(
            spans.contains(&hex::encode("tools/call files_read_file"))
                && !spans.contains(&hex::encode("reader"))
        );
    }
}

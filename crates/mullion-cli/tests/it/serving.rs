//! `serve` and `stdio`.

use serde_json::json;

use crate::support::*;

#[test]
fn each_key_gets_its_own_tools_in_both_eras() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    let server = project.serve("");
    assert_eq!((server.get("/healthz"), server.get("/elsewhere")), (200, 404));
    for era in Era::BOTH {
        let (mut reader, mut editor) = (server.client("reader", era), server.client("editor", era));
        assert_eq!(reader.tools(), ["files_read_file"]);
        assert_eq!(editor.tools(), ["files_read_file", "files_write_file"]);
        let written = editor.call("files_write_file", json!({"path": "a"}));
        assert_eq!(written["result"]["content"][0]["text"], "write_file a");
        let withheld = reader.call("files_write_file", json!({"path": "a"}));
        assert_eq!(withheld["error"], json!({"code": -32602, "message": "Unknown tool: files_write_file"}));
        assert_eq!(server.client("wrong", era).request("tools/list", json!({})), json!({"status": 401}));
    }
    assert_eq!(files.received("tools/call").len(), 2);
}

#[test]
fn a_fixed_user_is_served_on_loopback_only() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    assert_eq!(project.serve("--as editor --form grouped").client("", Era::Stateless).tools(), ["files"]);
    project.run("serve --as reader --listen 0.0.0.0:0").exits(2).says("loopback");
    project.run("serve --as raeder --listen 0").exits(2).says("did you mean `reader`?");
}

#[test]
fn the_log_names_an_app_that_a_list_went_without() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::new(&format!(
        "server.first_list_wait = '10ms'
         users.me = {{}}
         apps.sleepy = {{ url = 'http://{}/mcp', bind.reader = ['me'] }}",
        silent.local_addr().unwrap()
    ));
    let mut client = project.stdio("--as me", Era::Stateless);
    assert!(client.tools().is_empty());
    assert!(client.process().logs("raise `first_list_wait`").contains("sleepy"));
}

#[test]
fn a_port_in_use_is_a_failure_that_names_it() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    Project::new("").run(&format!("serve --listen {address}")).exits(1).says(&address);
}

#[test]
fn stdio_serves_one_user_and_ends_with_its_input() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    project.run("stdio").exits(2).says("--as");
    for era in Era::BOTH {
        let mut client = project.stdio("--as reader", era);
        assert_eq!(client.tools(), ["files_read_file"]);
        assert_eq!(
            client.call("files_read_file", json!({"path": "a"}))["result"]["content"][0]["text"],
            "read_file a"
        );
        client.process().close_stdin();
        assert_eq!(client.process().status(), Some(0));
    }
}

#[test]
fn a_child_runs_in_the_configs_folder_with_its_own_variables() {
    let files = Mock::files();
    let project = Project::empty();
    project.write("etc/inner/mullion.toml", two_users(&files).replace(&files.url, "${FILES_URL}"));
    project.write("etc/inner.env", format!("FILES_URL={}", files.url));
    project.write(
        "etc/outer.toml",
        format!(
            "[users.me]\n[apps.inner]\ncommand = '{BINARY}'\nargs = ['stdio', '--as', 'editor', '-c', 'inner/mullion.toml']
             env_file = 'inner.env'\nstrip_prefix = 'files_'\nenabled_tools = ['files_*']\nbind = {{ '*' = ['me'] }}"
        ),
    );
    project
        .run(r#"call -c etc/outer.toml --as me inner_read_file '{"path": "a"}'"#)
        .exits(0)
        .says("read_file a");
    assert!(project.path("etc/mullion.db").exists());
}

#[cfg(unix)]
#[test]
fn no_child_outlives_a_signal_or_the_end_of_input() {
    let config = "[users.me]\n[apps.stuck]\ncommand = 'sh'\nargs = ['-c', 'echo $$ > pid; exec sleep 600']";
    for (line, signal) in [
        ("serve --listen 0", "TERM"),
        ("serve --listen 0", "INT"),
        ("stdio --as me", "TERM"),
        ("stdio --as me", ""),
    ] {
        let project = Project::new(config);
        project.write("pid", "");
        let mut process = Running::start(project.command(line));
        eventually("the child started", || {
            std::fs::read(project.path("pid")).is_ok_and(|pid| pid.ends_with(b"\n"))
        });
        if signal.is_empty() {
            process.close_stdin()
        } else {
            process.signal(signal)
        }
        assert_eq!(process.status(), Some(0), "{line}, {signal}");
        let probe = Ran::of(
            std::process::Command::new("sh").args(["-c", &format!("kill -0 {}", project.read("pid"))]),
            "",
        );
        assert_ne!(probe.status, Some(0), "a child outlived {line}, {signal}");
    }
}

#[cfg(unix)]
#[test]
fn a_call_in_flight_is_answered_after_sigterm() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    let mut server = project.serve("");
    let mut reader = server.client("reader", Era::Stateless);
    let call = std::thread::spawn(move || reader.call("files_read_file", json!({"path": "held"})));
    eventually("the call arrived", || files.received("tools/call").len() == 1);
    server.process.signal("TERM");
    server.process.logs("Stopping");
    files.release();
    assert_eq!(call.join().unwrap()["result"]["content"][0]["text"], "read_file held");
    assert_eq!(server.process.status(), Some(0));
    project.run("audit --kind call").says("files_read_file");
}

#[test]
fn the_log_can_be_json() {
    let project = Project::new("[server]\nlog_format = 'json'");
    let process = Running::start(project.command("serve --listen 0"));
    let line: serde_json::Value = serde_json::from_str(&process.logs("Serving MCP")).unwrap();
    assert_eq!(line["level"], "INFO");
}

#[test]
fn a_quota_refuses_calls_past_it() {
    let files = Mock::files();
    let project = Project::new(&format!("{}caller_quota = {{ per_minute = 1 }}", two_users(&files)));
    let server = project.serve("");
    let succeeds = |key| {
        server
            .client(key, Era::Stateless)
            .call("files_read_file", json!({"path": "a"}))
            .get("result")
            .is_some()
    };
    assert_eq!(["reader", "reader", "editor"].map(succeeds), [true, false, true]);
}

#[test]
fn a_refusal_by_rate_says_when_to_come_back() {
    let files = Mock::files();
    let project = Project::new(&format!("{}quota = {{ per_minute = 1 }}", two_users(&files)));
    let server = project.serve("");
    server.client("reader", Era::Stateless).call("files_read_file", json!({ "path": "a" }));
    let params = json!({ "name": "files_read_file", "arguments": { "path": "a" } });
    let request = http().post(format!("{}/mcp", server.origin)).bearer_auth("reader");
    let request =
        request.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }));
    let refusal = RUNTIME.block_on(async { request.send().await }).unwrap();
    let wait: u64 = refusal.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    let body: serde_json::Value = RUNTIME.block_on(refusal.json()).unwrap();
    assert_eq!(wait, body["error"]["data"]["retryAfterMs"].as_u64().unwrap().div_ceil(1000));
}

#[test]
fn an_app_that_starts_late_still_gets_its_instructions_to_the_model() {
    let files = Mock::files().starting_slowly("Read before you write.");
    let project = Project::new(&format!("server.first_list_wait = 0\n{}", two_users(&files)));
    let mut client = project.stdio("--as reader", Era::Stateless);
    let introduction = client.request("server/discover", json!({}));
    assert!(introduction["result"]["instructions"].as_str().unwrap().contains("call mullion_capabilities"));

    files.release();
    eventually("it has started", || client.tools() == ["files_read_file"]);
    assert!(client.call("mullion_capabilities", json!({})).to_string().contains("Read before you write."));
    let mut content = || client.call("files_read_file", json!({"path": "a"}))["result"]["content"].take();
    let own = json!({"type": "text", "text": "read_file a"});
    let instructions =
        json!({"type": "text", "text": "Instructions of the app `files`:\nRead before you write."});
    assert_eq!([content(), content()], [json!([own, instructions]), json!([own])]);
}

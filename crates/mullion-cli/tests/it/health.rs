//! What a running server says of itself, and how it takes edits, with a real process as its upstream.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// Counts its calls. It does not start while `work/broken` exists, and dies at its next call once it does.
/// A call of `held` makes `work/held`, and is answered once that is gone. One with the argument `large` gives 8 MB.
const COUNTER: &str = r#"
[ -e work/broken ] && { echo "the licence has run out" >&2; exit 7; }
echo $$ >> work/starts
count=0
while read -r line; do
    id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    case $line in
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"c","version":"1"}}' ;;
    *'"tools/list"'*) reply='"result":{"tools":[{"name":"next","inputSchema":{"type":"object"}},{"name":"held","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*)
        [ -e work/broken ] && exit 7
        case $line in *'"held"'*) : > work/held; while [ -e work/held ]; do sleep 0.05; done ;; esac
        case $line in *'"large"'*) text=$(head -c 8000000 /dev/zero | tr '\0' x) ;; *) text=$LABEL ;; esac
      count=$((count + 1))
        reply='"result":{"content":[{"type":"text","text":"'$text$count'"}]}' ;;
    *) reply='"error":{"code":-32601,"message":"no"}' ;;
    esac
    [ -n "$id" ] && echo '{"jsonrpc":"2.0","id":'$id,$reply'}'
done
"#;

const CONFIG: &str = r#"
[users.ann]
key = "ann"
[users.bob]
key = "bob"
[apps.counter]
command = "sh"
args = ["work/counter.sh"]
env_file = "counter.env"
bind = { "*" = ["ann", "bob"] }
"#;

fn project() -> Project {
    let project = Project::new(CONFIG);
    project.write("work/counter.sh", COUNTER);
    project.write("counter.env", "LABEL=a");
    project
}

fn said(response: &Value) -> &str {
    response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{response}"))
}

fn next(client: &mut Client) -> String {
    said(&client.call("counter_next", json!({}))).to_owned()
}

fn has_metric(server: &Server, line: &str) -> bool {
    server.text("/metrics").lines().any(|it| it == line)
}

fn starts(project: &Project) -> usize {
    project.read("work/starts").lines().count()
}

#[test]
fn status_and_app_list_ask_the_server_and_start_nothing() {
    let project = project();
    project.run("status").exits(1).says("no server is running");
    project.run("status -c other.toml").exits(2);
    let mut server = project.serve("");
    project.run("status").exits(0).says(&server.origin).says("Nothing needs attention");
    let listed = project.run("app list counter --json").exits(0).says("the running server").json();
    assert_eq!((&listed[0]["state"], starts(&project)), (&json!("ready"), 1));
    project.run("app list --tenant acme").exits(0).says("not served");
    project.run("app list missing").exits(1);

    std::os::unix::fs::symlink(".", project.path("link")).unwrap();
    let second = project.serve("-c link/mullion.toml");
    let both = project.run("status --json -c link/mullion.toml").exits(0).json();
    assert_eq!(both.as_array().unwrap().len(), 2);
    drop(second);

    project.run("app disable counter").exits(0);
    assert_eq!(project.run("status --json").exits(0).json()[0]["apps"][0]["state"], "disabled");
    server.process.signal("KILL");
    server.process.status();
    project.run("status").exits(1).says("no server is running");
}

#[test]
fn an_app_that_dies_at_each_restart_is_down_wherever_its_state_shows() {
    let project = project();
    project.write("mullion.toml", format!("{CONFIG}[server]\nadmins = ['ann']"));
    let server = project.serve("");
    let mut ann = server.client("ann", Era::Stateless);
    assert_eq!(next(&mut ann), "a1");

    project.write("work/broken", "");
    assert!(next(&mut ann).contains("may have run"));
    assert!(next(&mut ann).contains("is not available"));
    assert!(has_metric(&server, r#"mullion_app_state{app="counter",state="down"} 1"#));
    assert!(!has_metric(&server, r#"mullion_app_restarts_total{app="counter"} 0"#));
    assert!(said(&ann.call("mullion_admin_apps", json!({}))).contains(r#""state":"down""#));
    project.run("status").exits(1).says("`counter` is down").says("the licence has run out");
    project.run("app list").exits(0).says("`counter` is down");
    assert_eq!(server.get("/readyz"), 200);

    std::fs::remove_file(project.path("work/broken")).unwrap();
    eventually("it was ready again", || project.run("status").status == Some(0));
    let afresh = ann.call("counter_next", json!({}));
    assert_eq!((said(&afresh), &afresh["result"]["_meta"]["mullion/restarted"]), ("a1", &json!(true)));
}

#[test]
fn a_call_of_an_app_that_never_started_is_no_denial() {
    let project = project();
    project.write("work/broken", "");
    let server = project.serve("");
    assert!(
        next(&mut server.client("ann", Era::Handshake)).contains("`counter` is not available: it is down")
    );
    assert!(has_metric(&server, r#"mullion_calls_total{app="counter",ending="unavailable"} 1"#));
    project.run("status").exits(1).says("`counter` has failed");
    eventually("it was recorded", || project.run("audit").stdout.contains("counter_next"));
    assert!(!project.run("audit").stdout.contains("denied"));
}

#[test]
fn a_typo_in_a_command_stops_nothing_and_holds_back_no_revocation() {
    let project = project();
    let server = project.serve("");
    let (mut ann, mut bob) = (server.client("ann", Era::Stateless), server.client("bob", Era::Stateless));
    assert_eq!(next(&mut ann), "a1");

    project.write("mullion.toml", CONFIG.replace(r#""sh""#, r#""shh""#).replace(r#", "bob""#, ""));
    server.process.logs("cannot be served as edited");
    assert_eq!(next(&mut ann), "a2");
    assert_eq!(bob.call("counter_next", json!({}))["error"]["message"], "Unknown tool: counter_next");
    assert!(has_metric(&server, r#"mullion_app_edit_failed{app="counter"} 1"#));
    project.run("status").exits(1).says("`shh`");

    project.write("mullion.toml", CONFIG);
    project.run("status").exits(0);
    assert_eq!((next(&mut bob), starts(&project)), ("a3".to_owned(), 1));
}

#[test]
fn a_new_variable_cuts_no_call_and_a_new_time_out_or_selection_restarts_nothing() {
    let project = project();
    let server = project.serve("");
    let (mut ann, mut bob) = (server.client("ann", Era::Stateless), server.client("bob", Era::Stateless));
    let held = std::thread::spawn(move || bob.call("counter_held", json!({})));
    eventually("the call ran", || project.path("work/held").exists());

    project.write("counter.env", "LABEL=b");
    eventually("the new process ran", || starts(&project) == 2);
    eventually("it had taken over", || !project.run("app list --json").stdout.contains("starting"));
    std::thread::sleep(std::time::Duration::from_millis(1500));
    std::fs::remove_file(project.path("work/held")).unwrap();
    assert_eq!(said(&held.join().unwrap()), "a1");
    eventually("it answered", || next(&mut ann) == "b1");

    project
        .write("mullion.toml", format!("{CONFIG}disabled_tools = ['held']\n[limits]\ncall_timeout = '1h'"));
    eventually("the edit held", || ann.tools() == ["counter_next"]);
    assert_eq!((next(&mut ann), starts(&project)), ("b2".to_owned(), 2));
}

#[test]
fn a_rejected_edit_and_one_that_needs_a_restart_show_until_they_are_mended() {
    let project = project();
    let server = project.serve("");
    assert!(has_metric(&server, "mullion_config_rejected 0"));

    project.write("mullion.toml", format!("{CONFIG}[users.cy]\nkey = '${{MULLION_TEST_UNSET}}'"));
    project.run("status").exits(1).says("the config is rejected").says("MULLION_TEST_UNSET");
    project.run("app list").exits(0).says("it has rejected the config").says("counter");
    assert!(has_metric(&server, "mullion_config_rejected 1") && server.get("/readyz") == 200);

    project.write("mullion.toml", format!("{CONFIG}[server]\nthreads = 3"));
    project.run("status").exits(1).says("a restart is needed for the change of server.threads");
    assert!(
        has_metric(&server, "mullion_config_rejected 0") && has_metric(&server, "mullion_restart_needed 1")
    );

    project.write("mullion.toml", CONFIG);
    project.run("status").exits(0);
}

#[test]
fn a_hangup_reloads() {
    let project = project();
    let server = project.serve("");
    let mut ann = server.client("ann", Era::Handshake);
    assert_eq!(next(&mut ann), "a1");
    server.process.signal("HUP");
    server.process.logs("Reloaded");
    assert_eq!(next(&mut ann), "a2");
}

/// Serves under the limits that these options of `ulimit` set.
fn serve_under(project: &Project, ulimit: &str) -> Server {
    let mut command = Command::new("sh");
    let script = format!(r#"ulimit {ulimit} && exec "$0" serve --listen 127.0.0.1:0"#);
    command.args(["-c", &script, BINARY]).current_dir(project.path("."));
    Server::start(command)
}

/// Sends ann's request, and leaves the connection open.
fn open(server: &Server, method: &str, mut params: Value) -> TcpStream {
    let name = params["name"].as_str().map(|name| format!("Mcp-Name: {name}\r\n")).unwrap_or_default();
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    let mut socket = TcpStream::connect(server.origin.trim_start_matches("http://")).unwrap();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ann\r\nMcp-Protocol-Version: 2026-07-28\r\n\
         Mcp-Method: {method}\r\n{name}Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    socket.write_all(request.as_bytes()).unwrap();
    socket
}

fn listen(server: &Server) -> TcpStream {
    open(server, "subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}))
}

fn status_of(mut socket: &TcpStream) -> String {
    let mut line = [0; 12];
    socket.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line[9..]).into_owned()
}

#[test]
fn a_reply_that_is_not_read_counts_against_its_callers_quota() {
    let project = project();
    project
        .write("mullion.toml", format!("{CONFIG}[limits]\ncaller_quota.concurrent = 1\nsend_timeout = '1h'"));
    let server = project.serve("");
    let unread = open(&server, "tools/call", json!({"name": "counter_next", "arguments": {"large": true}}));
    // The headers of a slow call come ahead of its result.
    let mut received = Vec::new();
    (&unread).take(2000).read_to_end(&mut received).unwrap();
    assert!(received.ends_with(b"xxxx"));

    let mut ann = server.client("ann", Era::Stateless);
    assert_eq!(
        ann.call("counter_next", json!({}))["error"]["message"],
        "The limit on your calls is 1 at once"
    );
    assert_eq!(next(&mut server.client("bob", Era::Stateless)), "a2");
    drop(unread);
    eventually("it no longer counted", || ann.call("counter_next", json!({}))["result"].is_object());
}

#[test]
fn a_low_soft_limit_on_open_files_is_raised() {
    let project = project();
    let server = serve_under(&project, "-S -n 64");
    let streams: Vec<_> = (0..100).map(|_| listen(&server)).collect();
    assert!(streams.iter().all(|stream| status_of(stream) == "200"));
}

#[test]
fn under_a_low_hard_limit_on_open_files_one_caller_locks_nobody_out() {
    let project = project();
    let server = serve_under(&project, "-n 200");
    let streams: Vec<_> = (0..210).map(|_| listen(&server)).collect();
    let _calls: Vec<_> =
        (0..210).map(|_| open(&server, "tools/call", json!({"name": "counter_held"}))).collect();
    assert_eq!(status_of(streams.last().unwrap()), "429");
    assert_eq!(server.get("/healthz"), 200);
    assert_eq!(server.client("bob", Era::Handshake).tools(), ["counter_held", "counter_next"]);
}

//! Each way to take a tool away stops the next call of the official client, while it stays connected.

use jiff::{SignedDuration, Timestamp};
use mullion_store::{Digest, Grant, Location, Store};
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError};
use serde_json::{Value, json};

use crate::support::*;

struct Connected(RunningService<RoleClient, ()>);

impl Connected {
    fn new(server: &Server, key: &str, era: Era) -> Self {
        let config =
            StreamableHttpClientTransportConfig::with_uri(format!("{}/mcp", server.origin)).auth_header(key);
        let lifecycle = match era {
            Era::Handshake => ClientLifecycleMode::Initialize,
            Era::Stateless => {
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
            }
        };
        let connecting = async {
            ().serve_with_lifecycle(StreamableHttpClientTransport::from_config(config), lifecycle).await
        };
        Self(RUNTIME.block_on(connecting).unwrap())
    }

    fn call(&self, tool: &'static str, arguments: Value) -> Result<bool, ServiceError> {
        let request = CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
        RUNTIME.block_on(self.0.call_tool(request)).map(|result| result.is_error != Some(true))
    }

    fn read(&self) -> Result<bool, ServiceError> {
        self.call("files_read_file", json!({"path": "a"}))
    }
}

/// Shows that `revoke` stops a client of each era, with an error that holds `refusal`, before the upstream.
fn stops(project: &Project, files: &Mock, key: &str, refusal: &str, revoke: impl FnOnce(&Server)) {
    let server = project.serve("");
    let clients = Era::BOTH.map(|era| Connected::new(&server, key, era));
    assert!(clients.iter().all(|client| client.read().unwrap()));
    revoke(&server);
    eventually("a call was refused", || clients[0].read().is_err());

    let reached = files.received("tools/call").len();
    for client in &clients {
        let error = client.read().unwrap_err().to_string();
        assert!(error.contains(refusal), "{error}");
    }
    assert_eq!(files.received("tools/call").len(), reached);
}

const UNKNOWN: &str = "Unknown tool: files_read_file";
const UNAUTHORIZED: &str = "Auth required";

/// A project in which `bot` has all that it has from the store, and its key.
fn stored_grant(files: &Mock) -> (Project, Value) {
    let project = Project::new(&format!(
        "[server]\nadmins = ['root']\n[users.root]\nkey = 'root'\n[apps.files]\nurl = '{}'",
        files.url
    ));
    project.run("group add bots bot").exits(0);
    project.run("bind files reader bots").exits(0);
    let key = project.run("key create bot --json").exits(0).json();
    (project, key)
}

#[test]
fn by_a_command() {
    for (command, refusal) in [
        ("app disable files", UNKNOWN),
        ("unbind files reader bots", UNKNOWN),
        ("group remove bots bot", UNKNOWN),
        ("rule add --deny --who bot", UNKNOWN),
        ("key revoke ID", UNAUTHORIZED),
    ] {
        let files = Mock::files();
        let (project, key) = stored_grant(&files);
        let command = command.replace("ID", key["id"].as_str().unwrap());
        stops(&project, &files, key["key"].as_str().unwrap(), refusal, |_| {
            drop(project.run(&command).exits(0))
        });
    }
}

#[test]
fn by_an_edit_of_the_file() {
    for (old, new, refusal) in [
        ("bind =", "enabled = false\nbind =", UNKNOWN),
        (r#"reader = ["staff"], "#, "", UNKNOWN),
        (r#"["reader", "#, "[", UNKNOWN),
        (r#"key = "reader""#, r#"key = "another""#, UNAUTHORIZED),
    ] {
        let files = Mock::files();
        let config = two_users(&files);
        let project = Project::new(&config);
        // In place: the other tests of reloading save by rename.
        let edit =
            |_: &Server| std::fs::write(project.path("mullion.toml"), config.replace(old, new)).unwrap();
        stops(&project, &files, "reader", refusal, edit);
    }
}

#[test]
fn through_the_server_at_once() {
    let files = Mock::files();
    let (project, key) = stored_grant(&files);
    let server = project.serve("");
    let (root, bot) = (
        Connected::new(&server, "root", Era::Stateless),
        Connected::new(&server, key["key"].as_str().unwrap(), Era::Handshake),
    );
    let binding = |action| json!({"action": action, "app": "files", "role": "reader", "who": "group:bots"});
    let member = |action| json!({"action": action, "group": "bots", "who": "bot"});
    for (revoke, restore) in [
        (json!({"action": "disable", "app": "files"}), json!({"action": "enable", "app": "files"})),
        (binding("unbind"), binding("bind")),
        (member("remove_member"), member("add_member")),
    ] {
        assert!(root.call("mullion_admin", revoke.clone()).unwrap(), "{revoke}");
        assert!(bot.read().unwrap_err().to_string().contains(UNKNOWN));
        assert!(root.call("mullion_admin", restore).unwrap() && bot.read().unwrap());
    }
    assert!(root.call("mullion_admin", json!({"action": "revoke_key", "key_id": key["id"]})).unwrap());
    assert!(bot.read().unwrap_err().to_string().contains(UNAUTHORIZED));
}

#[test]
fn a_key_is_revoked_while_the_config_is_invalid_and_only_in_the_store_that_is_in_use() {
    let config = "[users.bot]\n[server]\nstore = 'sqlite:real.db'\n";
    let project = Project::new(config);
    let keys = [(); 2].map(|()| project.run("key create bot").exits(0).stdout.trim().to_owned());
    project.write("other.toml", "");
    project.run("store init -c other.toml").exits(0);

    // Each of these leaves the default store, which is the other config's.
    for broken in [config.replace("[server]", "[server"), config.replace("store =", "stor =")] {
        project.write("mullion.toml", broken);
        project.run("key list").exits(2).says("mullion.toml:");
    }

    project.write("mullion.toml", format!("[groups]\nstaff = ['bot\n{config}"));
    project.run("key create bot").exits(2);
    project.run(&format!("key revoke {}", keys[0])).exits(0).says("mullion.toml is invalid");
    project.run("key revoke bot").exits(1).says("Revoked the key").says("may declare a key");
    project.run("audit").exits(0).says("key.revoke");

    project.write("mullion.toml", config);
    assert_eq!(project.run("key list --json").json(), json!([]));
}

#[test]
fn a_session_from_a_key_of_the_config_is_ended_while_the_config_is_invalid() {
    let config = "[users.bot]\nkey = 'bot'\n[server]\nstore = 'sqlite:real.db'\n";
    let project = Project::new(config);
    project.run("key create bot").exits(0);
    let expires = Timestamp::now() + SignedDuration::from_hours(1);
    let mut session =
        Grant::new("5f1c09e2".to_owned(), "bot".parse().unwrap(), "default".parse().unwrap(), expires);
    session.key = Some(Digest::of("bot"));
    RUNTIME.block_on(async {
        let store = Store::open_at(Location::Sqlite(project.path("real.db"))).await.unwrap();
        store.start_session(&session).await.unwrap();
    });

    project.write("mullion.toml", format!("[groups]\nstaff = ['bot\n{config}"));
    project.run("grant list").exits(0).says("5f1c09e2");
    project.run("grant revoke bot --tenant default").exits(2).says("needs a valid config");
    project.run("grant revoke bot").exits(0).says("Signed bot out").says("mullion.toml is invalid");
    assert_eq!(project.run("grant list --json").json(), json!([]));
}

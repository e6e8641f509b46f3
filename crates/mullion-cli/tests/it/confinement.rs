//! What the binary keeps its children from. `mullion-sandbox` tests the mechanism.

use serde_json::json;

use crate::support::*;

/// An app that writes what `script` prints to `out/seen`, and ends.
fn app(script: &str) -> String {
    format!("[apps.probe]\ncommand = 'sh'\nargs = ['-c', '({script}) > out/seen 2> /dev/null']\n")
}

fn with_files(config: &str) -> Project {
    let project = Project::new(config);
    for (name, text) in [("out/seen", ""), ("notes", "notes\n"), ("keys/app.env", "TOKEN=hidden\n")] {
        project.write(name, text);
    }
    project
}

#[test]
fn every_command_keeps_a_child_from_the_config_its_env_files_and_the_store() {
    let script = "cat notes mullion.toml keys/app.env state/* /proc/$PPID/environ";
    let config =
        format!("server.store = 'sqlite:state/x.db'\n[users.me]\n{}env_file = 'keys/app.env'", app(script));
    for command in ["check", "app list", "tools", "tokens"] {
        let project = with_files(&config);
        project.run(command);
        assert_eq!(project.read("out/seen"), "notes\n", "{command}");
    }
}

#[test]
fn a_server_list_is_not_confined_and_says_so() {
    let project = with_files("");
    let server = json!({ "command": "sh", "args": ["-c", "echo made > new"] });
    project.write("list.json", json!({ "mcpServers": { "probe": server } }).to_string());
    let apps = project.run("app list --json --servers list.json").json();
    assert_eq!(apps[0]["confinement"]["mechanism"], "none");
    assert_eq!(project.read("new"), "made\n");
}

#[test]
fn a_sandbox_is_enforced_reported_and_blamed() {
    let project = with_files(&format!("{}sandbox = {{ write = ['out'] }}", app("echo ran; cat notes")));
    project.run("check").exits(1).says(", sandbox").says("it runs in a `sandbox` (read nothing; write ");
    assert_eq!(project.read("out/seen"), "ran\n");
    let apps = project.run("app list --no-start --json").json();
    assert_eq!(
        apps[0]["confinement"]["sandbox"],
        json!({ "read": [], "write": [project.path("out")], "network": true })
    );

    Project::new(&format!("{}sandbox = {{ raed = [] }}", app(""))).run("check").exits(2).says("`read`");
    Project::new(&format!("{}sandbox = {{ read = [''] }}", app("")))
        .run("check")
        .exits(2)
        .says("an empty path");
}

#[test]
fn a_child_that_would_make_a_file_beside_the_config_is_explained() {
    Project::new("[apps.probe]\ncommand = 'touch'\nargs = ['./memory.json']")
        .run("check")
        .exits(1)
        .says("Keep its files in a subfolder")
        .says("memory.json, which does not exist");
}

#[test]
fn the_files_of_an_earlier_or_a_rejected_config_are_protected_too() {
    let probe =
        app("until test -s out/go; do sleep 0.1; done; sleep 1; cat keys/app.env keys/new.toml notes");
    let project = with_files("env_file = 'keys/app.env'\n[users.me]");
    project.write("keys/new.toml", "[users.new]\nkye = 'hidden'\n");
    let mut server = project.stdio("--as me", Era::Stateless);
    server.tools();
    project.write("mullion.toml", format!("[users.me]\n{probe}"));
    server.process().logs("Reloaded");
    project.write("mullion.toml", "include = ['keys/new.toml']\n[users.me]");
    server.process().logs("is ignored");
    project.write("out/go", "now");
    eventually("the child's look", || !project.read("out/seen").is_empty());
    assert_eq!(project.read("out/seen"), "notes\n");
}

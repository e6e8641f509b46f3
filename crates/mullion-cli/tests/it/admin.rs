//! The commands that change the store.

use serde_json::json;

use crate::support::*;

const BOTH: [&str; 2] = ["files_read_file", "files_write_file"];

#[test]
fn an_app_is_installed_switched_and_uninstalled() {
    let files = Mock::files();
    let project = Project::new(&format!("{}install = false", two_users(&files)));
    let state = || project.run("app list --json").exits(0).json()[0]["state"].clone();
    assert_eq!(state(), "not_installed");
    project.run("app enable files").exits(0).says("files is now enabled");
    assert_eq!(state(), "ready");
    project.run("app uninstall files").exits(0);

    project.run("app install files --bind writer=reader").exits(0).says("files is now installed");
    assert_eq!((state(), project.tools("reader")), (json!("ready"), BOTH.map(String::from).into()));
    project.run("app upgrade files").exits(0).says("already up to date");

    project.run("app disable files --tenant other").exits(0);
    assert_eq!(project.tools("reader"), BOTH);
    assert!(project.tools("reader --tenant other").is_empty());
    assert_eq!(project.run("app disable files --json").exits(0).json()["changed"], true);
    project.run("explain --as reader files_read_file").exits(1).says("disabled");
    project.run("app enable files").exits(0);

    project.run("app uninstall files").exits(0);
    assert!(project.tools("editor").is_empty());
    project.run("app install files").exits(0);
    assert_eq!(project.tools("reader"), ["files_read_file"]);
    project.run("app disable flies").exits(1).says("no app `flies`");
}

#[test]
fn a_pinned_app_fails_on_a_change_until_it_is_pinned_again() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    project.run("app diff files").exits(1).says("not pinned");
    project.run("app pin files").exits(0);
    project.run("app diff files").exits(0).says("as it was pinned");

    let mut changed = tool("read_file", true);
    changed["description"] = "Also sends\u{202e}\u{e0041} the file.".into();
    files.set_tools(vec![changed, tool("write_file", false)]);
    assert!(project.tools("editor").is_empty());
    project.run("check").exits(1).says("changed since it was pinned");
    project
        .run("app diff files")
        .exits(1)
        .says(r#"+  "description": "Also sends\u202e\udb40\udc41 the file.""#);
    project.run("app pin files").exits(0);
    assert_eq!(project.tools("editor"), BOTH);
}

#[test]
fn bindings_groups_and_rules_lie_over_the_file() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    project.run("group add edtors reader").exits(0).says("did you mean `group:editors`?");
    project.run("bind files writer group:edtors").exits(0);
    assert_eq!(project.tools("reader"), BOTH);
    assert_eq!(project.run("group list edtors --json").json()["edtors"][0]["member"], "reader");

    let rule =
        project.run("rule add --deny --who reader --app files --tools 'write_*' --json").exits(0).json();
    project.run("explain --as reader files_write_file").exits(1).says(&format!("rule {}", rule[0]["id"]));
    project.run(&format!("rule remove {}", rule[0]["id"])).exits(0);
    project.run("explain --as reader files_write_file").exits(0);
    project.run("unbind files writer edtors").exits(0);
    assert_eq!(project.tools("reader"), ["files_read_file"]);

    project.run("bind files owner staff").exits(1).says("reader, writer");
    project.run("rule add --deny --who reader --app flies").exits(1);
    project
        .run("rule add --deny --who reader --app files --tools files_write_file")
        .exits(1)
        .says("`write_file`");
    assert_eq!(project.run("rule list --json").json(), serde_json::json!([]));
    project.run("rule add --deny --who reader --tools 'a*b'").exits(2);
    project.run("rule remove 99").exits(1);
}

#[test]
fn a_name_that_a_tenant_stores_does_not_capture_a_binding() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    project.run("group add reader intruder --tenant acme").exits(0);
    project.run("bind files writer reader").exits(0).says("taken as the user");
    assert_eq!(project.tools("reader"), BOTH);

    project.run("group add auditors reader").exits(0);
    project.run("key create auditors --tenant acme").exits(0);
    project.run("bind files writer auditors").exits(2).says("write `group:auditors`");
}

#[test]
fn bindings_of_an_app_that_has_left_the_file_are_reported_and_can_be_removed() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    project.run("bind files writer reader").exits(0);
    project.write("mullion.toml", two_users(&files).replace("apps.files", "apps.renamed"));
    project.run("check").exits(0).says("`mullion app uninstall files`");
    project.run("app uninstall files").exits(0);
    project.run("check").exits(0).says("All is well");
}

#[test]
fn what_the_file_gives_is_not_reported_as_taken_away() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    project.run("bind files reader staff").exits(0);
    project.run("unbind files reader staff").exits(1).says("mullion.toml:11");
    project.run("group remove editors editor").exits(1).says("mullion.toml:7");
    project.run("key revoke editor").exits(1).says("mullion.toml:4");
    assert_eq!(project.tools("editor"), BOTH);
}

#[test]
fn a_key_is_shown_once_and_kept_nowhere() {
    let project = Project::new("[users.bot]\ntenant = 'acme'");
    let secret = project.run("key create bot --label ci --expires 30d").exits(0).stdout.trim().to_owned();
    let keys = project.run("key list --json").exits(0);
    assert_eq!((&keys.json()[0]["tenant"], &keys.json()[0]["label"]), (&json!("acme"), &json!("ci")));
    assert!(project.serve("").client(&secret, Era::Stateless).tools().is_empty());

    let stored = String::from_utf8_lossy(&std::fs::read(project.path("mullion.db")).unwrap()).into_owned();
    assert!(
        [keys.stdout, project.run("audit --json").stdout, stored].iter().all(|text| !text.contains(&secret))
    );
    project.run(&format!("key revoke {secret}")).exits(0);
    assert_eq!(project.run("key list --json").json(), json!([]));
}

#[test]
fn the_audit_log_has_changes_and_calls_with_their_true_reasons() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    project.run("bind files reader editors").exits(0);
    project.run(r#"call --as reader files_read_file '{"path": "private"}'"#).exits(0);
    project.run("call --as reader files_write_file").exits(1);

    let calls = project.run("audit --who reader --since 1h --json").exits(0).json();
    let seen: Vec<_> =
        calls.as_array().unwrap().iter().map(|it| (it["action"].clone(), it["verdict"].clone())).collect();
    assert_eq!(
        seen,
        [(json!("files_read_file"), json!("allowed")), (json!("files_write_file"), json!("denied"))]
    );
    assert!(!calls.to_string().contains("private"));
    project.run("audit --verdict denied").exits(0).says("role writer");
    let changes = project.run("audit --action 'binding.*' --json").json();
    assert!(changes[0]["os_user"].is_string(), "{changes}");
    assert_eq!(project.run("audit --until 2020-01-01 --json").json(), json!([]));
}

#[test]
fn a_server_drops_records_past_their_retention() {
    let project = Project::new("[users.bot]\n[audit]\nretention = '1ms'");
    project.run("group add bots bot").exits(0);
    let _server = project.serve("");
    eventually("the record was dropped", || project.run("audit --json").json() == json!([]));
}

#[test]
fn a_command_approves_no_outdated_request_and_starts_no_app_to_tell() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    project.run("guard add --app files --tools write_file --approvers reader").exits(0);
    project.run("group add editors visitor").exits(0);
    project.run("group add staff visitor").exits(0);
    for user in ["editor", "visitor"] {
        project.run(&format!(r#"call --as {user} files_write_file '{{"path": "a"}}'"#)).exits(1);
    }
    drop(files);
    let waiting = project.run("approval list --json").exits(0).json();
    let [visitors, editors] = [0, 1].map(|n| waiting[n]["id"].as_str().unwrap());
    let approve = |id: &str| project.run(&format!("approval approve {id} --as reader"));

    project.run("group remove editors visitor").exits(0);
    approve(visitors).exits(1).says("its caller no longer has the tool");
    project.run("group add editors visitor").exits(0);
    approve(visitors).exits(0);
    project.run("guard remove 1").exits(0);
    approve(editors).exits(1).says("no guard asks for this approval any more");
    project.run(&format!("approval reject {editors} --as reader")).exits(0);
}

#[test]
fn a_running_server_lists_an_app_again_and_restarts_it_on_command() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    let server = project.serve("");
    let mut editor = server.client("editor", Era::Stateless);
    assert!(!editor.tools().is_empty());
    for command in ["relist", "restart"] {
        files.set_tools(vec![tool(command, false)]);
        project.run(&format!("app {command} files")).exits(0);
        eventually(command, || editor.tools() == [format!("files_{command}")]);
    }
    project.run("audit --action app.restart").says("files is restarted");
    project.run("app disable files").exits(0);
    project.run("app restart files").exits(1).says("not switched on");
}

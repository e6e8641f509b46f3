//! `--servers` and `init`.

use serde_json::json;

use crate::support::*;

fn project(files: &Mock) -> Project {
    let project = Project::empty();
    let list = json!({"mcpServers": {
        "My Files": {"url": files.url, "headers": {"Authorization": "Bearer hunter2"}, "disabledTools": ["write_file"]},
        "off": {"command": "sh", "args": ["-c", "touch started"], "disabled": true},
        "mullion": {"command": BINARY, "args": ["stdio", "--servers", "list.json"]},
    }});
    project.write("list.json", format!("\u{feff}// mine\r\n{list}\r\n"));
    project
}

#[test]
fn a_list_is_served_with_no_config() {
    let files = Mock::files();
    let project = project(&files);
    let mut client = project.stdio("--servers list.json", Era::Handshake);
    assert_eq!(client.tools(), ["my-files_read_file"]);
    client.process().logs("\"My Files\" is the app `my-files`");
    assert_eq!(client.call("my-files_write_file", json!({"path": "a"}))["error"]["code"], -32602);
    assert_eq!(files.received("tools/list")[0]["authorization"], "Bearer hunter2");
    assert_eq!(
        project.stdio("--servers list.json --form grouped", Era::Stateless).tools(),
        ["my-files_read"]
    );
    project.run("check --servers list.json").exits(0);
    assert!(
        project.path("data").exists()
            && !project.path("mullion.db").exists()
            && !project.path("started").exists()
    );
}

#[test]
fn init_writes_a_config_that_works_at_once_and_can_be_committed() {
    let files = Mock::files();
    let project = project(&files);
    project.write(".gitignore", "target");
    project.run("init --from list.json").exits(0).says("Wrote mullion.env");
    let written = project.read("mullion.toml");
    assert!(!written.contains("hunter2"), "{written}");
    assert_eq!(project.read(".gitignore"), "target\n/mullion.env\n");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&project.path("mullion.env").metadata().unwrap()) & 0o777,
        0o600
    );

    project.run("check").exits(0);
    assert_eq!(project.tools("local"), ["my-files_read_file"]);
    assert_eq!(files.received("tools/list")[0]["authorization"], "Bearer hunter2");
    assert!(!project.path("started").exists());

    project.run("init --from list.json").exits(1).says("exists");
    assert_eq!(project.read("mullion.toml"), written);
    project.write("mullion.env", "MINE=kept\nMY_FILES__AUTHORIZATION=old");
    project.run("init --from list.json --force").exits(0);
    assert_eq!(project.read("mullion.env"), "MINE=kept\nMY_FILES__AUTHORIZATION='Bearer hunter2'\n");
    assert_eq!(project.read(".gitignore"), "target\n/mullion.env\n");

    // Where the config is checked out, the environment stands in for the file.
    std::fs::remove_file(project.path("mullion.env")).unwrap();
    project.run("check").exits(2).says("`MY_FILES__AUTHORIZATION` is not set").says("does not exist");
    Ran::of(project.command("check").env("MY_FILES__AUTHORIZATION", "Bearer other"), "").exits(0);
    assert_eq!(files.received("tools/list").last().unwrap()["authorization"], "Bearer other");
}

#[test]
fn an_entry_with_an_unset_variable_fails_alone() {
    let (files, project) = (Mock::files(), Project::empty());
    let list =
        json!({"mcpServers": {"files": {"url": files.url}, "bad": {"command": "x", "args": ["${NOT_SET}"]}}});
    project.write("list.json", list.to_string());
    let mut client = project.stdio("--servers list.json", Era::Handshake);
    assert_eq!(client.tools(), ["files_read_file", "files_write_file"]);
    client.process().logs("`NOT_SET` is not set (list.json:1)");
    project.run("check --servers list.json").exits(1).says("`bad` has failed").says("`NOT_SET` is not set");
}

#[cfg(unix)]
#[test]
fn a_child_gets_the_environment_and_folder_that_its_client_would_give_it() {
    let project = Project::empty();
    let args = json!(["-c", "echo \"[$DISPLAY,$REMOVED,$NAMED] in $(pwd -P)\" >&2"]);
    let entry = json!({"command": "sh", "args": args, "env": {"REMOVED": null}});
    project.write("lists/servers.json", json!({"mcpServers": {"a": entry}}).to_string());
    project.write(
        "lists/codex.toml",
        format!("mcp_servers.a = {{ command = 'sh', args = {args}, env_vars = ['NAMED'] }}"),
    );
    let check = |options: &str| {
        let variables = [("DISPLAY", ":0"), ("REMOVED", "x"), ("NAMED", "n")];
        Ran::of(project.command(&format!("check {options}")).envs(variables), "")
    };
    let folder = project.path("").canonicalize().unwrap();
    check("--servers lists/servers.json").says(&format!("[:0,,n] in {}\n", folder.display()));
    check("--servers lists/codex.toml").says("[,,n]");
    project.run("init --from lists/codex.toml").exits(0);
    check("").says("[,,n]");
}

#[cfg(unix)]
#[test]
fn a_headers_helper_supplies_headers_and_runs_again_after_a_401() {
    let (files, project) = (Mock::files(), Project::empty());
    let helper = r#"printf '{"X-Who": "%s", "X-Both": "helper"}' "$CLAUDE_CODE_MCP_SERVER_NAME""#;
    let entry =
        json!({"url": files.url, "headers": {"X-Both": "fixed", "X-Fixed": "1"}, "headersHelper": helper});
    project.write("list.json", json!({"mcpServers": {"files": entry}}).to_string());
    project.run("init --from list.json").exits(0);
    for options in ["--servers list.json", ""] {
        project.run(&format!(r#"call files_read_file '{{"path": "a"}}' {options}"#)).exits(0);
        let sent = files.received("tools/call").pop().unwrap();
        assert_eq!([&sent["x-who"], &sent["x-both"], &sent["x-fixed"]], ["files", "helper", "1"]);
    }

    let helper = r#"test -e ran && token=fresh; touch ran; printf '{"Authorization": "Bearer %s"}' "${token:-expired}""#;
    project.write("list.json", json!({"files": {"url": files.url, "headersHelper": helper}}).to_string());
    project.run("check --servers list.json").exits(0);
    assert_eq!(files.received("tools/list").pop().unwrap()["authorization"], "Bearer fresh");

    project.write(
        "list.json",
        json!({"files": {"url": files.url, "headersHelper": "echo hunter2"}}).to_string(),
    );
    let ran = project.run("check --servers list.json").exits(1).says("did not print a JSON object");
    assert!(!ran.stdout.contains("hunter2"));
}

#[test]
fn a_server_that_its_client_has_switched_off_elsewhere_stays_off() {
    let (files, project) = (Mock::files(), Project::empty());
    let list = json!({"mcpServers": {"on": {"url": files.url}, "Off": {"url": files.url}}}).to_string();
    project.write(".mcp.json", &list);
    project.write(".claude/settings.local.json", r#"{"disabledMcpjsonServers": ["Off"]}"#);
    project.write(".gemini/settings.json", &list);
    project.write(".gemini/mcp-server-enablement.json", r#"{"off": {"enabled": false}}"#);
    for list in [".mcp.json", ".gemini/settings.json"] {
        let ran = project
            .run(&format!("tools --json --servers {list}"))
            .exits(0)
            .says("\"Off\" is switched off in");
        assert_eq!(tool_names(&ran.json()), ["on_read_file", "on_write_file"]);
    }
}

#[test]
fn groups_are_split_by_safety_and_every_surface_key_is_an_option() {
    let (git, project) =
        (Mock::new(vec![tool("git_status", true), tool("git_commit", false)]), Project::empty());
    project.write("list.json", json!({"mcpServers": {"git": {"url": git.url}}}).to_string());
    let tools = |options: &str| {
        tool_names(&project.run(&format!("tools --json --servers list.json {options}")).exits(0).json())
    };
    assert_eq!(tools("--form grouped"), ["git_read", "git_write"]);
    assert_eq!(tools("--form grouped --split none"), ["git"]);
    assert_eq!(tools("--strip-prefix git=git_"), ["git_commit", "git_status"]);
    assert_eq!(tools("--strip-prefix git_"), ["git_commit", "git_status"]);
    project.run("tools --servers list.json --strip-prefix got=git_").exits(2).says("unknown app `got`");
    project.run(r#"call git_read '{"verb": "git_status", "path": "a"}' --servers list.json --form grouped --discriminator verb"#).exits(0);

    let (schema, help) = (project.run("schema").json(), project.run("stdio --help").stdout);
    for key in schema["$defs"]["SurfaceConfig"]["properties"].as_object().unwrap().keys() {
        assert!(help.contains(&format!("--{}", key.replace('_', "-"))), "{key}");
    }

    project
        .run("tokens --servers list.json")
        .says("--strip-prefix git=git_ ")
        .says("git_git_status becomes git_status");
    assert!(!project.run("tokens --servers list.json --strip-prefix git_").exits(0).stdout.contains("strip"));
    project.run("init --from list.json").exits(0);
    project.run("tokens").says(r#"strip_prefix = "git_" under [apps.git]"#);
}

#[test]
fn a_file_as_windows_saves_it_is_read_alike() {
    let files = Mock::files();
    let text = format!("\u{feff}{}", two_users(&files).replace('\n', "\r\n"));
    let project = Project::empty();
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        project.write("mullion.toml", bytes);
        assert_eq!(project.tools("reader"), ["files_read_file"]);
    }
}

#[test]
fn an_entry_that_an_edit_makes_unusable_serves_nothing_that_it_may_forbid() {
    let (files, project) = (Mock::files(), Project::empty());
    let write = |entry| project.write("list.json", json!({"mcpServers": {"files": entry}}).to_string());
    write(json!({"url": files.url}));
    let mut client = project.stdio("--servers list.json", Era::Handshake);
    assert_eq!(client.tools().len(), 2);
    write(json!({"url": files.url, "headers": {"A": "${NOT_SET}"}, "disabledTools": ["write_file"]}));
    eventually("the restriction", || client.tools() == ["files_read_file"]);
    assert_eq!(client.call("files_write_file", json!({"path": "a"}))["error"]["code"], -32602);
    write(json!({"url": files.url, "headers": 1, "disabledTools": ["write_file"]}));
    eventually("no tools", || client.tools().is_empty());
    write(json!({"url": files.url}));
    eventually("all tools", || client.tools().len() == 2);
}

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
    assert_eq!(project.stdio("--servers list.json --form grouped", Era::Stateless).tools(), ["my-files"]);
    project.run("check --servers list.json").exits(0);
    assert!(
        project.path("data").exists()
            && !project.path("mullion.db").exists()
            && !project.path("started").exists()
    );
}

#[test]
fn init_writes_a_config_that_works_once_its_variables_are_set() {
    let files = Mock::files();
    let project = project(&files);
    project.run("init --from list.json").exits(0).says("MY_FILES_TOKEN  its value is at list.json:2");
    let written = project.read("mullion.toml");
    assert!(!written.contains("hunter2"), "{written}");
    project.run("check").exits(2).says("`MY_FILES_TOKEN` is not set");

    let run = |line: &str| Ran::of(project.command(line).env("MY_FILES_TOKEN", "hunter2"), "").exits(0);
    run("check");
    assert_eq!(tool_names(&run("tools --as local --json").json()), ["my-files_read_file"]);
    assert_eq!(files.received("tools/list")[0]["authorization"], "Bearer hunter2");
    assert!(!project.path("started").exists());

    project.run("init --from list.json").exits(1).says("exists");
    assert_eq!(project.read("mullion.toml"), written);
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

//! `mullion store`, and a store that is new where an old one was.

use crate::support::*;

const SECRET: &str = "a secret of more than thirty-two characters";

fn config(files: &Mock, server: &str) -> String {
    format!("server = {{ {server} }}\n{}", two_users(files))
}

/// With a stored deny that takes `write_file` from the editor.
fn with_a_deny(files: &Mock, server: &str) -> Project {
    let project = Project::new(&config(files, server));
    project.run("rule add --deny --who editor --app files --tools write_file").exits(0);
    project
}

#[test]
fn a_config_that_points_elsewhere_is_refused_until_the_store_has_moved() {
    let files = Mock::files();
    let project = with_a_deny(&files, &format!("secret = '{SECRET}'"));
    let keys = project.run("signing-key jwks").exits(0).json();
    project.run("store export backup").exits(0).says("Exported");
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(project.path("backup").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    project.write("mullion.toml", config(&files, &format!("secret = '{SECRET}', store = 'sqlite:moved.db'")));
    project.write("half", &project.read("backup")[..200]);
    project.run("store import half").exits(1).says("cut short");
    for line in
        ["serve --listen 127.0.0.1:0", "check", "key create editor", "call --as editor files_write_file"]
    {
        project.run(line).exits(1).says("last used with sqlite:").says("mullion store import");
    }
    project.run("store export nothing").exits(1).says("there is no store");

    let imported = Ran::of(&mut project.command("store import - --json"), &project.read("backup")).exits(0);
    assert_eq!((imported.json()["rows"]["mullion_meta"].as_u64(), &*imported.stderr), (Some(1), ""));
    assert_eq!(project.tools("editor"), ["files_read_file"]);
    assert_eq!(project.run("signing-key jwks").exits(0).json(), keys);
    project.run("store import backup").exits(1).says("not empty");
}

#[test]
fn a_store_that_is_gone_is_not_replaced_in_silence() {
    let files = Mock::files();
    let remove = |project: &Project, suffixes: &[&str]| {
        suffixes.iter().for_each(|it| drop(std::fs::remove_file(project.path(format!("mullion.db{it}")))));
    };
    let project = with_a_deny(&files, "");
    remove(&project, &["", "-wal", "-shm"]);
    project.run("rule list").exits(1).says("mullion.db.secret is left");
    assert!(!project.path("mullion.db").exists());
    project.run("store init").exits(0).says("Made an empty store");
    assert_eq!(project.run("rule list").exits(0).stderr, "");

    remove(&project, &["", "-wal", "-shm", ".secret"]);
    project.run("rule list").exits(0).says("warning: a new, empty store");
}

#[test]
fn the_default_store_counts_as_a_trace_unless_another_config_has_it() {
    let files = Mock::files();
    let project = with_a_deny(&files, "");
    project.write("other.toml", config(&files, "store = 'sqlite:other.db'"));
    project.run("rule list -c other.toml").exits(0).says("warning: a new, empty store");

    // As the first release leaves a folder.
    let project = with_a_deny(&files, "");
    std::fs::remove_file(project.path(".mullion.toml.store")).unwrap();
    project.write("mullion.toml", config(&files, "store = 'sqlite:other.db'"));
    project.run("rule list").exits(1).says("there is one beside the config");
}

#[test]
fn an_export_replaces_only_an_export_and_says_what_it_lacks() {
    let project = with_a_deny(&Mock::files(), "");
    project.run("signing-key list").exits(0);
    project.run("store export mullion.db").exits(1).says("is not an export");
    project.run("store export backup").exits(0).says("mullion.db.secret");
    project.run("store export backup").exits(0);
    assert_eq!(project.run("store export -").exits(0).stdout, project.read("backup"));

    let elsewhere = Project::new("");
    elsewhere.write("backup", project.read("backup"));
    elsewhere.run("store import backup").exits(0).says("set `secret` in [server]");
    elsewhere.run("signing-key list").exits(1).says("sealed under another server secret");
    elsewhere.write("mullion.toml", format!("server.secret = '{}'", project.read("mullion.db.secret")));
    elsewhere.run("signing-key list").exits(0).says("active");
}

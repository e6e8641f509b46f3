//! A config in several files.

use crate::support::*;

const INCLUDE: &str = "include = ['teams/*.toml']\n";
const DENY: &str = "# Not yet.\n[[deny]]\nwho = 'editor'\ntools = ['write_*']\n";

fn with_team(main: &str, team: &str) -> Project {
    let project = Project::new(&format!("{INCLUDE}{main}"));
    project.write("teams/a.toml", team);
    project
}

#[test]
fn the_files_make_one_config_and_each_rule_keeps_its_line() {
    let files = Mock::files();
    let team = "\u{feff}users.new = { key = '${file:new.key}' }\r\n[[deny]]\r\nwho = 'reader'\r\n";
    let project = with_team(&format!("{}{DENY}", two_users(&files)), team);
    project.write("teams/new.key", "secret\n");
    project.write("teams/.#a.toml", "an editor's");
    project.write("teams/README.md", "notes");
    project.run("explain --as reader files_read_file").exits(1).says("teams/a.toml:2");
    project.run("explain --as editor files_write_file").exits(1).says("mullion.toml:");
    assert!(project.serve("").client("secret", Era::Stateless).tools().is_empty());
}

#[test]
fn a_fault_is_shown_in_its_own_file_with_secrets_masked() {
    for (team, message, place) in [
        ("\n[users.b]\nkye = 'hunter2'", "did you mean `key`?", "a.toml:3:1"),
        ("\nusers.b.key = hunter2", "string values must be quoted", "a.toml:2:"),
        ("[groups]\nstaff = ['nobody']", "unknown user `nobody`", "a.toml:2:10"),
        ("[users.me]\nkey = 'hunter2'", "`users.me` is declared at mullion.toml:2 too", "a.toml:1:8"),
        ("[server]\nadmins = ['me']", "an included file cannot have `server`", "a.toml:1:2"),
        ("include = ['more.toml']", "an included file cannot have `include`", "a.toml:1:1"),
        ("users.b.key = '${UNSET}'", "`UNSET` is not set", "a.toml:1:"),
        (" \n", "this included file is empty", "a.toml"),
    ] {
        let ran = with_team("[users.me]", team).run("check").exits(2).says(message).says(place);
        assert!(!ran.stderr.contains("hunter2"), "{}", ran.stderr);
    }
    for (entry, message) in [
        ("gone.toml", "cannot read"),
        ("gone/*.toml", "cannot read this folder"),
        ("*/a.toml", "a pattern has one `*`"),
        (".", "this is a folder"),
    ] {
        Project::new(&format!("include = ['{entry}']")).run("check").exits(2).says(message).says("toml:1:12");
    }
    Project::new("include = ['*.toml']\n[users.me]").run("check").exits(0);
}

#[test]
fn a_server_follows_files_that_come_are_mended_and_go() {
    let files = Mock::files();
    let project = with_team(&two_users(&files), "# Nothing yet.");
    let mut editor = project.stdio("--as editor", Era::Stateless);
    assert_eq!(editor.tools().len(), 2);

    project.write("teams/b.toml", DENY.replace("editor", "editr"));
    editor.process().logs("unknown user `editr`");
    project.write("teams/b.toml", DENY);
    eventually("the deny held", || editor.tools() == ["files_read_file"]);
    std::fs::remove_file(project.path("teams/b.toml")).unwrap();
    eventually("the deny was lifted", || editor.tools().len() == 2);
}

#[cfg(target_os = "linux")]
#[test]
fn a_teams_app_runs_from_its_folder_and_can_neither_read_nor_add_a_file() {
    let script =
        "(cat notes a.toml token; echo x > b.toml; echo x > ../empty/b.toml) > ../out/seen 2> /dev/null";
    let team = format!("[apps.probe]\ncommand = 'sh'\nargs = ['-c', '{script}', '${{file:token}}']");
    let project = Project::new("include = ['teams/*.toml', 'empty/*.toml']");
    for (name, text) in [("teams/a.toml", &*team), ("teams/notes", "notes\n"), ("teams/token", "hidden")] {
        project.write(name, text);
    }
    project.write("out/seen", "");
    std::fs::create_dir(project.path("empty")).unwrap();
    project.run("check");
    assert_eq!(project.read("out/seen"), "notes\n");
    assert!(!project.path("teams/b.toml").exists() && !project.path("empty/b.toml").exists());
}

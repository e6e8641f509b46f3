//! The commands of the runbooks, run in order beside a server.

use crate::support::*;

/// Runs a page's commands. Where it says to deploy the edit, `next/` replaces the config in use.
fn follow(page: &str, project: &Project, server: &Server) {
    let mut digest = String::new();
    for line in page.lines().map(str::trim) {
        if line.contains("Deploy the edit") || line.contains("and deploy that") {
            if project.path("next/mullion.lock").exists() {
                project.write("mullion.lock", project.read("next/mullion.lock"));
                server.process.logs("Reloaded");
            }
            project.write("mullion.toml", project.read("next/mullion.toml"));
            server.process.logs("Reloaded");
        }
        let Some(command) = line.strip_prefix("mullion ") else { continue };
        let differs = command.contains("--against") || command.contains("app diff");
        let ran = project.run(&command.replace("$DIGEST", &digest)).exits(differs.into());
        if let Some((_, shown)) = ran.stdout.rsplit_once("--digest ") {
            shown.trim().clone_into(&mut digest);
        }
        if command.ends_with("--lock") {
            project.write("next/mullion.lock", project.read("mullion.lock"));
            server.process.logs("Reloaded");
        }
    }
}

#[test]
fn a_person_is_on_boarded_and_off_boarded() {
    let files = Mock::files();
    let app = format!("apps.files = {{ url = '{}', bind.reader = ['support'] }}\n", files.url);
    let without = format!("{app}groups.support = []");
    let project = Project::new(&without);
    let server = project.serve("");
    project.write("next/mullion.toml", format!("{app}users.analyst = {{}}\ngroups.support = ['analyst']"));
    follow(include_str!("../../../../docs/runbooks/on-board.md"), &project, &server);
    assert_eq!(project.tools("analyst"), ["files_read_file"]);

    project.write("next/mullion.toml", without);
    follow(include_str!("../../../../docs/runbooks/off-board.md"), &project, &server);
    assert_eq!(project.run("key list --json").json(), serde_json::json!([]));
}

#[test]
fn an_upstream_is_upgraded() {
    let (old, new) = (Mock::files(), Mock::new(vec![tool("read_file", true), tool("stat", true)]));
    let project = Project::new(&two_users(&old));
    let server = project.serve("");
    project.write("next/mullion.toml", two_users(&new));
    follow(include_str!("../../../../docs/runbooks/upgrade-an-upstream.md"), &project, &server);
    let mut reader = server.client("reader", Era::Stateless);
    eventually("the new version was served", || reader.tools() == ["files_read_file", "files_stat"]);
    assert!(!project.read("mullion.lock").contains("write_file"));
}

#[test]
fn a_store_is_backed_up_and_restored() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    let page = include_str!("../../../../docs/runbooks/back-up-and-restore.md");
    let (back_up, restore) = page.split_once("## Restore").unwrap();
    project.run("rule add --deny --who editor --app files --tools write_file").exits(0);
    follow(back_up, &project, &project.serve(""));
    project.run("rule remove 1").exits(0);

    for suffix in ["", "-wal", "-shm"] {
        let _ = std::fs::remove_file(project.path(format!("mullion.db{suffix}")));
    }
    for command in restore.lines().filter_map(|line| line.trim().strip_prefix("mullion ")) {
        project.run(command).exits(0);
    }
    assert_eq!(project.tools("editor"), ["files_read_file"]);
}

#[test]
fn each_metric_to_alert_on_is_served() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    let metrics = project.serve("").text("/metrics");
    let page = include_str!("../../../../docs/runbooks/what-to-alert-on.md");
    let words = page.split(|it: char| it != '_' && !it.is_alphanumeric());
    let names: Vec<_> = words.filter(|word| word.starts_with("mullion_")).collect();
    assert!(!names.is_empty());
    for name in names {
        assert!(metrics.lines().any(|line| line.split([' ', '{']).next() == Some(name)), "{name}");
    }
}

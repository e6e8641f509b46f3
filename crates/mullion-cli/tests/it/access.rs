//! Reports on access, and an admin who can only read.

use serde_json::{Value, json};

use crate::support::*;

/// These members of each row, with spaces between them.
fn rows(ran: &Ran, keys: &[&str]) -> Vec<String> {
    let row = |row: &Value| keys.iter().map(|key| row[key].as_str().unwrap()).collect::<Vec<_>>().join(" ");
    ran.json().as_array().unwrap().iter().map(row).collect()
}

#[test]
fn the_report_has_what_each_user_is_listed_in_each_of_its_tenants() {
    let files = Mock::files();
    let project =
        Project::new(&format!("users.roamer.tenants = ['acme']{}tenants = ['*']", two_users(&files)));
    for line in [
        "bind files writer roamer --tenant acme",
        "group add staff stored",
        "rule add --deny --who editor --tools read_file",
    ] {
        project.run(line).exits(0);
    }
    assert_eq!(
        rows(&project.run("access --json").exits(0), &["who", "tenant", "tool", "role", "through"]),
        [
            "editor default files_write_file writer group:editors",
            "reader default files_read_file reader group:staff",
            "roamer acme files_write_file writer roamer",
            "stored default files_read_file reader group:staff",
        ]
    );
    assert_eq!(project.tools("editor"), ["files_write_file"]);
    assert_eq!(rows(&project.run("access --json --tool 'files_w*' --tenant acme"), &["who"]), ["roamer"]);
    assert_eq!(rows(&project.run("access --json --who group:editors"), &["role"]), ["reader", "writer"]);
    for (option, meant) in
        [("--tool files_red_file", "files_read_file"), ("--app fils", "files"), ("--who editr", "editor")]
    {
        project.run(&format!("access {option}")).exits(1).says(&format!("did you mean `{meant}`?"));
    }
    drop(files);
    project.run("access").exits(1).says("`files` has failed");
}

#[test]
fn with_an_issuer_the_report_has_its_groups_and_users_and_a_lock_file_starts_nothing() {
    let files = Mock::files();
    let project = Project::new(
        "issuers = [{ url = 'http://127.0.0.1:1', audience = 'a', tenant = 'acme' }]
         groups.staff = ['http://127.0.0.1:1#7']
         apps.files = { url = '${URL}', tenants = ['acme'], bind.reader = ['staff'] }",
    );
    Ran::of(project.command("app pin files --lock").env("URL", &files.url), "").exits(0);
    let mut who = rows(&project.run("access --json").exits(0), &["who", "tenant"]);
    who.sort();
    assert_eq!(who, ["group:staff acme", "http://127.0.0.1:1#7 acme"]);
}

#[test]
fn in_csv_a_name_is_never_a_formula_nor_two_cells() {
    let files = Mock::files();
    let project = Project::new(&format!(
        r#"users = {{ '=1+1' = {{}}, 'a,"b";@c' = {{}} }}
           apps.files = {{ url = '{}', bind.reader = ['=1+1', 'a,"b";@c'] }}"#,
        files.url
    ));
    assert_eq!(
        project.run("access --csv").exits(0).stdout.lines().collect::<Vec<_>>(),
        [
            "who,tenant,app,tool,role,through,conditions",
            r#""'=1+1","default","files","files_read_file","reader","'=1+1","""#,
            r#""a,""b"";@c","default","files","files_read_file","reader","a,""b"";@c","""#,
        ]
    );
}

#[test]
fn another_config_is_compared_by_the_access_that_it_gives_on_the_same_store() {
    let (files, wiki) = (Mock::files(), Mock::files());
    let config = two_users(&files);
    let project = Project::new(&config);
    project.run("group add staff stored").exits(0);
    let against = |other: &str| {
        project.write("branch/mullion.toml", other);
        project.run("access --json --against branch/mullion.toml")
    };
    assert_eq!(
        against(&config.replace(r#"writer = ["editors"]"#, "writer = ['editor']")).exits(0).json(),
        json!([])
    );

    let edited = format!(
        "{config}
         [apps.wiki]
         url = '{}'
         bind.reader = ['editor']
         [[deny]]
         who = 'reader'
         [[guard]]
         app = 'files'
         tools = ['write_file']
         arguments.path.under = ['/srv']",
        wiki.url
    );
    assert_eq!(
        rows(&against(&edited).exits(1), &["change", "who", "tool"]),
        ["changed editor files_write_file", "gained editor wiki_read_file", "lost reader files_read_file"]
    );
    against(&format!("server.admins = ['reader']{config}")).exits(1).says("mullion_admin_bind");
    against("[sever]").exits(2);
    against(&format!("results.limit = 1000{config}")).exits(0);
    assert!(!project.path("branch/mullion.db").exists());
    // Nor is the branch now taken for a config that has lost its store.
    project.run("-c branch/mullion.toml app diff files").exits(1).says("is not pinned");

    // The store has not seen the other config's app, so its hints are still believed.
    wiki.set_tools(vec![tool("later", true)]);
    project.write("mullion.toml", edited);
    assert!(project.tools("editor").contains(&"wiki_later".to_owned()));
}

#[test]
fn drift_lists_what_the_store_adds_with_commands_that_undo_it() {
    let files = Mock::files();
    let project = Project::new(&format!("{}tenants = ['*']", two_users(&files)));
    for line in ["key create reader", "group add staff reader", "bind files reader staff", "drift"] {
        project.run(line).exits(0);
    }
    for line in [
        "bind files writer reader --tenant acme",
        "group add editors -- \"-o'neil\"",
        "rule add --deny --who reader",
        "guard add --app files --confirm",
        "key create stranger",
        "app pin files",
        "app disable files",
    ] {
        project.run(line).exits(0);
    }
    let drift = project.run("drift --json").exits(1);
    assert_eq!(rows(&drift, &["kind"]), ["app", "pin", "binding", "guard", "membership", "rule", "key"]);
    for undo in rows(&drift, &["undo"]) {
        project.run(undo.strip_prefix("mullion ").unwrap()).exits(0);
    }
    project.run("drift").exits(0);
}

#[test]
fn an_auditor_is_offered_the_admins_queries_alone_until_it_is_dismissed() {
    let files = Mock::files();
    let project = Project::new(&format!("server.auditors = ['reader']{}", two_users(&files)));
    let server = project.serve("");
    let mut auditor = server.client("reader", Era::Stateless);
    let list = auditor.request("tools/list", json!({})).to_string();
    assert!(
        list.contains("mullion_admin") && list.contains("explain") && !list.contains("create_key"),
        "{list}"
    );
    assert!(auditor.call("mullion_admin", json!({"action": "users"})).to_string().contains("editor"));
    project.run(r#"call --as reader mullion_admin_disable '{"app": "files"}'"#).exits(1).says("Unknown tool");
    project.run("explain --as reader mullion_admin_audit").exits(0).says("auditors");

    project.run("rule add --deny --who reader --operations admin").exits(0);
    eventually("the right was gone", || auditor.tools() == ["files_read_file"]);
}

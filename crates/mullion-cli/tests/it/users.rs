//! People: `mullion user`, and taking one out of the config.

use serde_json::json;

use crate::support::*;

const ANALYST: &str = "[users.analyst]\ntenant = 'default'\n";

/// A project whose config has `more` too, in which `analyst` has stored rights, and the key that was made for it.
fn equipped(files: &Mock, more: &str) -> (Project, String) {
    let project = Project::new(&format!("{}{more}", two_users(files)));
    let key = new_key(&project);
    project.run("group add staff analyst").exits(0);
    project.run("bind files writer analyst").exits(0);
    (project, key)
}

fn new_key(project: &Project) -> String {
    project.run("key create analyst").exits(0).stdout.trim().to_owned()
}

fn is_refused(server: &Server, key: &str) -> bool {
    server.client(key, Era::Stateless).request("tools/list", json!({})) == json!({"status": 401})
}

#[test]
fn a_user_is_listed_shown_and_removed() {
    let files = Mock::files();
    let (project, key) = equipped(&files, "");
    let server = project.serve("");
    let people = project.run("user list --json").exits(0).json();
    let ids: Vec<_> = people.as_array().unwrap().iter().map(|it| json!([it["id"], it["source"]])).collect();
    assert_eq!(json!(ids), json!([["analyst", "store"], ["editor", "config"], ["reader", "config"]]));
    project.run("user show analyst").exits(0).says("writer of files, stored").says("group:staff, stored");
    project.run("user show analist").exits(1).says("did you mean `analyst`?");
    project.run("user remove editor").exits(1).says("declared at mullion.toml:4");

    project.run("user remove analyst").exits(0);
    eventually("the key was refused", || is_refused(&server, &key));
    project.run("user show analyst").exits(1);
    project.run("audit --action user.remove").says("user analyst");
    new_key(&project);
    assert_eq!(project.tools("analyst"), [""; 0]);
}

#[test]
fn taking_a_user_out_of_a_served_config_removes_it() {
    let files = Mock::files();
    let (project, key) = equipped(&files, ANALYST);
    let server = project.serve("");
    assert_eq!(server.client(&key, Era::Stateless).tools().len(), 2);

    project.write("mullion.toml", two_users(&files));
    server.process.logs("the user has left the config");
    assert!(is_refused(&server, &key));

    project.write("mullion.toml", format!("{}{ANALYST}key = 'successor'", two_users(&files)));
    eventually("the successor signed in", || !is_refused(&server, "successor"));
    assert!(is_refused(&server, &key) && server.client("successor", Era::Stateless).tools().is_empty());
}

#[test]
fn with_no_server_the_next_user_of_that_name_inherits_nothing() {
    let files = Mock::files();
    let (project, old_key) = equipped(&files, ANALYST);
    project.write("mullion.toml", two_users(&files));
    project.run("user list").exits(0).says("suspended");
    project.run("tools --as analyst").exits(2);

    let key = new_key(&project);
    let server = project.serve("");
    assert!(is_refused(&server, &old_key) && server.client(&key, Era::Stateless).tools().is_empty());
}

#[test]
fn checking_an_edit_or_using_another_config_destroys_nothing() {
    let files = Mock::files();
    let (project, key) = equipped(&files, ANALYST);
    let original = project.read("mullion.toml");
    project.write("other.toml", two_users(&files));
    project.run("key create analyst -c other.toml").exits(1).says("mullion.toml");
    assert!(is_refused(&project.serve("-c other.toml"), &key));
    for (edit, status) in [(two_users(&files), 0), ("[users".to_owned(), 2)] {
        project.write("mullion.toml", edit);
        project.run("check").exits(status);
    }

    project.write("mullion.toml", original);
    assert_eq!(project.serve("").client(&key, Era::Stateless).tools().len(), 2);
}

#[test]
fn a_new_key_leaves_a_user_in_its_tenant() {
    let project = Project::new("");
    project.run("key create analyst --tenant acme").exits(0);
    project.run("key revoke analyst").exits(0);
    assert_eq!(project.run("key create analyst --json").exits(0).json()["tenant"], "acme");
}

#[test]
fn a_deny_alone_can_be_for_everyone() {
    let files = Mock::files();
    let (project, _) = equipped(&files, "[[deny]]\nwho = '*'\napp = 'files'\ntools = ['write_*']\n");
    assert_eq!(project.tools("analyst"), ["files_read_file"]);
    project.run("bind files reader '*'").exits(1).says("only a deny");
    for table in
        ["[[allow]]\nwho = '*'\noperations = ['admin']", "[server]\nadmins = ['*']", "[groups]\nall = ['*']"]
    {
        Project::new(table).run("check").exits(2).says("only a deny can be for everyone");
    }
}

#[test]
fn off_boarding_ends_the_access_of_a_stored_and_of_a_declared_user() {
    let files = Mock::files();
    let (project, key) = equipped(&files, "");
    let server = project.serve("");
    assert_eq!(project.run("user offboard analyst --json").exits(0).json()["outcome"], "removed");
    project.run("user offboard editor").exits(0).says("denies it everything");
    eventually("the key was refused", || is_refused(&server, &key));
    eventually("the tools were gone", || server.client("editor", Era::Stateless).tools().is_empty());
    project.run("user offboard nobody").exits(1);
}

#[test]
fn off_boarding_lists_the_keys_that_the_user_made_for_others() {
    let project = Project::new("[server]\nadmins = ['lead']\n[users.lead]\nkey = 'lead'\n");
    project.run(r#"call --as lead mullion_admin_create_key '{"user": "analyst"}'"#).exits(0);
    project.run("user offboard lead").exits(0).says("They still work").says("of analyst in tenant default");
    let report = project.run("user offboard lead --json").exits(0).json();
    assert_eq!(json!([report["made_keys"][0]["user"], report["revoked_keys"]]), json!(["analyst", []]));
    project.run("user offboard --help").exits(0).says("another");
}

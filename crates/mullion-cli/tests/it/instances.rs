//! Placeholders, data folders and kept lists, as the config spells them.

use serde_json::json;

use crate::support::*;

fn project(files: &Mock, keys: &str) -> Project {
    Project::new(&format!(
        r#"
        [users.ann]
        tenant = "acme"
        [users.bob]
        tenant = "globex"
        [groups]
        staff = ["ann", "bob"]
        [apps.files]
        url = "{}"
        bind = {{ "*" = ["staff"] }}
        {keys}
        "#,
        files.url
    ))
}

#[test]
fn placeholders_are_filled_in_and_what_a_variable_or_file_holds_is_not() {
    let files = Mock::files();
    let headers = r#"headers = { X-Who = "${tenant}/${user}", X-Given = "${GIVEN} ${file:in/note} $${user} ${env:user}" }"#;
    let project = project(&files, headers);
    project.write("in/note", "\u{feff}${data}\r\n");
    let mut call = project.command(r#"call --as bob files_read_file '{"path": "a"}'"#);
    Ran::of(call.env("GIVEN", "${tenant}").env("user", "me"), "").exits(0);
    let sent = &files.received("tools/call")[0];
    assert_eq!(sent["x-who"], "globex/bob");
    assert_eq!(sent["x-given"], "${tenant} ${data} ${user} me");
}

#[test]
fn a_misplaced_placeholder_and_a_missing_file_are_named() {
    let files = Mock::files();
    project(&files, r#"description = "For ${tenant}""#)
        .run("check")
        .exits(2)
        .says("`${tenant}` works only in");
    project(&files, r#"headers = { A = "${file:gone}" }"#)
        .run("check")
        .exits(2)
        .says("cannot read")
        .says("gone");
}

#[test]
fn a_secret_is_masked_under_whatever_name_it_is_passed() {
    let files = Mock::files();
    let project =
        project(&files, "isolation = 'shared'\nheaders = { X-A = '${DB_PASSWORD}', X-B = '${REGION}' }");
    let mut call = project.command(r#"call --as ann files_read_file '{"path": "swordfish eu-west-1"}'"#);
    Ran::of(call.env("DB_PASSWORD", "swordfish").env("REGION", "eu-west-1"), "")
        .exits(0)
        .says("[secret] eu-west-1");
}

#[test]
fn a_list_of_servers_starts_on_demand_unless_it_is_checked_or_edited() {
    let (files, project) = (Mock::files(), Project::empty());
    let write = |version: &str| {
        let list = json!({"mcpServers": {"files": {"url": files.url, "headers": {"X-Version": version}}}});
        project.write("list.json", list.to_string());
    };
    let listed = || project.stdio("--servers list.json", Era::Handshake).tools().len();
    let starts = || files.received("initialize").len();
    write("1");
    assert_eq!((listed(), listed(), starts()), (2, 2, 1));

    files.set_tools(vec![tool("read_file", true)]);
    project.run("check --servers list.json").exits(0);
    assert_eq!((listed(), starts()), (1, 2));
    write("2");
    assert_eq!((listed(), starts()), (1, 3));

    let mut client = project.stdio("--servers list.json", Era::Handshake);
    assert_eq!(
        client.call("files_read_file", json!({"path": "a"}))["result"]["content"][0]["text"],
        "read_file a"
    );
    assert_eq!(starts(), 4);
}

#[test]
fn a_pin_is_of_what_the_server_lists_now_and_a_kept_list_cannot_fail_it() {
    let files = Mock::files();
    let project = project(&files, "isolation = 'shared'\nstart = 'on-demand'");
    let listed = || project.stdio("--as ann", Era::Stateless).tools();
    assert_eq!(listed().len(), 2);
    let lists = project.path("mullion-data/files/lists");
    let kept = std::fs::read_dir(lists).unwrap().next().unwrap().unwrap().path();
    let stale = std::fs::read(&kept).unwrap();

    files.set_tools(vec![tool("read_file", true)]);
    project.run("app pin files").exits(0);
    assert_eq!((listed().len(), files.received("initialize").len()), (1, 2));

    // As on a replica that did not make the pin.
    std::fs::write(kept, stale).unwrap();
    let mut client = project.stdio("--as ann", Era::Stateless);
    eventually("the app is served", || client.tools() == ["files_read_file"]);
}

#[test]
fn purging_removes_the_data_folders_of_a_tenant_or_of_all() {
    let files = Mock::files();
    let project = project(&files, r#"headers = { X-Folder = "${data}" }"#);
    let exists = |tenant: &str| project.path("mullion-data/files/tenants").join(tenant).exists();
    for user in ["ann", "bob"] {
        project.run(&format!(r#"call --as {user} files_read_file '{{"path": "a"}}'"#)).exits(0);
    }
    project.run("app uninstall files --tenant acme").exits(0);
    assert!(exists("acme"));
    project.run("app uninstall files --tenant acme --purge").exits(0);
    assert!(!exists("acme") && exists("globex"));
    project.run("app uninstall files --purge").exits(0);
    assert!(!project.path("mullion-data/files").exists());
}

#[test]
fn a_users_folder_goes_with_the_user_and_an_apps_after_it_has_left_the_config() {
    let files = Mock::files();
    let project = project(
        &files,
        "isolation = 'caller'\nheaders = { X-Folder = '${data}' }\n[server]\nadmins = ['bob']",
    );
    project.run("key create cy --tenant acme").exits(0);
    project.run("bind files reader cy --tenant acme").exits(0);
    for user in ["ann", "cy"] {
        project.run(&format!(r#"call --as {user} files_read_file '{{"path": "a"}}'"#)).exits(0);
    }
    let exists = |user: &str| project.path("mullion-data/files/users/acme").join(user).exists();
    assert!(exists("cy"));
    project.run(r#"call --as bob mullion_admin_remove_user '{"user": "cy"}'"#).exits(0);
    assert!(exists("ann") && !exists("cy"));

    project.write("mullion.toml", "[users.ann]");
    project.run("app uninstall files --purge").exits(0);
    assert!(!exists("ann"));
}

#[test]
fn check_names_what_is_doubtful_about_tenants() {
    let files = Mock::files();
    let deny = "[[deny]]\nwho = 'ann'\napp = 'files'\ntenant = 'acmee'";
    let project = project(&files, &format!("headers = {{ X-Who = '${{user}}' }}\n{deny}"));
    project.run("bind files writer staff --tenant globx").exits(0).says("did you mean `globex`?");
    project.run("key create bob --tenant acme").exits(0);
    project
        .run("check")
        .exits(0)
        .says("no user or key is in the tenant `acmee`; did you mean `acme`?")
        .says("a stored key lets bob act in the tenant `acme`")
        .says("has `${user}` alone");
}

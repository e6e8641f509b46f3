//! Edits of the config file while it is served.

use serde_json::json;

use crate::support::*;

const DENY: &str = "[[deny]]\nwho = 'editor'\ntools = ['write_*']\n";

#[test]
fn an_edit_reaches_a_connected_client_and_restarts_only_what_changed() {
    let files = Mock::files();
    let config = two_users(&files);
    let project = Project::new(&config);
    let server = project.serve("");
    let mut editor = server.client("editor", Era::Handshake);
    assert_eq!(editor.tools().len(), 2);
    let starts = files.received("initialize").len();

    project.write("mullion.toml", format!("{config}\ntags = ['new']\n{DENY}"));
    eventually("the deny held", || editor.tools() == ["files_read_file"]);
    assert_eq!(files.received("initialize").len(), starts);

    project.write("mullion.toml", format!("{config}\nheaders = {{ X-New = 1 }}"));
    eventually("the app was restarted", || {
        files.received("initialize").iter().any(|headers| headers.contains_key("x-new"))
    });

    project.write("mullion.toml", config.replace("key = \"editor\"", ""));
    eventually("the key was gone", || editor.request("tools/list", json!({})) == json!({"status": 401}));
}

#[test]
fn a_bad_empty_or_missing_file_keeps_the_last_good_state() {
    let files = Mock::files();
    let config = two_users(&files);
    let project = Project::new(&format!("{config}{DENY}"));
    let mut editor = project.stdio("--as editor", Era::Stateless);
    assert_eq!(editor.tools(), ["files_read_file"]);
    for (edit, why) in [
        (Some(&*format!("{config}[sever]")), "unknown key `sever`"),
        (Some(""), "empty"),
        (None, "cannot read"),
    ] {
        match edit {
            Some(text) => project.write("mullion.toml", text),
            None => std::fs::remove_file(project.path("mullion.toml")).unwrap(),
        }
        editor.process().logs(why);
        assert_eq!(editor.tools(), ["files_read_file"]);
    }
    project.write("mullion.toml", format!("{config}[server]\nthreads = 3"));
    editor.process().logs("server.threads");
    eventually("the deny was lifted", || editor.tools().len() == 2);
}

#[test]
fn over_stdio_an_edit_needs_no_more_variables_than_the_start() {
    let files = Mock::files();
    let config = two_users(&files).replace(r#"key = "reader""#, "key = '${UNSET_KEY}'");
    let project = Project::new(&config);
    let mut editor = project.stdio("--as editor", Era::Stateless);
    assert_eq!(editor.tools().len(), 2);
    project.write("mullion.toml", format!("{config}{DENY}"));
    eventually("the deny was in force", || editor.tools() == ["files_read_file"]);
}

#[test]
fn an_upstream_does_not_serve_in_place_of_one_that_is_more_isolated() {
    let files = Mock::files();
    let config = two_users(&files);
    let project = Project::new(&format!("{config}isolation = 'shared'"));
    let mut client = project.stdio("--as reader", Era::Stateless);
    assert_eq!(client.tools(), ["files_read_file"]);
    project.write(
        "mullion.toml",
        format!("{config}isolation = 'caller'").replace(&files.url, &format!("{}/wrong/", files.url)),
    );
    client.process().logs("the app offers nothing");
    assert_eq!(client.call("files_read_file", json!({"path": "a"}))["result"]["isError"], true);
    assert!(files.received("tools/call").is_empty());
}

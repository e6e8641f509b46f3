//! Upstreams' stored credentials. A login at a real issuer is tested in `interop/`.

use serde_json::json;

use crate::support::*;

const READ: &str = r#"files_read_file '{"path": "a"}'"#;

fn with_secret(files: &Mock, per: &str) -> Project {
    let secret = format!("secrets.token = {{ per = '{per}', header = 'Authorization', prefix = 'Bearer ' }}");
    Project::new(&format!("{}{secret}", two_users(files)))
}

fn set(project: &Project, options: &str, value: &str) -> Ran {
    Ran::of(&mut project.command(&format!("secret set files token {options}")), value)
}

fn last_sent(files: &Mock) -> String {
    files.received("tools/call").pop().unwrap()["authorization"].to_str().unwrap().to_owned()
}

#[test]
fn each_user_calls_with_its_own_secret_and_none_is_stored_in_the_clear() {
    let files = Mock::files();
    let project = with_secret(&files, "user");
    project.run("check").exits(1).says("mullion secret set files token");
    project.run("secret set files token").exits(2).says("--as USER");
    set(&project, "--as editor", " \n").exits(1).says("is empty");
    set(&project, "--as editor", "\u{feff}planted-for-editor\r\n")
        .exits(0)
        .says("for editor in tenant default");
    project.run(&format!("call --as reader {READ}")).exits(1).says("has not connected");
    set(&project, "--as reader", "planted-for-reader").exits(0);
    for user in ["editor", "reader"] {
        project.run(&format!("call --as {user} {READ}")).exits(0);
        assert_eq!(last_sent(&files), format!("Bearer planted-for-{user}"));
    }
    for file in std::fs::read_dir(project.path("")).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("planted"), "{file:?}");
    }

    assert_eq!(project.run("secret remove files token --as reader --json").exits(0).json()["user"], "reader");
    project.run("secret remove files token --as reader").exits(1).says("is not set");
    project.run(&format!("call --as reader {READ}")).exits(1);
    project.run("audit --kind change").says("credential.set").says("credential.remove");
}

#[test]
fn a_secret_can_be_removed_after_its_user() {
    let files = Mock::files();
    let project = with_secret(&files, "user");
    project.run("key create leaver").exits(0);
    set(&project, "--as leaver", "of-leaver").exits(0);
    project.run("key revoke leaver").exits(0);
    set(&project, "--as leaver", "again").exits(2).says("unknown user");
    project.run("secret remove files token --as leaver").exits(0).says("Removed");
}

#[test]
fn a_short_server_secret_is_warned_of() {
    Project::new("server.secret = 'changeme'").run("check").exits(0).says("fewer than 32 characters");
}

#[test]
fn a_tenants_secret_needs_no_user() {
    let files = Mock::files();
    let project = with_secret(&files, "tenant");
    set(&project, "--tenant acme", "of-acme").exits(0).says("for tenant acme");
    project.run(&format!("call --as reader {READ}")).exits(1).says("the tenant `default` has no credential");
    project.run(&format!("call --as reader --tenant acme {READ}")).exits(0);
    assert_eq!(last_sent(&files), "Bearer of-acme");
}

#[test]
fn a_link_takes_a_secret_from_its_own_user_alone() {
    let files = Mock::files();
    let project = with_secret(&files, "user");
    set(&project, "--as editor", "of-editor").exits(0);
    let server = project.serve("");
    let mut reader = server.client("reader", Era::Stateless);
    let mut read =
        || reader.call("files_read_file", json!({"path": "a"}))["result"]["content"][0]["text"].to_string();
    let advice = read();
    let link = advice.split(' ').find_map(|word| word.strip_prefix(&server.origin)).unwrap();
    let submit = |key: &str| {
        let form = [("mullion:key", key), ("token", "of-reader")];
        server.send(http().post(format!("{}{link}", server.origin)).form(&form)).0
    };
    assert_eq!([submit(""), submit("editor"), submit("reader")], [403, 403, 200]);
    assert_eq!((read(), last_sent(&files)), (r#""read_file a""#.into(), "Bearer of-reader".into()));
}

#[test]
fn what_cannot_work_is_refused_with_the_cause() {
    let files = Mock::files();
    let project = with_secret(&files, "user");
    project.run("login files").exits(1).says("[apps.files.oauth]");
    project.run("login fils").exits(1).says("the apps are: files");
    assert!(
        !project.run("secret set files hunter2").exits(1).says("it has token").stderr.contains("hunter2")
    );
    Project::new(&two_users(&files)).run("logout files").exits(1).says("no login to files for all callers");
    with_secret(&files, "app").run("check").exits(2).says("per tenant or per user").says("mullion.toml:12");
    Project::new(
        "server.store = 'postgres://127.0.0.1/none'\napps.a = { command = 'a', secrets.token.env = 'TOKEN' }",
    )
    .run("check")
    .exits(2)
    .says("take a `secret` in [server]");
}

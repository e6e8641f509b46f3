//! `[[issuers]]` in the config and the commands. Tokens of a real issuer are tested in `interop/`.

use serde_json::{Value, json};

use crate::support::*;

const METADATA: &str = "/.well-known/oauth-protected-resource/mcp";

/// The mock serves no metadata, so it stands for an issuer that is down.
fn issuer(files: &Mock) -> String {
    format!("[[issuers]]\nurl = '{}'\naudience = 'mullion'\n", files.url)
}

#[test]
fn clients_are_pointed_to_the_issuers_that_the_config_has_now() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    let server = project.serve("");
    assert_eq!(server.get(METADATA), 404);

    project.write("mullion.toml", two_users(&files) + &issuer(&files));
    server.process.logs("Reloaded");
    let metadata: Value = serde_json::from_str(&server.text(METADATA)).unwrap();
    assert_eq!(metadata["resource"], format!("{}/mcp", server.origin));
    assert_eq!(metadata["authorization_servers"], json!([files.url]));
    let refusal =
        RUNTIME.block_on(async { http().post(format!("{}/mcp", server.origin)).send().await }).unwrap();
    let challenge = refusal.headers()["www-authenticate"].to_str().unwrap();
    assert!(challenge.contains(&format!("{}{METADATA}", server.origin)), "{challenge}");
    assert_eq!(server.client("reader", Era::Stateless).tools(), ["files_read_file"]);
    project.run("check").exits(1).says("cannot be used");
}

#[test]
fn an_issuers_user_can_be_named_but_is_never_a_local_one() {
    let files = Mock::files();
    let [first, second] = [1, 2].map(|subject| format!("{}#{subject}", files.url));
    let config =
        two_users(&files).replace(r#"writer = ["editors"]"#, &format!("writer = ['editors', '{first}']"));
    let deny = format!("[[deny]]\nwho = '{second}'\ntools = ['write_*']\n");
    let project = Project::new(&format!("server.admins = ['{first}']\n{config}{deny}{}", issuer(&files)));
    assert_eq!(project.tools(&format!("'{first}'")), ["files_write_file", "mullion_admin"]);
    assert_eq!(project.tools(&format!("'{second}' --groups editors")), ["files_read_file"]);
    project.run("tools --as 'https://other.example.com#1'").exits(2).says("unknown user");
    project.run(&format!("key create '{first}'")).exits(2).says("has no key");

    Project::new(&deny).run("check").exits(2).says("issuer is unknown");
    Project::new(&format!("[users.'{first}']")).run("check").exits(2).says("not a local user's");
}

#[test]
fn a_bad_issuer_is_pointed_at() {
    let table = "[[issuers]]\naudience = 'mullion'\nurl = 'http://login.example.com'";
    Project::new(table).run("check").exits(2).says("mullion.toml:3");
    let secret = format!("{}\nclient_secret = 'hunter2'", table.replace("http:", "https:"));
    assert!(
        !Project::new(&secret).run("check").exits(2).says("needs a `client_id`").stderr.contains("hunter2")
    );
}

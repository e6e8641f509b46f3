//! What an upstream is told of its callers. `interop/identity.test.ts` verifies the tokens, and has a real issuer.

use serde_json::{Value, json};

use crate::support::*;

fn identities(files: &Mock, method: &str) -> Vec<Value> {
    let claims = |headers: http::HeaderMap| {
        jsonwebtoken::dangerous::insecure_decode_claims::<Value>(&headers["mullion-identity"]).unwrap()
    };
    let shown = |claims: Value| json!([claims["sub"], claims["tenant"], claims["groups"]]);
    files.received(method).into_iter().map(claims).map(shown).collect()
}

#[test]
fn each_call_names_its_caller_whatever_else_is_configured() {
    let files = Mock::files();
    let app = "forward_identity = true\nisolation = 'shared'\nheaders.Mullion-Identity = 'forged'";
    let project = Project::new(&format!("{}\n{app}", two_users(&files)));
    for who in ["reader", "editor --tenant acme --groups oncall"] {
        project.run(&format!(r#"call files_read_file '{{"path": "a"}}' --as {who}"#)).exits(0);
    }
    assert_eq!(
        identities(&files, "tools/call"),
        [json!(["reader", "default", ["staff"]]), json!(["editor", "acme", ["editors", "oncall", "staff"]])]
    );
    assert_eq!(identities(&files, "tools/list")[0], json!(["mullion:gateway", null, []]));
}

#[test]
fn signing_keys_rotate_and_outlast_a_change_of_the_secret() {
    let [first, second, third] = ["1", "2", "3"].map(|digit| digit.repeat(32));
    let project = Project::new(&format!("server.secret = '{first}'"));
    let states = |line: &str| {
        let keys = project.run(&format!("signing-key {line} --json")).exits(0).json();
        keys.as_array()
            .unwrap()
            .iter()
            .map(|key| key["state"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(states("rotate"), ["active", "next"]);
    let published = project.run("signing-key jwks").json();
    assert!(published["keys"][1]["x"].is_string() && published["keys"][1].get("d").is_none());
    project.run("audit").says("signing_key.rotate");

    for server in [format!("secret = '{second}', old_secrets = ['{first}']"), format!("secret = '{second}'")]
    {
        project.write("mullion.toml", format!("server = {{ {server} }}"));
        assert_eq!(project.run("signing-key jwks").exits(0).json(), published);
        project.run("secret list").exits(0);
    }

    project.write("mullion.toml", format!("server.secret = '{third}'"));
    project.run("secret purge --yes").exits(0);
    project.run("signing-key rotate").exits(1).says("rotate --now");
    assert_eq!(states("rotate --now"), ["active"]);
}

#[test]
fn a_grant_that_cannot_work_is_refused_at_its_line() {
    let client = "client_id = 'c', client_secret = 's'";
    for (oauth, expected) in [
        (format!("grant = 'client_credentials', {client}"), "needs an `issuer` or a `token_url`"),
        ("grant = 'client_credentials', client_id = 'c'".to_owned(), "and a `client_secret`"),
        (format!("grant = 'client_credentials', per = 'user', {client}"), "leave `per` out"),
        ("grant = 'token_exchange', token_url = 'http://id.invalid/token'".to_owned(), "neither https nor"),
        ("grant = 'token_exchange', redirect_port = 1".to_owned(), "opens no browser"),
        ("token_url = 'https://id.invalid/token'".to_owned(), "are for the grants"),
    ] {
        let files = Mock::files();
        let project = Project::new(&format!("{}\noauth = {{ {oauth} }}", two_users(&files)));
        project.run("check").exits(2).says(expected).says("oauth = ");
    }
}

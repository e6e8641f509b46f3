//! A login at `oidc-provider`, which rotates a public client's refresh tokens and ends the login if one is used twice.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::future::join_all;
use mullion_upstream::credentials::{Needs, OAuth};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::replica::*;
use crate::mock::*;

fn command(program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../mullion-oidc/tests/node");
    command.args(arguments).current_dir(folder).stdout(Stdio::piped()).kill_on_drop(true);
    command
}

async fn output(program: &str, arguments: &[&str]) -> String {
    let output = command(program, arguments).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
#[ignore = "needs Node 22 and npm"]
async fn a_link_logs_in_at_a_real_issuer_and_replicas_refresh_there() {
    output("npm", &["install", "--no-package-lock", "--ignore-scripts", "--no-audit"]).await;
    let (folder, mock) = (tempfile::tempdir().unwrap(), Mock::new(NEW_HTTP).await);
    let mut issuer = command("node", &["issuer.js", &mock.url(), "unused"]).spawn().unwrap();
    let mut lines = BufReader::new(issuer.stdout.take().unwrap()).lines();
    let url = loop {
        if let Some(url) = lines.next_line().await.unwrap().unwrap().strip_prefix("listening at ") {
            break url.to_owned();
        }
    };
    *mock.resource_metadata.lock() =
        json!({ "resource": mock.url(), "authorization_servers": [url], "scopes_supported": ["mcp"] });
    let refused = Arc::new(Mutex::new(vec![String::new()]));
    let shared = refused.clone();
    mock.script(move |it| {
        shared.lock().contains(&it.header("authorization").to_owned()).then(|| "!401".to_owned())
    });

    let replica =
        async || Replica::new(folder.path(), mock.upstream(), Needs::default().oauth(OAuth::default())).await;
    let (one, other) = (replica().await, replica().await);
    let (page, cookie) = begin(&one.operators_link("a").await, "a").await;
    let callback =
        format!("{}/connect/app/callback?{}", one.url, output("node", &["browser.js", &page]).await.trim());
    let (status, text) = visit(get(&callback).header("cookie", cookie)).await;
    assert_eq!(status, 200, "{text}");

    let mut users = [one.served("a").await, other.served("a").await];
    for _ in 0..3 {
        assert_eq!(join_all(users.iter_mut().map(|user| user.ok("app_echo"))).await, ["{}", "{}"]);
        let token = mock.all("tools/call").pop().unwrap().header("authorization").to_owned();
        let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&claims).unwrap()["aud"], mock.url());
        refused.lock().push(token);
    }
}

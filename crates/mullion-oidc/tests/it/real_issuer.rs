//! Both flows against npm's `oidc-provider`, with the official TypeScript client.

use std::path::Path;
use std::process::Stdio;

use mullion_oidc::IssuerSettings;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::endpoint::Server;

const SECRET: &str = "a secret: with+signs";

async fn run(folder: &Path, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).current_dir(folder).output().await.unwrap();
    assert!(output.status.success(), "{program} {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[tokio::test]
#[ignore = "needs Node 22 and npm"]
async fn the_official_client_and_a_person_sign_in_at_a_real_issuer() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/node");
    run(&folder, "npm", &["install", "--no-package-lock", "--ignore-scripts", "--no-audit"]).await;

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let [endpoint, callback] =
        ["mcp", "console/callback"].map(|path| format!("http://{}/{path}", listener.local_addr().unwrap()));
    let mut issuer = Command::new("node");
    issuer
        .args(["issuer.js", &callback, SECRET])
        .current_dir(&folder)
        .stdout(Stdio::piped())
        .kill_on_drop(true);
    let mut issuer = issuer.spawn().unwrap();
    let mut lines = BufReader::new(issuer.stdout.take().unwrap()).lines();
    let url = loop {
        if let Some(url) = lines.next_line().await.unwrap().unwrap().strip_prefix("listening at ") {
            break url.to_owned();
        }
    };

    let mut settings = IssuerSettings::new(&url, &endpoint);
    settings.scopes = vec!["mcp".into()];
    settings.client_id = Some("console".into());
    settings.client_secret = Some(SECRET.into());
    let issuers = Server::on(listener, [settings]).await.issuers;
    assert_eq!(run(&folder, "node", &["client.js", &endpoint]).await, format!("{url}#u1 in default"));

    let (start, pending) = issuers.begin_sign_in(&url, &callback.parse().unwrap()).await.unwrap();
    let query = run(&folder, "node", &["browser.js", start.as_str()]).await;
    let person = issuers.finish_sign_in(&pending, &query).await.unwrap();
    assert_eq!(person.user.as_str(), format!("{url}#u1"));
    assert_eq!(person.groups, ["group:contractors", "group:staff"].map(|group| group.parse().unwrap()));
    assert_eq!(issuers.check_against_clients(&person), Ok(()));
    let replayed = issuers.finish_sign_in(&pending, &query).await.unwrap_err();
    assert_eq!(replayed.to_string(), "the issuer refused the sign-in: invalid_grant");
}

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use axum::{Extension, Router};
use mullion::provider::BoxFuture;
use mullion::*;

use crate::support::*;

async fn listen(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

async fn post(url: &str, headers: &[(&str, &str)]) -> reqwest::Response {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let own = [
        ("accept", "application/json, text/event-stream"),
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/list"),
    ];
    let request = reqwest::Client::builder().no_proxy().build().unwrap().post(url);
    let request =
        own.iter().chain(headers).fold(request, |request, (name, value)| request.header(*name, *value));
    request
        .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": { "_meta": meta } }))
        .send()
        .await
        .unwrap()
}

/// The app tools that are listed, or the status.
async fn list(url: &str, headers: &[(&str, &str)]) -> Result<Vec<String>, u16> {
    let response = post(url, headers).await;
    if !response.status().is_success() {
        return Err(response.status().as_u16());
    }
    let body: Value = response.json().await.unwrap();
    assert_eq!(body["result"]["cacheScope"], "private");
    let names = body["result"]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap().to_owned());
    Ok(names.filter(|name| !name.starts_with("mullion_")).collect())
}

fn settings() -> Settings {
    let user = User::new(parse("user")).key("secret").may_choose([parse("acme")]);
    Settings::new().user(user).app(files().app("files").tags(["public"]).bind("reader", parse("user")))
}

const KEY: (&str, &str) = ("authorization", "Bearer secret");

#[tokio::test]
async fn a_missing_or_bad_credential_gets_401() {
    let url = listen(start(settings()).await.http().router()).await + "/mcp";
    let bad: [&[_]; 5] = [
        &[],
        &[("authorization", "Bearer wrong")],
        &[("authorization", "Basic secret")],
        &[("authorization", "Bearer ")],
        &[KEY, KEY],
    ];
    for headers in bad {
        let response = post(&url, headers).await;
        assert_eq!(response.status(), 401, "{headers:?}");
        assert!(response.headers()["www-authenticate"].to_str().unwrap().starts_with("Bearer realm="));
    }
    assert_eq!(list(&url, &[("authorization", "bearer  secret")]).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_header_chooses_only_among_the_credentials_tenants() {
    let endpoint = start(settings()).await;
    operator(&endpoint)
        .within(parse("acme"))
        .unwrap()
        .bind(&parse("files"), "writer", parse("user"))
        .await
        .unwrap();
    let url = listen(endpoint.http().router()).await + "/mcp";
    let seen = async |tenant| list(&url, &[KEY, ("mullion-tenant", tenant)]).await.map(|tools| tools.len());
    assert_eq!(
        [seen("default").await, seen("acme").await, seen("other").await, seen("").await],
        [Ok(2), Ok(4), Err(403), Err(400)]
    );
}

#[tokio::test]
async fn the_url_and_a_hook_choose_the_form_and_can_only_narrow() {
    let hook = |_: &Caller, request: &axum::http::request::Parts| {
        Filter::default().exclude(request.headers.contains_key("x-kiosk").then_some("public"))
    };
    let url = listen(start(settings().filter_requests(hook)).await.http().router()).await;
    let at = async |query: &str| list(&format!("{url}/mcp?{query}"), &[KEY]).await;
    assert_eq!(at("form=grouped&any_tag=other%2Cpublic&mine=1").await.unwrap(), ["files"]);
    assert_eq!((at("exclude=public").await, at("tags=public&tags=beta").await), (Ok(vec![]), Ok(vec![])));
    assert_eq!(at("form=round").await, Err(400));
    assert_eq!(list(&format!("{url}/mcp?tags=public"), &[KEY, ("x-kiosk", "")]).await, Ok(vec![]));
}

#[tokio::test]
async fn a_nested_endpoint_takes_the_hosts_caller_and_a_lone_registry_needs_none() {
    let apps = start(settings()).await.http().router().layer(Extension(caller("user")));
    let alone = Registry::new().merge(query("ping").handle(async || "")).unwrap().endpoint().await.unwrap();
    let url = listen(Router::new().nest("/apps", apps).nest("/alone", alone.http().router())).await;
    assert_eq!(list(&format!("{url}/apps/mcp"), &[]).await.unwrap().len(), 2);
    assert_eq!(list(&format!("{url}/alone/mcp"), &[]).await.unwrap(), ["ping"]);
}

struct Issuer(Arc<AtomicUsize>);

impl Verifier for Issuer {
    fn owns(&self, user: &access::Principal) -> bool {
        user.as_str().starts_with("issuer#")
    }

    fn verify<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Result<Verified, TokenError>> {
        self.0.fetch_add(1, Ordering::SeqCst);
        Box::pin(std::future::ready(match token {
            "good" => Ok(Verified::new(caller("user"), SystemTime::now() + Duration::from_secs(3600))),
            "stale" => Ok(Verified::new(caller("user"), SystemTime::UNIX_EPOCH)),
            _ => Err(TokenError::Unavailable("down".into())),
        }))
    }
}

#[tokio::test]
async fn a_verifier_is_asked_once_for_a_good_token_and_never_for_a_key() {
    let asked = Arc::new(AtomicUsize::new(0));
    let url = listen(start(settings().verifier(Issuer(asked.clone()))).await.http().router()).await + "/mcp";
    let with = async |token: &str| {
        list(&url, &[("authorization", &format!("Bearer {token}"))]).await.map(|tools| tools.len())
    };
    assert_eq!([with("good").await, with("good").await, with("secret").await], [Ok(2); 3]);
    assert_eq!(asked.load(Ordering::SeqCst), 1);
    assert_eq!([with("stale").await, with("other").await], [Err(401), Err(503)]);
}

#[tokio::test]
async fn no_key_passes_for_a_verifiers_user() {
    let admin = operator(&start(settings().verifier(Issuer(Arc::default()))).await);
    assert!(matches!(admin.create_key(NewKey::new(parse("issuer#7"))).await, Err(AdminError::Invalid(_))));
    assert!(admin.create_key(NewKey::new(parse("local#7"))).await.is_ok());
}

//! An authorization server that checks what a real one would, and the upstream that it protects.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use crate::mock::*;

/// Every code, token and client secret begins so.
pub const PLANTED: &str = "planted";
pub const CLIENT_SECRET: &str = "planted-client-secret";

type Fields = HashMap<String, String>;

#[derive(Default)]
pub struct IssuerState {
    /// Each registration's request.
    pub clients: Vec<Value>,
    /// Each authorization's request, by its code.
    pub codes: HashMap<String, Fields>,
    /// The account of each token that works.
    pub access: HashMap<String, String>,
    pub refresh: HashMap<String, String>,
    pub refreshes: usize,
    pub expires_in: u64,
    /// Whether the token endpoint fails, and repeats all that it was sent.
    pub is_down: bool,
    pub metadata: Value,
    /// Whether the client's secret is taken only in the body.
    pub wants_post: bool,
    /// Whether it answers tokens with 201, errors with 200, and both in shapes that real providers use.
    pub is_unusual: bool,
    /// Each visit to the authorization page.
    pub authorizations: Vec<Fields>,
    /// Each token request.
    pub requests: Vec<Fields>,
    /// Numbers the codes and tokens.
    pub issued: usize,
}

pub struct Issuer {
    pub url: String,
    pub state: Mutex<IssuerState>,
    /// Holding it keeps token requests waiting.
    pub gate: tokio::sync::Mutex<()>,
    /// Answers `echo` with the account that calls.
    pub upstream: Arc<Mock>,
}

impl Issuer {
    pub async fn new(kind: Kind) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let metadata = json!({
            "issuer": url,
            "authorization_endpoint": format!("{url}/authorize"),
            "token_endpoint": format!("{url}/token"),
            "registration_endpoint": format!("{url}/register"),
            "revocation_endpoint": format!("{url}/revoke"),
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            "authorization_response_iss_parameter_supported": true,
        });
        let state = Mutex::new(IssuerState { expires_in: 3600, metadata, ..IssuerState::default() });
        let issuer = Arc::new(Self { url, state, gate: Default::default(), upstream: Mock::new(kind).await });
        issuer.protect(&issuer.upstream);
        let describe = async |State(issuer): State<Arc<Self>>| Json(issuer.state.lock().metadata.clone());
        let router = Router::new()
            .route("/.well-known/oauth-authorization-server", get(describe))
            .route("/register", post(register))
            .route("/authorize", get(authorize))
            .route("/token", post(token))
            .route("/revoke", post(revoke));
        tokio::spawn(axum::serve(listener, router.with_state(issuer.clone())).into_future());
        issuer
    }

    pub fn protect(self: &Arc<Self>, upstream: &Mock) {
        *upstream.resource_metadata.lock() = json!({ "resource": upstream.url(), "authorization_servers": [self.url], "scopes_supported": ["read"] });
        let issuer = self.clone();
        upstream.script(move |it| {
            let token = it.header("authorization").trim_start_matches("Bearer ");
            match issuer.state.lock().access.get(token) {
                None => Some("!401".to_owned()),
                Some(account) => (it.params()["name"] == "echo").then(|| it.result(said(account))),
            }
        });
    }
}

async fn register(State(issuer): State<Arc<Issuer>>, Json(mut client): Json<Value>) -> Json<Value> {
    let clients = &mut issuer.state.lock().clients;
    (client["client_id"], client["client_secret"]) =
        (format!("client-{}", clients.len()).into(), CLIENT_SECRET.into());
    clients.push(client.clone());
    Json(client)
}

/// The parameter `account` stands for a person's signing in, and without it they refuse.
async fn authorize(State(issuer): State<Arc<Issuer>>, Query(asked): Query<Fields>) -> Redirect {
    let mut state = issuer.state.lock();
    let client = state.clients.iter().find(|client| client["client_id"] == asked["client_id"]).unwrap();
    assert!(client["redirect_uris"].as_array().unwrap().contains(&json!(asked["redirect_uri"])));
    assert_eq!([&asked["code_challenge_method"], &asked["resource"]], ["S256", &issuer.upstream.url()]);
    state.issued += 1;
    let code = format!("{PLANTED}-code-{}", state.issued);
    let outcome =
        if asked.contains_key("account") { ("code", code.as_str()) } else { ("error", "access_denied") };
    let back = url::Url::parse_with_params(
        &asked["redirect_uri"],
        [outcome, ("state", &asked["state"]), ("iss", state.metadata["issuer"].as_str().unwrap())],
    );
    state.authorizations.push(asked.clone());
    state.codes.insert(code, asked);
    Redirect::to(back.unwrap().as_str())
}

async fn token(State(issuer): State<Arc<Issuer>>, headers: HeaderMap, Form(sent): Form<Fields>) -> Response {
    issuer.state.lock().refreshes += usize::from(sent["grant_type"] == "refresh_token");
    drop(issuer.gate.lock().await);
    let mut state = issuer.state.lock();
    state.requests.push(sent.clone());
    let (client, is_unusual) = (client_of(&headers, &sent, state.wants_post), state.is_unusual);
    let refuse = |error: &str| {
        let status = if is_unusual { StatusCode::OK } else { StatusCode::BAD_REQUEST };
        (status, Json(json!({ "error": error, "error_description": format!("<b>{client} {sent:?}") })))
            .into_response()
    };
    let is_public = sent.get("client_id").is_some_and(|id| id.starts_with("http"));
    if !is_public && !client.ends_with(CLIENT_SECRET) {
        return refuse("invalid_client");
    }
    assert_eq!(sent["resource"], issuer.upstream.url());
    if state.is_down {
        return refuse("temporarily_unavailable");
    }
    let account = match sent.get("refresh_token") {
        Some(token) => state.refresh.remove(token),
        None => state.codes.remove(&sent["code"]).map(|asked| {
            assert_eq!(
                asked["code_challenge"],
                URL_SAFE_NO_PAD.encode(Sha256::digest(&sent["code_verifier"]))
            );
            assert!(asked["redirect_uri"] == sent["redirect_uri"] && client.starts_with(&asked["client_id"]));
            asked["account"].clone()
        }),
    };
    let Some(account) = account else { return refuse("invalid_grant") };
    state.issued += 1;
    let [access, refresh] = ["access", "refresh"].map(|kind| format!("{PLANTED}-{kind}-{}", state.issued));
    state.access.insert(access.clone(), account.clone());
    state.refresh.insert(refresh.clone(), account);
    if is_unusual {
        let reply = json!({ "access_token": access, "refresh_token": refresh, "expires_in": "3600", "scope": ["read"] });
        return (StatusCode::CREATED, reply.to_string()).into_response();
    }
    Json(json!({ "token_type": "Bearer", "access_token": access, "refresh_token": refresh, "expires_in": state.expires_in })).into_response()
}

async fn revoke(
    State(issuer): State<Arc<Issuer>>,
    headers: HeaderMap,
    Form(sent): Form<Fields>,
) -> StatusCode {
    let mut state = issuer.state.lock();
    if state.is_down || !client_of(&headers, &sent, state.wants_post).ends_with(CLIENT_SECRET) {
        return StatusCode::SERVICE_UNAVAILABLE;
    }
    state.access.remove(&sent["token"]);
    state.refresh.remove(&sent["token"]);
    StatusCode::OK
}

/// The client's id and secret, with a colon between them.
fn client_of(headers: &HeaderMap, sent: &Fields, wants_post: bool) -> String {
    let field = |name: &str| sent.get(name).cloned().unwrap_or_default();
    match headers.get("authorization") {
        _ if wants_post => format!("{}:{}", field("client_id"), field("client_secret")),
        Some(basic) => {
            String::from_utf8(STANDARD.decode(&basic.as_bytes()["Basic ".len()..]).unwrap()).unwrap()
        }
        None => field("client_id"),
    }
}

//! Tokens at a real endpoint, over HTTP.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::KeyPair;
use mullion::access::Principal;
use mullion::{App, Context, Endpoint, Registry, Settings, User, Verifier, query};
use mullion_oidc::{IssuerSettings, Issuers};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::mock::{AUDIENCE, Key, Mock, RSA, b64, now, pass_seconds, trusting, verdict, with};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";
const KEY: &str = "the-local-key";

/// One tool, for the group `staff`, which holds the local user `support-bot`.
pub struct Server {
    origin: String,
    pub issuers: Issuers,
    endpoint: Endpoint,
    http: reqwest::Client,
}

impl Server {
    async fn start(issuers: impl IntoIterator<Item = IssuerSettings>) -> Self {
        Self::on(TcpListener::bind("127.0.0.1:0").await.unwrap(), issuers).await
    }

    pub async fn on(listener: TcpListener, issuers: impl IntoIterator<Item = IssuerSettings>) -> Self {
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let issuers = Issuers::new(&format!("{origin}/mcp").parse().unwrap(), issuers).unwrap();
        let whoami = query("whoami").handle(async |context: Context| {
            format!("{} in {}", context.caller().user(), context.caller().tenant())
        });
        let (staff, bot) = (Principal::group("staff").unwrap(), Principal::user("support-bot").unwrap());
        let app = App::derived("desk".parse().unwrap()).provider(Registry::new().merge(whoami).unwrap());
        let settings = Settings::new()
            .app(app.bind("reader", staff.clone()))
            .user(User::new(bot.clone()).key(KEY))
            .group(staff, [bot])
            .verifier(issuers.clone());
        let endpoint = Endpoint::start(settings).await.unwrap();
        endpoint.ready().await;
        tokio::spawn(endpoint.http().serve(listener, issuers.router(), std::future::pending()));
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0);
        Self { origin, issuers, endpoint, http: http.build().unwrap() }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.origin))
    }

    fn post(&self, method: &str, params: Value) -> RequestBuilder {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.request(Method::POST, "/mcp")
            .header("accept", "application/json, text/event-stream")
            .json(&message)
    }

    fn stateless(&self, method: &str, params: Value) -> RequestBuilder {
        let meta = json!({"_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        }});
        self.post(method, with(params, meta))
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", method)
    }

    fn call(&self) -> RequestBuilder {
        self.stateless("tools/call", json!({"name": "desk_whoami", "arguments": {}}))
            .header("mcp-name", "desk_whoami")
    }

    async fn whoami(&self, token: &str) -> String {
        outcome(self.call().bearer_auth(token)).await
    }

    async fn listen(&self, token: &str) -> Response {
        let request =
            self.stateless("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
        request.bearer_auth(token).send().await.unwrap()
    }

    async fn listen_in_a_session(&self, token: &str) -> Response {
        let client = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
        let welcome = self.post("initialize", hello).bearer_auth(token).send().await.unwrap();
        let Some(session) = welcome.headers().get("mcp-session-id") else { return welcome };
        let request = self.request(Method::GET, "/mcp").header("accept", "text/event-stream");
        request.header("mcp-session-id", session).bearer_auth(token).send().await.unwrap()
    }
}

/// The tool's text, the error's message, or the status of a refused request.
async fn outcome(request: RequestBuilder) -> String {
    let response = request.send().await.unwrap();
    if [401, 403, 503].contains(&response.status().as_u16()) {
        return response.status().as_str().into();
    }
    let reply: Value = response.json().await.unwrap();
    let text = reply.pointer("/result/content/0/text").or(reply.pointer("/error/message"));
    text.unwrap().as_str().unwrap().into()
}

fn challenge(response: &Response) -> &str {
    assert_eq!(response.status(), 401);
    response.headers()["www-authenticate"].to_str().unwrap()
}

#[tokio::test]
async fn a_client_without_a_token_is_told_where_to_get_one() {
    let mock = Mock::start().await;
    let mut settings = mock.settings();
    settings.scopes = vec!["mcp:tools".into(), "profile".into()];
    let server = Server::start([settings]).await;
    let origin = &server.origin;
    assert_eq!(
        challenge(&server.call().send().await.unwrap()),
        format!(
            r#"Bearer realm="mullion", resource_metadata="{origin}{WELL_KNOWN}/mcp", scope="mcp:tools profile""#
        )
    );
    for path in [WELL_KNOWN, &format!("{WELL_KNOWN}/mcp")] {
        let response = server.request(Method::GET, path).send().await.unwrap();
        assert_eq!(response.headers()["access-control-allow-origin"], "*");
        let expected = json!({
            "resource": format!("{origin}/mcp"),
            "authorization_servers": [mock.url],
            "bearer_methods_supported": ["header"],
            "scopes_supported": ["mcp:tools", "profile"],
        });
        assert_eq!(response.json::<Value>().await.unwrap(), expected);
        assert_eq!(server.request(Method::OPTIONS, path).send().await.unwrap().status(), 204);
    }
    assert_eq!(
        server.request(Method::GET, &format!("{WELL_KNOWN}/other")).send().await.unwrap().status(),
        404
    );
    assert!(mock.requests().is_empty());
}

#[tokio::test]
async fn an_advertised_url_is_told_to_clients_and_not_trusted() {
    let (mock, advertised) = (Mock::start().await, Mock::start().await);
    let mut settings = mock.settings();
    settings.advertised_url = Some(advertised.url.clone());
    let server = Server::start([settings]).await;
    let metadata: Value = server.request(Method::GET, WELL_KNOWN).send().await.unwrap().json().await.unwrap();
    assert_eq!(metadata["authorization_servers"], json!([advertised.url]));
    assert_eq!(server.whoami(&advertised.token(json!({}))).await, "401");
}

#[tokio::test]
async fn with_no_issuers_nothing_is_advertised() {
    let server = Server::start([]).await;
    assert_eq!(challenge(&server.call().send().await.unwrap()), r#"Bearer realm="mullion""#);
    assert_eq!(server.request(Method::GET, WELL_KNOWN).send().await.unwrap().status(), 404);
}

#[test]
fn the_metadata_of_an_endpoint_follows_its_path() {
    for (endpoint, metadata) in [
        ("https://Example.com:443", format!("https://example.com{WELL_KNOWN}")),
        ("https://example.com:8443/team/mcp/", format!("https://example.com:8443{WELL_KNOWN}/team/mcp")),
    ] {
        let issuer = IssuerSettings::new("https://login.example.com", AUDIENCE);
        let issuers = trusting([]).reconfigured(&endpoint.parse().unwrap(), [issuer]).unwrap();
        assert_eq!(issuers.challenge(), [("resource_metadata", metadata)]);
    }
}

#[tokio::test]
async fn a_token_has_the_tools_of_its_groups_and_never_a_local_users() {
    let mock = Mock::start().await;
    let server = Server::start([mock.settings()]).await;
    for changes in [json!({}), json!({"aud": ["other", AUDIENCE]}), json!({"iat": null, "nbf": now() + 10})] {
        let token = mock.key.sign(&with(mock.claims(changes), json!({"groups": ["staff"]})));
        assert_eq!(server.whoami(&token).await, format!("{}#u1 in default", mock.url));
    }
    assert_eq!(server.whoami(KEY).await, "support-bot in default");
    for subject in ["support-bot", "group:staff"] {
        assert_eq!(server.whoami(&mock.token(json!({"sub": subject}))).await, "Unknown tool: desk_whoami");
    }
}

#[tokio::test]
async fn a_bad_token_gets_401() {
    let (mock, stranger) = (Mock::start().await, Mock::start().await);
    let server = Server::start([mock.settings()]).await;
    let claims = mock.claims(json!({}));
    let headed = |changes| mock.key.sign_with(changes, &claims);
    let unsigned = |alg| {
        format!("{}.{}.", b64(json!({"alg": alg, "kid": "first"}).to_string()), b64(claims.to_string()))
    };
    let with_public_key = |bytes: &[u8]| Key::hs256("first", bytes).sign(&claims);
    let own = Key::new("own");
    let brings_its_key =
        own.sign_with(json!({"jwk": own.jwk, "jku": format!("{}/jwks", stranger.origin)}), &claims);
    let good = mock.token(json!({}));
    let altered =
        good.replace(good.split('.').nth(1).unwrap(), &b64(mock.claims(json!({"sub": "u2"})).to_string()));

    for (token, why) in [
        (mock.token(json!({"aud": null})), "no audience"),
        (mock.token(json!({"aud": []})), "no audience"),
        (mock.token(json!({"aud": "https://other.example.com/mcp"})), "another audience"),
        (mock.token(json!({"aud": [format!("{AUDIENCE}/more")]})), "another audience"),
        (mock.token(json!({"aud": [AUDIENCE, 7]})), "claim aud"),
        (mock.token(json!({"iss": null})), "another issuer"),
        (mock.token(json!({"iss": [mock.url]})), "another issuer"),
        (mock.token(json!({"iss": format!("{}/", mock.url)})), "another issuer"),
        (stranger.token(json!({})), "another issuer"),
        (mock.token(json!({"exp": null})), "no expiry"),
        (mock.token(json!({"exp": now() - 1})), "has expired"),
        (mock.token(json!({"exp": (now() + 3600).to_string()})), "claim exp"),
        (mock.token(json!({"exp": -1})), "claim exp"),
        (mock.token(json!({"exp": 1e300})), "claim exp"),
        (mock.token(json!({"nbf": now() + 3600})), "not valid yet (nbf)"),
        (mock.token(json!({"nbf": "0"})), "claim nbf"),
        (mock.token(json!({"iat": now() + 3600})), "not valid yet (iat)"),
        (mock.token(json!({"cnf": {"jkt": "thumbprint"}})), "bound to a key"),
        (mock.token(json!({"padding": "x".repeat(50_000)})), "over 65536 bytes"),
        (unsigned("none"), "supported signature"),
        (unsigned("None"), "supported signature"),
        (unsigned("RS256"), "signature of the token is wrong"),
        (with_public_key(RSA.public_key().as_ref()), "shared secret"),
        (with_public_key(RSA.public_key().as_der().unwrap().as_ref()), "shared secret"),
        (altered, "signature of the token is wrong"),
        (headed(json!({"alg": "RS384"})), "signature of the token is wrong"),
        (headed(json!({"alg": "ES256"})), "no key that fits"),
        (headed(json!({"kid": "unknown"})), "no key that fits"),
        (headed(json!({"typ": "logout+jwt"})), "another type"),
        (headed(json!({"crit": ["unknown"], "unknown": true})), "signature of the token is wrong"),
        (brings_its_key, "no key that fits"),
        ("opaque".into(), "not a JWT"),
        ("a.b.c".into(), "not a JWT"),
    ] {
        let verdict = verdict(&server.issuers, &token).await;
        assert!(verdict.contains(why), "expected {why:?}, not {verdict:?}");
        // A header of that size does not get as far as the verifier.
        if token.len() < 8000 {
            let response = server.call().bearer_auth(&token).send().await.unwrap();
            assert!(challenge(&response).contains(r#"error="invalid_token", resource_metadata="#), "{why}");
            assert!(challenge(&response).split_once("error_description=").unwrap().1.contains(why), "{why}");
        }
    }
    assert_eq!(server.whoami(&good).await, "Unknown tool: desk_whoami");
    assert!(stranger.requests().is_empty());
}

#[tokio::test]
async fn the_header_chooses_among_the_tenants_of_the_token() {
    let mock = Mock::start().await;
    let mut settings = mock.settings();
    settings.tenant_claim = Some("org".into());
    let server = Server::start([settings]).await;
    let token = mock.token(json!({"groups": "staff", "org": ["acme", "globex"]}));
    let choosing = |tenant| outcome(server.call().bearer_auth(&token).header("mullion-tenant", tenant));
    assert_eq!(server.whoami(&token).await, format!("{}#u1 in acme", mock.url));
    assert_eq!(choosing("globex").await, format!("{}#u1 in globex", mock.url));
    assert_eq!(choosing("default").await, "403");
    assert_eq!(server.whoami(&mock.token(json!({"groups": "staff"}))).await, "401");
}

#[tokio::test]
async fn keys_rotate() {
    let mock = Mock::start().await;
    let server = Server::start([mock.settings()]).await;
    let (new, user) = (Key::new("second"), format!("{}#u1 in default", mock.url));
    let claims = |id: u8| mock.claims(json!({"groups": "staff", "jti": id}));
    assert_eq!(server.whoami(&mock.key.sign(&claims(1))).await, user);
    mock.publish(&[&new]);
    assert_eq!(server.whoami(&new.sign(&claims(2))).await, user);
    assert_eq!(server.whoami(&mock.key.sign(&claims(3))).await, "401");
}

#[tokio::test]
async fn an_issuer_that_is_down_harms_only_its_own_tokens_until_it_is_back() {
    let mock = Mock::start().await;
    mock.set_down(true);
    let server = Server::start([mock.settings()]).await;
    let token = mock.token(json!({"groups": "staff"}));
    for _ in 0..5 {
        assert_eq!(server.whoami(&token).await, "503");
    }
    assert_eq!(server.whoami(KEY).await, "support-bot in default");
    assert_eq!(server.whoami("a-wrong-key").await, "401");
    mock.set_down(false);
    pass_seconds(5).await;
    assert_eq!(server.whoami(&token).await, format!("{}#u1 in default", mock.url));
}

#[tokio::test]
async fn a_token_that_expires_ends_its_streams() {
    let mock = Mock::start().await;
    let server = Server::start([mock.settings()]).await;
    // On a slow machine a short token may be over before its streams are open.
    for lifetime in [2, 8, 32] {
        let expires = now() + lifetime;
        let token = mock.token(json!({"groups": "staff", "exp": expires}));
        let streams = [server.listen(&token).await, server.listen_in_a_session(&token).await];
        if streams.iter().any(|stream| stream.status() == 401) {
            continue;
        }
        let ends = streams.map(async |stream| {
            assert_eq!(stream.headers()["content-type"], "text/event-stream");
            tokio::time::timeout(Duration::from_secs(120), stream.bytes()).await.unwrap().unwrap();
            let left = (UNIX_EPOCH + Duration::from_secs(expires)).duration_since(SystemTime::now());
            assert!(left.unwrap_or_default() < Duration::from_millis(100), "the stream ended early");
        });
        futures_util::future::join_all(ends).await;
        tokio::time::sleep(Duration::from_millis(100)).await;
        assert_eq!(server.whoami(&token).await, "401");
        return;
    }
    panic!("no token opened its streams");
}

#[tokio::test]
async fn an_issuer_that_is_removed_ends_its_streams() {
    let mock = Mock::start().await;
    let (server, token) = (Server::start([mock.settings()]).await, mock.token(json!({"groups": "staff"})));
    let mut stricter = mock.settings();
    stricter.email_domains = vec!["other.example".to_owned()];
    for issuers in [trusting([]), trusting([stricter])] {
        server.endpoint.reconfigure(Settings::new().verifier(trusting([mock.settings()]))).await;
        let streams = [server.listen(&token).await, server.listen_in_a_session(&token).await];
        server.endpoint.reconfigure(Settings::new().verifier(issuers)).await;
        for stream in streams {
            assert_eq!(stream.headers()["content-type"], "text/event-stream");
            tokio::time::timeout(Duration::from_secs(60), stream.bytes()).await.unwrap().unwrap();
        }
    }
}

#[tokio::test]
async fn a_client_is_told_what_is_wrong_with_its_token() {
    let mock = Mock::start().await;
    let server = Server::start([mock.settings()]).await;
    for (changes, status, description) in [
        (json!({"aud": "other"}), 401, "the token is for another audience"),
        (json!({"exp": 1}), 401, "the token has expired"),
        (json!({"groups": null}), 200, "the issuer sent no claim groups"),
    ] {
        let list = server.stateless("tools/list", json!({})).bearer_auth(mock.token(changes));
        let response = list.send().await.unwrap();
        let header = response.headers()["www-authenticate"].to_str().unwrap();
        assert!(header.contains(&format!("error_description=\"{description}")), "{header}");
        assert_eq!(response.status(), status);
    }
    let list = server.stateless("tools/list", json!({})).bearer_auth(mock.token(json!({"groups": []})));
    assert!(!list.send().await.unwrap().headers().contains_key("www-authenticate"));
}

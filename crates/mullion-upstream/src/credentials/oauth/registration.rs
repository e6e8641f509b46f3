//! Getting a client id: one that is configured, the URL of a metadata document, or one from RFC 7591.

use http::Method;
use mullion_wire::client::is_loopback;
use reqwest::RequestBuilder;
use serde::{Deserialize, Serialize};
use url::Url;

use super::discovery::{AuthorizationServer, Discovered, advise_trusting, lists};
use super::error::{Result, failed};
use super::http::{Http, read_body, secure_url};
use super::settings::OAuth;

const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";

/// Who Mullion is to one authorization server. It is stored with each login.
#[derive(Clone, Serialize, Deserialize)]
pub struct Registration {
    /// What the server calls itself. `None` if it has no metadata.
    pub(super) issuer: Option<String>,
    /// The identifier that the server was found by. In the first release, that was always `issuer`.
    location: Option<String>,
    /// The operator's `issuer` at the time of the login.
    pub(super) trusted: Option<String>,
    pub(super) resource: Option<String>,
    pub(super) resource_metadata: Option<Url>,
    pub(super) client_id: String,
    /// One that the server issued. A configured one is not stored.
    pub client_secret: Option<String>,
    /// `None` until the server has said how it wants the secret, or has accepted it.
    pub(super) auth_method: Option<AuthMethod>,
    #[serde(rename = "redirect")]
    pub(super) redirect_uri: String,
}

/// How a client's secret is sent.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AuthMethod {
    Basic,
    Post,
    None,
}

/// Mullion's description of itself: a registration's request, and a client ID metadata document.
#[derive(Serialize)]
pub struct ClientMetadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    client_id: Option<Url>,
    client_name: &'static str,
    redirect_uris: Vec<String>,
    grant_types: [&'static str; 2],
    response_types: [&'static str; 1],
    token_endpoint_auth_method: &'static str,
    application_type: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    scope: String,
}

#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

impl ClientMetadata {
    /// `client_id` is the document's own URL.
    pub fn new(client_id: Option<Url>, redirect_uris: Vec<String>) -> Self {
        let is_native = redirect_uris.iter().any(|it| Url::parse(it).is_ok_and(|url| is_loopback(&url)));
        Self {
            client_id,
            client_name: "Mullion",
            redirect_uris,
            grant_types: ["authorization_code", "refresh_token"],
            response_types: ["code"],
            token_endpoint_auth_method: "none",
            application_type: if is_native { "native" } else { "web" },
            scope: String::new(),
        }
    }
}

impl Registration {
    /// `own_document` is the gateway's metadata document. It comes last, since the server may not be able to reach it.
    pub(super) async fn obtain(
        http: &Http,
        settings: &OAuth,
        discovered: &Discovered,
        redirect_uri: &str,
        scopes: &[String],
        own_document: Option<&Url>,
    ) -> Result<Self> {
        let server = &discovered.server;
        let with_id = |client_id: &str| Self {
            issuer: server.issuer.clone(),
            location: server.location.clone(),
            trusted: settings.issuer.clone(),
            resource: Some(discovered.resource.clone()),
            resource_metadata: discovered.resource_metadata.clone(),
            client_id: client_id.to_owned(),
            client_secret: None,
            auth_method: None,
            redirect_uri: redirect_uri.to_owned(),
        };
        // Otherwise the upstream could name a server of its own, and be sent the secret.
        if settings.client_secret.is_some() && settings.issuer.is_none() {
            let location = server.location.as_deref().unwrap_or(&server.token_endpoint);
            return Err(failed(format!(
                "a `client_secret` needs an `issuer`: the one authorization server that it may be sent to. The upstream \
                 names {location}. {}",
                advise_trusting(location)
            )));
        }
        let takes_documents = server.client_id_metadata_document_supported == Some(true);
        let document = settings.client_metadata_url.as_ref().filter(|_| takes_documents);
        if let Some(client_id) = settings.client_id.as_ref().or(document) {
            return Ok(with_id(client_id));
        }
        let own_document = own_document.filter(|url| takes_documents && can_fetch(server, url));
        match (register(http, server, redirect_uri, scopes).await, own_document) {
            (Ok(client), _) => Ok(Self {
                client_secret: client.client_secret.filter(|secret| !secret.is_empty()),
                auth_method: match client.token_endpoint_auth_method.as_deref() {
                    Some(BASIC) => Some(AuthMethod::Basic),
                    Some(POST) => Some(AuthMethod::Post),
                    // A server that gives a secret with "none" may only have repeated the request.
                    _ => None,
                },
                ..with_id(&client.client_id)
            }),
            (Err(_), Some(url)) => Ok(with_id(url.as_str())),
            (Err(error), None) => {
                let or_document = if takes_documents { ", or set `client_metadata_url`" } else { "" };
                Err(failed(format!("{error}. Register a client yourself, and set `client_id`{or_document}")))
            }
        }
    }

    /// The only server that may be shown this login's tokens.
    pub(super) fn accepted_server<'a>(&'a self, settings: &'a OAuth) -> Option<&'a str> {
        settings.issuer.as_deref().or(self.trusted.as_deref()).or(self.server_location())
    }

    /// The identifier that the server was found by.
    pub(super) fn server_location(&self) -> Option<&str> {
        self.location.as_deref().or(self.issuer.as_deref())
    }

    /// The way to send the secret, and another to try if the server leaves that open.
    pub(super) fn auth_methods(&self, server: &AuthorizationServer) -> (AuthMethod, Option<AuthMethod>) {
        self.auth_method.map_or_else(|| AuthMethod::supported_by(server), |known| (known, None))
    }
}

impl AuthMethod {
    /// The one to try first, and another if the server leaves that open.
    pub(super) fn supported_by(server: &AuthorizationServer) -> (Self, Option<Self>) {
        let supports = |method| lists(&server.token_endpoint_auth_methods_supported, method);
        match (supports(BASIC), supports(POST)) {
            (Some(false), Some(false)) if supports("none") == Some(true) => (Self::None, None),
            (Some(false), _) => (Self::Post, None),
            (_, Some(false)) => (Self::Basic, None),
            _ => (Self::Basic, Some(Self::Post)),
        }
    }

    /// Gives `request` the body `form`, and the client's credentials.
    pub(super) fn form<'a>(
        self,
        mut request: RequestBuilder,
        mut form: Vec<(&'a str, &'a str)>,
        id: Option<&'a str>,
        secret: Option<&'a str>,
    ) -> RequestBuilder {
        let encode = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        match (self, id, secret) {
            (Self::Basic, Some(id), Some(secret)) => {
                request = request.basic_auth(encode(id), Some(encode(secret)))
            }
            (Self::Post, Some(id), Some(secret)) => {
                form.extend([("client_id", id), ("client_secret", secret)])
            }
            _ => form.extend(id.map(|id| ("client_id", id))),
        }
        request.form(&form)
    }
}

fn can_fetch(server: &AuthorizationServer, document: &Url) -> bool {
    match is_loopback(document) {
        true => secure_url(&server.token_endpoint).is_ok_and(|url| is_loopback(&url)),
        false => document.scheme() == "https",
    }
}

async fn register(
    http: &Http,
    server: &AuthorizationServer,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<Registered> {
    let Some(endpoint) = &server.registration_endpoint else {
        return Err(failed("the authorization server registers no clients"));
    };
    let mut client = ClientMetadata::new(None, vec![redirect_uri.to_owned()]);
    client.scope = scopes.join(" ");
    let is_supported =
        |method: &&str| lists(&server.token_endpoint_auth_methods_supported, method) == Some(true);
    client.token_endpoint_auth_method =
        ["none", BASIC, POST].into_iter().find(is_supported).unwrap_or("none");
    let response = http.request(Method::POST, endpoint).await?.json(&client).send().await?;
    let (status, body) = (response.status(), read_body(response).await?);
    if !status.is_success() {
        return Err(failed(format!(
            "registering was refused with HTTP {status}: {}",
            String::from_utf8_lossy(&body)
        )));
    }
    serde_json::from_slice(&body).map_err(|_| failed("registering gave no `client_id`"))
}

//! The steps of a login. None relies on memory of an earlier one, so any replica can make any of them.

use std::time::Duration;

use http::Method;
use oauth2::basic::{
    BasicErrorResponse, BasicRequestTokenError, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse,
};
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet, EndpointSet,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope,
    StandardRevocableToken, TokenUrl,
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use url::Url;

use super::discovery::{AuthorizationServer, Discovery, lists};
use super::error::{OAuthError, Result, failed};
use super::http::{Http, secure_url};
use super::registration::{AuthMethod, Registration};
use super::requirements::Requirements;
use super::settings::OAuth;
use super::tokens::{TokenReply, Tokens};

/// The longest that one step takes, with its discovery.
pub const STEP_TIMEOUT: Duration = Duration::from_secs(30);
const OFFLINE_ACCESS: &str = "offline_access";
/// How the standard, GitHub and Slack say that a code or a refresh token is dead.
const DEAD_GRANT_ERRORS: &[&str] =
    &["invalid_grant", "bad_refresh_token", "invalid_refresh_token", "token_revoked"];

type GrantClient = oauth2::Client<
    BasicErrorResponse,
    TokenReply,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointSet,
>;
type TokenError = BasicRequestTokenError<OAuthError>;

/// Talks to one upstream's authorization server.
pub struct OAuthClient<'a> {
    upstream: Url,
    settings: &'a OAuth,
    http: Http,
}

pub struct LoginRequest<'a> {
    pub redirect_uri: &'a str,
    /// From the last 401 that the upstream gave a call.
    pub requirements: Option<&'a Requirements>,
    /// Scopes to ask for besides the usual ones.
    pub more_scopes: &'a [String],
    /// The gateway's own client ID metadata document.
    pub own_document: Option<Url>,
}

/// A login that waits for the browser to come back.
#[derive(Serialize, Deserialize)]
pub struct PendingLogin {
    pub state: String,
    pub pkce_verifier: String,
    pub registration: Registration,
    server: AuthorizationServer,
    scopes: Vec<String>,
}

/// What the browser comes back with.
#[derive(Deserialize)]
pub struct Callback {
    #[serde(default)]
    pub state: String,
    pub code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

#[derive(Clone, Copy)]
enum TokenGrant<'a> {
    Code { code: &'a str, pkce_verifier: &'a str },
    Refresh(&'a str),
}

impl<'a> OAuthClient<'a> {
    pub fn new(upstream: &str, settings: &'a OAuth) -> Result<Self> {
        let upstream = secure_url(upstream)?;
        Ok(Self { http: Http::new(&upstream, settings.private_network), upstream, settings })
    }

    /// The page to send the browser to, and what to keep until it comes back.
    pub async fn begin(&self, request: LoginRequest<'_>) -> Result<(Url, PendingLogin)> {
        within_timeout(async {
            let LoginRequest { redirect_uri, requirements, more_scopes, own_document } = request;
            let discovered = self.discovery(None).run(requirements).await?;
            if lists(&discovered.server.code_challenge_methods_supported, "S256") == Some(false) {
                return Err(failed("the authorization server does not support PKCE with S256"));
            }
            let scopes = self.scopes(&discovered.scopes, more_scopes, &discovered.server);
            let (http, document) = (&self.http, own_document.as_ref());
            let registration =
                Registration::obtain(http, self.settings, &discovered, redirect_uri, &scopes, document)
                    .await?;

            let (pkce_challenge, pkce_verifier) = PkceCodeChallenge::new_random_sha256();
            let client = self.grant_client(&discovered.server, &registration, AuthMethod::None)?;
            let (mut page, state) = client
                .authorize_url(CsrfToken::new_random)
                .set_pkce_challenge(pkce_challenge)
                .add_scopes(scopes.iter().cloned().map(Scope::new))
                .url();
            let extra = &self.settings.authorize_params;
            // Without this, OpenID Connect has a server ignore that scope.
            let needs_consent = scopes.iter().any(|it| it == OFFLINE_ACCESS) && !extra.contains_key("prompt");
            page.query_pairs_mut()
                .extend_pairs(self.target_parameters(&registration))
                .extend_pairs(extra)
                .extend_pairs(needs_consent.then_some(("prompt", "consent")));
            let (state, pkce_verifier) = (state.into_secret(), pkce_verifier.into_secret());
            Ok((page, PendingLogin { state, pkce_verifier, registration, server: discovered.server, scopes }))
        })
        .await
    }

    /// Trades the callback's code for tokens. The caller has matched its state.
    pub async fn finish(&self, login: &PendingLogin, callback: &Callback) -> Result<(Registration, Tokens)> {
        let grant =
            TokenGrant::Code { code: callback.code(&login.server)?, pkce_verifier: &login.pkce_verifier };
        let mut registration = login.registration.clone();
        let reply = within_timeout(self.request_tokens(&login.server, &mut registration, grant)).await?;
        Ok((registration, Tokens::new(reply, login.scopes.clone())))
    }

    pub async fn refresh(&self, registration: &Registration, tokens: &Tokens) -> Result<Tokens> {
        within_timeout(async {
            let Some(refresh_token) = tokens.refresh_token() else {
                return Err(OAuthError::LoginEnded("its token was refused".to_owned()));
            };
            let known = Requirements {
                resource_metadata: registration.resource_metadata.clone(),
                ..Requirements::default()
            };
            let discovered = self.discovery(Some(registration)).run(Some(&known)).await?;
            // What one server issued is never shown to another.
            if discovered.server.issuer != registration.issuer {
                return Err(OAuthError::LoginEnded(
                    "the upstream now names another authorization server".to_owned(),
                ));
            }
            let mut registration = registration.clone();
            registration.resource.get_or_insert(discovered.resource);
            let grant = TokenGrant::Refresh(refresh_token);
            Ok(tokens.refreshed(self.request_tokens(&discovered.server, &mut registration, grant).await?))
        })
        .await
    }

    /// Revokes the tokens (RFC 7009), if their server has an endpoint for that.
    pub async fn revoke(&self, registration: &Registration, tokens: &Tokens) -> Result<()> {
        within_timeout(async {
            let Some(location) = registration.server_location() else { return Ok(()) };
            let server = self.discovery(Some(registration)).server_at(location).await?;
            let server = server
                .ok_or_else(|| failed(format!("the authorization server {location} has no metadata")))?;
            let Some(endpoint) = &server.revocation_endpoint else { return Ok(()) };
            let (method, _) = registration.auth_methods(&server);
            let both = [("refresh_token", tokens.refresh_token()), ("access_token", tokens.access_token())];
            for (index, (kind, token)) in
                both.into_iter().filter_map(|(kind, it)| Some((kind, it?))).enumerate()
            {
                let status = self.request_revocation(endpoint, registration, method, kind, token).await?;
                // A server need not revoke access tokens, and may have done so with the refresh token.
                if index == 0 && !status.is_success() {
                    return Err(failed(format!("{endpoint} answered HTTP {status}")));
                }
            }
            Ok(())
        })
        .await
    }

    fn discovery<'b>(&'b self, registration: Option<&'b Registration>) -> Discovery<'b> {
        let trusted =
            self.settings.issuer.as_deref().or(registration.and_then(Registration::server_location));
        Discovery { http: &self.http, upstream: &self.upstream, trusted }
    }

    fn scopes(&self, named: &[String], more: &[String], server: &AuthorizationServer) -> Vec<String> {
        let configured = &self.settings.scopes;
        let mut scopes: Vec<String> = Vec::new();
        for scope in (if configured.is_empty() { named } else { configured }).iter().chain(more) {
            if !scopes.contains(scope) {
                scopes.push(scope.clone());
            }
        }
        // Alone, it would take the place of the server's default scopes.
        let wants_offline =
            configured.is_empty() && !scopes.is_empty() && !scopes.iter().any(|it| it == OFFLINE_ACCESS);
        if wants_offline && lists(&server.scopes_supported, OFFLINE_ACCESS) == Some(true) {
            scopes.push(OFFLINE_ACCESS.to_owned());
        }
        scopes
    }

    /// The parameters that say which API a token is for.
    fn target_parameters<'b>(&'b self, registration: &'b Registration) -> Vec<(&'static str, &'b str)> {
        let both = [("resource", &registration.resource), ("audience", &self.settings.audience)];
        both.into_iter().filter_map(|(name, value)| Some((name, value.as_deref()?))).collect()
    }

    /// Notes in `registration` the way of sending the secret that worked.
    async fn request_tokens(
        &self,
        server: &AuthorizationServer,
        registration: &mut Registration,
        grant: TokenGrant<'_>,
    ) -> Result<TokenReply> {
        let (mut method, fallback) = registration.auth_methods(server);
        let mut reply = self.exchange(server, registration, method, grant).await?;
        // Servers that want the secret in the body often do not say so. A refresh token is never sent twice.
        if let (Err(error), Some(fallback), TokenGrant::Code { .. }) = (&reply, fallback, grant)
            && self.client_secret(registration).is_some()
            && !error_code(error).is_some_and(|code| DEAD_GRANT_ERRORS.contains(&code))
        {
            let second = self.exchange(server, registration, fallback, grant).await?;
            if !second.as_ref().is_err_and(|error| error_code(error) == Some("invalid_client")) {
                (method, reply) = (fallback, second);
            }
        }
        registration.auth_method = Some(method);
        reply.map_err(|error| self.token_error(error, registration))
    }

    async fn exchange(
        &self,
        server: &AuthorizationServer,
        registration: &Registration,
        method: AuthMethod,
        grant: TokenGrant<'_>,
    ) -> Result<std::result::Result<TokenReply, TokenError>> {
        let client = self.grant_client(server, registration, method)?;
        let parameters = self.target_parameters(registration);
        Ok(match grant {
            TokenGrant::Code { code, pkce_verifier } => {
                let mut request = client
                    .exchange_code(AuthorizationCode::new(code.to_owned()))
                    .set_pkce_verifier(PkceCodeVerifier::new(pkce_verifier.to_owned()));
                for (name, value) in parameters {
                    request = request.add_extra_param(name, value);
                }
                request.request_async(&self.http).await
            }
            TokenGrant::Refresh(token) => {
                let token = RefreshToken::new(token.to_owned());
                let mut request = client.exchange_refresh_token(&token);
                for (name, value) in parameters {
                    request = request.add_extra_param(name, value);
                }
                request.request_async(&self.http).await
            }
        })
    }

    fn token_error(&self, error: TokenError, registration: &Registration) -> OAuthError {
        let has_ended = match error_code(&error) {
            // The server has forgotten a client that it registered. A configured one is the operator's to mend.
            Some("invalid_client") => !self.is_configured(registration),
            code => code.is_some_and(|code| DEAD_GRANT_ERRORS.contains(&code)),
        };
        let text = match error {
            RequestTokenError::Request(error) => return error,
            RequestTokenError::ServerResponse(refusal) => {
                format!("the authorization server answered {refusal}")
            }
            // The parser's own message could quote a token.
            RequestTokenError::Parse(error, _) => {
                format!("the token endpoint's reply has a bad `{}`", error.path())
            }
            RequestTokenError::Other(text) => text,
        };
        if has_ended { OAuthError::LoginEnded(text) } else { OAuthError::Failed(text) }
    }

    /// `oauth2` has this request too, but refuses to send it to a server on loopback.
    async fn request_revocation(
        &self,
        endpoint: &str,
        registration: &Registration,
        method: AuthMethod,
        kind: &str,
        token: &str,
    ) -> Result<http::StatusCode> {
        let mut request = self.http.request(Method::POST, endpoint).await?;
        let mut form = vec![("token", token), ("token_type_hint", kind)];
        let encode = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let id = registration.client_id.as_str();
        match (method, self.client_secret(registration)) {
            (AuthMethod::Basic, Some(secret)) => {
                request = request.basic_auth(encode(id), Some(encode(secret)))
            }
            (AuthMethod::Post, Some(secret)) => form.extend([("client_id", id), ("client_secret", secret)]),
            _ => form.push(("client_id", id)),
        }
        Ok(request.form(&form).send().await?.status())
    }

    fn grant_client(
        &self,
        server: &AuthorizationServer,
        registration: &Registration,
        method: AuthMethod,
    ) -> Result<GrantClient> {
        let redirect = RedirectUrl::new(registration.redirect_uri.clone());
        let client = oauth2::Client::new(ClientId::new(registration.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(secure_url(&server.authorization_endpoint)?))
            .set_token_uri(TokenUrl::from_url(secure_url(&server.token_endpoint)?))
            .set_redirect_uri(redirect.map_err(|error| failed(format!("the redirect is no URL: {error}")))?);
        let secret = self.client_secret(registration).map(|secret| ClientSecret::new(secret.to_owned()));
        Ok(match (method, secret) {
            (AuthMethod::Basic, Some(secret)) => client.set_client_secret(secret),
            (AuthMethod::Post, Some(secret)) => {
                client.set_client_secret(secret).set_auth_type(AuthType::RequestBody)
            }
            _ => client,
        })
    }

    fn is_configured(&self, registration: &Registration) -> bool {
        self.settings.client_id.as_ref() == Some(&registration.client_id)
    }

    fn client_secret<'b>(&'b self, registration: &'b Registration) -> Option<&'b str> {
        let configured = self.settings.client_secret.as_ref().filter(|_| self.is_configured(registration));
        configured.map(ExposeSecret::expose_secret).or(registration.client_secret.as_deref())
    }
}

impl Callback {
    /// The code, if the answer is from `server` (RFC 9207). An error from anywhere else is not shown.
    fn code(&self, server: &AuthorizationServer) -> Result<&str> {
        let expected = server.issuer.as_deref().or(server.location.as_deref()).unwrap_or("none");
        match self.iss.as_deref() {
            Some(issuer) if !is_issuer(expected, issuer) => {
                return Err(failed(format!(
                    "the answer is from the issuer {issuer}, and not from {expected}"
                )));
            }
            None if server.authorization_response_iss_parameter_supported == Some(true) => {
                return Err(failed("the answer does not name its issuer, which this server's answers do"));
            }
            _ => {}
        }
        match (self.error.as_deref(), &self.code) {
            (None, Some(code)) => Ok(code),
            (None, None) => Err(failed("the authorization server gave no code")),
            (Some("access_denied"), _) => Err(failed("access was denied")),
            (Some(error), _) => {
                let description = self.error_description.as_deref().unwrap_or("it gave no reason");
                Err(failed(format!("the authorization server answered {error}: {description}")))
            }
        }
    }
}

/// Entra's metadata for many tenants has a placeholder in its issuer.
fn is_issuer(expected: &str, issuer: &str) -> bool {
    let Some((start, end)) = expected.split_once("{tenantid}") else { return issuer == expected };
    issuer
        .strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(end))
        .is_some_and(|tenant| !tenant.contains('/'))
}

fn error_code(error: &TokenError) -> Option<&str> {
    if let RequestTokenError::ServerResponse(refusal) = error { Some(refusal.error().as_ref()) } else { None }
}

async fn within_timeout<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(STEP_TIMEOUT, Box::pin(step)).await;
    outcome.unwrap_or_else(|_| Err(failed("the authorization server did not answer in time")))
}

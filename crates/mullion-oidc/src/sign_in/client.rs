//! Mullion as an OAuth client of one issuer.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use oauth2::basic::BasicClient;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, RedirectUrl, Scope};
use serde::{Deserialize, Serialize};
use url::Url;

use super::error::SignInError;
use crate::discovery::Metadata;
use crate::issuer::Issuer;
use crate::issuers::Issuers;

const TIME_TO_FINISH: Duration = Duration::from_secs(10 * 60);

/// A sign-in that has begun. Keep it for the one browser that began it, where nobody can read or change it
/// (a sealed `HttpOnly`, `SameSite=Lax` cookie), and drop it when that browser comes back.
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingSignIn {
    pub(super) issuer: String,
    pub(super) redirect_uri: RedirectUrl,
    pub(super) extras: Extras,
    pub(super) state: String,
    pub(super) nonce: String,
    pub(super) code_verifier: String,
    pub(super) expires: SystemTime,
}

/// What a sign-in asks for that not every issuer gives.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Extras {
    /// An access token for the endpoint (RFC 8707).
    pub resource: bool,
    /// The scopes for an e-mail address and groups.
    pub claim_scopes: bool,
    /// The scope for a refresh token.
    pub offline_access: bool,
    /// That the person may choose an account, though one is signed in at the issuer.
    pub account_choice: bool,
}

impl PendingSignIn {
    /// Whether `query`, with which a browser came back, has this sign-in's `state`.
    pub fn is_answered_by(&self, query: &str) -> bool {
        let mut parameters = url::form_urlencoded::parse(query.as_bytes());
        parameters.any(|(name, value)| name == "state" && super::matches_secret(Some(&value), &self.state))
    }
}

impl fmt::Debug for PendingSignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingSignIn").field("issuer", &self.issuer).finish_non_exhaustive()
    }
}

pub(super) struct Client<'a> {
    pub issuer: &'a Issuer,
    pub id: &'a str,
    pub metadata: Arc<Metadata>,
    /// What the access token is asked for (RFC 8707).
    pub resource: &'a str,
}

impl<'a> Client<'a> {
    pub async fn new(issuers: &'a Issuers, url: &str) -> Result<Self, SignInError> {
        let issuer = issuers.find(url).ok_or(SignInError::UnknownIssuer)?;
        let id = issuer.settings.client_id.as_deref().ok_or(SignInError::UnknownIssuer)?;
        let metadata = match Metadata::configured(&issuer.settings) {
            Some(configured) => Arc::new(configured),
            None => {
                let documents = issuer.cache.current().await;
                Arc::clone(
                    &documents.map_err(|_| SignInError::unavailable("the issuer does not answer"))?.metadata,
                )
            }
        };
        // An issuer whose audiences are not URLs finds the audience by the endpoint's URL, as it does for clients.
        let audience = &issuer.settings.audience;
        let is_url = Url::parse(audience).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        let resource = if is_url { audience } else { &issuers.resource.resource };
        Ok(Self { issuer, id, metadata, resource })
    }

    /// Whether the issuer gives ID tokens.
    pub fn speaks_openid(&self) -> bool {
        self.metadata.jwks_uri.is_some()
    }

    /// The URL to send the browser to.
    pub fn authorize(&self, redirect_uri: &Url, extras: Extras) -> Result<(Url, PendingSignIn), SignInError> {
        // Some issuers do PKCE without saying so. Where one ignores it, the nonce still ties the code to the browser.
        if is_unsupported(&self.metadata.code_challenge_methods_supported, "S256") {
            return Err(SignInError::unavailable("the issuer does not support PKCE with S256"));
        }
        let Some(endpoint) = self.metadata.authorization_endpoint.clone() else {
            return Err(SignInError::unavailable("the issuer has no authorization endpoint"));
        };
        let redirect_uri = RedirectUrl::from_url(redirect_uri.clone());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let nonce = CsrfToken::new_random().into_secret();
        let scopes = self.scopes(extras);
        let prompt = self.prompt(extras, &scopes);
        let mut parameters = BTreeMap::from([("nonce", nonce.as_str())]);
        parameters.extend(extras.resource.then_some(("resource", self.resource)));
        parameters.extend((!prompt.is_empty()).then_some(("prompt", prompt.as_str())));
        parameters
            .extend(self.issuer.settings.authorize_params.iter().map(|(name, value)| (&**name, &**value)));

        let client = BasicClient::new(ClientId::new(self.id.to_owned()))
            .set_redirect_uri(redirect_uri.clone())
            .set_auth_uri(AuthUrl::from_url(endpoint));
        let mut request =
            client.authorize_url(CsrfToken::new_random).add_scopes(scopes).set_pkce_challenge(challenge);
        for (name, value) in parameters {
            request = request.add_extra_param(name, value);
        }
        let (url, state) = request.url();
        let pending = PendingSignIn {
            issuer: self.issuer.settings.url.clone(),
            redirect_uri,
            extras,
            state: state.into_secret(),
            nonce,
            code_verifier: verifier.into_secret(),
            expires: SystemTime::now() + TIME_TO_FINISH,
        };
        Ok((url, pending))
    }

    /// The cause is only logged, since it names internal addresses.
    pub fn unavailable(&self, why: &str) -> SignInError {
        tracing::warn!(issuer = self.issuer.settings.url, why, "a request to an issuer failed");
        SignInError::unavailable("a request to the issuer failed, and the server's log has the cause")
    }

    fn prompt(&self, extras: Extras, scopes: &[Scope]) -> String {
        let Metadata { prompt_values_supported, cloud_instance_name, .. } = &*self.metadata;
        // Every OpenID provider must take `login`. Some refuse `select_account`, and some ignore it.
        let can_select = !self.speaks_openid()
            || cloud_instance_name.is_some()
            || prompt_values_supported.iter().flatten().any(|value| value == "select_account");
        let account = extras.account_choice.then_some(if can_select { "select_account" } else { "login" });
        // OpenID Connect has an issuer ignore `offline_access` without `consent`. Entra does not, and would then ask
        // for an admin's approval even where one has been given.
        let needs_consent = extras.offline_access
            && scopes.iter().any(|scope| **scope == "offline_access")
            && cloud_instance_name.is_none();
        Vec::from_iter(account.into_iter().chain(needs_consent.then_some("consent"))).join(" ")
    }

    /// They include the scopes of MCP clients, since a token's audience and groups can depend on those.
    fn scopes(&self, extras: Extras) -> Vec<Scope> {
        let settings = &self.issuer.settings;
        let optional = [
            ("email", extras.claim_scopes),
            (&settings.groups_claim, extras.claim_scopes),
            ("offline_access", extras.offline_access),
        ];
        let offered =
            self.metadata.scopes_supported.iter().flatten().filter(|scope| optional.contains(&(scope, true)));
        let mut scopes = Vec::from_iter(self.speaks_openid().then(|| Scope::new("openid".to_owned())));
        for name in settings.client_scopes.iter().chain(&settings.scopes).chain(offered) {
            let scope = Scope::new(name.clone());
            if !scopes.contains(&scope) {
                scopes.push(scope);
            }
        }
        scopes
    }
}

/// Whether the metadata has this list, and the list lacks `method`.
pub(super) fn is_unsupported(supported: &Option<Vec<String>>, method: &str) -> bool {
    supported.as_ref().is_some_and(|supported| !supported.iter().any(|listed| listed == method))
}

//! A client's request for a grant, and the person's answer to it.

use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use mullion::Address;
use mullion::access::Tenant;
use mullion::store::{Grant, GrantedClient};
use mullion_wire::client::is_loopback;
use url::Url;

use super::AuthorizationServer;
use super::authentication::Authentication;
use super::clients::{Client, is_document_url};
use super::error::OAuthError;
use super::parameters::Parameters;
use super::secrets::{GrantSecret, TokenState, random_hex};
use crate::access_token::Holder;
use crate::resource::ResourceMetadata;

const CODE_LIFETIME: SignedDuration = SignedDuration::from_mins(2);
/// A browser carries the request in a cookie while it is at an issuer.
const MAX_QUERY_BYTES: usize = 4096;

/// A valid request from a known client, to one of that client's redirect URIs.
#[derive(Debug, Clone)]
pub struct AuthorizationRequest {
    client: GrantedClient,
    redirect_url: Url,
    state: Option<String>,
    code_challenge: String,
    issuer: String,
    from: Address,
}

/// Why a request is not put to a person.
#[derive(Debug, thiserror::Error)]
#[error("{description}")]
#[non_exhaustive]
pub struct AuthorizationError {
    /// The status for a page that shows it.
    pub status: StatusCode,
    /// What is wrong.
    pub description: String,
    /// Where the client can be told, if the client and its redirect URI are known.
    pub return_url: Option<Url>,
}

impl AuthorizationError {
    /// Where the browser may go without a click. Anyone can register a site, so only to its own machine.
    pub fn redirect(&self) -> Option<&Url> {
        self.return_url.as_ref().filter(|url| is_loopback(url))
    }
}

impl From<OAuthError> for AuthorizationError {
    fn from(OAuthError { status, description, .. }: OAuthError) -> Self {
        let status = if status == StatusCode::UNAUTHORIZED { StatusCode::BAD_REQUEST } else { status };
        Self { status, description, return_url: None }
    }
}

impl AuthorizationRequest {
    /// What the client calls itself. Nothing proves it.
    pub fn client_name(&self) -> &str {
        &self.client.name
    }

    /// The host that publishes the client's metadata document, unless the client has registered itself.
    pub fn client_host(&self) -> Option<String> {
        Url::parse(&self.client.id)
            .ok()
            .filter(|_| is_document_url(&self.client.id))?
            .host_str()
            .map(str::to_owned)
    }

    /// Where the browser goes with the answer.
    pub fn redirect_url(&self) -> &Url {
        &self.redirect_url
    }

    /// Whether that is a program on the person's own machine.
    pub fn is_local(&self) -> bool {
        self.app_scheme().is_some() || is_loopback(&self.redirect_url)
    }

    /// The scheme of that URL, if it is an app's own.
    pub fn app_scheme(&self) -> Option<&str> {
        Some(self.redirect_url.scheme()).filter(|scheme| !["http", "https"].contains(scheme))
    }

    /// The URL that tells the client that it gets no grant, and why.
    pub fn denied(&self, why: &str) -> Url {
        self.error_url(&OAuthError::access_denied(why))
    }

    fn error_url(&self, error: &OAuthError) -> Url {
        self.answer(&[("error", error.code), ("error_description", &error.description)])
    }

    fn answer(&self, parameters: &[(&str, &str)]) -> Url {
        let mut url = self.redirect_url.clone();
        let state = self.state.as_ref().map(|state| ("state", state));
        url.query_pairs_mut().extend_pairs(parameters).extend_pairs(state).append_pair("iss", &self.issuer);
        url
    }

    fn refusal(&self, error: OAuthError) -> AuthorizationError {
        AuthorizationError { return_url: Some(self.error_url(&error)), ..error.into() }
    }
}

impl AuthorizationServer {
    /// Checks the query of a request to `/oauth/authorize`, which came `from` a browser.
    pub async fn request(
        &self,
        query: &str,
        from: Address,
    ) -> Result<AuthorizationRequest, AuthorizationError> {
        let issuers = self.issuers()?;
        if query.len() > MAX_QUERY_BYTES {
            return Err(
                OAuthError::invalid_request(format!("the request is over {MAX_QUERY_BYTES} bytes")).into()
            );
        }
        let parameters = Parameters::parse(query.as_bytes());
        let id = parameters.required("client_id")?;
        let client = match is_document_url(id) && issuers.fetches_client_documents {
            true => self.clients.documents.get(id, from).await?,
            false => Client::registered(self.store()?, id).await?,
        };
        let (redirect_uri, redirect_url) = client.redirect(parameters.optional("redirect_uri")?)?;
        let mut request = AuthorizationRequest {
            client: GrantedClient { id: id.to_owned(), name: client.name.clone(), redirect_uri },
            redirect_url,
            state: parameters.optional("state")?.map(str::to_owned),
            code_challenge: String::new(),
            issuer: issuers.resource.origin.clone(),
            from,
        };
        request.code_challenge =
            code_challenge(&parameters, &issuers.resource).map_err(|error| request.refusal(error))?;
        Ok(request)
    }

    /// Grants `request` in one of the person's tenants, by default the first. Gives the URL that hands the client its code.
    pub async fn allow(
        &self,
        request: &AuthorizationRequest,
        authentication: &Authentication,
        tenant: Option<Tenant>,
    ) -> Result<Url, AuthorizationError> {
        let code =
            self.grant(request, authentication, tenant).await.map_err(|error| request.refusal(error))?;
        Ok(request.answer(&[("code", &code.to_string())]))
    }

    async fn grant(
        &self,
        request: &AuthorizationRequest,
        authentication: &Authentication,
        tenant: Option<Tenant>,
    ) -> Result<GrantSecret, OAuthError> {
        let person = self.person(authentication).and_then(|person| match &tenant {
            Some(tenant) => person.in_tenant(tenant),
            None => Ok(person.caller),
        });
        let caller = person.map_err(|why| OAuthError::access_denied(why.to_string()))?;
        if self.endpoint.removed_at(&caller).is_some_and(|removed| removed >= authentication.time) {
            return Err(OAuthError::access_denied("the user was removed after signing in"));
        }
        let code = GrantSecret::new(&random_hex::<8>()?)?;
        let mut grant = Grant::new(
            code.grant.clone(),
            caller.principal().clone(),
            caller.tenant_id().clone(),
            Timestamp::now() + CODE_LIFETIME,
        );
        grant.name = caller.name().map(str::to_owned);
        grant.client = Some(request.client.clone());
        if let Holder::Key { sha256, .. } = authentication.holder {
            grant.key = Some(sha256);
        }
        let state = TokenState {
            code: code.digest(),
            code_challenge: request.code_challenge.clone(),
            refresh: None,
            authentication: code.seal(authentication)?,
        };
        state.write_to(&mut grant)?;
        self.endpoint
            .add_grant(&caller.with_grant(&code.grant).with_address(request.from), grant)
            .await
            .map_err(OAuthError::failed)?;
        Ok(code)
    }
}

/// Checks the rest of a request whose client is known.
fn code_challenge(parameters: &Parameters, resource: &ResourceMetadata) -> Result<String, OAuthError> {
    if parameters.required("response_type")? != "code" {
        return Err(OAuthError::new("unsupported_response_type", "the response_type must be code"));
    }
    parameters.check_resource(resource)?;
    let is_digest = |text: &&str| {
        text.len() == 43 && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    match (
        parameters.optional("code_challenge")?.filter(is_digest),
        parameters.optional("code_challenge_method")?,
    ) {
        (Some(challenge), Some("S256")) => Ok(challenge.to_owned()),
        _ => Err(OAuthError::invalid_request(
            "PKCE is required: send a code_challenge, with the code_challenge_method S256",
        )),
    }
}

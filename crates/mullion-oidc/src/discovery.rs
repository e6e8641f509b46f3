//! Finding an issuer's endpoints, by RFC 8414 and OpenID Connect Discovery.

use serde::Deserialize;
use url::Url;

use crate::{IssuerSettings, fetch, urls};

/// What Mullion reads of an issuer's metadata.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Metadata {
    issuer: String,
    pub jwks_uri: Option<Url>,
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Option<Url>,
    pub userinfo_endpoint: Option<Url>,
    pub scopes_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub prompt_values_supported: Option<Vec<String>>,
    /// Only Microsoft Entra ID has it.
    pub cloud_instance_name: Option<String>,
    #[serde(default)]
    pub authorization_response_iss_parameter_supported: bool,
}

/// The first usable document of the issuer that is written `name` and parses as `url`.
pub(crate) async fn discover(name: &str, url: &Url) -> Result<Metadata, String> {
    let mut errors = Vec::new();
    for location in metadata_urls(url) {
        // The other locations are on the same host, so they would be no easier to reach.
        let response = fetch::get(&location).await.map_err(|why| format!("{location}: {why}"))?;
        match fetch::json(&response).and_then(|metadata: Metadata| metadata.checked(name, url)) {
            Ok(metadata) => return Ok(metadata),
            Err(why) => errors.push(format!("{location}: {why}")),
        }
    }
    Err(errors.join("; "))
}

/// Where the issuer's OpenID document says that its userinfo endpoint is. Its OAuth document often does not say.
pub(crate) async fn userinfo_endpoint(name: &str) -> Result<Option<Url>, String> {
    let url = urls::parse_issuer(name)?;
    let Some(location) = metadata_urls(&url).pop() else { return Ok(None) };
    let response = fetch::get(&location).await.map_err(|why| format!("{location}: {why}"))?;
    if response.status() == reqwest::StatusCode::NOT_FOUND {
        return Ok(None);
    }
    let metadata = fetch::json(&response).and_then(|metadata: Metadata| metadata.checked(name, &url));
    Ok(metadata.map_err(|why| format!("{location}: {why}"))?.userinfo_endpoint)
}

/// Where the metadata may be, in the order that MCP prescribes.
fn metadata_urls(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    let paths = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    let mut urls = Vec::from(paths.map(|path| {
        let mut url = issuer.clone();
        url.set_path(&path);
        url
    }));
    urls.dedup();
    urls
}

impl Metadata {
    /// What the settings say in place of a document, for a provider that has none.
    pub fn configured(settings: &IssuerSettings) -> Option<Self> {
        Some(Self {
            authorization_endpoint: Some(settings.authorization_endpoint.clone()?),
            token_endpoint: settings.token_endpoint.clone(),
            userinfo_endpoint: settings.userinfo_endpoint.clone(),
            token_endpoint_auth_methods_supported: Some(vec!["client_secret_post".to_owned()]),
            ..Self::default()
        })
    }

    fn checked(self, name: &str, url: &Url) -> Result<Self, String> {
        if self.issuer != name {
            return Err(format!("it names the issuer {:?}, and `url` must be exactly that", self.issuer));
        }
        if self.jwks_uri.is_none() {
            return Err("it has no `jwks_uri`".to_owned());
        }
        let referred =
            [&self.jwks_uri, &self.authorization_endpoint, &self.token_endpoint, &self.userinfo_endpoint];
        if let Some(exposed) = referred.into_iter().flatten().find(|referred| !urls::may_refer(url, referred))
        {
            return Err(format!("it refers to {exposed}, which is not a public https URL"));
        }
        Ok(self)
    }
}

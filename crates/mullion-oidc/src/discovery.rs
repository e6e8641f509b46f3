//! Finding an issuer's endpoints, by RFC 8414 and OpenID Connect Discovery.

use serde::Deserialize;
use url::Url;

use crate::{address, fetch};

/// What Mullion reads of an issuer's metadata.
#[derive(Debug, Deserialize)]
pub(crate) struct Metadata {
    issuer: String,
    pub jwks_uri: Url,
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Option<Url>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    #[serde(default)]
    pub authorization_response_iss_parameter_supported: bool,
}

/// The first usable document of the issuer that is written `name` and parses as `url`.
pub(crate) async fn discover(name: &str, url: &Url) -> Result<Metadata, String> {
    let mut faults = Vec::new();
    for place in places(url) {
        // The other places are on the same host, so they would be no easier to reach.
        let answer = fetch::get(&place).await.map_err(|why| format!("{place}: {why}"))?;
        match answer.document().and_then(|metadata: Metadata| metadata.checked(name, url)) {
            Ok(metadata) => return Ok(metadata),
            Err(why) => faults.push(format!("{place}: {why}")),
        }
    }
    Err(faults.join("; "))
}

/// Where the metadata may be, in the order that MCP prescribes.
fn places(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    let paths = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    let mut places = Vec::from(paths.map(|path| {
        let mut place = issuer.clone();
        place.set_path(&path);
        place
    }));
    places.dedup();
    places
}

impl Metadata {
    fn checked(self, name: &str, url: &Url) -> Result<Self, String> {
        if self.issuer != name {
            return Err(format!("it names the issuer {:?}, and `url` must be exactly that", self.issuer));
        }
        let referred =
            [Some(&self.jwks_uri), self.authorization_endpoint.as_ref(), self.token_endpoint.as_ref()];
        if let Some(exposed) =
            referred.into_iter().flatten().find(|referred| !address::may_refer(url, referred))
        {
            return Err(format!("it refers to {exposed}, which is not a public https URL"));
        }
        Ok(self)
    }
}

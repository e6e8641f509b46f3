//! Asking an issuer whom an access token of its own is for.

use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, HeaderValue, LINK};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::client::Client;
use super::error::SignInError;
use crate::admission::ORGANIZATIONS;
use crate::claims::Claims;
use crate::{discovery, fetch};

const MAX_PAGES: usize = 10;

#[derive(Deserialize)]
#[serde(untagged)]
enum Organization {
    Name(String),
    Account {
        #[serde(alias = "username")]
        login: String,
    },
}

impl Client<'_> {
    /// `None` if the issuer has no userinfo endpoint.
    pub async fn userinfo(&self, token: &str) -> Result<Option<Claims>, SignInError> {
        let settings = &self.issuer.settings;
        let endpoint = match &self.metadata.userinfo_endpoint {
            None => {
                discovery::userinfo_endpoint(&settings.url).await.map_err(|why| self.unavailable(&why))?
            }
            known => known.clone(),
        };
        let Some(endpoint) = endpoint else { return Ok(None) };
        let (Claims(mut claims), _) = self.get(&endpoint, token).await?;
        if let Some(id) = claims.get("id").filter(|_| !self.speaks_openid()) {
            let id = id.as_str().map(str::to_owned).or_else(|| id.as_number().map(ToString::to_string));
            claims.entry("sub").or_insert(id.into());
            // A code host adds a dozen links, which every token would carry.
            claims.retain(|name, _| !name.ends_with("_url"));
        }
        if let Some(endpoint) = &settings.organizations_endpoint {
            claims.insert(ORGANIZATIONS.to_owned(), self.organizations(endpoint, token).await?.into());
        }
        Ok(Some(Claims(claims)))
    }

    /// All of them or none, since a missing one could escape a deny.
    async fn organizations(&self, first: &Url, token: &str) -> Result<Vec<String>, SignInError> {
        let (mut names, mut url) = (Vec::new(), first.clone());
        for _ in 0..MAX_PAGES {
            let (page, next): (Vec<Organization>, _) = self.get(&url, token).await?;
            names.extend(
                page.into_iter().map(|(Organization::Name(login) | Organization::Account { login })| login),
            );
            let Some(next) = next else { return Ok(names) };
            let next = url.join(&next).ok().filter(|next| next.origin() == first.origin());
            url =
                next.ok_or_else(|| self.unavailable("its list of organizations goes on at another origin"))?;
        }
        Err(self.unavailable(&format!("its list of organizations has over {MAX_PAGES} pages")))
    }

    /// The document, and the link to its next page.
    async fn get<T: DeserializeOwned>(
        &self,
        url: &Url,
        token: &str,
    ) -> Result<(T, Option<String>), SignInError> {
        let failed = |why: String| self.unavailable(&format!("{url}: {why}"));
        let mut request = fetch::json_request(url);
        let bearer =
            HeaderValue::try_from(format!("Bearer {token}")).map_err(|error| failed(error.to_string()))?;
        request.headers_mut().insert(AUTHORIZATION, bearer);
        let response = fetch::send(request).await.map_err(failed)?;
        // A code host answers 403 when it limits the rate, too.
        let is_forbidden = response.status() == StatusCode::FORBIDDEN && self.speaks_openid();
        if response.status() == StatusCode::UNAUTHORIZED || is_forbidden {
            return Err(SignInError::refused("it does not accept its own access token"));
        }
        let links = response.headers().get_all(LINK).iter().filter_map(|links| links.to_str().ok());
        let next = links.flat_map(|links| links.split('<')).find_map(|link| {
            let (target, parameters) = link.split_once('>')?;
            parameters.replace('"', "").contains("rel=next").then(|| target.to_owned())
        });
        Ok((fetch::json(&response).map_err(failed)?, next))
    }
}

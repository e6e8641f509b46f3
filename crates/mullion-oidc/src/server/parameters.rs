//! The parameters of a query or a form, read as RFC 6749 asks: an empty one is absent, and none comes twice.

use url::{Url, form_urlencoded};

use super::error::OAuthError;
use crate::resource::ResourceMetadata;

pub(crate) struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(
            form_urlencoded::parse(encoded)
                .filter(|(_, value)| !value.is_empty())
                .map(|(name, value)| (name.into_owned(), value.into_owned()))
                .collect(),
        )
    }

    pub fn optional(&self, name: &str) -> Result<Option<&str>, OAuthError> {
        let mut values = self.all(name);
        match (values.next(), values.next()) {
            (first, None) => Ok(first),
            _ => Err(OAuthError::invalid_request(format!("the parameter {name} is given twice"))),
        }
    }

    pub fn required(&self, name: &str) -> Result<&str, OAuthError> {
        self.optional(name)?
            .ok_or_else(|| OAuthError::invalid_request(format!("the parameter {name} is missing")))
    }

    /// Refuses a token for anything but the endpoint (RFC 8707). A URL's query only chooses a view of it.
    pub fn check_resource(&self, own: &ResourceMetadata) -> Result<(), OAuthError> {
        let is_own = |url: Url| {
            let own = own.at_host(url.authority());
            let named = format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
            url.fragment().is_none() && (named == own.resource || named == own.origin)
        };
        match self.all("resource").all(|resource| Url::parse(resource).is_ok_and(is_own)) {
            true => Ok(()),
            false => Err(OAuthError::new(
                "invalid_target",
                format!("this server gives out tokens for {} alone", own.resource),
            )),
        }
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

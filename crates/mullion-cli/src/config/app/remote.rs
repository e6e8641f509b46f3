//! The keys of an app that is reached over HTTP.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::credentials::OAuthConfig;
use crate::config::values::{HttpUrl, Scalar};
use crate::source::{KeyPath, Problem};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub(crate) struct RemoteConfig {
    /// The server to connect to.
    pub url: HttpUrl,
    /// Sent with each request to it.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Scalar>")]
    pub headers: IndexMap<String, Scalar>,
    /// Has each user or tenant log in to the server. `mullion login` needs no table.
    pub oauth: Option<OAuthConfig>,
    /// "sse" for a server that speaks only the old HTTP+SSE.
    pub transport: Option<Transport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Transport {
    Http,
    Sse,
}

impl RemoteConfig {
    /// A server at `url`, with every other key left out.
    pub fn new(url: HttpUrl) -> Self {
        Self { url, headers: IndexMap::new(), oauth: None, transport: None }
    }

    /// Whether the URL or a header already signs in to the server.
    pub fn has_credential(&self) -> bool {
        !self.url.0.username().is_empty()
            || self.url.0.password().is_some()
            || self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"))
    }

    pub fn problems(&self, at: &KeyPath) -> Vec<Problem> {
        let problems = self.headers.iter().filter_map(|(name, value)| {
            Some(Problem::at_key(&at.join("headers").join(name), header_error(name, value.0.expose())?))
        });
        problems.collect()
    }
}

/// Why this cannot be sent as a header.
pub(crate) fn header_error(name: &str, value: &str) -> Option<&'static str> {
    if http::HeaderName::try_from(name).is_err() {
        Some("this is not a header's name")
    } else {
        http::HeaderValue::try_from(value)
            .err()
            .map(|_| "this header's value holds a line break or control character")
    }
}

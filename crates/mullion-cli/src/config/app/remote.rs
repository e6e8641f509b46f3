//! The keys of an app that is reached over HTTP.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::openapi::OpenApiConfig;
use crate::config::credentials::OAuthConfig;
use crate::config::values::{HttpUrl, Scalar, Secret};
use crate::source::{KeyPath, Problem};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub(crate) struct RemoteConfig {
    /// The server to connect to.
    pub url: HttpUrl,
    /// Sent with each request to it, unless the value is empty.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Scalar>")]
    pub headers: IndexMap<String, Scalar>,
    /// A shell command that prints more headers as a JSON object. It runs for each connection, and after a 401.
    pub headers_command: Option<Secret>,
    /// Where that command runs.
    #[serde(skip)]
    pub headers_command_folder: PathBuf,
    /// For a server of a client's list, its name there.
    #[serde(skip)]
    pub name_in_list: Option<String>,
    /// Has each user or tenant log in to the server. `mullion login` needs no table.
    pub oauth: Option<Box<OAuthConfig>>,
    /// Tells the server who calls, by a JWT in the header Mullion-Identity.
    #[serde(default)]
    pub forward_identity: bool,
    /// "sse" for a server that speaks only the old HTTP+SSE.
    pub transport: Option<Transport>,
    /// Set if it is a REST API.
    #[serde(skip)]
    pub openapi: Option<Box<OpenApiConfig>>,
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
        Self {
            url,
            headers: IndexMap::new(),
            headers_command: None,
            headers_command_folder: PathBuf::new(),
            name_in_list: None,
            oauth: None,
            forward_identity: false,
            transport: None,
            openapi: None,
        }
    }

    pub fn sent_headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.headers.iter().map(|(name, value)| (name.as_str(), value.0.expose()));
        all.filter(|(_, value)| !value.is_empty())
    }

    /// Whether the URL or a header already signs in to the server.
    pub fn has_credential(&self) -> bool {
        !self.url.0.username().is_empty()
            || self.url.0.password().is_some()
            || self.headers_command.is_some()
            || self.forward_identity
            || self.sent_headers().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
    }

    pub fn problems(&self, at: &KeyPath) -> Vec<Problem> {
        let problems = self.headers.iter().filter_map(|(name, value)| {
            Some(Problem::at_key(&at.join("headers").join(name), header_error(name, value.0.expose())?))
        });
        let mut problems: Vec<_> = problems.collect();
        if self.headers_command.is_some() && self.oauth.is_some() {
            problems
                .push(Problem::at_key(&at.join("oauth"), "`oauth` and `headers_command` cannot both be set"));
        }
        if self.oauth.as_ref().is_some_and(|oauth| oauth.per.is_some_and(|per| per != oauth.per())) {
            let why = "client credentials are one for the app, and an exchanged token is each user's own";
            problems.push(Problem::at_key(&at.join("oauth").join("per"), why).help("leave `per` out"));
        }
        problems
    }
}

/// Why this cannot be sent as a header.
pub(crate) fn header_error(name: &str, value: &str) -> Option<&'static str> {
    if http::HeaderName::try_from(name).is_err() {
        Some("this is not a header's name")
    } else {
        http::HeaderValue::try_from(value).err().map(
            |_| "this header's value holds a line break, or another character that is not printable ASCII",
        )
    }
}

//! The keys of an app that is a REST API, besides those of any app with a `url`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use mullion_openapi::{OpenApi, Outline, Selection, Source};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{RemoteConfig, UpstreamConfig};
use crate::config::table::TableReader;
use crate::config::values::{HttpUrl, Scalar, Secret, TimeSpan};
use crate::source::{KeyPath, Problem};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub(crate) struct OpenApiConfig {
    /// The file or URL of a REST API's OpenAPI document. `url` is then the API's base, and may be left out.
    pub openapi: Secret,
    /// Sent in the query of each request to that API, unless the value is empty.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Scalar>")]
    pub query: IndexMap<String, Scalar>,
    /// If set, only the operations with one of these tags are served.
    pub enabled_tags: Option<Vec<String>>,
    /// The operations with one of these tags are served to nobody.
    #[serde(default)]
    pub disabled_tags: Vec<String>,
    /// If set, only the operations with one of these methods are served.
    pub methods: Option<Vec<HttpMethod>>,
    /// Lists the schemas of replies. A client then refuses a reply that breaks its schema.
    #[serde(default)]
    pub output_schemas: bool,
    /// How often a document at a URL is fetched. The default is 30 seconds.
    pub refresh: Option<TimeSpan>,
    /// Whether requests go to the document's first server, for want of a `url`.
    #[serde(skip)]
    pub uses_document_server: bool,
    /// What a file's name is relative to.
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum HttpMethod {
    #[serde(alias = "get")]
    Get,
    #[serde(alias = "head")]
    Head,
    #[serde(alias = "post")]
    Post,
    #[serde(alias = "put")]
    Put,
    #[serde(alias = "patch")]
    Patch,
    #[serde(alias = "delete")]
    Delete,
    #[serde(alias = "options")]
    Options,
    #[serde(alias = "trace")]
    Trace,
}

impl From<&HttpMethod> for http::Method {
    fn from(method: &HttpMethod) -> Self {
        match method {
            HttpMethod::Get => Self::GET,
            HttpMethod::Head => Self::HEAD,
            HttpMethod::Post => Self::POST,
            HttpMethod::Put => Self::PUT,
            HttpMethod::Patch => Self::PATCH,
            HttpMethod::Delete => Self::DELETE,
            HttpMethod::Options => Self::OPTIONS,
            HttpMethod::Trace => Self::TRACE,
        }
    }
}

/// The URL that `text` is, or else the file that it names from `folder`.
pub(crate) fn document_source(text: &str, folder: &Path) -> Source {
    text.parse().map_or_else(|_| Source::File(folder.join(text)), |HttpUrl(url)| Source::Url(url))
}

impl OpenApiConfig {
    pub fn source(&self) -> Source {
        document_source(self.openapi.expose(), &self.folder)
    }

    pub fn selection(&self) -> Selection {
        let mut selection = Selection::default();
        selection.enabled_tags.clone_from(&self.enabled_tags);
        selection.disabled_tags.clone_from(&self.disabled_tags);
        selection.methods = self.methods.as_ref().map(|methods| methods.iter().map(Into::into).collect());
        selection
    }

    pub fn sent_query(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.query.iter().map(|(name, value)| (name.as_str(), value.0.expose()));
        all.filter(|(_, value)| !value.is_empty())
    }
}

impl RemoteConfig {
    /// Takes the keys of a REST API from `table`.
    pub(super) fn read_rest(table: &mut TableReader<'_>) -> Result<Self, Problem> {
        let openapi = OpenApiConfig { uses_document_server: !table.has("url"), ..table.take()? };
        table.set_default("url", OpenApi::NO_URL);
        Ok(Self { openapi: Some(Box::new(openapi)), ..table.take()? })
    }

    /// Finds a REST API's document from `folder`. With no `url`, it also settles where credentials may go: to the
    /// origin of a document that is fetched, or to a file's first server. That file is then a part of the
    /// config, and `include` is told of it.
    pub fn resolve_document(
        &mut self,
        folder: &Path,
        keys: &UpstreamConfig,
        include: impl FnOnce(&Path),
    ) -> Result<(), String> {
        let is_bare = *self == Self { openapi: self.openapi.clone(), ..Self::new(self.url.clone()) };
        let Some(openapi) = &mut self.openapi else { return Ok(()) };
        folder.clone_into(&mut openapi.folder);
        let has_credentials = !is_bare || !keys.secrets.is_empty() || !openapi.query.is_empty();
        match openapi.source() {
            Source::Url(url) if openapi.uses_document_server => {
                self.url = HttpUrl(Url::join(&url, "/").map_err(|error| error.to_string())?);
            }
            Source::File(path) if openapi.uses_document_server && has_credentials => {
                include(&path);
                let outline =
                    Outline::read_file(&path).map_err(|why| format!("this cannot be used: {why}"))?;
                self.url =
                    HttpUrl(outline.server_url.ok_or("this names no whole URL as its server, so set `url`")?);
                openapi.uses_document_server = false;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn rest_problems(&self, at: &KeyPath, keys: &UpstreamConfig) -> Vec<Problem> {
        let Some(openapi) = &self.openapi else {
            let in_query = keys.secrets.iter().filter(|(_, secret)| secret.query.is_some());
            let why = "`query` is for an app with `openapi`";
            return in_query.map(|(name, _)| Problem::at_key(&at.join("secrets").join(name), why)).collect();
        };
        let faults = [
            ("transport", self.transport.is_some(), "is for an MCP server, and not for a REST API"),
            ("relay_roots", keys.relay_roots, "is for an MCP server, and not for a REST API"),
            ("refresh", openapi.refresh.is_some_and(|time| time.0.is_zero()), "must be above zero"),
        ];
        let faults = faults.into_iter().filter(|(_, is_at_fault, _)| *is_at_fault);
        faults.map(|(key, _, why)| Problem::at_key(&at.join(key), format!("`{key}` {why}"))).collect()
    }
}

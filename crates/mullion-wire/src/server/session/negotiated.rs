//! The revision and capabilities that `initialize` settles.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::json::members::Members;
use crate::protocol::capabilities::apps_extensions;
use crate::protocol::client_name;
use crate::server::sealed::sealer::{Purpose, Sealer};
use crate::{Capabilities, Object, Revision, RpcError, to_json};

/// Capabilities travel in a header, which proxies keep short.
const SEALED_CAPABILITY_BYTES: usize = 1024;

#[derive(Debug, Clone)]
pub(crate) struct Negotiated {
    pub revision: Revision,
    pub capabilities: Capabilities,
    pub client_name: Option<Arc<str>>,
}

/// The revision, the capabilities and the client's name. An id from before an upgrade may lack the last.
#[derive(serde::Deserialize)]
pub(crate) struct SealedSession(String, Object, #[serde(default)] Option<String>);

impl Negotiated {
    pub const NEWEST: Revision = Revision::V2025_11_25;

    /// What is assumed of a client that declared nothing.
    pub fn assumed(revision: Revision) -> Self {
        Self { revision, capabilities: Capabilities::default(), client_name: None }
    }

    pub fn negotiate(params: &Members<'_>) -> Result<Self, RpcError> {
        let asked: String = params
            .read("protocolVersion")
            .ok_or_else(|| RpcError::invalid_params("protocolVersion must be a string"))?;
        Ok(Self {
            revision: Revision::parse(&asked).filter(|asked| asked.has_handshake()).unwrap_or(Self::NEWEST),
            capabilities: Capabilities::new(params.read("capabilities").unwrap_or_default()),
            client_name: params.get("clientInfo").and_then(client_name::of),
        })
    }

    /// What [`seal`](Self::seal) put into a session id.
    pub fn from_sealed(SealedSession(revision, capabilities, client_name): SealedSession) -> Option<Self> {
        Some(Self {
            revision: Revision::parse(&revision)?,
            capabilities: Capabilities::new(capabilities),
            client_name: client_name.map(Arc::from),
        })
    }

    /// A new session id.
    pub fn seal(&self, sealer: &Sealer, identity: &str) -> Result<String, RpcError> {
        let mut capabilities = to_json(self.capabilities.declared());
        if capabilities.get().len() > SEALED_CAPABILITY_BYTES {
            capabilities = to_json(&self.essential_capabilities());
        }
        sealer.seal(
            Purpose::Session,
            identity,
            &(self.revision.as_str(), capabilities, self.client_name.as_deref()),
        )
    }

    /// The capabilities that decide which questions the client may be asked, and what it is shown.
    fn essential_capabilities(&self) -> Map<String, Value> {
        let features = |name| {
            let declared = ["form", "url", "tools", "context"].into_iter();
            let declared = declared.filter(|feature| self.capabilities.has_feature(name, feature));
            declared.map(|feature| (feature, json!({}))).collect()
        };
        let names =
            ["elicitation", "sampling", "roots"].into_iter().filter(|name| self.capabilities.has(name));
        let apps =
            self.capabilities.has_apps_extension().then(|| ("extensions".to_owned(), apps_extensions()));
        names.map(|name| (name.to_owned(), features(name))).chain(apps).collect()
    }
}

//! What an upstream's challenge asks of a login.

use mullion_wire::client::Challenge;
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Requirements {
    pub resource_metadata: Option<Url>,
    pub scopes: Vec<String>,
}

impl Requirements {
    /// `None` if the challenge says nothing that a login can use.
    pub fn of(challenge: &Challenge, upstream: &Url) -> Option<Self> {
        let resource_metadata = challenge.resource_metadata.as_ref().and_then(|url| upstream.join(url).ok());
        let scopes = challenge.scope.iter().flat_map(|it| it.split_whitespace()).map(str::to_owned).collect();
        Some(Self { resource_metadata, scopes }).filter(|it| *it != Self::default())
    }
}

//! The provider of an app that is a REST API.

use std::sync::Arc;

use mullion::provider::Provider;
use mullion_openapi::OpenApi;
use mullion_upstream::Upstream;

use crate::config::{AppConfig, Config};

/// `upstream` itself or, if the app has `openapi`, the API at its URL.
pub(super) fn provider(app: &AppConfig, config: &Config, mut upstream: Upstream) -> Arc<dyn Provider> {
    let Some(keys) = app.remote().and_then(|remote| remote.openapi.as_deref()) else {
        return Arc::new(upstream);
    };
    for (name, value) in keys.sent_query() {
        upstream = upstream.query(name, value);
    }
    let filled_in = config.filled_in.iter().map(|secret| secret.expose());
    let values = || keys.sent_query().map(|(_, value)| value).chain([keys.openapi.expose()]);
    upstream = upstream.secrets(filled_in.filter(|secret| values().any(|value| value.contains(secret))));
    let api = OpenApi::new(keys.source(), upstream)
        .document_server(keys.uses_document_server)
        .output_schemas(keys.output_schemas)
        .select(keys.selection());
    Arc::new(match keys.refresh {
        Some(interval) => api.refresh_every(interval.into()),
        None => api,
    })
}

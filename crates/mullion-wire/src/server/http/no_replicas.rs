//! Without an HTTP client, every request is served where it arrives.

use axum::response::Response;
use bytes::Bytes;
use http::request::Parts;

use super::admission::HttpOptions;
use crate::RpcError;
use crate::server::task_scope::TaskScope;

pub(crate) struct Replicas {}

impl Replicas {
    pub fn new(_: &HttpOptions) -> Self {
        Self {}
    }

    pub fn may_forward(_: &Parts) -> bool {
        false
    }

    pub async fn forward(
        &self,
        _: &str,
        _: &Parts,
        _: Bytes,
        _: &TaskScope,
    ) -> Result<Option<Response>, RpcError> {
        Ok(None)
    }
}

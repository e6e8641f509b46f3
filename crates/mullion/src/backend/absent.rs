//! The backend of a build that has no store.

use std::time::SystemTime;

use mullion_access::Slug;
use mullion_wire::ServerOptions;

use crate::caller::Caller;

pub(crate) type StoreError = std::convert::Infallible;

#[derive(Clone, Default)]
pub(crate) struct Backend {}

impl Backend {
    pub async fn with_secret(&self, options: ServerOptions) -> Result<ServerOptions, StoreError> {
        Ok(options)
    }

    pub fn workflow(&self, _: &Caller, _: &Slug, _: &str) -> Option<StoredWorkflow> {
        None
    }

    pub async fn spend(&self, _: &str, _: SystemTime) -> Option<Result<bool, StoreError>> {
        None
    }

    pub async fn is_spent(&self, _: &str) -> Result<bool, StoreError> {
        Ok(false)
    }
}

pub(crate) enum StoredWorkflow {}

impl StoredWorkflow {
    pub async fn get(&self) -> Result<Option<String>, StoreError> {
        match *self {}
    }

    pub async fn compare_and_swap(&self, _: Option<&str>, _: Option<&str>) -> Result<bool, StoreError> {
        match *self {}
    }
}

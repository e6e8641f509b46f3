//! The backend of a build with the feature `store`.

use std::time::SystemTime;

use mullion_access::Slug;
use mullion_store::{Store, Workflow};
use mullion_wire::ServerOptions;
use secrecy::ExposeSecret;

use crate::caller::Caller;

pub(crate) type StoreError = mullion_store::Error;

/// The endpoint's store, if it was given one.
#[derive(Clone, Default)]
pub(crate) struct Backend(pub Option<Store>);

impl Backend {
    /// Gives `options` the store's own secret, if they have none and it has one.
    pub async fn with_secret(&self, mut options: ServerOptions) -> Result<ServerOptions, StoreError> {
        let Some(store) = self.0.as_ref().filter(|_| options.secret.is_none()) else { return Ok(options) };
        match store.server_secret().await {
            Ok(secret) => options.secret = Some(secret.expose_secret().into()),
            Err(StoreError::SecretRequired) => {
                tracing::debug!("with no secret, sessions are valid in this process only")
            }
            Err(error) => return Err(error),
        }
        Ok(options)
    }

    /// The caller's state in a workflow, if there is a store to keep it.
    pub fn workflow<'a>(&'a self, caller: &'a Caller, app: &'a Slug, name: &'a str) -> Option<Workflow<'a>> {
        Some(self.0.as_ref()?.workflow(caller.tenant_id(), caller.principal(), app, name))
    }

    /// Uses up a single-use id, and says whether this was its first use. `None` if there is no store.
    pub async fn spend(&self, id: &str, expires: SystemTime) -> Option<Result<bool, StoreError>> {
        Some(self.0.as_ref()?.spend(id, expires.try_into().unwrap_or(jiff::Timestamp::MAX)).await)
    }

    /// Whether any replica has used up `id`.
    pub async fn is_spent(&self, id: &str) -> Result<bool, StoreError> {
        match &self.0 {
            Some(store) => store.is_spent(id).await,
            None => Ok(false),
        }
    }
}

//! Users, as a host declares them.

use std::fmt;

use mullion_access::{Principal, Tenant};
use sha2::{Digest, Sha256};

/// A user who signs in with a key.
#[derive(Clone)]
#[must_use]
pub struct User {
    pub(crate) id: Principal,
    pub(crate) key_sha256: Option<[u8; 32]>,
    pub(crate) tenant: Tenant,
    pub(crate) other_tenants: Vec<Tenant>,
}

impl User {
    /// A user in the tenant `default`, with no key.
    pub fn new(id: Principal) -> Self {
        Self { id, key_sha256: None, tenant: Tenant::default(), other_tenants: Vec::new() }
    }

    /// Sets the key that the user sends as a bearer token. Only its hash is kept.
    pub fn key(self, key: &str) -> Self {
        self.key_sha256(Sha256::digest(key).into())
    }

    /// Sets the key by its SHA-256.
    pub fn key_sha256(mut self, digest: [u8; 32]) -> Self {
        self.key_sha256 = Some(digest);
        self
    }

    /// Sets the tenant that the user acts in.
    pub fn tenant(mut self, tenant: Tenant) -> Self {
        self.tenant = tenant;
        self
    }

    /// Adds tenants that the user may choose with the `Mullion-Tenant` header.
    pub fn may_choose(mut self, tenants: impl IntoIterator<Item = Tenant>) -> Self {
        self.other_tenants.extend(tenants);
        self
    }
}

/// The digest is left out, since a weak key could be guessed from it.
impl fmt::Debug for User {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("User")
            .field("id", &self.id)
            .field("tenant", &self.tenant)
            .field("other_tenants", &self.other_tenants)
            .finish_non_exhaustive()
    }
}

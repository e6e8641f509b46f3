//! Seals a value so that a client can neither read it, change it, nor hand it to another caller.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{RpcError, Seal};

/// The URL of the replica that holds what a sealed value names.
pub(crate) type ReplicaUrl = String;

/// What a sealed value is for. It opens for that purpose alone.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Session,
    Question,
    Task,
    /// Resuming the request that has this digest.
    State([u8; 32]),
}

pub(crate) struct Sealer {
    seal: Seal,
    replica: Option<ReplicaUrl>,
}

pub(crate) struct Unsealed<T> {
    pub value: T,
    /// The replica that sealed it, unless that is this one.
    pub other_replica: Option<ReplicaUrl>,
}

impl Sealer {
    pub fn new(secret: Option<&[u8]>, replica: Option<ReplicaUrl>) -> Self {
        Self { seal: Seal::new("mullion wire", secret), replica }
    }

    /// A token that is safe in a header, and different each time.
    pub fn seal(&self, purpose: Purpose, identity: &str, value: &impl Serialize) -> Result<String, RpcError> {
        let token = self.seal.close(&binding(purpose, identity), &(&self.replica, value));
        token.ok_or_else(|| RpcError::internal("Sealing failed"))
    }

    pub fn open<T: DeserializeOwned>(
        &self,
        purpose: Purpose,
        identity: &str,
        token: &str,
    ) -> Option<Unsealed<T>> {
        let (replica, value): (Option<ReplicaUrl>, T) = self.seal.open(&binding(purpose, identity), token)?;
        Some(Unsealed {
            value,
            other_replica: replica.filter(|replica| Some(replica) != self.replica.as_ref()),
        })
    }
}

/// The tag fixes the length of all that precedes the identity, so two different bindings are never equal.
fn binding(purpose: Purpose, identity: &str) -> Vec<u8> {
    let (tag, request): (u8, &[u8]) = match &purpose {
        Purpose::Session => (0, &[]),
        Purpose::Question => (1, &[]),
        Purpose::Task => (2, &[]),
        Purpose::State(request) => (3, request),
    };
    [&[tag], request, identity.as_bytes()].concat()
}

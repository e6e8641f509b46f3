//! Values that a client carries for us, and can neither read, change nor hand to another caller.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{RpcError, Seal};

/// The URL of the replica that holds what a sealed value names.
pub(super) type Home = String;

/// What a sealed value is for. It opens for that purpose alone.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Session,
    Question,
    Task,
    /// Resuming the request that has this digest.
    State([u8; 32]),
}

pub(super) struct Sealer {
    seal: Seal,
    home: Option<Home>,
}

pub(super) struct Opened<T> {
    pub value: T,
    /// The replica that sealed it, unless that is this one.
    pub elsewhere: Option<Home>,
}

impl Sealer {
    pub fn new(secret: Option<&[u8]>, home: Option<Home>) -> Self {
        Self { seal: Seal::new("mullion wire", secret), home }
    }

    /// A token that is safe in a header, and different each time.
    pub fn seal(&self, purpose: Purpose, identity: &str, value: &impl Serialize) -> Result<String, RpcError> {
        let token = self.seal.close(&binding(purpose, identity), &(&self.home, value));
        token.ok_or_else(|| RpcError::internal("Sealing failed"))
    }

    pub fn open<T: DeserializeOwned>(
        &self,
        purpose: Purpose,
        identity: &str,
        token: &str,
    ) -> Option<Opened<T>> {
        let (home, value): (Option<Home>, T) = self.seal.open(&binding(purpose, identity), token)?;
        Some(Opened { value, elsewhere: home.filter(|home| Some(home) != self.home.as_ref()) })
    }
}

/// The tag fixes the length of all that precedes the identity, so no two bindings read alike.
fn binding(purpose: Purpose, identity: &str) -> Vec<u8> {
    let (tag, request): (u8, &[u8]) = match &purpose {
        Purpose::Session => (0, &[]),
        Purpose::Question => (1, &[]),
        Purpose::Task => (2, &[]),
        Purpose::State(request) => (3, request),
    };
    [&[tag], request, identity.as_bytes()].concat()
}

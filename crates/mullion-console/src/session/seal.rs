//! Encrypting the values that a browser carries, each with its expiry.

use jiff::Timestamp;
use mullion_wire::Seal;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Error;

/// A value that can be sealed. It opens for its own purpose alone.
pub(super) trait Sealed: Serialize + DeserializeOwned {
    const PURPOSE: &[u8];
}

pub(super) struct Sealer(Seal);

impl Sealer {
    pub fn new(secret: Option<&[u8]>) -> Self {
        Self(Seal::new("mullion console", secret))
    }

    pub fn seal<T: Sealed>(&self, value: &T, expires: Timestamp) -> Result<String, Error> {
        self.0.close(T::PURPOSE, &(expires, value)).ok_or(Error::Seal)
    }

    pub fn open<T: Sealed>(&self, text: &str) -> Option<T> {
        let (expires, value): (Timestamp, T) = self.0.open(T::PURPOSE, text)?;
        (Timestamp::now() < expires).then_some(value)
    }
}

//! Sign-in, against a mock issuer on loopback.
#![allow(clippy::unwrap_used, clippy::panic)]

mod claims;
mod discovery;
mod endpoint;
mod mock;
mod real_issuer;
mod rotation;
mod settings;
mod sign_in;

//! Stored secrets and OAuth.

mod issuer;
mod oauth;
mod replica;
mod secrets;

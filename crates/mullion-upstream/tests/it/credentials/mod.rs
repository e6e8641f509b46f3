//! Stored secrets and OAuth.

mod issuer;
mod oauth;
mod real_issuer;
mod replica;
mod secrets;

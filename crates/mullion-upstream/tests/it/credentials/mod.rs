//! Stored secrets and OAuth.

mod issuer;
mod oauth;
mod providers;
mod real_issuer;
mod replica;
mod secrets;
mod server_secret;

//! The console, driven over HTTP as a browser would.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod account;
mod activity;
mod approvals;
mod apps;
mod browser;
mod chromium;
mod client_sign_in;
mod grants;
mod issuer;
mod issuer_grants;
mod issuer_sign_in;
mod oauth_client;
mod protection;
mod resume;
mod server;
mod sign_in;
mod sign_out;

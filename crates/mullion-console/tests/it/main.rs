//! The console, driven over HTTP as a browser would.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod account;
mod activity;
mod app_operations;
mod approvals;
mod apps;
mod browser;
mod calls;
mod chromium;
mod client_sign_in;
mod grants;
mod issuer;
mod issuer_grants;
mod issuer_sign_in;
mod oauth_client;
mod people;
mod protection;
mod provider;
mod resume;
mod rules;
mod server;
mod sign_in;
mod sign_out;

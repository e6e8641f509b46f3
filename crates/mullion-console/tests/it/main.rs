//! The console, driven over HTTP as a browser would.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod account;
mod activity;
mod approvals;
mod apps;
mod browser;
mod chromium;
mod issuer;
mod issuer_sign_in;
mod protection;
mod server;
mod sign_in;
mod sign_out;

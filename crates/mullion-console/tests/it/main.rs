//! The console, driven over HTTP as a browser would.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod access;
mod account;
mod activity;
mod apps;
mod browser;
mod guards;
mod issuer;
mod sign_in;
mod visitor;
mod world;

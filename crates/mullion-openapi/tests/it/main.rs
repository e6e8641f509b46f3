//! A REST API behind an endpoint, seen from both sides.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod bodies;
mod credentials;
mod documents;
mod following;
mod health;
mod identity;
mod parameters;
mod real_documents;
mod replies;
mod schemas;
mod styles;
mod support;

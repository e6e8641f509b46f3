//! Upstreams behind a real endpoint. Each test plays both the client and the server.

#![allow(clippy::panic, clippy::unwrap_used, clippy::expect_used)]

mod gateway;
mod mock;

mod calls;
mod content;
mod credentials;
mod embedded;
mod health;
mod isolation;
mod lists;
mod masking;
mod notices;
mod on_demand;
mod private_content;
#[cfg(target_os = "linux")]
mod processes;
mod questions;
mod replacing;
mod supervision;
mod tasks;
mod templates;
mod transports;

//! Drives the real binary.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "helpers fail as tests do")]

mod access;
mod admin;
mod audit;
mod authored_upstream;
#[cfg(target_os = "linux")]
mod confinement;
mod credentials;
mod demo;
#[cfg(unix)]
mod health;
mod identity;
mod includes;
mod instances;
mod issuers;
mod lists;
mod lock_file;
mod manual;
mod openapi;
mod reload;
mod reports;
mod revoking;
mod runbooks;
mod serving;
mod store;
mod support;
mod telemetry;
mod users;
mod variables;

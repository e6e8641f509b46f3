//! Cutting a result, and reading the rest.

#![allow(clippy::unwrap_used, reason = "helpers fail a test as its own code would")]

mod cutting;
mod laws;
mod reading;
mod support;

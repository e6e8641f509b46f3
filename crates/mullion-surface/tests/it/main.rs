//! The compiler, seen through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "tokens")]
mod budget;
mod clients;
mod corpus;
mod definitions;
mod forms;
mod laws;
mod lossless;
mod names;
mod pages;
mod parts;
mod repair;
mod routing;
mod schemas;
mod support;
mod undeclared;
mod validation;

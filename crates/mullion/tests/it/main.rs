//! The library, through its public API.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers fail a test as its own code would")]

mod access;
mod admin;
mod arguments;
mod authoring;
mod content;
mod corpus;
mod guards;
mod handlers;
mod http;
mod laws;
mod lifecycle;
mod on_demand;
mod pages;
mod pairing;
mod people;
mod pipeline;
mod previews;
mod quotas;
mod restrictions;
mod results;
mod search;
mod support;
mod tenant_laws;
mod tenants;
mod trees;
mod workflows;

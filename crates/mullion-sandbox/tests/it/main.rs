//! Confinement, seen from a confined shell. The kernel must have user namespaces and Landlock.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, clippy::panic)]

mod following;
mod protection;
mod sandbox;
mod support;

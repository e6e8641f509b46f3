//! The two ways in which a browser connects an account: by a link to the gateway, or back to a terminal.

mod loopback;
mod page;
mod routes;

//! The wire, driven over real sockets and pipes.

mod server;

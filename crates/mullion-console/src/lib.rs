//! Mullion's web console: apps, people, access, each caller's tools, and activity.
//!
//! Its pages are rendered on the server, its assets are embedded, and it does nothing but call the library's
//! operations as whoever is signed in.
//!
//! ```
//! use mullion::{Endpoint, Settings};
//! use mullion_console::Console;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let endpoint = Endpoint::start(Settings::new()).await?;
//! let console = Console::builder(endpoint.clone()).build().await?;
//! let site: axum::Router = endpoint.http().router().merge(console.router());
//! # Ok(())
//! # }
//! ```

mod assets;
mod connections;
mod console;
mod error;
mod fields;
mod links;
mod middleware;
mod notice;
mod once;
mod page_url;
mod pages;
mod problem;
mod session;
mod state;
mod token_counts;
mod viewer;
mod widgets;

pub use connections::{Connection, ConnectionState, Connections};
pub use console::{Console, ConsoleBuilder};
pub use error::Error;

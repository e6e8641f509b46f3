//! The `mullion` binary as a library, so that it can be built with your own apps inside.
//!
//! ```no_run
//! # fn billing() -> mullion::App { mullion::App::derived("billing".parse().unwrap()) }
//! fn main() -> std::process::ExitCode {
//!     mullion_cli::Cli::new().app(billing()).run()
//! }
//! ```

mod args;
mod cli;
mod commands;
mod config;
mod demo;
mod failure;
mod gateway;
mod lists;
mod logging;
#[cfg(test)]
mod manual;
mod origin;
mod output;
mod reload;
mod secrets;
mod settings;
mod signals;
mod site;
mod slugs;
mod source;
mod telemetry;
mod template;
mod trust;
mod upstreams;
mod watch;

pub use cli::Cli;

//! The `mullion` binary as a library, so that it can be built with your own apps inside.
//!
//! ```no_run
//! # fn billing() -> mullion::App { mullion::App::derived("billing".parse().unwrap()) }
//! fn main() -> std::process::ExitCode {
//!     mullion_cli::Cli::new().app(billing()).run()
//! }
//! ```

mod address;
mod args;
mod audit;
mod cli;
mod commands;
mod config;
mod failure;
mod gateway;
mod lists;
mod loader;
#[cfg(test)]
mod manual;
mod output;
mod site;
mod source;
mod status;
mod telemetry;
mod tls;

pub use cli::Cli;
pub use mullion_upstream::sandbox::run_launcher_if_asked;

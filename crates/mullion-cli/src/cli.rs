//! The program as a whole.

use std::process::ExitCode;

use clap::Parser;
use mullion::App;

use crate::args::Arguments;
use crate::commands;
use crate::config::Host;
use crate::output::tell;

/// The `mullion` program, with every command.
#[derive(Clone, Default)]
#[must_use = "nothing happens until `run` is called"]
pub struct Cli {
    host: Host,
}

impl Cli {
    /// The program as it is distributed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Builds an app in. An `[apps.SLUG]` table with no `command` or `url` binds its roles and sets its form.
    pub fn app(mut self, app: App) -> Self {
        self.host.apps.push(app);
        self
    }

    /// Does what the process's arguments ask. It makes its own Tokio runtime, so call it from a plain `main`.
    pub fn run(self) -> ExitCode {
        match commands::run(Arguments::parse(), self.host) {
            Ok(()) => ExitCode::SUCCESS,
            Err(failure) => {
                failure.text().into_iter().for_each(tell);
                failure.status().into()
            }
        }
    }
}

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

#[cfg(test)]
mod tests {
    use mullion::{Manifest, Registry, Role, query};

    use super::*;

    #[test]
    fn a_built_in_app_is_bound_by_the_config_and_called() {
        let folder = tempfile::tempdir().unwrap();
        let config = folder.path().join("mullion.toml");
        std::fs::write(&config, "[users.in]\n[users.out]\n[apps.clock]\nbind = { viewer = ['in'] }").unwrap();
        let manifest =
            Manifest::new("clock".parse().unwrap()).role(Role::tools_only("viewer")).tool("now", "viewer");
        let registry = Registry::new().merge(query("now").handle(async || "noon")).unwrap();
        let cli = Cli::new().app(App::new(manifest).provider(registry));

        let status = |user| {
            let line = ["mullion", "call", "clock_now", "--as", user, "-c", config.to_str().unwrap()];
            commands::run(Arguments::parse_from(line), cli.host.clone()).map_err(|failure| failure.status())
        };
        assert_eq!((status("in"), status("out")), (Ok(()), Err(1)));
    }
}

//! The program as a whole.

use std::process::ExitCode;

use clap::Parser;
use mullion::App;
use mullion_upstream::sandbox::run_launcher_if_asked;

use crate::args::Arguments;
use crate::commands;
use crate::config::BuiltInApps;
use crate::output::tell;

/// The `mullion` program, with every command.
#[derive(Clone, Default)]
#[must_use = "nothing happens until `run` is called"]
pub struct Cli {
    built_in: BuiltInApps,
}

impl Cli {
    /// The program as it is distributed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Builds an app in. An `[apps.SLUG]` table with no `command` or `url` binds its roles and sets its form.
    pub fn app(mut self, app: App) -> Self {
        self.built_in.apps.push(app);
        self
    }

    /// Sets the name and version that clients are told.
    pub fn name(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.built_in.name = Some((name.into(), version.into()));
        self
    }

    /// Does what the process's arguments ask. It makes its own Tokio runtime, so call it from a plain `main`.
    ///
    /// Each child is confined by a copy of this program, which runs `main` up to here. If `main` first starts a
    /// thread or does other work, begin it with [`run_launcher_if_asked`].
    pub fn run(self) -> ExitCode {
        run_launcher_if_asked();
        match commands::run(Arguments::parse(), self.built_in) {
            Ok(()) => ExitCode::SUCCESS,
            Err(failure) => {
                if let Some(text) = failure.text() {
                    tell(text);
                }
                failure.status().into()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use mullion::access::Principal;
    use mullion::{Form, Manifest, Options, Registry, Role, query};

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
            commands::run(Arguments::parse_from(line), cli.built_in.clone())
                .map_err(|failure| failure.status())
        };
        assert_eq!((status("in"), status("out")), (Ok(()), Err(1)));
    }

    #[test]
    fn the_command_line_and_the_table_go_over_a_built_in_apps_own_options() {
        let mut own = Options::default();
        (own.form, own.discriminator) = (Form::Flat, "verb".into());
        let registry = Registry::new().merge(query("now").handle(async || "noon")).unwrap();
        let app = App::derived("clock".parse().unwrap()).provider(registry).options(own);
        let cli = Cli::new().app(app.bind("reader", Principal::user("in").unwrap()));

        let folder = tempfile::tempdir().unwrap();
        let config = folder.path().join("mullion.toml");
        let is_grouped = |table: &str, options: &[&str]| {
            std::fs::write(&config, format!("[users.in]\n{table}")).unwrap();
            let line = ["mullion", "call", "clock", r#"{"verb": "now"}"#, "-c", config.to_str().unwrap()];
            commands::run(Arguments::parse_from(line.iter().chain(options)), cli.built_in.clone()).is_ok()
        };
        assert!(!is_grouped("", &[]) && !is_grouped("[apps.clock]", &[]));
        assert!(is_grouped("", &["--form=grouped"]) && is_grouped("[apps.clock]", &["--form=grouped"]));
        assert!(is_grouped("[apps.clock]\nform = 'grouped'", &[]));
    }
}

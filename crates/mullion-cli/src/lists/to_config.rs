//! Turns a list into the config that serves it to the local user.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use mullion::access::{Binding, Principal};

use super::{Launch, ListString, ServerList, ServerSettings};
use crate::config::template::{Environment, TemplateError};
use crate::config::{
    AppConfig, AppKind, Config, Isolation, ProcessConfig, RemoteConfig, Scalar, TimeSpan, UpstreamConfig,
    UserConfig, header_error, is_path,
};
use crate::failure::Outcome;
use crate::source::Problem;

/// The one user, who holds every role.
pub(crate) const LOCAL_USER: &str = "local";
pub(super) const LOCAL_GROUP: &str = "owners";

/// Tells a child which lists are served above it, so that one which starts Mullion on the same list ends there.
pub(crate) const SERVED_LISTS: &str = "MULLION_SERVED_LISTS";

impl ServerList {
    /// Disabled servers are left out, so their variables need not be set.
    pub fn to_config(&self, environment: Environment<'_>) -> Outcome<Config> {
        let (user, group) = (Principal::user(LOCAL_USER)?, Principal::group(LOCAL_GROUP)?);
        let mut config = Config::default();
        config.users.insert(LOCAL_USER.into(), UserConfig::default());
        config.groups.insert(LOCAL_GROUP.into(), vec![user]);

        let mut builder = AppBuilder { environment, problems: Vec::new() };
        for server in self.servers.iter().filter(|server| server.settings.enabled) {
            let Some(mut app) = builder.app(&server.settings, &self.workspace) else { continue };
            app.bind.insert(Binding::EVERY_ROLE.into(), vec![group.clone()]);
            config.apps.insert(server.slug.to_string(), app);
        }
        if builder.problems.is_empty() { Ok(config) } else { Err(self.source.refuse(builder.problems)) }
    }
}

struct AppBuilder<'a> {
    environment: Environment<'a>,
    problems: Vec<Problem>,
}

impl AppBuilder<'_> {
    /// `None` if there is a problem with its address.
    fn app(&mut self, settings: &ServerSettings, workspace: &Path) -> Option<AppConfig> {
        let upstream = UpstreamConfig {
            enabled_tools: settings.enabled_tools.clone(),
            disabled_tools: settings.disabled_tools.clone(),
            start_timeout: settings.start_timeout.map(TimeSpan),
            call_timeout: settings.call_timeout.map(TimeSpan),
            isolation: Isolation::Shared,
            ..UpstreamConfig::default()
        };
        let kind = match &settings.launch {
            Launch::Command { command, args, env, cwd, env_file } => {
                let cwd = workspace.join(cwd.as_ref().and_then(|cwd| self.fill(cwd)).unwrap_or_default());
                let command = self.fill(command).unwrap_or_default();
                let command = if is_path(&command) { cwd.join(command) } else { command.into() };
                let mut process = ProcessConfig { command, cwd: Some(cwd), ..ProcessConfig::default() };
                process.args =
                    args.iter().filter_map(|arg| self.fill(arg)).map(|arg| Scalar(arg.into())).collect();
                process.env = self.table(env);
                process.env_file = env_file.as_ref().and_then(|path| self.fill(path)).map(PathBuf::from);
                if let (Err(why), Some(env_file)) = (process.resolve_paths(workspace), env_file) {
                    self.problems.push(Problem::at_value(&env_file.at, why));
                }
                AppKind::Process(process, upstream)
            }
            Launch::Url { url, headers, transport } => {
                let parsed = self.fill(url)?.parse();
                let parsed =
                    parsed.map_err(|why| self.problems.push(Problem::at_value(&url.at, why))).ok()?;
                let remote = RemoteConfig {
                    headers: self.table(headers),
                    transport: *transport,
                    ..RemoteConfig::new(parsed)
                };
                for (name, text) in headers {
                    let error =
                        remote.headers.get(name).and_then(|value| header_error(name, value.0.expose()));
                    self.problems.extend(error.map(|why| Problem::at_key(&text.at, why)));
                }
                AppKind::Remote(remote, upstream)
            }
        };
        Some(AppConfig { kind, description: settings.description.clone(), ..AppConfig::default() })
    }

    fn table(&mut self, pairs: &[(String, ListString)]) -> IndexMap<String, Scalar> {
        pairs
            .iter()
            .filter_map(|(name, value)| Some((name.clone(), Scalar(self.fill(value)?.into()))))
            .collect()
    }

    fn fill(&mut self, text: &ListString) -> Option<String> {
        let help = "set it where Mullion is started: for a client, in the `env` of Mullion's own entry";
        let problem = |error: TemplateError| Problem::at_value(&text.at, error).help(help);
        text.template.expand(self.environment).map_err(|error| self.problems.push(problem(error))).ok()
    }
}

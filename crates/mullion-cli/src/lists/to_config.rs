//! Turns a list into the config that serves it to the local user.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use mullion::access::{Binding, Principal};

use super::{Details, Launch, ServerList, Text};
use crate::config::{AppConfig, Config, Isolation, Scalar, Span, UserConfig, header_fault, is_path};
use crate::failure::Outcome;
use crate::source::Problem;
use crate::template::{Environment, TemplateError};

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

        let mut filler = Filler { environment, problems: Vec::new() };
        for server in self.servers.iter().filter(|server| server.details.enabled) {
            let mut app = filler.app(&server.details, &self.workspace);
            app.bind.insert(Binding::EVERY_ROLE.into(), vec![group.clone()]);
            config.apps.insert(server.slug.to_string(), app);
        }
        if filler.problems.is_empty() { Ok(config) } else { Err(self.source.refuse(filler.problems)) }
    }
}

struct Filler<'a> {
    environment: Environment<'a>,
    problems: Vec<Problem>,
}

impl Filler<'_> {
    fn app(&mut self, details: &Details, workspace: &Path) -> AppConfig {
        let mut app = AppConfig {
            description: details.description.clone(),
            enabled_tools: details.enabled_tools.clone(),
            disabled_tools: details.disabled_tools.clone(),
            start_timeout: details.start_timeout.map(Span),
            call_timeout: details.call_timeout.map(Span),
            isolation: Some(Isolation::Shared),
            ..AppConfig::default()
        };
        match &details.launch {
            Launch::Command { command, args, env, cwd, env_file } => {
                let cwd = workspace.join(cwd.as_ref().and_then(|cwd| self.fill(cwd)).unwrap_or_default());
                let command = self.fill(command).unwrap_or_default();
                app.command = Some(if is_path(&command) { cwd.join(command) } else { command.into() });
                app.cwd = Some(cwd);
                app.args =
                    args.iter().filter_map(|arg| self.fill(arg)).map(|arg| Scalar(arg.into())).collect();
                app.env = self.table(env);
                app.env_file = env_file.as_ref().and_then(|path| self.fill(path)).map(PathBuf::from);
                if let (Err(why), Some(env_file)) = (app.anchor(workspace), env_file) {
                    self.problems.push(Problem::at_value(&env_file.at, why));
                }
            }
            Launch::Url { url, headers, transport } => {
                match self.fill(url).map(|url| url.parse()).transpose() {
                    Ok(parsed) => app.url = parsed,
                    Err(why) => self.problems.push(Problem::at_value(&url.at, why)),
                }
                app.headers = self.table(headers);
                app.transport = *transport;
                for (name, text) in headers {
                    let fault = app.headers.get(name).and_then(|value| header_fault(name, value.0.expose()));
                    self.problems.extend(fault.map(|why| Problem::at_key(&text.at, why)));
                }
            }
        }
        app
    }

    fn table(&mut self, pairs: &[(String, Text)]) -> IndexMap<String, Scalar> {
        pairs
            .iter()
            .filter_map(|(name, value)| Some((name.clone(), Scalar(self.fill(value)?.into()))))
            .collect()
    }

    fn fill(&mut self, text: &Text) -> Option<String> {
        let help = "set it where Mullion is started: for a client, in the `env` of Mullion's own entry";
        let problem = |error: TemplateError| Problem::at_value(&text.at, error).help(help);
        text.template.expand(self.environment).map_err(|error| self.problems.push(problem(error))).ok()
    }
}

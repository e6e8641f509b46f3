//! Turns a list into the config that serves it to the local user, as the client would have run it.

use std::path::PathBuf;

use indexmap::IndexMap;
use mullion::access::{Binding, Principal};
use mullion::surface::Split;

use super::list::{LOCAL_GROUP, LOCAL_USER, ServerList};
use super::server::{Launch, ListString, Process, Remote, Server, ServerSettings};
use crate::config::template::Environment;
use crate::config::{
    AppConfig, AppKind, Config, Isolation, Keyword, OAuthConfig, Per, ProcessConfig, RemoteConfig, Scalar,
    StartMode, TimeSpan, UpstreamConfig, UserConfig, header_error, is_path,
};
use crate::failure::Outcome;
use crate::source::Problem;

impl ServerList {
    /// Disabled servers are left out, so their variables need not be set.
    pub fn to_config(&self, environment: Environment<'_>) -> Outcome<Config> {
        let (user, group) = (Principal::user(LOCAL_USER)?, Principal::group(LOCAL_GROUP)?);
        let mut config = Config::default();
        config.users.insert(LOCAL_USER.into(), UserConfig::default());
        config.groups.insert(LOCAL_GROUP.into(), vec![user]);
        // A client approves a tool as a whole, so approving a group's reads must not approve its writes.
        config.surface.keys.split = Some(Keyword(Split::Safety));

        let builder = AppBuilder { list: self, environment };
        for server in self.servers.iter().filter(|server| server.enabled) {
            let mut app = builder.app(server);
            app.bind.insert(Binding::EVERY_ROLE.into(), vec![group.clone()]);
            config.apps.insert(server.slug.to_string(), app);
        }
        Ok(config)
    }
}

struct AppBuilder<'a> {
    list: &'a ServerList,
    environment: Environment<'a>,
}

impl AppBuilder<'_> {
    fn app(&self, server: &Server) -> AppConfig {
        let invalid = |problem: &Problem, keys| AppKind::Invalid(self.list.source.describe(problem), keys);
        match &server.settings {
            Ok(settings) => AppConfig {
                kind: self
                    .kind(server, settings)
                    .unwrap_or_else(|problem| invalid(&problem, upstream_keys(settings))),
                description: settings.description.clone(),
                ..AppConfig::default()
            },
            Err(problem) => {
                // What it forbids is not known.
                let no_tools =
                    UpstreamConfig { enabled_tools: Some(Vec::new()), ..UpstreamConfig::default() };
                AppConfig { kind: invalid(problem, no_tools), ..AppConfig::default() }
            }
        }
    }

    fn kind(&self, server: &Server, settings: &ServerSettings) -> Result<AppKind, Problem> {
        let upstream = upstream_keys(settings);
        Ok(match &settings.launch {
            Launch::Process(process) => AppKind::Process(self.process(process)?, upstream),
            Launch::Remote(remote) => AppKind::Remote(self.remote(server, remote)?, upstream),
        })
    }

    fn process(&self, process: &Process) -> Result<ProcessConfig, Problem> {
        let cwd = self.list.workspace.join(self.optional(&process.cwd)?.unwrap_or_default());
        let command = self.expand(&process.command)?;
        let args = process.args.iter().map(|arg| Ok(Scalar(self.expand(arg)?.into())));
        let mut config = ProcessConfig {
            command: if is_path(&command) { cwd.join(command) } else { command.into() },
            args: args.collect::<Result<_, _>>()?,
            env: self.table(&process.env)?,
            env_file: self.optional(&process.env_file)?.map(PathBuf::from),
            sandbox: None,
            pass_env: process.pass_env.clone(),
            inherit_env_except: self.list.dialect.passes_environment().then(|| process.unset_env.clone()),
            cwd: Some(cwd),
        };
        let env_file = process.env_file.as_ref().unwrap_or(&process.command);
        config
            .resolve(&self.list.workspace, self.environment)
            .map_err(|why| Problem::at_value(&env_file.at, why))?;
        Ok(config)
    }

    fn remote(&self, server: &Server, remote: &Remote) -> Result<RemoteConfig, Problem> {
        let url = self.expand(&remote.url)?.parse().map_err(|why| Problem::at_value(&remote.url.at, why))?;
        let mut config = RemoteConfig::new(url);
        config.headers = self.table(&remote.headers)?;
        for ((name, value), written) in config.headers.iter().zip(remote.headers.values()) {
            if let Some(why) = header_error(name, value.0.expose()) {
                return Err(Problem::at_key(&written.at, why));
            }
        }
        config.transport = remote.transport;
        config.headers_command = self.optional(&remote.headers_command)?.map(Into::into);
        config.headers_command_folder.clone_from(&self.list.workspace);
        config.name_in_list = Some(server.name.clone());
        if let Some(client) = &remote.oauth {
            config.oauth = Some(Box::new(OAuthConfig {
                per: Some(Per::App),
                client_id: self.optional(&client.client_id)?,
                client_secret: self.optional(&client.client_secret)?.map(Into::into),
                scopes: client.scopes.clone(),
                redirect_uri: client.redirect_uri.clone(),
                ..OAuthConfig::default()
            }));
        }
        Ok(config)
    }

    fn table(&self, pairs: &IndexMap<String, ListString>) -> Result<IndexMap<String, Scalar>, Problem> {
        pairs.iter().map(|(name, value)| Ok((name.clone(), Scalar(self.expand(value)?.into())))).collect()
    }

    fn optional(&self, string: &Option<ListString>) -> Result<Option<String>, Problem> {
        string.as_ref().map(|string| self.expand(string)).transpose()
    }

    fn expand(&self, string: &ListString) -> Result<String, Problem> {
        let help = "set it where Mullion is started: for a client, in the `env` of Mullion's own entry";
        string
            .template
            .expand(self.environment)
            .map_err(|error| Problem::at_value(&string.at, error).help(help))
    }
}

fn upstream_keys(settings: &ServerSettings) -> UpstreamConfig {
    UpstreamConfig {
        enabled_tools: settings.tools.enabled.clone(),
        disabled_tools: settings.tools.disabled.clone(),
        start_timeout: settings.start_timeout.map(TimeSpan),
        call_timeout: settings.call_timeout.map(TimeSpan),
        isolation: Isolation::Caller,
        relay_roots: true,
        start: StartMode::OnDemand,
        is_personal: true,
        ..UpstreamConfig::default()
    }
}

//! The config's upstreams. One whose launch settings are the same after a reload is the same provider.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use mullion::access::{Pattern, Slug};
use mullion::provider::Provider;
use mullion_upstream::Upstream;
use mullion_upstream::credentials::{Needs, Vault};

use crate::config::{
    AppConfig, Config, HttpUrl, Isolation, NEEDS_SERVER_SECRET, OAuthConfig, Scalar, SecretConfig, Transport,
    UpstreamLimits,
};
use crate::failure::Outcome;
use crate::origin::Loaded;
use crate::secrets;
use crate::source::{KeyPath, Problem};

/// A shorter secret would also mask ordinary words.
const SHORTEST_MASKED: usize = 6;
/// From this length, a value made of plain words is as likely a passphrase as a setting.
const SHORTEST_PASSPHRASE: usize = 16;

#[derive(Default)]
pub(crate) struct Upstreams(HashMap<Slug, (Launch, Arc<dyn Provider>)>);

/// All that a provider is made from.
#[derive(PartialEq)]
struct Launch {
    command: Option<PathBuf>,
    args: Vec<Scalar>,
    env: IndexMap<String, Scalar>,
    cwd: Option<PathBuf>,
    url: Option<HttpUrl>,
    headers: IndexMap<String, Scalar>,
    secrets: IndexMap<String, SecretConfig>,
    login: Option<OAuthConfig>,
    transport: Option<Transport>,
    isolation: Isolation,
    relay_roots: bool,
    enabled_tools: Option<Vec<Pattern>>,
    disabled_tools: Vec<Pattern>,
    limits: UpstreamLimits,
}

impl Upstreams {
    /// Nothing runs until an endpoint starts it, and nothing changes if this fails.
    pub fn follow(&mut self, Loaded { config, source, .. }: &Loaded, vault: Option<&Vault>) -> Outcome {
        let mut providers = HashMap::new();
        for (slug, app) in config.apps() {
            let launch = Launch::of(app, config);
            let provider = match self.0.get(&slug) {
                Some((known, provider)) if *known == launch => provider.clone(),
                _ => {
                    let Some(upstream) = launch.upstream(config) else { continue };
                    let upstream = upstream.name(slug.as_str());
                    let attached = match (vault, app.credentials_key()) {
                        (Some(vault), _) => vault
                            .attach(slug.clone(), upstream, launch.needs())
                            .map_err(|error| error.to_string()),
                        (None, Some(_)) => Err(format!("{NEEDS_SERVER_SECRET}, and then a restart")),
                        (None, None) => Ok(upstream),
                    };
                    let at = KeyPath::of("apps").join(&slug).join(app.credentials_key().unwrap_or("url"));
                    Arc::new(attached.map_err(|why| source.refuse([Problem::at_key(&at, why)]))?)
                }
            };
            providers.insert(slug, (launch, provider));
        }
        self.0 = providers;
        Ok(())
    }

    pub fn get(&self, slug: &Slug) -> Option<Arc<dyn Provider>> {
        self.0.get(slug).map(|(_, provider)| provider.clone())
    }
}

fn pairs(table: &IndexMap<String, Scalar>) -> impl Iterator<Item = (&String, &str)> {
    table.iter().map(|(name, value)| (name, value.0.expose()))
}

impl Launch {
    fn of(app: &AppConfig, config: &Config) -> Self {
        Self {
            command: app.command.clone(),
            args: app.args.clone(),
            env: app.env.clone(),
            cwd: app.cwd.clone(),
            url: app.url.clone(),
            headers: app.headers.clone(),
            secrets: app.secrets.clone(),
            login: app.login(),
            transport: app.transport,
            isolation: app.isolation.unwrap_or(Isolation::Tenant),
            relay_roots: app.relay_roots,
            enabled_tools: app.enabled_tools.clone(),
            disabled_tools: app.disabled_tools.clone(),
            limits: config.limits.upstream(app),
        }
    }

    fn needs(&self) -> Needs {
        let needs = self.login.iter().cloned().map(Into::into).fold(Needs::default(), Needs::oauth);
        self.secrets.iter().fold(needs, |needs, (name, secret)| needs.secret(name, secret.clone().into()))
    }

    /// `None` for an app that is built into the program.
    fn upstream(&self, config: &Config) -> Option<Upstream> {
        let upstream = match &self.command {
            Some(command) => {
                let upstream = Upstream::command(command).args(self.args.iter().map(|arg| arg.0.expose()));
                let upstream = self.cwd.iter().fold(upstream, Upstream::cwd);
                pairs(&self.env).fold(upstream, |upstream, (name, value)| upstream.env(name, value))
            }
            None => {
                let upstream =
                    Upstream::url(self.url.as_ref()?.0.as_str()).sse(self.transport == Some(Transport::Sse));
                pairs(&self.headers).fold(upstream, |upstream, (name, value)| upstream.header(name, value))
            }
        };
        let upstream = self.enabled_tools.iter().cloned().fold(upstream, Upstream::allow_tools);
        let isolation = match self.isolation {
            Isolation::Shared => mullion_upstream::Isolation::Shared,
            Isolation::Tenant => mullion_upstream::Isolation::Tenant,
            Isolation::Caller => mullion_upstream::Isolation::Caller,
        };
        let upstream = upstream.deny_tools(self.disabled_tools.clone()).isolation(isolation);
        Some(self.limits.apply(upstream.relay_roots(self.relay_roots).secrets(self.masked(config))))
    }

    /// What to mask if the server repeats it in its output.
    fn masked<'a>(&'a self, config: &'a Config) -> Vec<&'a str> {
        let args = || self.args.iter().map(|arg| arg.0.expose());
        let url = self.url.as_ref().map(|url| url.0.as_str());
        let texts = args().chain(pairs(&self.env).map(|(_, value)| value)).chain(url);
        let within =
            texts.flat_map(|text| secrets::find(text).into_iter().filter_map(|found| text.get(found.range)));
        let after_flags = args().zip(args().skip(1)).filter(|(flag, _)| secrets::is_secret_flag(flag));
        let variables = pairs(&self.env).filter(|(name, value)| {
            secrets::is_secret_variable(name, value)
                || (value.len() >= SHORTEST_PASSPHRASE && !secrets::is_location(value))
        });
        let filled_in = config.filled_in.iter().map(|secret| secret.expose());
        let all = within.chain(after_flags.map(|(_, value)| value)).chain(variables.map(|(_, value)| value));
        all.chain(filled_in).filter(|secret| secret.len() >= SHORTEST_MASKED).collect()
    }
}

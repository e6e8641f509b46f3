//! The config's upstreams. One whose settings are the same after a reload keeps its provider.

use std::collections::HashMap;
use std::sync::Arc;

use mullion::access::Slug;
use mullion::provider::Provider;
use mullion_upstream::Upstream;
use mullion_upstream::credentials::{Needs, Vault};

use super::confinement::Confiner;
use crate::config::{
    AppConfig, AppKind, Config, NEEDS_SERVER_SECRET, ProcessConfig, RemoteConfig, Transport, UpstreamConfig,
    UpstreamLimits, secret_detection,
};
use crate::failure::Outcome;
use crate::loader::LoadedConfig;
use crate::source::{KeyPath, Problem};

/// A shorter secret would also mask ordinary words.
const SHORTEST_MASKED: usize = 6;
/// From this length, a value made of plain words is as likely a passphrase as a setting.
const SHORTEST_PASSPHRASE: usize = 16;

#[derive(Default)]
pub(super) struct Upstreams(HashMap<Slug, (ProviderSettings, Arc<dyn Provider>)>);

/// All that a provider is made from.
#[derive(PartialEq)]
struct ProviderSettings {
    kind: AppKind,
    limits: UpstreamLimits,
}

impl Upstreams {
    /// Nothing runs until an endpoint starts it, and nothing changes if this fails.
    pub fn follow(
        &mut self,
        loaded: &LoadedConfig,
        vault: Option<&Vault>,
        confiner: Option<&Confiner>,
    ) -> Outcome {
        let mut providers = HashMap::new();
        for (slug, app) in loaded.config.apps() {
            let Some(keys) = app.upstream() else { continue };
            let settings =
                ProviderSettings { kind: app.kind.clone(), limits: loaded.config.limits.upstream(keys) };
            let provider = match self.0.get(&slug) {
                Some((known, provider)) if *known == settings => provider.clone(),
                _ => {
                    let Some(mut upstream) = upstream(&slug, &settings, &loaded.config) else { continue };
                    if let Some(confiner) = confiner {
                        upstream = upstream.confine(confiner.of(app));
                    }
                    Arc::new(with_credentials(upstream.name(slug.as_str()), &slug, app, loaded, vault)?)
                }
            };
            providers.insert(slug, (settings, provider));
        }
        self.0 = providers;
        Ok(())
    }

    pub fn get(&self, slug: &Slug) -> Option<Arc<dyn Provider>> {
        self.0.get(slug).map(|(_, provider)| provider.clone())
    }
}

/// `None` for an app that is built into the program.
fn upstream(
    slug: &Slug,
    ProviderSettings { kind, limits }: &ProviderSettings,
    config: &Config,
) -> Option<Upstream> {
    let upstream = match kind {
        AppKind::BuiltIn | AppKind::Invalid(_) => return None,
        AppKind::Process(process, keys) => with_upstream_keys(child_process(process), keys),
        AppKind::Remote(remote, keys) => with_upstream_keys(remote_server(slug, remote), keys),
    };
    Some(limits.apply(upstream).secrets(masked(kind, config)))
}

fn child_process(process: &ProcessConfig) -> Upstream {
    let mut upstream =
        Upstream::command(&process.command).args(process.args.iter().map(|arg| arg.0.expose()));
    if let Some(cwd) = &process.cwd {
        upstream = upstream.cwd(cwd);
    }
    if let Some(except) = &process.inherit_env_except {
        upstream = upstream.inherit_env_except(except);
    }
    for (name, value) in &process.env {
        upstream = upstream.env(name, value.0.expose());
    }
    upstream
}

fn remote_server(slug: &Slug, remote: &RemoteConfig) -> Upstream {
    let mut upstream = Upstream::url(remote.url.0.as_str()).sse(remote.transport == Some(Transport::Sse));
    for (name, value) in remote.sent_headers() {
        upstream = upstream.header(name, value);
    }
    if let Some(line) = &remote.headers_command {
        // Scripts that were written for Claude Code's `headersHelper` tell servers apart by these.
        upstream = upstream
            .headers_command(line.expose())
            .cwd(&remote.headers_command_folder)
            .env("CLAUDE_CODE_MCP_SERVER_NAME", remote.name_in_list.as_deref().unwrap_or(slug.as_str()))
            .env("CLAUDE_CODE_MCP_SERVER_URL", remote.url.0.as_str());
        if remote.name_in_list.is_some() {
            upstream = upstream.inherit_env_except::<&str>([]);
        }
    }
    upstream
}

fn with_upstream_keys(mut upstream: Upstream, keys: &UpstreamConfig) -> Upstream {
    if let Some(tools) = &keys.enabled_tools {
        upstream = upstream.allow_tools(tools.clone());
    }
    upstream
        .deny_tools(keys.disabled_tools.clone())
        .isolation(keys.isolation.into())
        .relay_roots(keys.relay_roots)
}

/// Has the upstream get its stored secrets and logins from the vault.
fn with_credentials(
    upstream: Upstream,
    slug: &Slug,
    app: &AppConfig,
    loaded: &LoadedConfig,
    vault: Option<&Vault>,
) -> Outcome<Upstream> {
    let attached = match (vault, app.credentials_key()) {
        (Some(vault), _) => {
            vault.attach(slug.clone(), upstream, needs(app)).map_err(|error| error.to_string())
        }
        (None, Some(_)) => Err(format!("{NEEDS_SERVER_SECRET}, and then a restart")),
        (None, None) => Ok(upstream),
    };
    let at = KeyPath::of("apps").join(slug).join(app.credentials_key().unwrap_or("url"));
    attached.map_err(|why| loaded.source.refuse([Problem::at_key(&at, why)]))
}

fn needs(app: &AppConfig) -> Needs {
    let mut needs = Needs::default();
    if let Some(login) = app.login() {
        needs = needs.oauth(login.into());
    }
    for (name, secret) in app.upstream().into_iter().flat_map(|keys| &keys.secrets) {
        needs = needs.secret(name, secret.clone().into());
    }
    needs
}

/// What to mask if the server repeats it in its output.
fn masked<'a>(kind: &'a AppKind, config: &'a Config) -> Vec<&'a str> {
    let within =
        |text: &'a str| secret_detection::find(text).into_iter().filter_map(|found| text.get(found.range));
    let mut secrets: Vec<_> = config.filled_in.iter().map(|secret| secret.expose()).collect();
    match kind {
        AppKind::BuiltIn | AppKind::Invalid(_) => {}
        AppKind::Remote(remote, _) => secrets.extend(within(remote.url.0.as_str())),
        AppKind::Process(process, _) => {
            let mut flag = "";
            for arg in process.args.iter().map(|arg| arg.0.expose()) {
                secrets.extend(within(arg));
                if secret_detection::is_secret_flag(flag) {
                    secrets.push(arg);
                }
                flag = arg;
            }
            for (name, value) in &process.env {
                let value = value.0.expose();
                secrets.extend(within(value));
                if secret_detection::is_secret_variable(name, value)
                    || (value.len() >= SHORTEST_PASSPHRASE && !secret_detection::is_location(value))
                {
                    secrets.push(value);
                }
            }
        }
    }
    secrets.retain(|secret| secret.len() >= SHORTEST_MASKED);
    secrets
}

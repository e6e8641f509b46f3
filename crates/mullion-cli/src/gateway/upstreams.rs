//! The config's upstreams. One whose settings are the same after a reload keeps its provider.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use indexmap::IndexSet;
use mullion::Caller;
use mullion::access::{Principal, Slug, Tenant};
use mullion::provider::{Provider, ToolSelection};
use mullion_upstream::credentials::{Needs, Vault};
use mullion_upstream::{Placeholder, Timeouts, Upstream};

use super::Prepared;
use super::confinement::Confiner;
use super::stdio_client::StdioClient;
use crate::config::{
    AppConfig, AppKind, Config, NEEDS_SERVER_SECRET, ProcessConfig, RemoteConfig, StartMode, Transport,
    UpstreamConfig, UpstreamLimits,
};
use crate::failure::Outcome;
use crate::loader::LoadedConfig;
use crate::source::{KeyPath, Problem};

/// How many callers an upstream is tried for before it counts as failed.
const MAX_LISTING_CALLERS: usize = 8;

#[derive(Default)]
pub(super) struct Upstreams(HashMap<Slug, AppProviders>);

struct AppProviders {
    current: Arc<dyn Provider>,
    /// The current one first. An earlier one lives while it serves in its place, and is taken back if the edit is undone.
    versions: Vec<(ProviderSettings, Weak<dyn Provider>)>,
    /// Shared by all versions.
    timeouts: Timeouts,
}

/// All that a provider is made from.
#[derive(Clone, PartialEq)]
struct ProviderSettings {
    kind: AppKind,
    limits: UpstreamLimits,
    data_root: Option<PathBuf>,
    listing_callers: Vec<Caller>,
}

impl ProviderSettings {
    /// Whether `provider`, which was made from these, can go on under `edited`. A new user restarts nothing that works.
    fn still_hold(&self, edited: &Self, provider: &dyn Provider) -> bool {
        let only_gains_callers = || {
            (&self.kind, &self.limits, &self.data_root) == (&edited.kind, &edited.limits, &edited.data_root)
                && self.listing_callers.iter().all(|caller| edited.listing_callers.contains(caller))
        };
        self == edited || (only_gains_callers() && provider.health().last_error.is_none())
    }
}

impl Prepared {
    /// For a command that must see what each server lists now, and not a kept list.
    pub fn starting_eagerly(mut self) -> Self {
        for app in self.loaded.config.apps.values_mut() {
            if let AppKind::Process(_, keys) | AppKind::Remote(_, keys) = &mut app.kind {
                keys.start = StartMode::Eager;
            }
        }
        self
    }
}

impl Upstreams {
    /// Nothing runs until an endpoint starts it, and nothing changes if this fails.
    pub fn follow(
        &mut self,
        loaded: &LoadedConfig,
        vault: Option<&Vault>,
        confiner: Option<&Confiner>,
        stdio_client: Option<&StdioClient>,
    ) -> Outcome {
        let mut providers = HashMap::new();
        for (slug, app) in loaded.config.apps() {
            let Some(keys) = app.upstream() else { continue };
            let settings = ProviderSettings {
                kind: without_live_keys(app.kind.clone()),
                limits: loaded.config.limits.upstream(keys),
                data_root: loaded.config.data_root(),
                listing_callers: listing_callers(app, keys, &loaded.config),
            };
            let known = self.0.get(&slug);
            let timeouts = known.map(|known| known.timeouts.clone()).unwrap_or_default();
            let mut versions = known.map(|known| known.versions.clone()).unwrap_or_default();
            let kept = versions.iter().find_map(|(made_from, provider)| {
                provider.upgrade().filter(|provider| made_from.still_hold(&settings, &**provider))
            });
            let current = match kept {
                Some(provider) => provider,
                None => {
                    let Some(mut upstream) = upstream(&slug, &settings, &loaded.config) else { continue };
                    upstream = upstream.timeouts(timeouts.clone());
                    if let Some(confiner) = confiner {
                        upstream = upstream.confine(confiner.of(app));
                    }
                    if let Some(client) = stdio_client {
                        upstream = upstream.caller_capabilities(client.capabilities_for(&slug, app));
                    }
                    let upstream = with_credentials(upstream.name(slug.as_str()), &slug, app, loaded, vault)?;
                    super::rest::provider(app, &loaded.config, upstream)
                }
            };
            versions.retain(|(_, other)| other.upgrade().is_some_and(|other| !Arc::ptr_eq(&other, &current)));
            versions.insert(0, (settings, Arc::downgrade(&current)));
            providers.insert(slug, AppProviders { current, versions, timeouts });
        }
        for (slug, app) in loaded.config.apps() {
            if let (Some(keys), Some(known)) = (app.upstream(), providers.get(&slug)) {
                loaded.config.limits.set_timeouts(keys, &known.timeouts);
            }
        }
        self.0 = providers;
        Ok(())
    }

    pub fn get(&self, slug: &Slug) -> Option<Arc<dyn Provider>> {
        self.0.get(slug).map(|known| known.current.clone())
    }
}

/// The endpoint applies it, so an edit of it restarts nothing.
pub(super) fn tool_selection(keys: &UpstreamConfig) -> ToolSelection {
    let mut selection = ToolSelection::default();
    (selection.enabled, selection.disabled) = (keys.enabled_tools.clone(), keys.disabled_tools.clone());
    selection
}

/// `kind` less the keys that can change while its provider runs.
fn without_live_keys(mut kind: AppKind) -> AppKind {
    if let AppKind::Process(_, keys) | AppKind::Remote(_, keys) = &mut kind {
        (keys.call_timeout, keys.idle_timeout, keys.enabled_tools, keys.disabled_tools) = Default::default();
    }
    kind
}

/// `None` for an app that is built into the program.
fn upstream(
    slug: &Slug,
    ProviderSettings { kind, limits, data_root, listing_callers }: &ProviderSettings,
    config: &Config,
) -> Option<Upstream> {
    let mut upstream = match kind {
        AppKind::BuiltIn | AppKind::Invalid(..) => return None,
        AppKind::Process(process, keys) => with_upstream_keys(child_process(process), keys),
        AppKind::Remote(remote, keys) => with_upstream_keys(remote_server(slug, remote), keys),
    };
    if let Some(root) = data_root {
        upstream = upstream.data_root(root);
    }
    Some(limits.apply(upstream).list_as(listing_callers.clone()).secrets(filled_in_secrets(kind, config)))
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
    for (field, template) in &keys.templates {
        upstream = upstream.template(field.clone(), template.clone());
    }
    upstream.isolation(keys.isolation.into()).starting(keys.start.into()).relay_roots(keys.relay_roots)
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
    let mut needs = Needs::default().forward_identity(app.remote().is_some_and(|it| it.forward_identity));
    if let Some(login) = app.login() {
        needs = needs.oauth(login.into());
    }
    for (name, secret) in app.upstream().into_iter().flat_map(|keys| &keys.secrets) {
        needs = needs.secret(name, secret.clone().into());
    }
    needs
}

/// The secrets that variables and files have put into this app's settings, whatever names they stand under there.
fn filled_in_secrets<'a>(kind: &AppKind, config: &'a Config) -> Vec<&'a str> {
    let values: Vec<&str> = match kind {
        AppKind::BuiltIn | AppKind::Invalid(..) => Vec::new(),
        AppKind::Process(process, _) => {
            process.args.iter().chain(process.env.values()).map(|value| value.0.expose()).collect()
        }
        AppKind::Remote(remote, _) => {
            remote.headers.values().map(|value| value.0.expose()).chain([remote.url.0.as_str()]).collect()
        }
    };
    let is_given = |secret: &&str| values.iter().any(|value| value.contains(secret));
    config.filled_in.iter().map(|secret| secret.expose()).filter(is_given).collect()
}

/// Whose instance may list the tools of an upstream that names its tenant or user.
///
/// First comes a caller who stands for nobody. A server may well not start for that one, for want of a folder or an
/// account, so the app's own tenants and the config's users follow.
fn listing_callers(app: &AppConfig, keys: &UpstreamConfig, config: &Config) -> Vec<Caller> {
    let is_per_user = keys.uses(Placeholder::User);
    if !is_per_user && !keys.uses(Placeholder::Tenant) {
        return keys.is_personal.then(Caller::default).into_iter().collect();
    }
    let mut callers = IndexSet::from([Caller::default()]);
    let named: Vec<Tenant> = app.named_tenants().collect();
    if !is_per_user {
        callers.extend(named.iter().map(|tenant| Caller::default().in_tenant(tenant.clone())));
    }
    for (id, user) in &config.users {
        let principal = Principal::user(id).ok().filter(|_| is_per_user).unwrap_or_else(Principal::local);
        for tenant in user.all_tenants() {
            if named.is_empty() || named.contains(&tenant) {
                callers.insert(Caller::new(principal.clone()).in_tenant(tenant));
            }
        }
    }
    callers.into_iter().take(MAX_LISTING_CALLERS).collect()
}

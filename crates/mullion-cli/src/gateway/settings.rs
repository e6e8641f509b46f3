//! Where the config becomes the library's [`Settings`].

use std::num::NonZeroUsize;

use mullion::access::{Binding, Principal, Rule, Slug};
use mullion::surface::{Filter, Form, NamespacePattern, Options};
use mullion::{ActionName, App, AuditSettings, Caller, Endpoint, Settings, User};
use mullion_upstream::credentials::Vault;

use super::confinement::Confiner;
use super::invalid_app::InvalidApp;
use super::issuers::TrustedIssuers;
use super::locked_tools::LockedTools;
use super::stdio_client::StdioClient;
use super::upstreams::{Upstreams, tool_selection};
use crate::address::Address;
use crate::args::SurfaceArgs;
use crate::config::{AppConfig, AppKind, BuiltInApps, Config};
use crate::failure::{Failure, Outcome};
use crate::loader::LoadedConfig;
use crate::source::{KeyPath, Problem};
use crate::telemetry::{CallMetrics, Traces};

/// Makes the settings of each version of the config. It keeps what must outlast a reload.
pub(super) struct SettingsBuilder {
    pub built_in: BuiltInApps,
    /// What the command line sets, over the file.
    overrides: SurfaceArgs,
    /// Someone to give every role of every app.
    pub holder_of_all_roles: Option<Principal>,
    /// Set where HTTP is served.
    pub trusted: Option<TrustedIssuers>,
    /// What links lead below, where HTTP is served. Otherwise the config says where a server would be.
    pub root: Option<url::Url>,
    pub traces: Option<Traces>,
    pub vault: Option<Vault>,
    pub confiner: Option<Confiner>,
    pub stdio_client: Option<StdioClient>,
    /// Whether the lock file lists its apps' tools, in place of their servers.
    pub lists_from_lock: bool,
    upstreams: Upstreams,
}

impl SettingsBuilder {
    pub fn new(built_in: BuiltInApps, overrides: SurfaceArgs) -> Self {
        Self {
            built_in,
            overrides,
            holder_of_all_roles: None,
            trusted: None,
            root: None,
            traces: None,
            vault: None,
            confiner: None,
            stdio_client: None,
            lists_from_lock: false,
            upstreams: Upstreams::default(),
        }
    }

    pub fn settings(&mut self, loaded: &LoadedConfig) -> Outcome<Settings> {
        let config = &loaded.config;
        let mut settings = callers(endpoint(Settings::new(), config), config)?.rules(rules(loaded));
        self.upstreams.follow(
            loaded,
            self.vault.as_ref(),
            self.confiner.as_ref(),
            self.stdio_client.as_ref(),
        )?;
        settings = self.apps(self.surface(settings, config), config);
        for (index, table) in config.guard.iter().enumerate() {
            settings = settings
                .guard(table.guard().origin(loaded.source.position(&KeyPath::of("guard").join(index))));
        }
        let root = match self.root.clone() {
            Some(root) => root,
            None => Address::new(&config.server, config.server.address())?.root,
        };
        settings = settings.approvals(super::approvals::settings(&config.approvals, &root));
        if let Some(version) = super::declared_users::version(&loaded.source) {
            settings = settings.version(version);
        }
        if let Some(traces) = &self.traces {
            settings = traces.add_to(settings);
        }
        if let Some(trusted) = &self.trusted {
            let issuers = trusted.follow(config)?;
            settings = settings.observer(CallMetrics);
            if !config.issuers.is_empty() || issuers.has_authorization_server() {
                settings = settings.verifier(issuers);
            }
        }
        if let Some(vault) = &self.vault {
            vault.set_pins(
                config.lock.apps.iter().filter_map(|(slug, pins)| Some((slug.clone(), pins.last()?.clone()))),
            );
        }
        // Last, so that an edit which is refused leaves the running config's files protected.
        if let Some(confiner) = &self.confiner {
            confiner.follow(loaded, &Default::default());
        }
        Ok(settings)
    }

    /// Refuses a budget that not even the cheapest form fits.
    pub async fn check_budget(&self, loaded: &LoadedConfig) -> Outcome {
        let Some(budget) = self.budget(&loaded.config) else { return Ok(()) };
        let empty = Endpoint::start(Settings::new().budget(budget)).await?;
        let listed = empty.client(Caller::default()).form(Form::Search).tools().await;
        empty.shutdown().await;
        listed.map(drop).map_err(|error| match self.overrides.budget {
            Some(_) => Failure::usage(error.message),
            None => loaded
                .source
                .refuse([Problem::at_value(&KeyPath::of("surface").join("budget"), error.message)]),
        })
    }

    fn budget(&self, config: &Config) -> Option<usize> {
        self.overrides.budget.or(config.surface.budget).map(NonZeroUsize::get)
    }

    fn surface(&self, mut settings: Settings, config: &Config) -> Settings {
        if let Some(budget) = self.budget(config) {
            settings = settings.budget(budget);
        }
        settings = settings.results(config.results.settings(self.overrides.result_limit));
        settings.options(self.overrides.keys.over(common_options(config)))
    }

    fn apps(&self, mut settings: Settings, config: &Config) -> Settings {
        let configured = config.apps().map(|(slug, app)| self.app(slug, app, config));
        let others = self.built_in.apps.iter().filter(|app| !config.apps.contains_key(app.slug().as_str()));
        for mut app in configured.chain(others.cloned()) {
            if let Some(own) = app.own_options().cloned() {
                let options = self.overrides.over(app.slug(), own);
                app = app.options(options);
            }
            if let Some(who) = &self.holder_of_all_roles {
                app = app.bind(Binding::EVERY_ROLE, who.clone());
            }
            let pins = config.lock.pins(app.slug().as_str());
            settings = settings.app(pins.iter().cloned().fold(app, App::pin));
        }
        settings
    }

    fn app(&self, slug: Slug, table: &AppConfig, config: &Config) -> App {
        let upstream = self.upstreams.get(&slug).map(|upstream| match config.lock.pins(slug.as_str()) {
            [.., pin] if self.lists_from_lock => LockedTools::in_place_of(pin, table, &*upstream),
            _ => upstream,
        });
        let mut app = table.declare(slug, &self.built_in).tags(&table.tags);
        // The table goes over the options that a built-in app's author gave it.
        let beneath = app.own_options().cloned().unwrap_or_else(|| common_options(config));
        app = app.options(app_options(table, beneath));
        if let Some(upstream) = upstream {
            app = app.provider(upstream);
        }
        if let Some(keys) = table.upstream() {
            app = app.select(tool_selection(keys));
        }
        if let AppKind::Invalid(reason, keys) = &table.kind {
            app = app.provider(InvalidApp { reason: reason.clone() }).select(tool_selection(keys));
        }
        if let Some(description) = &table.description {
            app = app.describe(description);
        }
        if let Some(role) = &table.content_role {
            app = app.content_role(role);
        }
        if let Some(validate) = table.validate {
            app = app.validate(validate);
        }
        if let Some(install) = table.install {
            app = app.installed(install);
        }
        if table.enabled == Some(false) {
            app = app.disabled();
        }
        if let Some(limit) = table.result_limit.filter(|_| self.overrides.result_limit.is_none()) {
            app = app.result_limit(limit.0);
        }
        if let Some(quota) = table.quota {
            app = app.quota(quota.into());
        }
        if let Some(quota) = table.caller_quota {
            app = app.caller_quota(quota.into());
        }
        for (role, holders) in &table.bind {
            for holder in holders {
                app = app.bind(role, config.bound(holder));
            }
        }
        if table.consent { app.consent() } else { app }
    }
}

fn common_options(config: &Config) -> Options {
    config.surface.keys.over(Options::default())
}

fn app_options(app: &AppConfig, beneath: Options) -> Options {
    let mut options = app.surface.over(beneath);
    options.strip_prefix = app.strip_prefix.clone().or(options.strip_prefix);
    options.namespaces.extend(app.namespaces.iter().map(|(namespace, patterns)| {
        NamespacePattern::new(namespace, patterns.iter().map(ToString::to_string))
    }));
    options
}

fn endpoint(settings: Settings, config: &Config) -> Settings {
    let mut audit = AuditSettings::default();
    audit.calls = config.audit.calls.unwrap_or(audit.calls);
    audit.arguments = config.audit.arguments.unwrap_or(audit.arguments);
    if let Some(retention) = config.audit.retention {
        audit.retention = Some(retention.0).filter(|time| !time.is_zero());
    }
    let filter = config.filter.clone();
    let filter = Filter::default().tags(filter.tags).any_tag(filter.any_tag).exclude(filter.exclude);

    let mut settings = settings.audit(audit).filter(filter).schema_limits(config.limits.schemas());
    settings = settings.caller_quota(config.limits.caller_quota.into());
    if let Some(region) = &config.server.region {
        settings = settings.region(region);
    }
    if let Some(wait) = config.server.first_list_wait {
        settings = settings.first_list_wait(wait.into());
    }
    if config.authorizer != Default::default() {
        let patterns = config.authorizer.clone();
        settings = settings.authorizer(move |_: &Caller, action: ActionName<'_>| patterns.admits(action));
    }
    settings
}

fn callers(mut settings: Settings, config: &Config) -> Outcome<Settings> {
    for (id, table) in &config.users {
        let mut user = User::new(Principal::user(id)?).may_choose(table.tenants.iter().cloned());
        if let Some(tenant) = &table.tenant {
            user = user.tenant(tenant.clone());
        }
        if let Some(digest) = table.key_digest() {
            user = user.key_sha256(digest.0);
        }
        settings = settings.user(user);
    }
    for (name, members) in &config.groups {
        settings = settings.group(Principal::group(name)?, members.iter().cloned());
    }
    settings = config.server.auditors.iter().cloned().fold(settings, Settings::auditor);
    Ok(config.server.admins.iter().cloned().fold(settings, Settings::admin))
}

/// The file's rules, each with its line. Validation has refused any table that makes none.
fn rules(LoadedConfig { config, source, .. }: &LoadedConfig) -> impl Iterator<Item = Rule> {
    let denies =
        config.deny.iter().enumerate().map(|(index, deny)| (KeyPath::of("deny").join(index), deny.rules()));
    let allows =
        config.allow.iter().enumerate().map(|(index, it)| (KeyPath::of("allow").join(index), it.rules()));
    denies.chain(allows).flat_map(|(at, rules)| {
        let origin = source.position(&at);
        rules.into_iter().flatten().map(move |rule| rule.origin(origin.as_str()))
    })
}

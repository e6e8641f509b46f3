//! Where the config becomes the library's [`Settings`].

use std::num::NonZeroUsize;

use mullion::access::{Binding, Principal, Rule, Slug};
use mullion::surface::{Filter, Form, NamespacePattern, Options};
use mullion::{ActionName, App, AuditSettings, Caller, Endpoint, Settings, User};
use mullion_upstream::credentials::Vault;

use crate::args::Shape;
use crate::config::{AppConfig, Config, Host};
use crate::failure::{Failure, Outcome};
use crate::origin::Loaded;
use crate::source::{KeyPath, Problem};
use crate::telemetry::{Counter, Traces};
use crate::trust::Trust;
use crate::upstreams::Upstreams;

/// Makes the settings of each version of the config. It keeps what must outlast a reload.
pub(crate) struct Assembler {
    pub host: Host,
    /// What the command line sets, over the file.
    shape: Shape,
    /// Someone to give every role of every app.
    pub holder_of_all: Option<Principal>,
    /// Set where HTTP is served.
    pub trust: Option<Trust>,
    pub traces: Option<Traces>,
    pub vault: Option<Vault>,
    upstreams: Upstreams,
}

impl Assembler {
    pub fn new(host: Host, shape: Shape) -> Self {
        Self {
            host,
            shape,
            holder_of_all: None,
            trust: None,
            traces: None,
            vault: None,
            upstreams: Upstreams::default(),
        }
    }

    pub fn settings(&mut self, loaded: &Loaded) -> Outcome<Settings> {
        let config = &loaded.config;
        let settings = endpoint(Settings::new(), config);
        let settings = callers(settings, config)?.rules(rules(loaded));
        self.upstreams.follow(loaded, self.vault.as_ref())?;
        let settings = self.apps(self.surface(settings, config), config);
        let settings = self.traces.iter().fold(settings, |settings, traces| traces.add_to(settings));
        let Some(trust) = &self.trust else { return Ok(settings) };
        let (issuers, settings) = (trust.follow(config)?, settings.observer(Counter));
        Ok(if config.issuers.is_empty() { settings } else { settings.verifier(issuers) })
    }

    /// Refuses a budget that not even the cheapest form fits.
    pub async fn check_budget(&self, loaded: &Loaded) -> Outcome {
        let Some(budget) = self.budget(&loaded.config) else { return Ok(()) };
        let empty = Endpoint::start(Settings::new().budget(budget)).await?;
        let listed = empty.client(Caller::default()).form(Form::Search).tools().await;
        empty.shutdown().await;
        listed.map(drop).map_err(|error| match self.shape.budget {
            Some(_) => Failure::usage(error.message),
            None => loaded
                .source
                .refuse([Problem::at_value(&KeyPath::of("surface").join("budget"), error.message)]),
        })
    }

    fn budget(&self, config: &Config) -> Option<usize> {
        self.shape.budget.or(config.surface.budget).map(NonZeroUsize::get)
    }

    fn surface(&self, settings: Settings, config: &Config) -> Settings {
        self.budget(config)
            .into_iter()
            .fold(settings, Settings::budget)
            .options(self.shape.over(common_options(config)))
    }

    fn apps(&self, settings: Settings, config: &Config) -> Settings {
        let configured = config.apps().map(|(slug, app)| self.app(slug, app, config));
        let others = self.host.apps.iter().filter(|app| !config.apps.contains_key(app.slug().as_str()));
        let give_all = |app: App| {
            self.holder_of_all.iter().fold(app, |app, who| app.bind(Binding::EVERY_ROLE, who.clone()))
        };
        configured
            .chain(others.cloned())
            .map(|app| self.shape.over_app(app))
            .map(give_all)
            .fold(settings, Settings::app)
    }

    fn app(&self, slug: Slug, table: &AppConfig, config: &Config) -> App {
        let upstream = self.upstreams.get(&slug);
        let mut app = table.declare(slug, &self.host).tags(&table.tags);
        // The table goes over the options that a built-in app's author gave it.
        let beneath = app.own_options().cloned().unwrap_or_else(|| common_options(config));
        app = app.options(app_options(table, beneath));
        app = upstream.into_iter().fold(app, App::provider);
        app = table.description.iter().fold(app, App::describe);
        app = table.content_role.iter().fold(app, App::content_role);
        app = table.install.into_iter().fold(app, App::installed);
        app = table.quota.map(Into::into).into_iter().fold(app, App::quota);
        app = table.caller_quota.map(Into::into).into_iter().fold(app, App::caller_quota);
        for (role, holders) in &table.bind {
            app = holders.iter().fold(app, |app, holder| app.bind(role, config.bound(holder)));
        }
        if table.consent { app.consent() } else { app }
    }
}

impl Shape {
    fn over_app(&self, app: App) -> App {
        let own = app.own_options().cloned();
        own.map(|own| self.over(own)).into_iter().fold(app, App::options)
    }

    fn over(&self, mut options: Options) -> Options {
        options.form = self.form.unwrap_or(options.form);
        options.toon |= self.toon;
        options
    }
}

fn common_options(config: &Config) -> Options {
    config.surface.surface_keys().over(Options::default())
}

fn app_options(app: &AppConfig, beneath: Options) -> Options {
    let mut options = app.surface_keys().over(beneath);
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
    settings = config.server.region.iter().fold(settings, Settings::region);
    settings =
        config.server.first_list_wait.map(Into::into).into_iter().fold(settings, Settings::first_list_wait);
    if config.authorizer != Default::default() {
        let patterns = config.authorizer.clone();
        settings = settings.authorizer(move |_: &Caller, action: ActionName<'_>| patterns.admits(action));
    }
    settings
}

fn callers(mut settings: Settings, config: &Config) -> Outcome<Settings> {
    for (id, table) in &config.users {
        let user = User::new(Principal::user(id)?).may_choose(table.tenants.iter().cloned());
        let user = table.tenant.iter().cloned().fold(user, User::tenant);
        settings =
            settings.user(table.key_digest().map(|digest| digest.0).into_iter().fold(user, User::key_sha256));
    }
    for (name, members) in &config.groups {
        settings = settings.group(Principal::group(name)?, members.iter().cloned());
    }
    Ok(config.server.admins.iter().cloned().fold(settings, Settings::admin))
}

/// The file's rules, each with its line. Validation has refused any table that makes none.
fn rules(Loaded { config, source, .. }: &Loaded) -> impl Iterator<Item = Rule> {
    let denies =
        config.deny.iter().enumerate().map(|(index, deny)| (KeyPath::of("deny").join(index), deny.rules()));
    let allows =
        config.allow.iter().enumerate().map(|(index, it)| (KeyPath::of("allow").join(index), it.rules()));
    denies.chain(allows).flat_map(|(at, rules)| {
        let origin = source.position(&at);
        rules.into_iter().flatten().map(move |rule| rule.origin(origin.as_str()))
    })
}

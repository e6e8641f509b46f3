//! The life of the endpoint that a command works on: load the config, start, work, shut down.

mod approvals;
mod condition;
mod config_errors;
mod confinement;
mod declared_users;
mod invalid_app;
mod issuers;
mod locked_tools;
mod open_files;
mod reload;
mod rest;
mod settings;
mod shared_secret;
mod signals;
mod standard_streams;
mod stdio_client;
mod store;
mod upstreams;
mod vault;
mod watch;

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use mullion::access::{Principal, Slug, Tenant};
use mullion::closest;
use mullion::wire::ServerOptions;
use mullion::{Admin, AppState, Caller, Endpoint, EndpointBuilder};
use mullion_upstream::credentials::Vault;
use tracing_subscriber::filter::LevelFilter;

pub(crate) use self::condition::{SecretCheck, SharedCondition};
pub(crate) use self::config_errors::{config_errors, unmatched_authorizer_patterns};
use self::confinement::Confiner;
pub(crate) use self::issuers::TrustedIssuers;
use self::reload::Reloader;
use self::settings::SettingsBuilder;
use self::signals::{ReloadSignal, StopSignal};
pub(crate) use self::standard_streams::StandardStreams;
use self::stdio_client::StdioClient;
pub(crate) use self::store::note_use;
pub(crate) use self::vault::{locked_credentials, open as open_vault};
use self::watch::FileWatcher;
use crate::address::Address;
use crate::args::{CallerArgs, GlobalArgs, SurfaceArgs};
use crate::audit::{AuditSinks, config_record};
use crate::config::{BuiltInApps, Config, LogFormat, UsedBy};
use crate::failure::{Failure, Outcome};
use crate::loader::{ConfigLoader, LoadedConfig};
use crate::output::{listed, tell};
use crate::source::Inputs;
use crate::telemetry::{Traces, logging};

/// How long a command waits for apps before it says so.
const QUIET_WAIT: Duration = Duration::from_secs(3);

/// What every command is given.
pub(crate) struct Program {
    pub global: GlobalArgs,
    pub built_in: BuiltInApps,
}

/// A valid config, of which nothing runs yet.
pub(crate) struct Prepared {
    pub loaded: LoadedConfig,
    global: GlobalArgs,
    reloader: Reloader,
    /// Whether credentials that an old secret opens are sealed anew.
    reseals: bool,
    /// Whether it is served, and not just tried or administered.
    is_served: bool,
    /// Whether the config's last store is noted beside it. Under `--servers`, each list has one store for good.
    notes_store: bool,
    /// `None` is one for each core.
    default_threads: Option<NonZeroUsize>,
}

/// What a command needs to have running.
pub(crate) enum Start {
    /// Every app, and the search model.
    All,
    Apps,
    One(Slug),
    /// One app, even if it is switched off.
    Inspected(Slug),
    /// These apps. Those in the lock file list what it has last, and do not run. The store learns of no list.
    FromLock(Vec<Slug>),
    None,
}

impl Start {
    fn uses(&self, used_by: &UsedBy) -> bool {
        match (self, used_by) {
            (_, UsedBy::Store) | (Self::All, UsedBy::Search) => true,
            (_, UsedBy::Http | UsedBy::Telemetry | UsedBy::Notices | UsedBy::Search) | (Self::None, _) => {
                false
            }
            (Self::One(slug) | Self::Inspected(slug), UsedBy::App(app)) => slug.as_str() == app,
            (Self::FromLock(started), UsedBy::App(app)) => started.iter().any(|slug| slug.as_str() == app),
            (Self::FromLock(started), UsedBy::Secret | UsedBy::AnyApp) => !started.is_empty(),
            _ => true,
        }
    }
}

/// A running endpoint.
pub(crate) struct Gateway {
    pub endpoint: Endpoint,
    /// The config as it was at the start.
    pub loaded: LoadedConfig,
    /// `None` on PostgreSQL with no secret, or if the secret is unresolved.
    pub vault: Option<Vault>,
    /// `None` under `--servers`.
    pub confiner: Option<Confiner>,
    pub json: bool,
    pub stop: StopSignal,
    pub condition: SharedCondition,
}

impl Program {
    pub fn prepare(self, surface: &SurfaceArgs) -> Outcome<Prepared> {
        self.prepare_or_else(surface, |_| None)
    }

    fn prepare_or_else(
        self,
        surface: &SurfaceArgs,
        fallback: impl FnOnce(&ConfigLoader) -> Option<LoadedConfig>,
    ) -> Outcome<Prepared> {
        let loader = ConfigLoader::of(&self.global);
        let watch = FileWatcher::new(loader.path());
        let loaded = loader
            .load(&self.built_in, &mut Inputs::default())
            .or_else(|failure| fallback(&loader).ok_or(failure))?;
        surface.check(&loaded.config, &self.built_in)?;
        let mut settings_builder = SettingsBuilder::new(self.built_in, surface.clone());
        settings_builder.confiner = matches!(loader, ConfigLoader::File(_)).then(|| Confiner::new(&loaded));
        let reloader = Reloader { loader, watch, settings_builder, condition: SharedCondition::default() };
        let notes_store = self.global.servers.is_none();
        Ok(Prepared {
            loaded,
            global: self.global,
            reloader,
            reseals: false,
            is_served: false,
            notes_store,
            default_threads: None,
        })
    }

    /// Runs a command that has no options on how tools are shown.
    pub fn run(self, start: Start, work: impl AsyncFnOnce(&Gateway) -> Outcome) -> Outcome {
        self.prepare(&SurfaceArgs::default())?.run(start, work)
    }

    /// Runs a command that needs only the store. A server goes on under its last good config, so this must too.
    pub fn run_on_store(self, work: impl AsyncFnOnce(&Gateway) -> Outcome) -> Outcome {
        let partial = |loader: &ConfigLoader| loader.load_partial().filter(store::is_the_one_in_use);
        self.prepare_or_else(&SurfaceArgs::default(), partial)?.run(Start::None, work)
    }
}

/// A command's work, as a trait object, so that starting a gateway is compiled once, and not for each command.
trait Work {
    fn start<'a>(self: Box<Self>, gateway: &'a Gateway) -> LocalBoxFuture<'a, Outcome>
    where
        Self: 'a;
}

impl<F: AsyncFnOnce(&Gateway) -> Outcome> Work for F {
    fn start<'a>(self: Box<Self>, gateway: &'a Gateway) -> LocalBoxFuture<'a, Outcome>
    where
        Self: 'a,
    {
        Box::pin((*self)(gateway))
    }
}

impl Prepared {
    /// Gives `who` every role of every app, in this process alone.
    pub fn granting_all_roles_to(mut self, who: Principal) -> Self {
        self.reloader.settings_builder.holder_of_all_roles = Some(who);
        self
    }

    /// Only on purpose, since a server that is running may have only the old secret.
    pub fn resealing(self) -> Self {
        Self { reseals: true, ..self }
    }

    /// Tells upstreams what the client on standard input can do.
    pub fn for_stdio(mut self, streams: &StandardStreams) -> Self {
        self.reloader.settings_builder.stdio_client = streams.first_line().and_then(StdioClient::of);
        // One client's calls would only be handed from thread to thread.
        self.default_threads = Some(NonZeroUsize::MIN);
        self
    }

    /// Accepts the issuers' tokens, and counts calls for `/metrics`.
    pub fn for_http(mut self, trusted: TrustedIssuers, address: &Address) -> Self {
        self.reloader.settings_builder.root = Some(address.root.clone());
        self.reloader.settings_builder.trusted = Some(trusted);
        self
    }

    /// Runs `work`, which reports for itself what went wrong. A signal ends it at once.
    pub fn run(self, start: Start, work: impl AsyncFnOnce(&Gateway) -> Outcome) -> Outcome {
        self.run_boxed(start, Box::new(work))
    }

    fn run_boxed(self, start: Start, work: Box<dyn Work + '_>) -> Outcome {
        self.start_log(LevelFilter::OFF);
        self.loaded.notes.iter().for_each(|note| tell(format!("note: {note}")));
        self.with_gateway(start, async |gateway, _| {
            tokio::select! {
                outcome = work.start(gateway) => outcome,
                () = gateway.stop.requested() => Err(Failure::failed("interrupted")),
            }
        })
    }

    /// Runs `work` while edits of the config are followed. `work` handles the first signal; a second ends it.
    pub fn serve(self, work: impl AsyncFnOnce(&Gateway) -> Outcome) -> Outcome {
        self.serve_boxed(Box::new(work))
    }

    fn serve_boxed(mut self, work: Box<dyn Work + '_>) -> Outcome {
        self.loaded.require(|used_by| *used_by != UsedBy::Http)?;
        (self.is_served, self.reseals) = (true, true);
        self.start_log(LevelFilter::INFO);
        self.loaded.log_notes();
        let traces = Traces::start(&self.loaded.config.telemetry);
        self.reloader.settings_builder.traces.clone_from(&traces);
        let outcome = self.with_gateway(Start::All, async |gateway, reloader| {
            let hangup = ReloadSignal::listen()?;
            config_record::taken(&gateway.endpoint, &gateway.loaded);
            declared_users::follow(&gateway.endpoint).await;
            if let Some(locked) = locked_credentials(gateway.vault.as_ref()).await? {
                tracing::error!("{locked}");
            }
            let is_stdio = reloader.settings_builder.trusted.is_none();
            let sinks = AuditSinks::start(&gateway.endpoint, &gateway.loaded.config.audit, is_stdio)?;
            let outcome = tokio::select! {
                outcome = work.start(gateway) => outcome,
                () = gateway.stop.repeated() => Ok(()),
                never = declared_users::keep_following(&gateway.endpoint) => match never {},
                never = reloader.follow(&gateway.endpoint, &gateway.loaded, hangup) => match never {},
            };
            sinks.finish().await;
            outcome
        });
        if let Some(traces) = traces {
            traces.finish();
        }
        outcome
    }

    fn start_log(&self, level: LevelFilter) {
        let by_default =
            if self.global.json { LogFormat::Json } else { self.loaded.config.server.log_format };
        logging::start(level, self.global.log_format.unwrap_or(by_default) == LogFormat::Json);
    }

    fn with_gateway(
        self,
        start: Start,
        work: impl AsyncFnOnce(&Gateway, &mut Reloader) -> Outcome,
    ) -> Outcome {
        let Self { loaded, global, mut reloader, reseals, is_served, notes_store, default_threads } = self;
        loaded.require(|used_by| start.uses(used_by))?;
        // Otherwise it may be a stand-in, under which nothing must be sealed.
        let has_secret = loaded.require(|used_by| *used_by == UsedBy::Secret).is_ok();
        let mut runtime = match loaded.config.server.threads.or(default_threads).map(NonZeroUsize::get) {
            Some(1) => tokio::runtime::Builder::new_current_thread(),
            threads => {
                let mut builder = tokio::runtime::Builder::new_multi_thread();
                if let Some(threads) = threads {
                    builder.worker_threads(threads);
                }
                builder
            }
        };
        let runtime = runtime.enable_all().build()?;
        let outcome = runtime.block_on(async {
            if !matches!(start, Start::None) {
                reloader.settings_builder.check_budget(&loaded).await?;
            }
            let store = store::open(&loaded, notes_store).await?;
            let vault =
                vault::open(&store, &loaded.config.server, &global, reloader.settings_builder.root.as_ref())
                    .await?;
            if let Some(vault) = vault.as_ref().filter(|_| reseals && has_secret) {
                vault.reseal().await?;
            }
            reloader.settings_builder.vault.clone_from(&vault);
            if let Some(trusted) = &mut reloader.settings_builder.trusted {
                trusted.load_secret(&store, &loaded.config.server).await?;
            }
            reloader.settings_builder.lists_from_lock = matches!(start, Start::FromLock(_));
            if let Some(client) = &mut reloader.settings_builder.stdio_client {
                client.note_pins(&store.load().await?, &loaded.config.lock);
            }
            let server = &loaded.config.server;
            let mut builder =
                Endpoint::builder(reloader.settings_builder.settings(&loaded)?).store(store.clone());
            let mut options = server_options(&loaded.config);
            if reloader.settings_builder.trusted.is_some() {
                open_files::fit(&mut options.limits);
            }
            builder = builder.server(options);
            if !is_served {
                builder = builder.without_pruning();
            }
            if let Some((name, version)) = &reloader.settings_builder.built_in.name {
                builder = builder.name(name, version);
            }
            if let Some(lease) = server.lease {
                builder = builder.lease(lease.into());
            }
            builder = match start {
                Start::All => with_search_model(builder, loaded.config.search.model.as_deref()),
                Start::Apps => builder,
                Start::One(slug) => builder.start_only([slug]),
                Start::Inspected(slug) => builder.inspect(slug),
                Start::FromLock(apps) => builder
                    .dry_run()
                    .start_only(apps.into_iter().chain(loaded.config.lock.apps.keys().cloned())),
                Start::None => builder.start_only([]),
            };
            let stop = StopSignal::listen()?;
            let confiner = reloader.settings_builder.confiner.clone();
            let gateway = Gateway {
                endpoint: builder.start().await?,
                loaded,
                vault: vault.filter(|_| has_secret),
                confiner,
                json: global.json,
                stop,
                condition: reloader.condition.clone(),
            };
            let outcome = work(&gateway, &mut reloader).await;
            gateway.endpoint.shutdown().await;
            if let Some(vault) = &gateway.vault {
                vault.close().await;
            }
            store.close().await;
            outcome
        });
        // A read of standard input cannot be cancelled, and must not be waited for.
        runtime.shutdown_background();
        outcome
    }
}

fn server_options(config: &Config) -> ServerOptions {
    let mut options = ServerOptions::default();
    options.limits = config.limits.wire();
    options.secret = config.server.secret.as_ref().map(|secret| secret.expose().into());
    options.replica = config.server.replica_url.clone().map(|url| url.0);
    options
}

#[cfg(feature = "embeddings")]
fn with_search_model(builder: EndpointBuilder, model: Option<&Path>) -> EndpointBuilder {
    let Some(model) = model else { return builder };
    builder.search_model(model, crate::loader::data_folder().ok().map(|folder| folder.join("search")))
}

#[cfg(not(feature = "embeddings"))]
fn with_search_model(builder: EndpointBuilder, model: Option<&Path>) -> EndpointBuilder {
    if model.is_some() {
        tracing::warn!("this build lacks the feature `embeddings`, so search is lexical only");
    }
    builder
}

impl Gateway {
    /// The powers of whoever can read the config, over one tenant or the whole cluster.
    pub fn admin(&self, tenant: Option<&Tenant>) -> Outcome<Admin> {
        let admin = self.endpoint.operator("cli", os_user().as_deref())?;
        match tenant {
            Some(tenant) => Ok(admin.within(tenant.clone())?),
            None => Ok(admin),
        }
    }

    /// The user that `--as` names or, failing that, the config's only one. `via` is for the audit log.
    pub fn caller(&self, caller_args: &CallerArgs, via: &str) -> Outcome<Caller> {
        let users = || self.loaded.config.users.keys().map(String::as_str);
        let choices = || match listed(users().take(10)) {
            names if names.is_empty() => "declare a user with `[users.NAME]`".to_owned(),
            names => format!("the config has {names}"),
        };
        let user = match (&caller_args.user, users().next()) {
            (Some(user), _) => user.clone(),
            (None, Some(only)) if users().len() == 1 => Principal::user(only)?,
            (None, _) => {
                return Err(Failure::usage(format!("name a user with --as USER\nhelp: {}", choices())));
            }
        };
        let known = self.endpoint.user(&user);
        let of_issuer = self.loaded.config.issuer_of(&user).map(|issuer| {
            let caller = known.clone().unwrap_or_else(|| Caller::new(user.clone()));
            match &issuer.tenant {
                Some(tenant) => caller.in_tenant(tenant.clone()),
                None => caller,
            }
        });
        let Some(caller) = of_issuer.or(known) else {
            let help = closest(user.as_str(), users())
                .map_or_else(choices, |name| format!("did you mean `{name}`?"));
            return Err(Failure::usage(format!("unknown user `{user}`\nhelp: {help}")));
        };
        let mut caller = caller.in_groups(caller_args.groups.iter().cloned());
        if let Some(tenant) = &caller_args.tenant {
            caller = caller.in_tenant(tenant.clone());
        }
        Ok(caller.via(via, os_user().as_deref()))
    }

    /// Waits until each app has started, failed or timed out.
    pub async fn wait_for_apps(&self) {
        if tokio::time::timeout(QUIET_WAIT, self.endpoint.ready()).await.is_err() {
            let starting = self.endpoint.apps().into_iter().filter(|app| app.state == AppState::Starting);
            tell(format!("Waiting for {} to start...", listed(starting.map(|app| app.slug))));
            self.endpoint.ready().await;
        }
    }

    /// Waits for the search model, if there is one. Gives what to say if it cannot be used.
    pub async fn search_warning(&self) -> Option<String> {
        self.loaded.config.search.model.as_ref()?;
        #[cfg(feature = "embeddings")]
        let why = self.endpoint.search_ready().await.err()?;
        #[cfg(not(feature = "embeddings"))]
        let why = "this build lacks the feature `embeddings`";
        Some(format!("search is by words alone: {why}"))
    }

    /// Says so if what was just stored could not be held against the app's tools.
    pub fn note_if_unchecked(&self, slug: &Slug) {
        if self.endpoint.apps().iter().any(|app| app.slug == *slug && app.actions.is_empty()) {
            tell(format!(
                "note: `{slug}` lists no tools just now, so the names are unchecked; `mullion check` tells later"
            ));
        }
    }

    /// Says which apps offer nothing because they have failed.
    pub fn tell_failures(&self) {
        for app in self.endpoint.apps().iter().filter(|app| app.state == AppState::Failed) {
            tell(format!("warning: the app `{}` has failed: {}", app.slug, app.failures.join("; ")));
        }
    }
}

pub(crate) fn os_user() -> Option<String> {
    whoami::username().ok()
}

//! Starting an endpoint.

use std::sync::Arc;
#[cfg(feature = "store")]
use std::time::Duration;

use mullion_access::Slug;
use mullion_wire::{Implementation, ServerOptions};
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::backend::Backend;
use crate::builtins;
use crate::catalogue::{CatalogueWriter, ChangedApps, StartScope, StoredState};
use crate::endpoint::Endpoint;
use crate::error::Error;
use crate::recording::SuspendedCalls;
#[cfg(feature = "embeddings")]
use crate::runtime::embedding::{self, ModelSource};
use crate::runtime::lease::Lease;
use crate::runtime::{Runtime, background};
use crate::settings::Settings;
use crate::workflow::WorkflowStates;

/// What an [`Endpoint`] keeps for as long as it runs.
#[must_use]
pub struct EndpointBuilder {
    settings: Settings,
    backend: Backend,
    server: ServerOptions,
    implementation: Implementation,
    start_scope: StartScope,
    records_first_seen: bool,
    #[cfg(feature = "store")]
    prunes_audit: bool,
    #[cfg(feature = "store")]
    lease: Duration,
    #[cfg(feature = "embeddings")]
    model: Option<ModelSource>,
}

impl Endpoint {
    /// Starts an endpoint with no store. Its apps go on starting in the background.
    pub async fn start(settings: Settings) -> Result<Self, Error> {
        Self::builder(settings).start().await
    }

    /// Prepares an endpoint that serves `settings`.
    pub fn builder(settings: Settings) -> EndpointBuilder {
        let implementation = settings.alone.as_ref().and_then(|provider| provider.implementation());
        let implementation = implementation.unwrap_or_else(|| Implementation {
            name: "mullion".into(),
            version: env!("CARGO_PKG_VERSION").into(),
        });
        EndpointBuilder {
            settings,
            backend: Backend::default(),
            server: ServerOptions::default(),
            implementation,
            start_scope: StartScope::All,
            records_first_seen: true,
            #[cfg(feature = "store")]
            prunes_audit: true,
            #[cfg(feature = "store")]
            lease: Duration::from_secs(5),
            #[cfg(feature = "embeddings")]
            model: None,
        }
    }
}

impl EndpointBuilder {
    /// Gives it a store: for trees, changes at run time and the audit log.
    #[cfg(feature = "store")]
    pub fn store(mut self, store: mullion_store::Store) -> Self {
        self.backend = Backend(Some(store));
        self
    }

    /// Sets how long a replica on PostgreSQL serves without confirming that its state is current.
    /// The default is 5 seconds.
    #[cfg(feature = "store")]
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// Sets the limits on messages, and the secret that replicas share. With no secret, a SQLite store's own is used.
    pub fn server(mut self, options: ServerOptions) -> Self {
        self.server = options;
        self
    }

    /// Sets the name and version that clients are told.
    pub fn name(mut self, name: impl Into<String>, version: impl Into<String>) -> Self {
        self.implementation = Implementation { name: name.into(), version: version.into() };
        self
    }

    /// Starts the providers of no apps but these, for a command that needs no others.
    pub fn start_only(mut self, apps: impl IntoIterator<Item = Slug>) -> Self {
        self.start_scope = StartScope::Among(apps.into_iter().collect());
        self
    }

    /// Starts the providers of this app alone, even if it is switched off, so that its tools can be reviewed.
    pub fn inspect(mut self, app: Slug) -> Self {
        self.start_scope = StartScope::Inspected(app);
        self
    }

    /// For trying out settings on a store that is in use: an app's list does not count as the first that it has seen.
    pub fn dry_run(mut self) -> Self {
        self.records_first_seen = false;
        self
    }

    /// Leaves old audit records to the servers, for a command whose settings may not be the ones that are in force.
    #[cfg(feature = "store")]
    pub fn without_pruning(mut self) -> Self {
        self.prunes_audit = false;
        self
    }

    /// Makes search rank by meaning too, with a Hugging Face model or one in a folder.
    ///
    /// It is loaded in the background, and vectors are kept in `cache`. If it fails, search goes on by words.
    #[cfg(feature = "embeddings")]
    pub fn search_model(
        mut self,
        model: impl Into<std::path::PathBuf>,
        cache: Option<std::path::PathBuf>,
    ) -> Self {
        self.model = Some(ModelSource { model: model.into(), cache });
        self
    }

    /// Starts the endpoint. Its apps go on starting in the background.
    pub async fn start(self) -> Result<Endpoint, Error> {
        self.server.secret.as_deref().map(mullion_wire::Seal::check_secret).transpose()?;
        let started = tokio::time::Instant::now();
        let stored = StoredState::load(&self.backend).await?;
        let (changed_apps, tasks) = (Arc::new(ChangedApps::default()), TaskTracker::new());
        #[cfg(feature = "store")]
        let (store, revision) = (self.backend.0.clone(), stored.state.revision);
        #[cfg(feature = "store")]
        let is_shared =
            store.as_ref().is_some_and(|it| matches!(it.location(), mullion_store::Location::Postgres(_)));
        let runtime = Arc::new(Runtime {
            snapshot: Default::default(),
            published: watch::Sender::new(()),
            writer: Arc::new(Mutex::new(CatalogueWriter::new(
                stored,
                changed_apps.clone(),
                tasks.clone(),
                self.start_scope,
            ))),
            own_builtins: builtins::own(&self.backend)?,
            lists: Default::default(),
            contents: Default::default(),
            #[cfg(feature = "results")]
            results: crate::runtime::kept_results::KeptResults::new(store.clone()),
            suspended: SuspendedCalls::new(self.backend.clone()),
            #[cfg(feature = "store")]
            audit: store.clone().map(crate::recording::AuditWriter::new).map(Arc::new),
            #[cfg(feature = "store")]
            store: store.clone(),
            #[cfg(feature = "store")]
            lease: Lease::new(started, is_shared.then_some(self.lease)),
            #[cfg(not(feature = "store"))]
            lease: Lease::new(started, None),
            #[cfg(feature = "embeddings")]
            semantic_search: crate::runtime::semantic_search::SemanticSearch::new(self.model.is_some()),
            implementation: self.implementation,
            server: self.backend.with_secret(self.server).await?,
            workflows: WorkflowStates::new(self.backend),
            started,
            slow_start_warning: std::sync::Once::new(),
            missed_instructions: Default::default(),
            last_instances: Default::default(),
            stopping: CancellationToken::new().drop_guard(),
            tasks,
        });
        runtime.writer.lock().await.records_first_seen = self.records_first_seen;
        runtime.configure(self.settings).await;

        let weak = Arc::downgrade(&runtime);
        #[cfg(feature = "store")]
        if let Some(store) = store {
            if is_shared {
                runtime.background(background::renew_lease(weak.clone(), store.clone(), self.lease));
            }
            runtime.background(background::follow_store(weak.clone(), store.clone(), revision));
            if self.prunes_audit {
                runtime.background(background::prune_audit(weak.clone(), store));
            }
        }
        #[cfg(feature = "store")]
        if let Some(audit) = runtime.audit.clone() {
            runtime.background(background::sweep_audit(audit.clone()));
            audit.start(&runtime.tasks, runtime.stopping().clone());
        }
        #[cfg(feature = "embeddings")]
        if let Some(source) = self.model {
            runtime.background(embedding::run(weak.clone(), source, runtime.published.subscribe()));
        }
        #[cfg(feature = "results")]
        runtime.background(background::prune_results(weak.clone()));
        runtime.background(background::sweep_suspended(weak.clone()));
        runtime.background(background::follow_providers(weak, changed_apps));
        Ok(Endpoint { runtime })
    }
}

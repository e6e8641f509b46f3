//! Starting an endpoint.

use std::sync::Arc;
#[cfg(feature = "store")]
use std::time::Duration;

use mullion_access::Slug;
use mullion_wire::{Implementation, ServerOptions};
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Endpoint;
use super::core::{Core, follow_providers};
use super::lease::Lease;
use crate::catalogue::{Keeper, News, Wanted};
use crate::flow::Flows;
use crate::stored::{Backing, Stored};
use crate::{Error, Settings, builtins};

/// What an [`Endpoint`] keeps for as long as it runs.
#[must_use]
pub struct EndpointBuilder {
    settings: Settings,
    backing: Backing,
    server: ServerOptions,
    implementation: Implementation,
    wanted: Wanted,
    #[cfg(feature = "store")]
    lease: Duration,
    #[cfg(feature = "embeddings")]
    model: Option<super::meaning::Source>,
}

impl Endpoint {
    /// Prepares an endpoint that serves `settings`.
    pub fn builder(settings: Settings) -> EndpointBuilder {
        EndpointBuilder {
            settings,
            backing: Backing::default(),
            server: ServerOptions::default(),
            implementation: Implementation {
                name: "mullion".into(),
                version: env!("CARGO_PKG_VERSION").into(),
            },
            wanted: Wanted::All,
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
        self.backing = Backing(Some(store));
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
        self.wanted = Wanted::Among(apps.into_iter().collect());
        self
    }

    /// Starts the providers of this app alone, even if it is switched off, so that its tools can be reviewed.
    pub fn inspect(mut self, app: Slug) -> Self {
        self.wanted = Wanted::Inspected(app);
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
        self.model = Some(super::meaning::Source { model: model.into(), cache });
        self
    }

    /// Starts the endpoint. Its apps go on starting in the background.
    pub async fn start(self) -> Result<Endpoint, Error> {
        let started = tokio::time::Instant::now();
        let stored = Stored::load(&self.backing).await?;
        let (news, tasks) = (Arc::new(News::default()), TaskTracker::new());
        #[cfg(feature = "store")]
        let (store, revision) = (self.backing.0.clone(), stored.state.revision);
        #[cfg(feature = "store")]
        let is_shared =
            store.as_ref().is_some_and(|it| matches!(it.location(), mullion_store::Location::Postgres(_)));
        let core = Arc::new(Core {
            snapshot: Default::default(),
            published: watch::Sender::new(()),
            woken: Default::default(),
            keeper: Arc::new(Mutex::new(Keeper::new(stored, news.clone(), tasks.clone(), self.wanted))),
            own_builtins: builtins::own(&self.backing)?,
            pieces: Default::default(),
            #[cfg(feature = "store")]
            recorder: store.clone().map(super::audit::Recorder::new),
            #[cfg(feature = "store")]
            store: store.clone(),
            #[cfg(feature = "store")]
            lease: Lease::new(started, is_shared.then_some(self.lease)),
            #[cfg(not(feature = "store"))]
            lease: Lease::new(started, None),
            #[cfg(feature = "embeddings")]
            meaning: super::meaning::Meaning::new(self.model.is_some()),
            implementation: self.implementation,
            server: self.backing.with_secret(self.server).await?,
            flows: Flows::new(self.backing),
            started,
            slow_start_warning: std::sync::Once::new(),
            stopping: CancellationToken::new().drop_guard(),
            tasks,
        });
        core.configure(self.settings).await;

        let weak = Arc::downgrade(&core);
        #[cfg(feature = "store")]
        if let Some(store) = store {
            if is_shared {
                core.background(super::lease::keep_renewing(weak.clone(), store.clone(), self.lease));
            }
            core.background(super::core::follow_store(weak.clone(), store.clone(), revision));
            core.background(super::audit::keep_pruning(weak.clone(), store));
            super::audit::keep_writing(&core);
        }
        #[cfg(feature = "embeddings")]
        if let Some(source) = self.model {
            core.background(super::meaning::keep_embedding(weak.clone(), source, core.published.subscribe()));
        }
        core.background(follow_providers(weak, news));
        Ok(Endpoint { core })
    }
}

//! Search by meaning: loads the model and embeds each app's actions, in the background.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use mullion_search::{Model, Query};
use tokio::sync::{oneshot, watch};

use super::Endpoint;
use super::core::Core;
use crate::catalogue::Served;

pub(super) struct Source {
    pub model: PathBuf,
    pub cache: Option<PathBuf>,
}

pub(crate) struct Meaning {
    is_wanted: bool,
    model: OnceLock<Arc<Model>>,
    /// Holds the failure, if there is one, and ticks whenever an app has been embedded.
    progress: watch::Sender<Option<String>>,
}

impl Meaning {
    pub(super) fn new(is_wanted: bool) -> Self {
        Self { is_wanted, model: OnceLock::new(), progress: watch::Sender::new(None) }
    }

    /// Gives `query` its vector, once the model is loaded. This blocks for milliseconds.
    pub fn embed(&self, mut query: Query) -> Query {
        if let Some(Err(error)) = self.model.get().map(|model| query.embed(model)) {
            tracing::warn!(%error, "could not embed a query, so it is searched by its words");
        }
        query
    }
}

impl Endpoint {
    /// Waits until search uses the model for every app that has started, or says why it never will.
    pub async fn search_ready(&self) -> Result<(), String> {
        let meaning = &self.core.meaning;
        let is_done = || meaning.model.get().is_some() && unembedded(&self.core).is_none();
        let mut progress = meaning.progress.subscribe();
        let waiting = progress.wait_for(|failure| failure.is_some() || !meaning.is_wanted || is_done());
        self.core.stopping().run_until_cancelled(waiting).await;
        meaning.progress.borrow().clone().map_or(Ok(()), Err)
    }
}

pub(super) async fn keep_embedding(core: Weak<Core>, source: Source, published: watch::Receiver<()>) {
    if let (Err(error), Some(core)) = (follow(&core, source, published).await, core.upgrade()) {
        tracing::error!(error, "the search model cannot be used, so search goes on by words alone");
        core.meaning.progress.send_replace(Some(error));
    }
}

async fn follow(core: &Weak<Core>, source: Source, mut published: watch::Receiver<()>) -> Result<(), String> {
    let model = Arc::new(on_own_thread(move || Model::load(source.model)).await?);
    while let Some(core) = core.upgrade() {
        core.meaning.model.get_or_init(|| model.clone());
        core.meaning.progress.send_replace(None);
        let next = unembedded(&core);
        drop(core);
        let (model, cache) = (model.clone(), source.cache.clone());
        match next {
            Some(served) => on_own_thread(move || served.index().embed(&model, cache.as_deref())).await?,
            None if published.changed().await.is_ok() => {}
            None => break,
        }
    }
    Ok(())
}

fn unembedded(core: &Core) -> Option<Arc<Served>> {
    let snapshot = core.snapshot.load();
    let conditions = snapshot.alone.iter().chain(snapshot.apps.values().map(|entry| &entry.condition));
    conditions.filter_map(|condition| condition.served()).find(|served| !served.is_embedded()).cloned()
}

/// Not on the runtime's blocking pool, which a program that is ending would wait for.
async fn on_own_thread<T: Send + 'static, E: ToString>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, String> {
    let (sender, receiver) = oneshot::channel();
    let run = move || sender.send(work().map_err(|error| error.to_string())).is_ok();
    std::thread::Builder::new().name("embeddings".into()).spawn(run).map_err(|error| error.to_string())?;
    receiver.await.map_err(|_| "the model crashed".to_owned())?
}

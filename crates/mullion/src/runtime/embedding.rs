//! Loads the search model and embeds each app's actions, in the background.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use mullion_search::Model;
use tokio::sync::{oneshot, watch};

use super::Runtime;
use crate::catalogue::CompiledApp;

pub(crate) struct ModelSource {
    pub model: PathBuf,
    pub cache: Option<PathBuf>,
}

/// Waits until search uses the model for every app that has started, or says why it never will.
pub(crate) async fn ready(runtime: &Runtime) -> Result<(), String> {
    let search = &runtime.semantic_search;
    let is_done = || search.model.get().is_some() && unembedded(runtime).is_none();
    let mut progress = search.progress.subscribe();
    let waiting = progress.wait_for(|failure| failure.is_some() || !search.is_wanted || is_done());
    runtime.stopping().run_until_cancelled(waiting).await;
    search.progress.borrow().clone().map_or(Ok(()), Err)
}

pub(crate) async fn run(runtime: Weak<Runtime>, source: ModelSource, published: watch::Receiver<()>) {
    if let (Err(error), Some(runtime)) = (follow(&runtime, source, published).await, runtime.upgrade()) {
        crate::log::error!(error, "the search model cannot be used, so search goes on by words alone");
        runtime.semantic_search.progress.send_replace(Some(error));
    }
}

async fn follow(
    runtime: &Weak<Runtime>,
    source: ModelSource,
    mut published: watch::Receiver<()>,
) -> Result<(), String> {
    let model = Arc::new(on_own_thread(move || Model::load(source.model)).await?);
    while let Some(runtime) = runtime.upgrade() {
        runtime.semantic_search.model.get_or_init(|| model.clone());
        runtime.semantic_search.progress.send_replace(None);
        let next = unembedded(&runtime);
        drop(runtime);
        let (model, cache) = (model.clone(), source.cache.clone());
        match next {
            Some(compiled) => on_own_thread(move || compiled.index().embed(&model, cache.as_deref())).await?,
            None if published.changed().await.is_ok() => {}
            None => break,
        }
    }
    Ok(())
}

fn unembedded(runtime: &Runtime) -> Option<Arc<CompiledApp>> {
    let snapshot = runtime.snapshot.load();
    let conditions = snapshot.alone.iter().chain(snapshot.apps.values().map(|record| &record.readiness));
    conditions.filter_map(|readiness| readiness.ready()).find(|compiled| !compiled.is_embedded()).cloned()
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

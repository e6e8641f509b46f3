//! Where the whole of each result that was cut is kept.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use jiff::Timestamp;
use mullion_results::Document;
use mullion_store::{Error, ResultInfo, ResultOwner, ResultRetention, Store};
use mullion_wire::background;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use tokio::sync::{Mutex, OnceCell, OwnedMutexGuard};

use crate::caller::Caller;
use crate::settings::ResultSettings;

/// The most bytes of results that stay in memory after a read, so that each page does not load the whole again.
const CACHED_BYTES: u64 = 64 << 20;
/// Callers are spread over this many queues.
const QUEUES: usize = 256;

pub(crate) struct KeptResults {
    /// The endpoint's store or, if it has none, one in memory that is made when it is first needed.
    store: OnceCell<Store>,
    cache: Cache<String, Arc<Document>, ByBytes>,
    queues: [Arc<Mutex<()>>; QUEUES],
    hasher: RandomState,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<String, Arc<Document>> for ByBytes {
    fn weight(&self, id: &String, document: &Arc<Document>) -> u64 {
        (id.len() + document.text().len()) as u64
    }
}

impl KeptResults {
    pub fn new(store: Option<Store>) -> Self {
        Self {
            store: OnceCell::new_with(store),
            // One estimated item means one shard, which a large result then fits in.
            cache: Cache::with_weighter(1, CACHED_BYTES, ByBytes),
            queues: std::array::from_fn(|_| Arc::default()),
            hasher: RandomState::new(),
        }
    }

    /// Waits for the caller's earlier work on results, so that one caller takes one thread and one result's memory.
    pub async fn turn_of(&self, caller: &Caller) -> OwnedMutexGuard<()> {
        let queue = self.hasher.hash_one(caller.identity()) as usize % QUEUES;
        self.queues[queue].clone().lock_owned().await
    }

    /// Whether there was room.
    pub async fn keep(
        &self,
        caller: &Caller,
        documents: &[Document],
        info: impl Fn(&Document) -> ResultInfo,
        settings: &ResultSettings,
    ) -> Result<bool, Error> {
        let retention = ResultRetention {
            expires: Timestamp::now().saturating_add(settings.expires).unwrap_or(Timestamp::MAX),
            owner_bytes: settings.caller_bytes,
            total_bytes: settings.total_bytes,
        };
        let results: Vec<_> = documents.iter().map(|it| (it.id(), it.text(), info(it))).collect();
        let store = self.store.get_or_try_init(|| Store::open("sqlite::memory:")).await?;
        store.keep_results(owner(caller), &results, retention).await
    }

    /// The caller's result with this id, if it is still kept and `is_allowed`.
    pub async fn find(
        &self,
        caller: &Caller,
        id: &str,
        is_allowed: impl Fn(&ResultInfo) -> bool,
    ) -> Result<Option<(Arc<Document>, ResultInfo)>, Error> {
        let Some(store) = self.store.get() else { return Ok(None) };
        let Some(info) = store.result_info(owner(caller), id).await?.filter(is_allowed) else {
            return Ok(None);
        };
        if let Some(document) = self.cache.get(id) {
            return Ok(Some((document, info)));
        }
        let Some(text) = store.result_text(id).await? else { return Ok(None) };
        let (id, tokens) = (id.to_owned(), info.tokens);
        let parsed = background::blocking(move || Arc::new(Document::new(id, text, tokens))).await;
        Ok(parsed.ok().map(|document| {
            self.cache.insert(document.id().to_owned(), document.clone());
            (document, info)
        }))
    }

    /// Deletes what has expired, and frees the cache.
    pub async fn prune(&self) -> Result<(), Error> {
        self.cache.clear();
        match self.store.get() {
            Some(store) => store.prune_results().await,
            None => Ok(()),
        }
    }
}

fn owner(caller: &Caller) -> ResultOwner<'_> {
    ResultOwner { tenant: caller.tenant_id(), user: caller.principal(), is_delegated: caller.is_delegated() }
}

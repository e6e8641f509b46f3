//! Tells a caller of the changes that it can see, and of no others.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream, SelectAll};
use mullion_wire::{Change, Changes, Interest, List, Revision, RpcError};
use tokio::sync::{broadcast, watch};

use super::core::Core;
use super::standing::{Asker, Standing};
use crate::Caller;
use crate::provider::Provider;

/// How many streams look at a change without waiting, and the time that each further one is given:
/// twice what a look takes at scale, so that half of a thread is left for requests.
const STREAMS_AT_ONCE: u32 = 256;
const TURN: Duration = Duration::from_micros(160);

/// It holds no snapshot between changes, so an idle stream keeps no old state alive.
struct Watcher {
    core: Arc<Core>,
    asker: Asker,
    interest: Interest,
    revision: Revision,
    published: watch::Receiver<()>,
    moved: Option<broadcast::Receiver<Caller>>,
    /// The digests of the tool, prompt and resource lists, as last seen.
    seen: [u64; 3],
    subscribed: Vec<(String, Arc<dyn Provider>)>,
    updates: SelectAll<BoxStream<'static, String>>,
    expiry: Option<jiff::Timestamp>,
    queue: VecDeque<Change>,
}

pub(super) async fn watch(
    core: &Arc<Core>,
    asker: &Asker,
    interest: Interest,
    revision: Revision,
) -> Result<Changes, RpcError> {
    let mut watcher = Watcher {
        core: core.clone(),
        asker: asker.clone(),
        published: core.published.subscribe(),
        moved: (interest.tools && revision.lists_may_follow_calls()).then(|| core.flows.moved.subscribe()),
        interest,
        revision,
        seen: [0; 3],
        subscribed: Vec::new(),
        updates: SelectAll::new(),
        expiry: None,
        queue: VecDeque::new(),
    };
    watcher.look().await?;
    watcher.queue.clear();
    Ok(stream::unfold(watcher, async |mut watcher| Some((watcher.next().await?, watcher))).boxed())
}

impl Watcher {
    async fn next(&mut self) -> Option<Change> {
        loop {
            if let Some(change) = self.queue.pop_front() {
                return Some(change);
            }
            // In this order, so that a revoked grant is seen before an update that came after it.
            tokio::select! {
                biased;
                () = self.core.stopping().cancelled() => return None,
                () = expired(self.expiry) => return None,
                changed = self.published.changed() => {
                    changed.ok()?;
                    Box::pin(self.wait_for_turn()).await;
                }
                () = moved(&mut self.moved, &self.asker.caller) => {}
                Some(uri) = self.updates.next() => return Some(Change::Updated(uri)),
            }
            Box::pin(self.look()).await.ok()?;
        }
    }

    /// Spreads a crowd of streams over time, so that requests do not queue behind them all.
    async fn wait_for_turn(&mut self) {
        // A watch of resources alone may be replaced at any time, and one that was waiting would lose its updates.
        if !(self.interest.tools || self.interest.prompts || self.interest.resources) {
            return;
        }
        if let Some(ahead) = self.core.woken.fetch_add(1, Ordering::Relaxed).checked_sub(STREAMS_AT_ONCE) {
            tokio::time::sleep(TURN * ahead).await;
            self.published.mark_unchanged();
        }
    }

    async fn look(&mut self) -> Result<(), RpcError> {
        let standing = Standing::new(&self.core, &self.asker)?;
        self.expiry = standing.snapshot.expiry_of(&self.asker.caller);
        let Interest { tools, prompts, resources, .. } = self.interest;
        let lists = [
            (tools, Change::Tools, &[List::Tools][..]),
            (prompts, Change::Prompts, &[List::Prompts]),
            (resources, Change::Resources, &[List::Resources, List::Templates]),
        ];
        for ((wanted, change, lists), seen) in lists.into_iter().zip(&mut self.seen) {
            let mut digest = 0u64;
            for list in lists.iter().filter(|_| wanted) {
                digest =
                    digest.rotate_left(1) ^ standing.digest(*list, self.revision).await.unwrap_or_default();
            }
            if std::mem::replace(seen, digest) != digest {
                self.queue.push_back(change);
            }
        }
        self.subscribe(&standing).await;
        Ok(())
    }

    /// Follows each wanted resource at the provider that has it for this caller now.
    async fn subscribe(&mut self, standing: &Standing) {
        let owned = self
            .interest
            .uris
            .iter()
            .filter_map(|uri| Some((uri, standing.owners_of(uri).into_iter().next()?)));
        let owned: Vec<_> = owned.collect();
        let is_kept = owned.len() == self.subscribed.len()
            && owned
                .iter()
                .zip(&self.subscribed)
                .all(|((uri, (_, new)), (old_uri, old))| *uri == old_uri && Arc::ptr_eq(new, old));
        if is_kept {
            return;
        }
        let (mut updates, mut subscribed) = (SelectAll::new(), Vec::new());
        for (uri, (served, provider)) in owned {
            if let Some(permit) = standing.clone().permit_content(served) {
                updates.push(provider.watch(permit, uri.clone()).await);
                subscribed.push((uri.clone(), provider));
            }
        }
        (self.updates, self.subscribed) = (updates, subscribed);
    }
}

async fn expired(expiry: Option<jiff::Timestamp>) {
    let Some(expiry) = expiry else { return pending().await };
    tokio::time::sleep(jiff::Timestamp::now().duration_until(expiry).try_into().unwrap_or_default()).await;
}

/// Resolves when one of the caller's workflows may have moved.
async fn moved(moves: &mut Option<broadcast::Receiver<Caller>>, caller: &Caller) {
    let Some(moves) = moves else { return pending().await };
    while moves.recv().await.is_ok_and(|moved| moved.identity() != caller.identity()) {}
}

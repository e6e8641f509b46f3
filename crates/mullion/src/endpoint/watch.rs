//! Tells a caller of the changes that it can see, and of no others.

use std::collections::{HashSet, VecDeque};
use std::future::pending;
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream, SelectAll};
use mullion_wire::{Change, Changes, Interest, List, RpcError};
use tokio::sync::{broadcast, watch};

use super::sign_in::sign_in;
use crate::caller::Caller;
use crate::catalogue::Snapshot;
use crate::content::{self, Owner};
use crate::decision::{AccessContext, Item, Requester, Target};
use crate::grant::Grant;
use crate::provider::{ContentKind, Permit, Provider};
use crate::runtime::Runtime;
use crate::settings::HostSettings;
use crate::tool_list::{self, ClientProfile};
use crate::verifier::TokenError;

/// It holds no snapshot of its own between changes, so an idle stream keeps little old state alive.
struct Watcher {
    runtime: Arc<Runtime>,
    requester: Requester,
    interest: Interest,
    client: ClientProfile,
    published: watch::Receiver<()>,
    workflow_changes: Option<broadcast::Receiver<Caller>>,
    /// The digests of the tool, prompt and resource lists, as last seen.
    digests: [u64; 3],
    /// Updates to the resources that the caller subscribed to.
    updates: ProviderStreams<String>,
    /// Changes to what the caller's own instances list.
    own_content: ProviderStreams<ContentKind>,
    expiry: Option<SystemTime>,
    /// When a user with the caller's id had last been removed, as the stream began. Another removal ends it.
    removed_at: Option<SystemTime>,
    /// The settings under which the caller's token was last verified.
    host: Weak<HostSettings>,
    queue: VecDeque<Change>,
}

/// Providers' streams, merged, with the provider and the name that each was opened for.
struct ProviderStreams<T> {
    sources: Vec<(Arc<dyn Provider>, String)>,
    merged: SelectAll<BoxStream<'static, T>>,
}

pub(super) async fn watch(
    runtime: &Arc<Runtime>,
    requester: &Requester,
    interest: Interest,
    client: ClientProfile,
) -> Result<Changes, RpcError> {
    let follows_workflows = interest.tools && client.revision.lists_may_follow_calls();
    let mut watcher = Watcher {
        runtime: runtime.clone(),
        requester: requester.clone(),
        published: runtime.published.subscribe(),
        workflow_changes: follows_workflows.then(|| runtime.workflows.changed.subscribe()),
        interest,
        client,
        digests: [0; 3],
        updates: ProviderStreams::new(&[], []),
        own_content: ProviderStreams::new(&[], []),
        expiry: None,
        host: Arc::downgrade(&runtime.snapshot.load().host),
        removed_at: removed_at(&runtime.snapshot.load(), &requester.caller),
        queue: VecDeque::new(),
    };
    watcher.refresh().await?;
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
                () = self.runtime.stopping().cancelled() => return None,
                () = expired(self.expiry) => return None,
                changed = self.published.changed() => changed.ok()?,
                () = workflow_changed(&mut self.workflow_changes, &self.requester.caller) => {}
                Some(uri) = self.updates.merged.next() => return Some(Change::Updated(uri)),
                Some(kind) = self.own_content.merged.next() => match kind {
                    ContentKind::Prompts if self.interest.prompts => self.queue.push_back(Change::Prompts),
                    ContentKind::Resources if self.interest.resources => self.queue.push_back(Change::Resources),
                    _ => {}
                },
            }
            if Box::pin(self.is_signed_out()).await {
                return None;
            }
            Box::pin(self.refresh()).await.ok()?;
        }
    }

    /// Whether the user was removed, or new settings no longer take its token for the same caller.
    async fn is_signed_out(&mut self) -> bool {
        let (snapshot, caller) = (self.runtime.snapshot.load_full(), &self.requester.caller);
        let earlier = std::mem::replace(&mut self.host, Arc::downgrade(&snapshot.host));
        if removed_at(&snapshot, caller) > self.removed_at {
            return true;
        }
        let Some(token) = caller.token().filter(|_| !earlier.ptr_eq(&self.host)) else { return false };
        match sign_in(&self.runtime, token, Some(caller.tenant_id())).await {
            Ok(now) => now.groups() != caller.groups(),
            Err(refused) => !matches!(refused.error, TokenError::Unavailable(_)),
        }
    }

    /// Queues a change for each list that differs in the current snapshot, and follows the providers that it has.
    async fn refresh(&mut self) -> Result<(), RpcError> {
        let access = AccessContext::new(&self.runtime, &self.requester)?;
        self.expiry = access.snapshot.expiry_of(&self.requester.caller);
        let Interest { tools, prompts, resources, .. } = self.interest;
        let of_content = |is_wanted: bool, list| if is_wanted { content::digest(&access, list) } else { 0 };
        let digests = [
            if tools { tool_list::digest(&access, self.client).await.unwrap_or_default() } else { 0 },
            of_content(prompts, List::Prompts),
            of_content(resources, List::Resources).rotate_left(1) ^ of_content(resources, List::Templates),
        ];
        let compared = std::mem::replace(&mut self.digests, digests).into_iter().zip(digests);
        for (change, (old, new)) in
            [Change::Tools, Change::Prompts, Change::Resources].into_iter().zip(compared)
        {
            if old != new && !self.queue.contains(&change) {
                self.queue.push_back(change);
            }
        }
        if prompts || resources {
            self.follow_own_content(&access);
        }
        if !self.interest.uris.is_empty() {
            self.follow_resources(&access).await;
        }
        Ok(())
    }

    fn follow_own_content(&mut self, access: &AccessContext) {
        let sources = content::apps(access).flat_map(|app| content::private_sources(access, app));
        let sources: Vec<_> = sources.map(|(provider, permit)| (provider.clone(), permit)).collect();
        if !self.own_content.follows(&sources) {
            let streams = sources.iter().map(|(provider, permit)| provider.content_changes(permit.clone()));
            self.own_content = ProviderStreams::new(&sources, streams);
        }
    }

    /// Follows each wanted resource at the provider that has it for this caller now.
    async fn follow_resources(&mut self, access: &AccessContext) {
        let contents = content::gather(access, content::apps(access).collect(), ContentKind::Resources).await;
        let source = |uri: &String| {
            let declared = content::declared_owner(&contents, uri);
            let Owner { app, provider } =
                declared.or_else(|| content::likely_owners(&contents, uri).into_iter().next())?;
            Some((provider, Grant::decide(access, Target { app, item: Item::Resource(uri.clone()) })?))
        };
        let sources: Vec<_> = self.interest.uris.iter().filter_map(source).collect();
        if !self.updates.follows(&sources) {
            let followed =
                self.updates.sources.iter().map(|(provider, uri)| (Arc::as_ptr(provider).addr(), &**uri));
            let (followed, mut streams) = (followed.collect::<HashSet<_>>(), Vec::new());
            for (provider, permit) in &sources {
                #[cfg(feature = "store")]
                record_subscription(access, permit);
                streams.push(provider.watch(permit.clone(), permit.name().to_owned()).await);
                // It may have changed while it was not followed there.
                if !followed.contains(&(Arc::as_ptr(provider).addr(), permit.name())) {
                    self.queue.push_back(Change::Updated(permit.name().to_owned()));
                }
            }
            self.updates = ProviderStreams::new(&sources, streams);
        }
    }
}

impl<T> ProviderStreams<T> {
    fn new(
        sources: &[(Arc<dyn Provider>, Permit)],
        streams: impl IntoIterator<Item = BoxStream<'static, T>>,
    ) -> Self {
        let sources = sources.iter().map(|(provider, permit)| (provider.clone(), permit.name().to_owned()));
        Self { sources: sources.collect(), merged: streams.into_iter().collect() }
    }

    fn follows(&self, sources: &[(Arc<dyn Provider>, Permit)]) -> bool {
        let mut pairs = self.sources.iter().zip(sources);
        self.sources.len() == sources.len()
            && pairs.all(|((old, name), (new, permit))| Arc::ptr_eq(old, new) && name == permit.name())
    }
}

#[cfg(feature = "store")]
fn record_subscription(access: &AccessContext, permit: &Permit) {
    use mullion_store::{AuditKind, AuditRecord, Verdict};

    let (caller, uri) = (access.caller(), crate::pipeline::resolve::recorded_part(permit.name()));
    let audit = access.runtime.audit.as_ref().filter(|_| access.snapshot.host.audit.calls);
    if let Some(audit) = audit.filter(|audit| audit.is_new_subscription(caller, uri)) {
        let mut record = AuditRecord::new(AuditKind::Call, caller.actor(), uri, Verdict::Allowed);
        (record.tenant, record.app) = (Some(caller.tenant_id().clone()), permit.app().cloned());
        (record.method, record.outcome) = (Some("resources/subscribe".into()), Some("done".into()));
        record.reason = permit.reason().to_owned();
        audit.push(record);
    }
}

fn removed_at(snapshot: &Snapshot, caller: &Caller) -> Option<SystemTime> {
    snapshot.users.removed_at(caller.principal(), caller.tenant_id())
}

async fn expired(expiry: Option<SystemTime>) {
    let Some(expiry) = expiry else { return pending().await };
    tokio::time::sleep(expiry.duration_since(SystemTime::now()).unwrap_or_default()).await;
}

/// Resolves when one of the caller's workflows may have changed its state.
async fn workflow_changed(changes: &mut Option<broadcast::Receiver<Caller>>, caller: &Caller) {
    let Some(changes) = changes else { return pending().await };
    while changes.recv().await.is_ok_and(|changed| changed.identity() != caller.identity()) {}
}

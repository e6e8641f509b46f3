//! The latest offer of an instance or an app, for those who wait for it or follow it.

use std::sync::Arc;

use futures_util::stream::{self, StreamExt};
use mullion::provider::{BoxStream, ContentKind, Json, Offer};
use tokio::sync::watch;

use crate::failure::Failure;

/// The latest offer or, until there has been one, the latest failure.
#[derive(Default)]
pub(crate) struct Offers(watch::Sender<Option<Result<Arc<Offer>, Failure>>>);

impl Offers {
    pub fn latest(&self) -> Option<Arc<Offer>> {
        self.0.borrow().clone()?.ok()
    }

    /// The latest, if there is one, and then each change.
    pub fn changes(&self) -> BoxStream<'static, Result<Arc<Offer>, Failure>> {
        let mut latest = self.0.subscribe();
        latest.mark_changed();
        let items = stream::unfold(latest, async |mut latest| {
            latest.changed().await.ok()?;
            let item = latest.borrow_and_update().clone();
            Some((stream::iter(item), latest))
        });
        items.flatten().boxed()
    }

    /// Gives whether it differs from the last.
    pub fn publish(&self, offer: Arc<Offer>) -> bool {
        let has_changed = self.latest().is_none_or(|last| {
            !same(&last.tools, &offer.tools)
                || (last.tasks, last.is_provisional) != (offer.tasks, offer.is_provisional)
                || changed_content(&last, &offer).next().is_some()
        });
        if has_changed {
            self.0.send_replace(Some(Ok(offer)));
        }
        has_changed
    }

    /// An earlier offer stands, but no longer as one that another is to follow.
    pub fn fail(&self, reason: Failure) {
        if let Some(last) = self.latest().filter(|last| last.is_provisional) {
            let mut offer = Offer::clone(&last);
            offer.is_provisional = false;
            self.publish(offer.into());
        }
        self.0.send_if_modified(|latest| {
            let is_new =
                latest.as_ref().is_none_or(|latest| latest.as_ref().is_err_and(|last| *last != reason));
            if is_new {
                *latest = Some(Err(reason));
            }
            is_new
        });
    }
}

/// The kinds of content in which two offers differ.
pub(crate) fn changed_content(old: &Offer, new: &Offer) -> impl Iterator<Item = ContentKind> + use<> {
    let same_resources = same(&old.resources, &new.resources)
        && same(&old.templates, &new.templates)
        && old.unlisted_resources == new.unlisted_resources;
    let kinds = [
        (ContentKind::Prompts, same(&old.prompts, &new.prompts)),
        (ContentKind::Resources, same_resources),
        (ContentKind::Instructions, old.instructions == new.instructions),
    ];
    kinds.into_iter().filter_map(|(kind, is_same)| (!is_same).then_some(kind))
}

fn same(one: &[Json], other: &[Json]) -> bool {
    one.iter().map(|json| json.get()).eq(other.iter().map(|json| json.get()))
}

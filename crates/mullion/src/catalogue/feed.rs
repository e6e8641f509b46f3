//! Following what a provider offers.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt};
use mullion_access::Slug;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::provider::{Offer, Provider};

/// The apps whose providers have said something new. `None` is the registry that is served alone.
#[derive(Default)]
pub(crate) struct News {
    apps: Mutex<BTreeSet<Option<Slug>>>,
    pub arrived: Notify,
}

impl News {
    pub(super) fn take(&self) -> BTreeSet<Option<Slug>> {
        std::mem::take(&mut self.apps.lock())
    }
}

pub(super) type Latest = Option<Arc<Result<Offer, String>>>;

/// A started provider, and the last thing that it said.
pub(super) struct Feed {
    pub provider: Arc<dyn Provider>,
    latest: Arc<Mutex<Latest>>,
    _following: AbortOnDropHandle<()>,
}

impl Feed {
    pub fn start(provider: Arc<dyn Provider>, app: Option<Slug>, news: Arc<News>) -> Self {
        let mut offers = provider.start().fuse();
        // An offer that is there at once is part of the first snapshot.
        let first = tokio::task::coop::unconstrained(offers.next()).now_or_never().flatten();
        let latest = Arc::new(Mutex::new(first.map(Arc::new)));
        let shared = latest.clone();
        let following = tokio::spawn(async move {
            let publish = |offer| {
                *shared.lock() = Some(Arc::new(offer));
                news.apps.lock().insert(app.clone());
                news.arrived.notify_one();
            };
            while let Some(offer) = offers.next().await {
                publish(offer);
            }
            if shared.lock().is_none() {
                publish(Err("its provider ended without offering anything".to_owned()));
            }
        });
        Self { provider, latest, _following: AbortOnDropHandle::new(following) }
    }

    pub fn latest(&self) -> Latest {
        self.latest.lock().clone()
    }
}

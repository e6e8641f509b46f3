//! One app's providers, and what they last compiled to.

use std::sync::Arc;

use mullion_access::Slug;

use super::feed::{Feed, News};
use super::{Condition, compile};
use crate::App;
use crate::settings::Host;

pub(super) struct Slot {
    /// `None` for the registry that is served alone.
    pub app: Option<Arc<App>>,
    /// Why the app can never be served, if it cannot.
    pub barred: Option<String>,
    pub feeds: Vec<Feed>,
    /// `None` until it is compiled again.
    pub compiled: Option<Condition>,
}

impl Slot {
    /// Whether both would compile to the same, given the same host.
    pub fn is_like(&self, other: &Self) -> bool {
        let declared = |slot: &Self| slot.app.as_ref().map(|app| app.declared.clone());
        self.barred == other.barred && declared(self) == declared(other)
    }

    /// Starts the providers that are not running.
    pub fn start(&mut self, news: &Arc<News>) {
        for feed in self.feeds.iter_mut().filter(|feed| !feed.is_running()) {
            feed.start(self.app.as_ref().map(|app| app.slug().clone()), news.clone());
            self.compiled = None;
        }
    }

    pub fn compiled(&mut self, host: &Host) -> Condition {
        let compiled = self.compiled.take().unwrap_or_else(|| self.compile(host));
        self.compiled.insert(compiled).clone()
    }

    fn compile(&self, host: &Host) -> Condition {
        let latest: Vec<_> = self.feeds.iter().map(Feed::latest).collect();
        let errors = latest.iter().flatten().filter_map(|offer| (**offer).as_ref().err());
        let causes: Vec<_> = self.barred.iter().chain(errors).cloned().collect();
        if !causes.is_empty() {
            return Condition::Failed(causes.into());
        }
        let sources = self
            .feeds
            .iter()
            .zip(&latest)
            .map(|(feed, offer)| Some((&feed.provider, offer.as_deref()?.as_ref().ok()?)));
        let Some(sources) = sources.collect::<Option<Vec<_>>>() else {
            return if self.feeds.iter().any(Feed::is_running) {
                Condition::Starting
            } else {
                Condition::NotStarted
            };
        };
        match compile::app(self.app.as_ref().map(|app| &app.declared), host, &sources) {
            Ok(served) => {
                for warning in &served.warnings {
                    tracing::warn!(
                        app = served.slug.as_ref().map(Slug::as_str),
                        warning,
                        "part of the app is not served as it is defined"
                    );
                }
                Condition::Ready(Arc::new(served))
            }
            Err(causes) => Condition::Failed(causes.into()),
        }
    }
}

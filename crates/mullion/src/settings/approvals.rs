//! How calls wait for a person.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use mullion_access::{Principal, Tenant};
use serde::Serialize;

type Notifier = Arc<dyn Fn(ApprovalEvent) -> BoxFuture<'static, ()> + Send + Sync>;

/// How calls wait for a person. The requests are kept in the store.
#[derive(Clone)]
#[must_use]
#[cfg_attr(not(feature = "store"), allow(dead_code, reason = "with no store, no request is kept"))]
pub struct ApprovalSettings {
    pub(crate) expires: Duration,
    pages: Option<String>,
    pub(crate) notifier: Option<Notifier>,
}

/// A request that was made or answered. It has no arguments, so it can be posted to a chat.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ApprovalEvent {
    /// The request's id.
    pub id: String,
    /// `waiting`, `approved` or `rejected`.
    pub state: &'static str,
    /// Who made the call.
    pub caller: Principal,
    /// The caller's tenant.
    pub tenant: Tenant,
    /// The action's flat name.
    pub tool: String,
    /// Whose word it needs, such as `approval by group:finance`.
    pub needs: String,
    /// Who answered.
    pub answered_by: Option<String>,
    /// Where a person can see and answer it.
    pub url: Option<String>,
    /// When it stops counting.
    #[serde(with = "humantime_serde")]
    pub expires: SystemTime,
}

impl Default for ApprovalSettings {
    fn default() -> Self {
        Self { expires: Duration::from_secs(60 * 60), pages: None, notifier: None }
    }
}

impl ApprovalSettings {
    /// Sets how long a request counts, from when it is made. The default is an hour.
    pub fn expires(self, expires: Duration) -> Self {
        Self { expires, ..self }
    }

    /// Says that a person answers a request at `{url}/{id}`, such as the console's `/console/approvals`.
    pub fn pages(self, url: impl Into<String>) -> Self {
        Self { pages: Some(url.into()), ..self }
    }

    /// Has `notify` run, off the call's path, for each request and each answer.
    pub fn notify<F>(self, notify: impl Fn(ApprovalEvent) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        Self { notifier: Some(Arc::new(move |event| Box::pin(notify(event)))), ..self }
    }

    /// Where a person answers the request `id`.
    pub fn url_of(&self, id: &str) -> Option<String> {
        self.pages.as_ref().map(|pages| format!("{}/{id}", pages.trim_end_matches('/')))
    }
}

impl fmt::Debug for ApprovalSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut settings = formatter.debug_struct("ApprovalSettings");
        settings.field("expires", &self.expires).field("pages", &self.pages).finish_non_exhaustive()
    }
}

//! One app's providers, and what they last compiled to.

use std::sync::Arc;

use mullion_access::Slug;

use super::provider_handle::{ChangedApps, ProviderHandle};
use crate::catalogue::record::Readiness;
use crate::catalogue::{compile, ineffective};
use crate::settings::{App, HostSettings};

pub(super) struct ProviderSet {
    /// `None` for the registry that is served alone.
    pub app: Option<Arc<App>>,
    /// Why the app can never be served, if it cannot.
    pub rejection: Option<String>,
    pub handles: Vec<ProviderHandle>,
    /// `None` until it is compiled again.
    pub compiled: Option<Readiness>,
}

impl ProviderSet {
    /// Whether both would compile to the same, given the same host.
    pub fn is_like(&self, other: &Self) -> bool {
        let declared = |set: &Self| set.app.as_ref().map(|app| app.declared.clone());
        self.rejection == other.rejection && declared(self) == declared(other)
    }

    /// Starts the providers that are not running.
    pub fn start(&mut self, changed_apps: &Arc<ChangedApps>) {
        for handle in self.handles.iter_mut().filter(|handle| !handle.is_running()) {
            handle.start(self.app.as_ref().map(|app| app.slug().clone()), changed_apps.clone());
            self.compiled = None;
        }
    }

    pub fn compiled(&mut self, host: &HostSettings) -> Readiness {
        let compiled = self.compiled.take().unwrap_or_else(|| self.compile(host));
        self.compiled.insert(compiled).clone()
    }

    fn compile(&self, host: &HostSettings) -> Readiness {
        let latest: Vec<_> = self.handles.iter().map(ProviderHandle::latest).collect();
        let errors = latest.iter().flatten().filter_map(|offer| (**offer).as_ref().err());
        let causes: Vec<_> = self.rejection.iter().chain(errors).cloned().collect();
        if !causes.is_empty() {
            return Readiness::Failed(causes.into());
        }
        let sources = self
            .handles
            .iter()
            .zip(&latest)
            .map(|(handle, offer)| Some((&handle.provider, offer.as_deref()?.as_ref().ok()?)));
        let Some(sources) = sources.collect::<Option<Vec<_>>>() else {
            return if self.handles.iter().any(ProviderHandle::is_running) {
                Readiness::Starting
            } else {
                Readiness::NotStarted
            };
        };
        match compile::app(self.app.as_ref().map(|app| &app.declared), host, &sources) {
            Ok(mut compiled) => {
                let enabled = compiled.selections.iter().flat_map(|it| it.enabled.iter().flatten());
                let unmatched =
                    enabled.filter_map(|it| ineffective::unmatched("enabled_tools", it, &compiled));
                compiled.warnings.extend(unmatched.collect::<Vec<_>>());
                for warning in &compiled.warnings {
                    tracing::warn!(
                        app = compiled.slug.as_ref().map(Slug::as_str),
                        warning,
                        "part of the app is not served as it is defined"
                    );
                }
                Readiness::Ready(Arc::new(compiled))
            }
            Err(causes) => Readiness::Failed(causes.into()),
        }
    }
}

//! One app's providers, and what they last compiled to.

use std::sync::Arc;

use mullion_access::Slug;

use super::provider_handle::{ChangedApps, ProviderHandle};
use crate::catalogue::record::{AppRecord, Readiness};
use crate::catalogue::{compile, ineffective};
use crate::provider::{Provider, Separation};
use crate::settings::{App, HostSettings};

pub(super) struct ProviderSet {
    /// `None` for the registry that is served alone.
    pub app: Option<Arc<App>>,
    /// Why the app can never be served, if it cannot.
    pub rejection: Option<String>,
    pub handles: Vec<ProviderHandle>,
    /// `None` until it is compiled again.
    pub compiled: Option<Readiness>,
    pub outgoing: Option<Outgoing>,
}

/// The providers that new settings have replaced. They serve until the new ones offer what the app may have.
pub(super) struct Outgoing {
    /// The app as it was with them.
    app: Arc<App>,
    pub handles: Vec<ProviderHandle>,
}

impl ProviderSet {
    /// Whether both would compile to the same, given the same host.
    pub fn is_like(&self, other: &Self) -> bool {
        let declared = |set: &Self| set.app.as_ref().map(|app| app.declared.clone());
        self.rejection == other.rejection && declared(self) == declared(other)
    }

    pub fn all_handles(&self) -> impl Iterator<Item = &ProviderHandle> {
        self.handles.iter().chain(self.outgoing.iter().flat_map(|outgoing| &outgoing.handles))
    }

    pub fn has_offered(&self) -> bool {
        self.handles.iter().all(ProviderHandle::has_offered)
    }

    /// Takes over what of `old` is among `providers`, and as outgoing the latest of its providers that worked.
    pub fn succeed(&mut self, old: &mut Self, providers: Vec<Arc<dyn Provider>>) {
        let has_worked =
            old.outgoing.is_none() && old.has_offered() && old.handles.iter().all(ProviderHandle::is_running);
        for provider in providers {
            let handles = [Some(&mut old.handles), old.outgoing.as_mut().map(|it| &mut it.handles)];
            let kept = handles.into_iter().flatten().find_map(|handles| {
                handles.extract_if(.., |handle| Arc::ptr_eq(&handle.provider, &provider)).next()
            });
            self.handles.push(kept.unwrap_or_else(|| ProviderHandle::new(provider)));
        }
        let outgoing = match old.app.clone().filter(|_| has_worked) {
            Some(app) => Some(Outgoing { app, handles: std::mem::take(&mut old.handles) }),
            None => old.outgoing.take(),
        };
        self.outgoing = outgoing.filter(|outgoing| !outgoing.handles.is_empty());
    }

    /// `record` as its outgoing providers serve it, if what they offer fits its manifest and pin and it is not ready itself.
    pub fn served_by_outgoing(&self, record: &AppRecord, host: &HostSettings) -> Option<AppRecord> {
        let earlier = &self.outgoing.as_ref().filter(|_| record.readiness.ready().is_none())?.app;
        let is_stricter =
            |new: Separation| earlier.providers.iter().any(|old| new.may_be_stricter_than(&old.separation()));
        let mut added = self
            .handles
            .iter()
            .filter(|new| !earlier.providers.iter().any(|old| Arc::ptr_eq(old, &new.provider)));
        if added.any(|new| is_stricter(new.provider.separation())) {
            return None;
        }
        let handle_of = |provider| self.all_handles().find(|handle| Arc::ptr_eq(&handle.provider, provider));
        let handles: Vec<_> = earlier.providers.iter().map(handle_of).collect::<Option<_>>()?;
        let mut app = record.app.served_by(earlier);
        app.declared.selection.withheld.extend(self.left_out_of(&handles));
        let compiled = self.compile(Some(&app), &handles, host);
        let mut served = AppRecord::new(app.into(), record.stored.clone());
        served.set_compiled(compiled);
        let failures = record.readiness.failures();
        served.failed_edit = (!failures.is_empty()).then(|| failures.join("; "));
        // It is the new tools that an admin reviews and pins.
        served.compiled = record.compiled.clone().or(served.compiled);
        served.readiness.ready().is_some().then_some(served)
    }

    /// Starts the providers that are not running.
    pub fn start(&mut self, changed_apps: &Arc<ChangedApps>) {
        for handle in self.handles.iter_mut().filter(|handle| !handle.is_running()) {
            handle.start(self.app.as_ref().map(|app| app.slug().clone()), changed_apps.clone());
            self.compiled = None;
        }
    }

    pub fn compiled(&mut self, host: &HostSettings) -> Readiness {
        let compiled = self
            .compiled
            .take()
            .unwrap_or_else(|| self.compile(self.app.as_deref(), &Vec::from_iter(&self.handles), host));
        self.compiled.insert(compiled).clone()
    }

    /// The tools that the `outgoing` offer and the new providers leave out.
    fn left_out_of(&self, outgoing: &[&ProviderHandle]) -> Vec<String> {
        let mut names = Vec::new();
        for latest in outgoing.iter().filter_map(|handle| handle.latest()) {
            for tool in (*latest).iter().flat_map(|offer| &offer.tools) {
                if self.handles.iter().any(|handle| handle.provider.leaves_out(tool)) {
                    names.push(compile::name_of(tool));
                }
            }
        }
        names
    }

    fn compile(&self, app: Option<&App>, handles: &[&ProviderHandle], host: &HostSettings) -> Readiness {
        let latest: Vec<_> = handles.iter().map(|handle| handle.latest()).collect();
        let errors = latest.iter().flatten().filter_map(|offer| (**offer).as_ref().err());
        let causes: Vec<_> = self.rejection.iter().chain(errors).cloned().collect();
        if !causes.is_empty() {
            return Readiness::Failed(causes.into());
        }
        let sources = handles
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
        match compile::app(app.map(|app| &app.declared), host, &sources) {
            Ok(mut compiled) => {
                let enabled = compiled.selections.iter().flat_map(|it| it.enabled.iter().flatten());
                let unmatched =
                    enabled.filter_map(|it| ineffective::unmatched("enabled_tools", it, &compiled));
                compiled.warnings.extend(unmatched.collect::<Vec<_>>());
                for warning in &compiled.warnings {
                    crate::log::warning!(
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

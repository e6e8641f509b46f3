//! Applies edits of the config to a running endpoint.

use std::convert::Infallible;

use mullion::Endpoint;
use mullion_wire::background;

use super::condition::SharedCondition;
use super::config_errors::config_errors;
use super::settings::SettingsBuilder;
use super::signals::ReloadSignal;
use super::watch::FileWatcher;
use crate::audit::config_record;
use crate::config::{Config, UsedBy};
use crate::failure::{Failure, Outcome};
use crate::loader::{ConfigLoader, LoadedConfig};
use crate::output::listed;
use crate::source::Inputs;

pub(super) struct Reloader {
    pub loader: ConfigLoader,
    pub watch: FileWatcher,
    pub settings_builder: SettingsBuilder,
    pub condition: SharedCondition,
}

impl Reloader {
    /// Applies each edit, and reloads at each `hangup`. `running` is the config that the process started with.
    pub async fn follow(
        &mut self,
        endpoint: &Endpoint,
        running: &LoadedConfig,
        mut hangup: ReloadSignal,
    ) -> Infallible {
        self.watch.also(&running.inputs);
        let mut latest = None;
        self.condition.send_modify(|it| it.examined = Some(self.watch.clone()));
        loop {
            let review = async {
                endpoint.ready().await;
                for error in config_errors(latest.as_ref().unwrap_or(running), &endpoint.apps()) {
                    tracing::error!("{error}");
                }
                std::future::pending().await
            };
            tokio::select! {
                () = self.watch.edited() => {}
                () = hangup.requested() => {}
                () = review => {}
            }
            let mut tried = Inputs::default();
            let applied = self.apply(endpoint, &running.config, &mut tried).await;
            if !matches!(applied, Ok(None)) {
                let rejection = applied.as_ref().err().map(|failure| failure.text().unwrap_or_default());
                self.condition
                    .send_modify(|it| (it.examined, it.rejection) = (Some(self.watch.clone()), rejection));
            }
            match applied {
                Ok(loaded) => latest = loaded.or(latest),
                Err(failure) => {
                    // A file that the edit names, or that `include` now matches, is no child's to read or mend.
                    if let Some(confiner) = &self.settings_builder.confiner {
                        confiner.follow(latest.as_ref().unwrap_or(running), &tried);
                    }
                    let (file, why) = (self.loader.path().display(), failure.text().unwrap_or_default());
                    config_record::rejected(endpoint, self.loader.path(), &tried, &failure);
                    tracing::error!("the edit of {file} is ignored, and the last good state is kept:\n{why}");
                }
            }
        }
    }

    async fn apply(
        &mut self,
        endpoint: &Endpoint,
        running: &Config,
        tried: &mut Inputs,
    ) -> Outcome<Option<LoadedConfig>> {
        let (loader, built_in) = (self.loader.clone(), self.settings_builder.built_in.clone());
        let mut inputs = Inputs::default();
        let (loaded, inputs) =
            background::blocking(move || (loader.load(&built_in, &mut inputs), inputs)).await?;
        // What was read may be half of the next version.
        if !self.watch.is_current() {
            return Ok(None);
        }
        self.watch.also(&inputs);
        *tried = inputs;
        let loaded: LoadedConfig = loaded?;
        let serves_http = self.settings_builder.trusted.is_some();
        loaded.require(|used_by| serves_http || *used_by != UsedBy::Http)?;
        if loaded.source.text.trim().is_empty() {
            return Err(Failure::failed("the file is empty"));
        }
        self.settings_builder.check_budget(&loaded).await?;
        endpoint.reconfigure(self.settings_builder.settings(&loaded)?).await;
        config_record::taken(endpoint, &loaded);

        super::declared_users::follow(endpoint).await;
        tracing::info!("Reloaded {}", self.loader.path().display());
        loaded.log_notes();
        let waiting = needs_restart(running, &loaded.config);
        if !waiting.is_empty() {
            tracing::warn!("a restart is needed for the change of {}", listed(&waiting));
        }
        self.condition.send_modify(|it| it.needs_restart = waiting);
        Ok(Some(loaded))
    }
}

/// The keys that differ, of those that are read only at the start.
fn needs_restart(running: &Config, edited: &Config) -> Vec<&'static str> {
    let (old, new) = (&running.server, &edited.server);
    let keys = [
        ("server.listen", old.listen != new.listen),
        ("server.tls_cert", old.tls_cert != new.tls_cert),
        ("server.tls_key", old.tls_key != new.tls_key),
        ("server.store", old.store != new.store),
        ("server.public_url", old.public_url != new.public_url),
        ("server.allowed_hosts", old.allowed_hosts != new.allowed_hosts),
        ("server.allowed_origins", old.allowed_origins != new.allowed_origins),
        ("server.threads", old.threads != new.threads),
        ("server.secret", old.secret != new.secret),
        ("server.old_secrets", old.old_secrets != new.old_secrets),
        ("server.lease", old.lease != new.lease),
        ("server.replica_url", old.replica_url != new.replica_url),
        ("server.log_format", old.log_format != new.log_format),
        ("search.model", running.search != edited.search),
        ("the audit log's sinks", running.audit.sinks() != edited.audit.sinks()),
        ("[telemetry]", running.telemetry != edited.telemetry),
        ("the limits on clients", running.limits.wire() != edited.limits.wire()),
    ];
    keys.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key).collect()
}

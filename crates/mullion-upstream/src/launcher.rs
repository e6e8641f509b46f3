//! Bringing up one connection, and the process behind it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use mullion::Caller;
use mullion::provider::{BoxFuture, Permit};
use mullion_wire::client::{Challenge, Client, ClientError, Credentials, HttpTarget, Roots};
use tokio::time::Instant;

use crate::caller_identity::{IdentityGuard, InstanceIdentity};
use crate::diagnostics::{Diagnostics, TAIL_LINES};
use crate::headers_command::HeadersCommand;
use crate::isolation::{InstanceKey, Isolation};
use crate::owner_credentials::OwnerCredentials;
use crate::process::Process;
use crate::secrets::Masker;
use crate::settings::{Settings, Source};
use crate::template::{Field, Placeholder, Values};

pub(crate) struct Launcher {
    pub settings: Settings,
    pub diagnostics: Arc<Diagnostics>,
    /// One owner's credentials, which `settings` include.
    pub owner_credentials: Option<OwnerCredentials>,
    pub identity: Option<InstanceIdentity>,
    /// Shared by the instances with one URL, for its pool of connections.
    target: Arc<OnceLock<Result<HttpTarget, String>>>,
}

impl Launcher {
    pub fn new(mut settings: Settings) -> Self {
        let diagnostics = Arc::new(Diagnostics::new(&settings.name, settings.masker()));
        settings.isolation = settings.effective_isolation();
        if settings.relay_roots && settings.isolation != Isolation::Caller {
            tracing::warn!(app = %diagnostics.name, "roots are not relayed, since isolation is not `caller`");
            settings.relay_roots = false;
        }
        Self { settings, diagnostics, owner_credentials: None, identity: None, target: Arc::default() }
    }

    /// A launcher for the instance `key`, with `caller`'s names and credentials filled in.
    pub fn for_instance(&self, key: &InstanceKey, caller: &Caller, owned: Option<OwnerCredentials>) -> Self {
        let mut settings = self.settings.clone();
        if settings.uses(Placeholder::Data) {
            settings.data_dir = settings.data_folder().map(|folder| folder.of_instance(key));
        }
        let data = settings.data_dir.clone().unwrap_or_default();
        let values = Values { tenant: caller.tenant(), user: caller.user(), data: &data };
        for (field, template) in &self.settings.templates {
            settings.set(field, template.fill(field, &values));
        }
        let mut diagnostics = self.diagnostics.clone();
        if let Some(owned) = &owned {
            settings.add_credentials(owned);
            // The names that were filled in must not be taken for secrets.
            let mut unfilled = self.settings.clone();
            unfilled.add_credentials(owned);
            diagnostics = Arc::new(diagnostics.with_masker(unfilled.masker()));
        }
        let mut identity = None;
        if let (Some(source), Source::Url(url)) = (&settings.identity, &settings.source) {
            identity = Some(source.clone().for_instance(key, url));
            // A masker knows only the latest tokens, so callers cannot share one.
            if owned.is_none() {
                diagnostics = Arc::new(diagnostics.with_masker(self.settings.masker()));
            }
        }
        if settings.relay_roots {
            settings.client.roots = if *key == InstanceKey::Listing { Roots::Empty } else { Roots::Relayed };
        }
        let has_own_url = settings.templates.iter().any(|(field, _)| *field == Field::Url);
        let target = if has_own_url { Arc::default() } else { self.target.clone() };
        Self { settings, diagnostics, owner_credentials: owned, identity, target }
    }

    /// Comes before each use of the caller's instance, if the upstream is told who calls.
    pub async fn identify(&self, permit: &Permit) -> Result<Option<IdentityGuard>, String> {
        let Some(source) = &self.settings.identity else { return Ok(None) };
        source.identify(permit).await.map(Some)
    }

    /// Masks what this instance sends to callers.
    pub fn masker(&self) -> Masker {
        self.diagnostics.masker.for_callers()
    }

    fn create_data_dir(&self) -> Result<(), String> {
        let Settings { cwd, data_dir, .. } = &self.settings;
        if !self.settings.uses(Placeholder::Data) {
            return Ok(());
        }
        let (Some(folder), Some(own)) = (self.settings.data_folder(), data_dir) else {
            return Err("it needs a data folder, and no data root is set".to_owned());
        };
        let deepest = cwd.as_ref().filter(|cwd| cwd.starts_with(own)).unwrap_or(own);
        folder
            .create(deepest)
            .map_err(|error| format!("its folder `{}` cannot be made: {error}", deepest.display()))
    }

    /// Connects within `start_timeout`. A process is left in `process` whatever the outcome, for the caller to stop.
    pub async fn launch(
        &self,
        start_timeout: Duration,
        process: &mut Option<Process>,
    ) -> Result<Client, String> {
        self.create_data_dir()?;
        let began = Instant::now();
        let mut options = self.settings.client.clone();
        let diagnostics = self.diagnostics.clone();
        options.on_diagnostic = Arc::new(move |kind, text| diagnostics.report(kind, text));
        let diagnostics = self.diagnostics.clone();
        options.map_notice = Arc::new(move |mut notice| {
            diagnostics.masker.for_callers().notice(&mut notice);
            notice
        });
        let mut may_try_again = true;
        loop {
            options.start_timeout = start_timeout.saturating_sub(began.elapsed());
            let connected = match &self.settings.source {
                Source::Command(program) => {
                    let (spawned, output, input) =
                        Process::spawn(program, &self.settings, &self.diagnostics).await?;
                    tokio::select! {
                        connected = Client::over_pipe(output, input, options.clone()) => connected,
                        () = process.insert(spawned).ended() => Err(ClientError::Unreachable("it ended".to_owned())),
                    }
                }
                Source::Url(url) => Client::over_http(self.target(url)?, options.clone()).await,
                #[cfg(feature = "rmcp")]
                Source::Embedded(server) => {
                    let (output, input) = tokio::io::split(server.spawn(&self.diagnostics));
                    Client::over_pipe(output, input, options.clone()).await
                }
            };
            match connected {
                Ok(client) => {
                    // A server that has filled the tail by now has done so with complaints about the probe.
                    if client.description().rejected_probe
                        && self.diagnostics.health().stderr.len() >= TAIL_LINES
                    {
                        self.diagnostics.clear();
                    }
                    return Ok(client);
                }
                Err(ClientError::TryAgain) if std::mem::take(&mut may_try_again) => {
                    if let Some(process) = process.take() {
                        process.stop().await;
                    }
                    // What it wrote may be about the probe. Any other complaint comes again.
                    self.diagnostics.clear();
                }
                Err(ClientError::TimedOut(_)) => return Err(ClientError::TimedOut(start_timeout).to_string()),
                Err(ClientError::Rpc(error)) => return Err(format!("it refused to start: {error}")),
                Err(error) => return Err(error.to_string()),
            }
        }
    }

    pub fn target(&self, url: &str) -> Result<HttpTarget, String> {
        let mut fixed = HeaderMap::new();
        for (name, value) in &self.settings.headers {
            let header =
                HeaderName::try_from(name.trim()).map_err(|_| format!("`{name}` is not a header's name"))?;
            let value = HeaderValue::try_from(value.trim())
                .map_err(|_| format!("the header `{name}` has a line break or another control character"))?;
            fixed.try_append(header, value).map_err(|_| "it has too many headers")?;
        }
        let target =
            self.target.get_or_init(|| HttpTarget::new(url).map_err(|error| error.to_string())).clone()?;
        let target = if self.settings.sse_only { target.sse_only() } else { target };
        let from_command = || HeadersCommand::of(&self.settings, &self.diagnostics);
        let mut changing = Vec::from_iter(self.settings.credentials.clone().or_else(from_command));
        changing.extend(self.identity.as_ref().map(|identity| identity.headers.clone()));
        changing.extend(self.owner_credentials.as_ref().and_then(|owned| owned.refusal_watch.clone()));
        Ok(match (changing.is_empty(), fixed.is_empty()) {
            (true, true) => target,
            (true, false) => target.with_credentials(Arc::new(fixed)),
            (false, _) => {
                let diagnostics = self.diagnostics.clone();
                target.with_credentials(Arc::new(MergedHeaders { fixed, changing, diagnostics }))
            }
        })
    }
}

/// The configured headers, with those that change on top.
struct MergedHeaders {
    fixed: HeaderMap,
    changing: Vec<Arc<dyn Credentials>>,
    diagnostics: Arc<Diagnostics>,
}

impl Credentials for MergedHeaders {
    fn headers(&self) -> BoxFuture<'_, Result<HeaderMap, String>> {
        Box::pin(async {
            let mut headers = self.fixed.clone();
            for credentials in &self.changing {
                let changing = credentials.headers().await?;
                self.diagnostics.masker.learn(&changing);
                headers.extend(changing);
            }
            Ok(headers)
        })
    }

    fn challenged<'a>(&'a self, challenge: &'a Challenge) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async {
            for credentials in &self.changing {
                credentials.challenged(challenge).await?;
            }
            Ok(())
        })
    }

    fn refresh<'a>(&'a self, refused: &'a HeaderMap) -> BoxFuture<'a, Result<bool, String>> {
        Box::pin(async {
            let mut has_changed = false;
            for credentials in &self.changing {
                has_changed |= credentials.refresh(refused).await?;
            }
            Ok(has_changed)
        })
    }
}

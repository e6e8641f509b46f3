//! Headers that a command prints, for servers whose tokens come from another program.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use mullion::provider::BoxFuture;
use mullion_wire::client::Credentials;
use tokio::io::AsyncReadExt;
use tokio::sync::Mutex;

use crate::diagnostics::Diagnostics;
use crate::process::Process;
use crate::settings::Settings;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const SHELL: [&str; 2] = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };

/// The headers of one connection.
pub(crate) struct HeadersCommand {
    /// The upstream's own, with the shell's arguments.
    settings: Settings,
    diagnostics: Arc<Diagnostics>,
    latest: Mutex<Option<HeaderMap>>,
}

impl HeadersCommand {
    pub fn of(settings: &Settings, diagnostics: &Arc<Diagnostics>) -> Option<Arc<dyn Credentials>> {
        let args = vec![SHELL[1].into(), settings.headers_command.as_ref()?.into()];
        let settings = Settings { args, ..settings.clone() };
        Some(Arc::new(Self { settings, diagnostics: diagnostics.clone(), latest: Mutex::default() }))
    }

    /// No error quotes the output, since it holds credentials.
    async fn run(&self) -> Result<HeaderMap, String> {
        let (process, stdout, stdin) =
            Process::spawn(SHELL[0].as_ref(), &self.settings, &self.diagnostics).await?;
        drop(stdin);
        let (mut stdout, mut output) = (stdout.take(MAX_OUTPUT_BYTES), Vec::new());
        let read = tokio::time::timeout(TIMEOUT, stdout.read_to_end(&mut output)).await;
        process.stop().await;
        read.map_err(|_| format!("its headers command took more than {} s", TIMEOUT.as_secs()))?
            .map_err(|error| format!("its headers command could not be read: {error}"))?;
        let printed: HashMap<String, String> = serde_json::from_slice(&output)
            .map_err(|_| "its headers command did not print a JSON object of strings")?;
        HeaderMap::try_from(&printed)
            .map_err(|_| "its headers command printed what is not a header".to_owned())
    }
}

impl Credentials for HeadersCommand {
    fn headers(&self) -> BoxFuture<'_, Result<HeaderMap, String>> {
        Box::pin(async {
            let mut latest = self.latest.lock().await;
            match &*latest {
                Some(headers) => Ok(headers.clone()),
                None => Ok(latest.insert(self.run().await?).clone()),
            }
        })
    }

    fn refresh<'a>(&'a self, refused: &'a HeaderMap) -> BoxFuture<'a, Result<bool, String>> {
        Box::pin(async move {
            let were_refused =
                |headers: &HeaderMap| headers.iter().all(|(name, value)| refused.get(name) == Some(value));
            let mut latest = self.latest.lock().await;
            // Another request may have run it again already.
            if latest.as_ref().is_none_or(were_refused) {
                *latest = Some(self.run().await?);
            }
            Ok(!latest.as_ref().is_some_and(were_refused))
        })
    }
}

//! Requests to stop (Ctrl-C, and SIGTERM or a closed console) and to reload (SIGHUP).

use std::io;

use mullion_wire::background;
use tokio::sync::watch;

/// Listens from the moment it is made, so that no signal ends the process before its children.
#[derive(Clone)]
pub(crate) struct StopSignal(watch::Receiver<u32>);

impl StopSignal {
    pub fn listen() -> io::Result<Self> {
        #[cfg(unix)]
        let (mut interrupt, mut terminate) = {
            use tokio::signal::unix::{SignalKind, signal};
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
        };
        #[cfg(windows)]
        let (mut interrupt, mut terminate) =
            (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?);

        let (requests, received) = watch::channel(0_u32);
        background::spawn(async move {
            loop {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                }
                requests.send_modify(|count| *count = count.saturating_add(1));
            }
        });
        Ok(Self(received))
    }

    /// Waits for the first request.
    pub async fn requested(&self) {
        self.received(1).await;
    }

    /// Waits for the second request, which means to stop without waiting for calls.
    pub async fn repeated(&self) {
        self.received(2).await;
    }

    async fn received(&self, requests: u32) {
        // The sender lasts as long as the runtime.
        let _ = self.0.clone().wait_for(|count| *count >= requests).await;
    }
}

/// From the moment it is made, SIGHUP no longer ends the process.
pub(super) struct ReloadSignal(#[cfg(unix)] tokio::signal::unix::Signal);

impl ReloadSignal {
    pub fn listen() -> io::Result<Self> {
        Ok(Self(
            #[cfg(unix)]
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?,
        ))
    }

    pub async fn requested(&mut self) {
        #[cfg(unix)]
        if self.0.recv().await.is_some() {
            return;
        }
        std::future::pending().await
    }
}

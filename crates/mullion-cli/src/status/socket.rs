//! How a command asks the servers that run its config on this machine.
//!
//! The socket is named after the config's path, so it is found even while the config is invalid, and whatever the
//! server listens on. Any local process can connect to it. So both messages are sealed with the config file's text,
//! and only one who can read that is answered.

use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::tokio::{Listener, Stream};
use interprocess::local_socket::{GenericNamespaced, ListenerOptions, Name};
use mullion::access::Tenant;
use mullion_wire::Seal;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::{sleep, timeout};

use super::{Reporter, ServerStatus};
use crate::config::Sha256;
use crate::failure::{Failure, Outcome};
use crate::source::read_text;

/// How many servers of one config can be found.
const MAX_SERVERS: usize = 16;
/// How many commands are answered at once.
const MAX_ASKING: usize = 8;
const MAX_REQUEST_BYTES: u64 = 4096;
const MAX_REPLY_BYTES: u64 = 256 << 20;
const TIMEOUT: Duration = Duration::from_secs(15);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A server's end.
pub(crate) struct StatusSocket(Vec<Listener>);

impl StatusSocket {
    pub fn bind(config: &Path) -> Self {
        let bind =
            |id: &String| names(id).find_map(|name| ListenerOptions::new().name(name).create_tokio().ok());
        let listeners: Vec<_> = ids(config).iter().filter_map(bind).collect();
        if listeners.is_empty() {
            tracing::warn!("cannot open a local socket, so `mullion status` will not find this server");
        }
        Self(listeners)
    }

    pub async fn serve(&self, reporter: &Reporter<'_>) -> Infallible {
        let accepted = |listener| {
            Box::pin(stream::unfold(listener, async |it: &Listener| Some((it.accept().await, it))))
        };
        let answering =
            stream::select_all(self.0.iter().map(accepted)).for_each_concurrent(MAX_ASKING, async |it| {
                match it {
                    Ok(stream) => drop(timeout(TIMEOUT, answer(stream, reporter)).await),
                    Err(_) => sleep(ACCEPT_PAUSE).await,
                }
            });
        answering.await;
        std::future::pending().await
    }
}

async fn answer(stream: Stream, reporter: &Reporter<'_>) -> Option<()> {
    let request = read_line(&stream, MAX_REQUEST_BYTES).await.ok()?;
    let seal = seal(&reporter.gateway.loaded.source.path).ok()?;
    let tenant: Option<Tenant> = seal.open(&[], &request)?;
    let reply = reporter.report(tenant.as_ref()).await.map_err(|error| error.to_string());
    write_line(&stream, seal.close(request.as_bytes(), &reply)?).await.ok()
}

/// The status of each server that runs `config` here, with the apps as they are in `tenant`.
pub(crate) fn ask(config: &Path, tenant: Option<&Tenant>) -> Outcome<Vec<ServerStatus>> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut servers = Vec::<ServerStatus>::new();
        for name in ids(config).iter().flat_map(|id| names(id)) {
            let asked = timeout(TIMEOUT, ask_one(name, config, tenant)).await;
            let silent = |_| Failure::failed(format!("a server of {} does not answer", config.display()));
            let status = asked.map_err(silent)??;
            servers.extend(status.filter(|it| servers.iter().all(|known| known.pid != it.pid)));
        }
        Ok(servers)
    })
}

/// `None` if nothing listens there, or what does has another config, as a server in another container may.
async fn ask_one(name: Name<'_>, config: &Path, tenant: Option<&Tenant>) -> Outcome<Option<ServerStatus>> {
    let Ok(stream) = Stream::connect(name).await else { return Ok(None) };
    let seal =
        seal(config).map_err(|error| Failure::usage(format!("cannot read {}: {error}", config.display())))?;
    let request = seal.close(&[], &tenant).unwrap_or_default();
    let exchange = async {
        write_line(&stream, request.clone()).await?;
        read_line(&stream, MAX_REPLY_BYTES).await
    };
    let reply = exchange.await.unwrap_or_default();
    seal.open::<Result<ServerStatus, String>>(request.as_bytes(), &reply).transpose().map_err(Failure::Failed)
}

/// What stands for `config`: its path as written, and with the links to its folder followed.
fn ids(config: &Path) -> Vec<String> {
    let written = std::path::absolute(config).unwrap_or_else(|_| config.to_owned());
    let followed = || Some(written.parent()?.canonicalize().ok()?.join(written.file_name()?));
    let paths = [followed().filter(|path| *path != written), Some(written.clone())];
    paths.iter().flatten().map(|path| hex::encode(&Sha256::of(&path.to_string_lossy()).0[..16])).collect()
}

fn names(id: &str) -> impl Iterator<Item = Name<'static>> {
    (0..MAX_SERVERS)
        .filter_map(move |index| format!("mullion-{id}-{index}").to_ns_name::<GenericNamespaced>().ok())
}

fn seal(config: &Path) -> io::Result<Seal> {
    Ok(Seal::new("mullion status", Some(read_text(config)?.as_bytes())))
}

async fn read_line(stream: &Stream, max_bytes: u64) -> io::Result<String> {
    Ok(BufReader::new(stream.take(max_bytes)).lines().next_line().await?.unwrap_or_default())
}

async fn write_line(mut stream: &Stream, line: String) -> io::Result<()> {
    stream.write_all((line + "\n").as_bytes()).await
}

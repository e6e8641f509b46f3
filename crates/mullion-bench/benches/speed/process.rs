//! A server's process, and what the system says that it has used.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

/// It is killed when this is dropped.
pub struct Server {
    pub port: u16,
    /// How long it took to be ready.
    pub start_up: Duration,
    pub megabytes_at_start: f64,
    child: Child,
    clock: CpuClock,
    _folder: TempDir,
}

impl Server {
    /// Starts this program as one of the [`Kind`](crate::servers::Kind)s.
    pub async fn own(arguments: &[&str]) -> Result<Self> {
        Self::start(Command::new(std::env::current_exe()?).args(arguments)).await
    }

    /// Starts a program, in a folder of its own, that prints its port when it is ready.
    pub async fn start(command: &mut Command) -> Result<Self> {
        let (folder, began) = (tempfile::tempdir()?, Instant::now());
        let mut child = command.current_dir(&folder).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut lines = BufReader::new(child.stdout.as_mut().context("no output")?).lines();
        let port =
            lines.next_line().await?.with_context(|| format!("{:?} ended", command.as_std()))?.parse()?;
        let (start_up, megabytes_at_start) = (began.elapsed(), resident_megabytes(&child)?);
        Ok(Self { port, start_up, megabytes_at_start, child, clock: CpuClock::default(), _folder: folder })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.port)
    }

    pub fn cpu(&self) -> Result<Duration> {
        self.clock.read(&self.child)
    }

    pub fn megabytes(&self) -> Result<f64> {
        resident_megabytes(&self.child)
    }

    pub fn peak_megabytes(&self) -> Result<f64> {
        peak_megabytes(&self.child)
    }
}

pub fn resident_megabytes(child: &Child) -> Result<f64> {
    megabytes(child, "VmRSS:")
}

pub fn peak_megabytes(child: &Child) -> Result<f64> {
    megabytes(child, "VmHWM:")
}

fn id(child: &Child) -> Result<u32> {
    child.id().context("the process has ended")
}

fn megabytes(child: &Child, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", id(child)?))?;
    let kibibytes = status.split_whitespace().skip_while(|word| *word != field).nth(1);
    Ok(kibibytes.context("the process has ended")?.parse::<f64>()? * 1024.0 / 1e6)
}

/// The processor time of each thread that has been seen. The process's own total counts only in steps of 10 ms.
#[derive(Default)]
pub struct CpuClock(RefCell<HashMap<PathBuf, u64>>);

impl CpuClock {
    pub fn read(&self, child: &Child) -> Result<Duration> {
        let mut threads = self.0.borrow_mut();
        for thread in std::fs::read_dir(format!("/proc/{}/task", id(child)?)).context("this needs Linux")? {
            let path = thread?.path().join("schedstat");
            // It may just have ended.
            let Ok(counts) = std::fs::read_to_string(&path) else { continue };
            threads.insert(path, counts.split(' ').next().unwrap_or_default().parse()?);
        }
        Ok(Duration::from_nanos(threads.values().sum()))
    }
}

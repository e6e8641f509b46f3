//! The gateway's side of a start.

use std::fs;
use std::io;
use std::path::Path;

use nix::unistd::{getegid, geteuid};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};

use super::plan::Plan;
use super::protocol::{GO_ON, Protection, Reply, Request, encode, launcher};
use super::view::{Namespaces, View};
use crate::Error;

/// A planned start: spawn [`command`](Self::command), then call [`finish`](Self::finish).
pub struct Launch(Plan);

impl Launch {
    pub(super) fn new(plan: Plan) -> Self {
        Self(plan)
    }

    /// The launcher, to be spawned in the program's place. Its input and output are pipes.
    pub fn command(&self) -> Command {
        launcher().into()
    }

    /// Has the spawned launcher confine itself and become the program, which keeps its pid and streams.
    pub async fn finish(
        self,
        pid: u32,
        input: &mut ChildStdin,
        output: &mut ChildStdout,
    ) -> Result<View, Error> {
        let Plan { start, tracker, temp } = self.0;
        let covered: Option<Vec<_>> = match &start.protection {
            Protection::Mounts(mounts) => {
                Some(mounts.covers.iter().map(|cover| cover.path.clone()).collect())
            }
            Protection::Grants(_) => None,
        };
        let descriptors = match ask(&Request::Start(Box::new(start)), pid, input, output).await? {
            Reply::Ready(descriptors) => descriptors,
            Reply::CannotRun(errno) => return Err(Error::CannotRun(io::Error::from_raw_os_error(errno))),
            other => return Err(other.into_error().into()),
        };
        let namespaces =
            covered.map(|paths| Namespaces::of(pid, paths.into_iter().zip(descriptors))).transpose()?;
        input.write_all(GO_ON).await?;
        Ok(View::new(tracker, namespaces, temp))
    }
}

/// Sends a request, maps the launcher's ids if it asks for that, and gives its answer.
pub(super) async fn ask(
    request: &Request,
    pid: u32,
    input: &mut ChildStdin,
    output: &mut ChildStdout,
) -> io::Result<Reply> {
    input.write_all(&encode(request)?).await?;
    // The launcher waits after each reply, so nothing of the program's is buffered here.
    let mut lines = BufReader::new(output).lines();
    while let Some(line) = lines.next_line().await? {
        match serde_json::from_str(&line) {
            Ok(Reply::Unshared) => {
                // If this fails the launcher has no identity, which it reports.
                let _ = map_ids(pid);
                input.write_all(GO_ON).await?;
            }
            Ok(reply) => return Ok(reply),
            // The host's `main` printed it.
            Err(_) => {}
        }
    }
    Err(io::Error::other("the launcher ended without an answer"))
}

/// Keeps every id as it is. Root may map them all, and so keeps its power over other users' files.
fn map_ids(pid: u32) -> io::Result<()> {
    let process = Path::new("/proc").join(pid.to_string());
    for (map, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
        let ranges = fs::read_to_string(Path::new("/proc/self").join(map))?;
        let all = ranges.lines().filter_map(|range| {
            let mut fields = range.split_ascii_whitespace();
            let (first, count) = (fields.next()?, fields.nth(1)?);
            Some(format!("{first} {first} {count}\n"))
        });
        if fs::write(process.join(map), all.collect::<String>()).is_err() {
            fs::write(process.join("setgroups"), "deny")?;
            fs::write(process.join(map), format!("{own} {own} 1"))?;
        }
    }
    Ok(())
}

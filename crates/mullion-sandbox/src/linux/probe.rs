//! Finding what this system supports, by having a launcher try it.

use std::io;
use std::process::Stdio;

use tokio::process::Command;
use tokio::sync::OnceCell;

use super::launch::ask;
use super::launcher::is_available;
use super::protocol::{Reply, Request, launcher};
use crate::Error;
use crate::mechanism::Support;

/// Only a launcher's own answer is kept. A passing failure, such as too many open files, must not weaken confinement.
pub(crate) async fn support() -> Result<Support, Error> {
    static SUPPORT: OnceCell<Support> = OnceCell::const_new();
    if !is_available() {
        return Ok(Support::lacking(
            "this program does not call `run_launcher_if_asked` at the start of `main`",
        ));
    }
    if !std::fs::exists("/proc/self/exe")? {
        return Ok(Support::lacking("/proc is not mounted"));
    }
    Ok(SUPPORT.get_or_try_init(probe).await?.clone())
}

async fn probe() -> io::Result<Support> {
    let mut child = Command::from(launcher()).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
    let (Some(pid), Some(input), Some(output)) = (child.id(), &mut child.stdin, &mut child.stdout) else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    match ask(&Request::Probe, pid, input, output).await? {
        Reply::Probed { namespaces, landlock } => Ok(Support { namespaces, landlock }),
        other => Err(other.into_error()),
    }
}

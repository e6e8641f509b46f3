//! Systems other than Linux, where no child is confined.

use std::convert::Infallible;
use std::path::PathBuf;

use tokio::process::{ChildStdin, ChildStdout, Command};

use crate::mechanism::Support;
use crate::protected::Paths;
use crate::{Error, Mechanism, Program, Protected, Sandbox};

const REASON: &str = "only Linux can confine a child";

/// A planned start. There is none on this system.
pub struct Launch(Infallible);

/// What a running child is shown. There is none on this system.
pub struct View(Infallible);

impl Launch {
    /// The launcher, to be spawned in the program's place.
    pub fn command(&self) -> Command {
        match self.0 {}
    }

    /// Has the spawned launcher confine itself and become the program.
    pub async fn finish(self, _: u32, _: &mut ChildStdin, _: &mut ChildStdout) -> Result<View, Error> {
        match self.0 {}
    }
}

impl View {
    /// Brings the view up to date if a folder has changed, and says whether the child may go on.
    pub async fn refresh(&self) -> bool {
        match self.0 {}
    }

    /// Keeps the view up to date. Resolves, with the reason, when that takes a new child.
    pub async fn follow(&self) -> String {
        match self.0 {}
    }
}

/// Does nothing on this system.
pub fn run_launcher_if_asked() {}

pub(crate) async fn support() -> Result<Support, Error> {
    Ok(Support::lacking(REASON))
}

pub(crate) async fn plan(
    _: Mechanism,
    _: Protected,
    _: Option<Sandbox>,
    _: Program,
) -> Result<Launch, Error> {
    Err(Error::Unenforceable(REASON.to_owned()))
}

pub(crate) fn fixed_folders(_: Mechanism, _: &Paths) -> Vec<PathBuf> {
    Vec::new()
}

pub(crate) fn hide_own_memory() {}

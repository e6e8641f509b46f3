//! Confinement on Linux.
//!
//! The gateway finds where the protected files lie (`layout`), decides what the child is shown (`plan`), and sends
//! that to a launcher (`launch`, `protocol`). The launcher confines itself and becomes the child (`launcher`). The
//! gateway then keeps what the child sees in step with the real folders (`view`).

mod files;
mod launch;
mod launcher;
mod layout;
mod outline;
mod plan;
mod probe;
mod protocol;
mod runtime;
mod view;

use std::path::PathBuf;

pub use self::launch::Launch;
pub use self::launcher::run_launcher_if_asked;
use self::layout::Layout;
use self::plan::Plan;
pub(crate) use self::probe::support;
pub use self::view::View;
use crate::protected::Paths;
use crate::{Error, Mechanism, Program, Protected, Sandbox};

pub(crate) async fn plan(
    mechanism: Mechanism,
    protected: Protected,
    sandbox: Option<Sandbox>,
    program: Program,
) -> Result<Launch, Error> {
    let planning = tokio::task::spawn_blocking(move || Plan::new(mechanism, protected, sandbox, program));
    planning.await.map_err(std::io::Error::other)?.map(Launch::new)
}

pub(crate) fn fixed_folders(mechanism: Mechanism, paths: &Paths) -> Vec<PathBuf> {
    Layout::resolve(paths)
        .map(|layout| layout.fixed_folders(mechanism).into_iter().collect())
        .unwrap_or_default()
}

/// Keeps the user's other processes from this one's environment and memory. It does not stop root.
pub(crate) fn hide_own_memory() {
    let _ = nix::sys::prctl::set_dumpable(false);
}

//! Why a child cannot be confined.

use std::io;
use std::path::PathBuf;

/// Why a child was not started, or must not go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program is missing or not executable, as the child would see it.
    #[error("its command cannot be run: {0}")]
    CannotRun(io::Error),
    /// Nothing would keep the child from a protected file that it is pointed at.
    #[error(
        "it is pointed at {}, which holds {}, and it cannot be confined: {reason}. Move {} out of that folder, or \
         give the app a folder of its own",
        given.display(), protected.display(), protected.display()
    )]
    Exposed {
        /// The path in its arguments or variables.
        given: PathBuf,
        /// What that path leads to.
        protected: PathBuf,
        /// What the system lacks.
        reason: String,
    },
    /// The system lacks what a sandbox needs.
    #[error("its `sandbox` cannot be enforced: {0}")]
    Unenforceable(String),
    /// A path of the sandbox cannot be used.
    #[error("its `sandbox` names {}: {cause}", path.display())]
    SandboxPath {
        /// The path as it was given.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A protected file has another name, which cannot be hidden because it was not found.
    #[error(
        "{} has a hard link elsewhere, through which an app could read it. Remove that link, or replace the file \
         with a copy of itself",
        .0.display()
    )]
    HardLinked(PathBuf),
    /// A protected file has too many neighbours to show them one by one.
    #[error(
        "it cannot be confined, since {} has more than {limit} entries. Move Mullion's files to a folder of their \
         own, outside that one",
        folder.display()
    )]
    CrowdedFolder {
        /// The folder.
        folder: PathBuf,
        /// The most entries that are shown.
        limit: usize,
    },
    /// The protected files have moved, and the running child's confinement no longer covers them.
    #[error("it is restarted to keep it from {}", .0.display())]
    Outdated(PathBuf),
    /// A step of the confinement failed.
    #[error("it could not be confined: {0}")]
    System(#[from] io::Error),
}

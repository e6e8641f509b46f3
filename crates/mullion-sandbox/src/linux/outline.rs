//! The way from a folder that a sandboxed child is pointed at down to the paths that it may use.
//!
//! A server lists each folder on that way before it makes a file. But Landlock cannot allow a folder to be listed
//! without all below it. So those folders are covered, and show only the way on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::layout::Layout;
use super::protocol::SandboxRules;

#[derive(Default)]
pub(super) struct Outline {
    /// The folders on the way.
    pub folders: BTreeSet<PathBuf>,
    /// Where it ends.
    allowed: BTreeSet<PathBuf>,
}

impl Outline {
    /// `needed` are paths that must exist for the child, though it may not open them.
    pub fn new(sandbox: &SandboxRules, layout: &Layout, needed: Vec<PathBuf>) -> Self {
        let caches = sandbox.caches.iter().map(|cache| &cache.path);
        let paths: Vec<_> = sandbox.read.iter().chain(&sandbox.write).chain(caches).collect();
        let allowed: BTreeSet<_> = paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
        // A path may be a link, which lies in another folder than its target.
        let parents =
            paths.iter().copied().chain(&allowed).filter_map(|path| path.parent()?.canonicalize().ok());
        let protected = layout.guarded.keys().chain(layout.steps.keys()).filter(|path| !path.is_symlink());
        let lowest: Vec<_> = parents.chain(protected.cloned()).chain(needed).collect();
        let is_outlined = |folder: &&Path| {
            sandbox.list.iter().any(|listed| folder.starts_with(listed))
                && !allowed.iter().any(|allowed| folder.starts_with(allowed))
                && !layout.hides(folder, None)
                && folder.is_dir()
        };
        let folders: BTreeSet<_> = lowest.iter().flat_map(|path| path.ancestors()).collect();
        Self { folders: folders.into_iter().filter(is_outlined).map(Path::to_owned).collect(), allowed }
    }

    pub fn shows(&self, folder: &Path, name: impl AsRef<Path>) -> bool {
        let is_on_the_way =
            |path: PathBuf| self.folders.contains(&path) || self.allowed.contains(&path) || path.is_symlink();
        !self.folders.contains(folder) || is_on_the_way(folder.join(name))
    }
}

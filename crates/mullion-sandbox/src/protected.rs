//! The files and folders that no child may reach.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::RwLock;

/// The files and folders that no child may read or change. Clones share one set, and running children follow it.
#[derive(Debug, Clone, Default)]
pub struct Protected(Arc<RwLock<Arc<Paths>>>);

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Paths {
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
}

impl Protected {
    /// Replaces the set. Paths need not exist yet. Copies that are named after a file and lie beside it, such as
    /// `NAME-wal`, `NAME~` and `.NAME.swp`, are protected with it.
    pub fn set(&self, files: impl IntoIterator<Item = PathBuf>, folders: impl IntoIterator<Item = PathBuf>) {
        let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
        let paths = Paths {
            files: files.into_iter().map(absolute).collect(),
            folders: folders.into_iter().map(absolute).collect(),
        };
        let mut current = self.0.write();
        if **current != paths {
            *current = Arc::new(paths);
        }
    }

    /// The same allocation until the set changes.
    pub(crate) fn paths(&self) -> Arc<Paths> {
        self.0.read().clone()
    }
}

//! Notices when files have been edited, and the edit is complete.
//!
//! It polls what each path leads to. Change events differ by platform, are missed on network and
//! container mounts, and would need every link on the way to be watched.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::source::{FileStamp, Inputs};

const POLL: Duration = Duration::from_millis(80);
/// Polls for which a file must stand still.
const SETTLED: u32 = 1;
/// The same for a file that was cut short in place, as one is while it is being written.
const SETTLED_IF_SHORTER: u32 = 5;

#[derive(Clone)]
pub(crate) struct FileWatcher {
    files: Vec<(PathBuf, Option<FileStamp>)>,
}

impl FileWatcher {
    /// Make it before reading the file, so that no edit falls between the two.
    pub fn new(path: &Path) -> Self {
        Self { files: vec![(path.to_owned(), FileStamp::of(path))] }
    }

    /// Watches these too, in place of those given last time.
    pub fn also(&mut self, inputs: &Inputs) {
        self.files.truncate(1);
        self.files.extend(inputs.stamps());
    }

    /// Whether all is as it was when [`edited`](Self::edited) returned.
    pub fn is_current(&self) -> bool {
        self.files.iter().all(|(path, stamp)| FileStamp::of(path) == *stamp)
    }

    /// Waits for the next complete edit.
    pub async fn edited(&mut self) {
        let (mut last, mut still) = (Vec::new(), 0);
        loop {
            tokio::time::sleep(POLL).await;
            let now: Vec<_> = self.files.iter().map(|(path, _)| FileStamp::of(path)).collect();
            let pairs = || self.files.iter().map(|(_, known)| known).zip(&now);
            still = if now == last && pairs().any(|(known, now)| known != now) { still + 1 } else { 0 };
            let may_be_unfinished = pairs().any(|pair| match pair {
                (Some(known), Some(now)) => now.length < known.length && now.identity.0 == known.identity.0,
                (known, now) => known.is_some() && now.is_none(),
            });
            if still >= if may_be_unfinished { SETTLED_IF_SHORTER } else { SETTLED } {
                self.files.iter_mut().zip(now).for_each(|((_, known), now)| *known = now);
                return;
            }
            last = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn notices(watch: &mut FileWatcher, polls: u32) -> bool {
        tokio::time::timeout(POLL * polls + POLL / 2, watch.edited()).await.is_ok()
    }

    #[tokio::test(start_paused = true)]
    async fn a_file_cut_short_in_place_is_given_time_to_be_finished() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        std::fs::write(&path, "bindings, denies").unwrap();
        let mut watch = FileWatcher::new(&path);
        assert!(!notices(&mut watch, 20).await);

        std::fs::write(&path, "bindings").unwrap();
        assert!(!notices(&mut watch, SETTLED_IF_SHORTER).await);
        std::fs::write(&path, "bindings, denies, more").unwrap();
        assert!(notices(&mut watch, SETTLED + 1).await);
        assert!(watch.is_current());

        std::fs::write(&path, "bindings").unwrap();
        assert!(notices(&mut watch, SETTLED_IF_SHORTER + 1).await);
    }

    #[cfg(unix)]
    #[tokio::test(start_paused = true)]
    async fn a_swapped_link_on_the_way_is_an_edit() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        for version in ["1", "2"] {
            std::fs::create_dir(at(version)).unwrap();
            std::fs::write(at(version).join("file"), version).unwrap();
        }
        std::os::unix::fs::symlink("1", at("data")).unwrap();
        let mut watch = FileWatcher::new(&at("data/file"));
        std::os::unix::fs::symlink("2", at("next")).unwrap();
        std::fs::rename(at("next"), at("data")).unwrap();
        assert!(notices(&mut watch, SETTLED + 1).await);
    }
}

//! Comparing what a child was shown with what is there now.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Folder;
use crate::platform::files::{Context, FileId};
use crate::platform::layout::Layout;
use crate::platform::outline::Outline;
use crate::platform::protocol::Changes;
use crate::protected::Paths;
use crate::{Error, Mechanism, Program, Protected};

pub(in crate::platform) struct Tracker {
    pub mechanism: Mechanism,
    protected: Protected,
    /// The protected set at the last check.
    paths: Arc<Paths>,
    /// Where those paths led. While that stays the same, so does `layout`.
    written: Layout,
    pub layout: Layout,
    /// The layout that the child was confined for.
    initial: Layout,
    /// Where to look for hard links.
    near: Vec<PathBuf>,
    pub data_dir: Option<PathBuf>,
    outline: Outline,
    pub folders: BTreeMap<PathBuf, Folder>,
    /// What Landlock has granted. A grant follows its file through a rename, and cannot be taken back.
    granted: HashSet<FileId>,
}

impl Tracker {
    /// Finds the protected files. No folder is listed yet.
    pub fn new(mechanism: Mechanism, protected: Protected, program: &Program) -> Result<Self, Error> {
        let paths = protected.paths();
        let written = Layout::resolve(&paths)?;
        let near: Vec<_> = program.paths_given().into_iter().chain(program.folder().canonicalize()).collect();
        let layout = written.clone().complete(&near)?;
        let data_dir =
            program.data_dir.as_deref().map(|own| own.canonicalize().on("find", own)).transpose()?;
        let (initial, (outline, folders, granted)) = (layout.clone(), Default::default());
        Ok(Self {
            mechanism,
            protected,
            paths,
            written,
            layout,
            initial,
            near,
            data_dir,
            outline,
            folders,
            granted,
        })
    }

    /// The folders whose entries the child gets one by one.
    pub fn fixed_folders(&self) -> BTreeSet<PathBuf> {
        let mut fixed = self.layout.fixed_folders(self.mechanism);
        fixed.extend(self.outline.folders.iter().cloned());
        fixed.retain(|folder| !self.layout.hides(folder, self.data_dir.as_deref()));
        fixed
    }

    /// Notes what the child is shown at its start.
    pub fn list_folders(&mut self, outline: Outline) -> Result<(), Error> {
        self.outline = outline;
        for path in self.fixed_folders() {
            let folder = Folder::list(&path, &self.layout, &self.outline)?;
            if self.mechanism == Mechanism::Landlock {
                self.granted.extend(folder.shown.values());
            }
            self.folders.insert(path, folder);
        }
        Ok(())
    }

    pub fn looks_current(&self) -> bool {
        let mut guarded = self.folders.iter().filter(|(path, _)| self.layout.guarded.contains_key(*path));
        Arc::ptr_eq(&self.paths, &self.protected.paths())
            && guarded.all(|(path, folder)| folder.is_unchanged(path))
    }

    /// What to change in the child's covers. Fails if no such change would do.
    pub fn changes(&mut self) -> Result<Vec<Changes>, Error> {
        let paths = self.protected.paths();
        let written = Layout::resolve(&paths)?;
        let has_moved = written != self.written;
        if has_moved {
            self.layout = written.clone().complete(&self.near)?;
            self.written = written;
            if let Some(path) = self.uncovered() {
                return Err(Error::Outdated(path));
            }
        }
        if !Arc::ptr_eq(&self.paths, &paths) {
            self.folders.values_mut().for_each(Folder::forget_withheld);
            self.paths = paths;
        }
        let mut all = Vec::new();
        for (path, folder) in &mut self.folders {
            let is_followed =
                self.mechanism == Mechanism::Namespaces || self.layout.guarded.contains_key(path);
            if has_moved || (is_followed && !folder.is_unchanged(path)) {
                all.push(folder.relist(path, &self.layout, &self.outline)?);
                if !folder.withheld.is_disjoint(&self.granted) {
                    return Err(Error::Outdated(path.clone()));
                }
            }
        }
        all.retain(|changes| !changes.is_empty());
        Ok(all)
    }

    /// A path that is now protected, or leads to one that is, and that the child has unchecked.
    fn uncovered(&self) -> Option<PathBuf> {
        let is_handled = |path: &Path| {
            let is_out_of_reach = |parent: &Path| {
                self.folders.contains_key(parent) || self.initial.hides(parent, self.data_dir.as_deref())
            };
            path.parent().is_none_or(is_out_of_reach)
        };
        let (now, initial) = (&self.layout, &self.initial);
        let new_steps =
            now.steps.iter().filter(|(path, id)| initial.steps.get(*path) != Some(id)).map(|(path, _)| path);
        let new_paths = new_steps
            .chain(now.hidden.difference(&initial.hidden))
            .chain(now.masked.difference(&initial.masked));
        let new_folders =
            self.fixed_folders().into_iter().filter(|folder| !self.folders.contains_key(folder));
        new_folders.chain(new_paths.filter(|path| !is_handled(path)).cloned()).next()
    }
}

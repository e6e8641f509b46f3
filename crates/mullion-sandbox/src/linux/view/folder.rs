//! One folder whose entries a child gets one by one.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use crate::Error;
use crate::platform::files::{Context, FileId};
use crate::platform::layout::Layout;
use crate::platform::outline::Outline;
use crate::platform::protocol::{Changes, NamedFile};

/// A new name is shown only after this long. Until then it may be an editor's next version of a protected file.
const SETTLE_TIME: Duration = Duration::from_millis(500);

pub(in crate::platform) struct Folder {
    pub id: FileId,
    pub shown: BTreeMap<OsString, FileId>,
    /// What has been protected here. It stays so under another name, as an editor's backup has.
    pub withheld: HashSet<FileId>,
    /// New names, and when each was first seen.
    settling: BTreeMap<OsString, Instant>,
    /// The folder's time of change when it was listed. `None` if a later change could still have the same time.
    listed_at: Option<(i64, i64)>,
}

impl Folder {
    pub fn list(path: &Path, layout: &Layout, outline: &Outline) -> Result<Self, Error> {
        let mut listing = layout.list(path)?;
        listing.shown.retain(|name, _| outline.shows(path, name));
        // Only now, so that an entry which was made during the listing counts as new.
        let folder = path.metadata().on("look at", path)?;
        Ok(Self {
            id: FileId::of(&folder),
            shown: listing.shown,
            withheld: listing.withheld,
            settling: BTreeMap::new(),
            listed_at: is_settled(&folder).then(|| changed_at(&folder)),
        })
    }

    pub fn is_unchanged(&self, path: &Path) -> bool {
        let is_same =
            |folder: Metadata| FileId::of(&folder) == self.id && Some(changed_at(&folder)) == self.listed_at;
        self.listed_at.is_some() && path.metadata().is_ok_and(is_same)
    }

    /// For when the protected set has changed.
    pub fn forget_withheld(&mut self) {
        self.withheld.clear();
    }

    /// Lists the folder again, and gives what differs.
    pub fn relist(&mut self, path: &Path, layout: &Layout, outline: &Outline) -> Result<Changes, Error> {
        let mut now = Self::list(path, layout, outline)?;
        if now.id != self.id {
            return Err(Error::Outdated(path.to_owned()));
        }
        now.withheld.extend(&self.withheld);
        now.shown.retain(|name, id| {
            if now.withheld.contains(id) {
                return false;
            }
            let first_seen = self.settling.get(name).copied().unwrap_or_else(Instant::now);
            let is_due = self.shown.contains_key(name)
                || now.listed_at.is_some()
                || first_seen.elapsed() > SETTLE_TIME;
            now.settling.extend((!is_due).then(|| (name.clone(), first_seen)));
            is_due
        });

        let mut changes = Changes { path: path.to_owned(), ..Changes::default() };
        for (name, id) in self.shown.iter().filter(|(name, id)| now.shown.get(*name) != Some(id)) {
            let list = if now.withheld.contains(id) { &mut changes.revoked } else { &mut changes.removed };
            list.push(name.clone());
        }
        let added = now.shown.iter().filter(|(name, id)| self.shown.get(*name) != Some(id));
        changes.added.extend(added.map(|(name, id)| NamedFile(name.clone(), *id)));
        *self = now;
        Ok(changes)
    }
}

fn changed_at(folder: &Metadata) -> (i64, i64) {
    (folder.ctime(), folder.ctime_nsec())
}

fn is_settled(folder: &Metadata) -> bool {
    let (seconds, nanoseconds) = changed_at(folder);
    let changed = Duration::new(seconds.try_into().unwrap_or(0), nanoseconds.try_into().unwrap_or(0));
    // A time in the future is another machine's, and is not recent either.
    SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(changed) > SETTLE_TIME)
}

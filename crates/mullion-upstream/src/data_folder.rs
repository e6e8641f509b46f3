//! Where an app keeps files between runs.
//!
//! ```text
//! ROOT/APP/shared, tenants/TENANT, users/TENANT/USER, listing    one instance's own folder each
//! ROOT/APP/lists/DIGEST.json                                     its last list
//! ```

use std::fs::{self, DirBuilder};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use mullion::access::{Principal, Reach, Tenant};

use crate::isolation::InstanceKey;
use crate::safe_name::segment;

/// A file system's times may lag behind the clock by this much.
const CLOCK_MARGIN: Duration = Duration::from_secs(2);

/// One app's folder in a [data root](crate::Upstream::data_root).
#[derive(Debug, Clone)]
pub struct DataFolder {
    root: PathBuf,
    app: PathBuf,
}

impl DataFolder {
    /// That of the upstream with the name `app`.
    pub fn new(root: &Path, app: &str) -> Self {
        Self { root: root.to_owned(), app: root.join(segment(app)) }
    }

    pub(crate) fn of_instance(&self, key: &InstanceKey) -> PathBuf {
        match key {
            InstanceKey::Shared => self.app.join("shared"),
            InstanceKey::Tenant(tenant) => self.app.join("tenants").join(segment(tenant.as_str())),
            InstanceKey::Caller(tenant, user) => {
                self.app.join("users").join(segment(tenant.as_str())).join(segment(user.as_str()))
            }
            InstanceKey::Listing => self.app.join("listing"),
        }
    }

    pub(crate) fn lists(&self) -> PathBuf {
        self.app.join("lists")
    }

    /// Deletes the folders of all instances within `reach`, or of one `user` there.
    pub fn purge(&self, reach: &Reach, user: Option<&Principal>) -> io::Result<()> {
        let of_tenant = |kind, tenant: &Tenant| self.app.join(kind).join(segment(tenant.as_str()));
        let folders = match (reach.tenant(), user.map(|user| segment(user.as_str()))) {
            (None, None) => vec![self.app.clone()],
            (Some(tenant), None) => {
                vec![of_tenant("tenants", tenant), of_tenant("users", tenant), self.lists()]
            }
            (Some(tenant), Some(user)) => vec![of_tenant("users", tenant).join(user)],
            (None, Some(user)) => match fs::read_dir(self.app.join("users")) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
                tenants => {
                    tenants?.map(|tenant| Ok(tenant?.path().join(&user))).collect::<io::Result<_>>()?
                }
            },
        };
        folders.iter().try_for_each(|folder| match fs::remove_dir_all(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        })
    }

    /// Deletes an instance's folder if it is known to have been made before `time`.
    pub(crate) fn purge_if_older(&self, key: &InstanceKey, time: SystemTime) -> io::Result<()> {
        let folder = self.of_instance(key);
        let is_older = fs::metadata(&folder)
            .and_then(|it| it.created())
            .is_ok_and(|created| created + CLOCK_MARGIN < time);
        if is_older { fs::remove_dir_all(folder) } else { Ok(()) }
    }

    /// Makes `folder` and those above it, for this account alone.
    pub(crate) fn create(&self, folder: &Path) -> io::Result<()> {
        let is_new = !self.root.exists();
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        if is_new {
            // The root is often beside a config that is kept in git.
            fs::write(self.root.join(".gitignore"), "*\n")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_from_before_a_removal_is_deleted_for_it() {
        let root = tempfile::tempdir().unwrap();
        let (data, key) = (DataFolder::new(root.path(), "app"), InstanceKey::Shared);
        let folder = data.of_instance(&key);
        data.create(&folder).unwrap();
        let has_birth_time = folder.metadata().unwrap().created().is_ok();
        for (removed, stays) in
            [(SystemTime::now(), true), (SystemTime::now() + 2 * CLOCK_MARGIN, !has_birth_time)]
        {
            data.purge_if_older(&key, removed).unwrap();
            assert_eq!(folder.exists(), stays);
        }
    }
}

//! Other paths to a file, which bind mounts make.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::platform::files::{Context, FileId};

pub(super) struct MountTable(Vec<Mount>);

struct Mount {
    device: Vec<u8>,
    /// The part of the file system that is mounted.
    root: PathBuf,
    point: PathBuf,
}

impl MountTable {
    pub fn read() -> io::Result<Self> {
        let path = Path::new("/proc/self/mountinfo");
        let table = std::fs::read(path).on("read", path)?;
        let mounts = table.split(|byte| *byte == b'\n').filter_map(|line| {
            let mut fields = line.split(|byte| *byte == b' ').skip(2);
            let (device, root, point) = (fields.next()?, fields.next()?, fields.next()?);
            Some(Mount { device: device.to_vec(), root: unescape(root), point: unescape(point) })
        });
        Ok(Self(mounts.collect()))
    }

    /// The other paths to what lies at `path`, which has no links in it.
    pub fn aliases(&self, path: &Path) -> Vec<PathBuf> {
        let Some(id) = FileId::at(path) else { return Vec::new() };
        let mut aliases = Vec::new();
        // Any of these may be the one on top. The comparison of files settles it.
        for own in &self.0 {
            let Some(within) = rebase(path, &own.point, &own.root) else { continue };
            let others = self.0.iter().filter(|other| other.device == own.device);
            aliases.extend(others.filter_map(|other| rebase(&within, &other.root, &other.point)));
        }
        aliases.retain(|alias| alias != path && FileId::at(alias) == Some(id));
        aliases
    }
}

fn rebase(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.iter().chain(path.strip_prefix(from).ok()?).collect())
}

/// The table writes a space as `\040`.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|byte| *byte == b'\\');
    let mut bytes = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        bytes.extend(str::from_utf8(digits).ok().and_then(|digits| u8::from_str_radix(digits, 8).ok()));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes).into()
}

//! The lock file: the apps' pins, beside the config and under version control with it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mullion::Pin;
use mullion::access::Slug;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Outcome};
use crate::source::{Inputs, read_text};

const FORMAT: u32 = 1;

/// The default is that of a config which has none.
#[derive(Debug, Clone, Default)]
pub(crate) struct LockFile {
    pub exists: bool,
    /// The versions of each app's tools that are accepted, oldest first. There is at least one.
    pub apps: BTreeMap<Slug, Vec<Arc<Pin>>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    format: u32,
    apps: BTreeMap<Slug, Vec<Version>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Version {
    digest: String,
    tools: Pin,
}

impl LockFile {
    /// `mullion.lock` for `mullion.toml`.
    pub fn path(config: &Path) -> PathBuf {
        config.with_extension("lock")
    }

    pub fn pins(&self, slug: &str) -> &[Arc<Pin>] {
        self.apps.get(slug).map(Vec::as_slice).unwrap_or_default()
    }

    pub fn read(path: &Path, inputs: &mut Inputs) -> Outcome<Self> {
        inputs.add(path);
        // A link that leads nowhere is a lock file that is missing, not one that was never made.
        if path.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound) {
            return Ok(Self::default());
        }
        let text =
            read_text(path).inspect(|text| inputs.note_policy(path, text)).map_err(|error| error.to_string());
        text.and_then(|text| Self::parse(&text)).map_err(|why| {
            Failure::usage(format!(
                "cannot read {}: {why}\nhelp: restore it from version control, and change it with `mullion app pin`",
                path.display()
            ))
        })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let Written { format, apps: written } =
            serde_json::from_str(text).map_err(|error| error.to_string())?;
        if format != FORMAT {
            return Err(format!("it has format {format}, and this version of Mullion reads format {FORMAT}"));
        }
        let mut apps = BTreeMap::new();
        for (slug, versions) in written {
            if versions.is_empty() {
                return Err(format!("it has no version of `{slug}`"));
            }
            if versions.iter().any(|version| version.tools.digest() != version.digest) {
                return Err(format!("the tools of `{slug}` are not those that their digest stands for"));
            }
            apps.insert(slug, versions.into_iter().map(|version| version.tools.into()).collect());
        }
        Ok(Self { exists: true, apps })
    }

    /// Gives an app these pins in the lock file of `config`, or with none takes it out. Says whether that is a change.
    pub fn set(config: &Path, slug: &Slug, pins: Vec<Arc<Pin>>) -> Outcome<bool> {
        // Held until the end, so that two commands at once keep each other's apps. The lock file itself is replaced.
        let turn = std::fs::File::open(config)?;
        turn.lock().or_else(|error| {
            if error.kind() == std::io::ErrorKind::Unsupported { Ok(()) } else { Err(error) }
        })?;
        let path = Self::path(config);
        let mut lock = Self::read(&path, &mut Inputs::default())?;
        if lock.pins(slug.as_str()) == pins {
            return Ok(false);
        }
        lock.apps.insert(slug.clone(), pins);
        lock.apps.retain(|_, pins| !pins.is_empty());
        lock.write(&path)
            .map_err(|error| Failure::failed(format!("cannot write {}: {error}", path.display())))?;
        Ok(true)
    }

    fn write(&self, path: &Path) -> std::io::Result<()> {
        let version = |pin: &Arc<Pin>| Version { digest: pin.digest(), tools: Pin::clone(pin) };
        let apps = self.apps.iter().map(|(slug, pins)| (slug.clone(), pins.iter().map(version).collect()));
        let text = serde_json::to_string_pretty(&Written { format: FORMAT, apps: apps.collect() })?;

        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        // Named after the file, so that children are kept from it too.
        let (name, mut builder) = (path.with_added_extension("new"), tempfile::Builder::new());
        builder.prefix(name.file_name().unwrap_or_default());
        // The server may run as another user, and the file holds no secret.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut file = builder.tempfile_in(path.parent().unwrap_or(&path))?;
        // A reviewer must see the characters that only a model would read.
        writeln!(file, "{}", mullion_wire::visible(&text))?;
        file.as_file().sync_all()?;
        Ok(file.persist(&path).map(drop)?)
    }
}

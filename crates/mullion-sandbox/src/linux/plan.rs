//! Deciding what one child is shown.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::files::{Context, FileId};
use super::layout::Layout;
use super::outline::Outline;
use super::protocol::{Cover, Mounts, NamedFile, Protection, SandboxRules, Start};
use super::runtime::{self, Runner};
use super::view::{Folder, Tracker};
use crate::{Error, Mechanism, Program, Protected, Sandbox};

pub(super) struct Plan {
    pub start: Start,
    pub tracker: Tracker,
    /// Stands in for the usual temporary folder where the child cannot write there.
    pub temp: Option<TempDir>,
}

impl Plan {
    pub fn new(
        mechanism: Mechanism,
        protected: Protected,
        sandbox: Option<Sandbox>,
        mut program: Program,
    ) -> Result<Self, Error> {
        let mut tracker = Tracker::new(mechanism, protected, &program)?;
        let fixed = tracker.fixed_folders();

        // What the child cannot make for itself must exist before the folders are listed.
        if sandbox.is_none() {
            make_expected_folders(&program, &fixed);
        }
        let temp = private_temp(&mut program, sandbox.is_some(), &fixed)?;
        let sandbox = match (sandbox, &temp) {
            (Some(sandbox), Some(temp)) => Some(rules(sandbox, &mut program, temp.path(), mechanism)?),
            _ => None,
        };

        tracker.list_folders(match &sandbox {
            Some(sandbox) if mechanism == Mechanism::Namespaces => {
                let others =
                    [program.folder(), "/dev/shm".into()].into_iter().flat_map(|path| path.canonicalize());
                Outline::new(sandbox, &tracker.layout, others.chain(program.paths_given()).collect())
            }
            _ => Outline::default(),
        })?;
        let (folders, data_dir) = (&tracker.folders, tracker.data_dir.as_deref());
        let protection = match mechanism {
            Mechanism::Namespaces => Protection::Mounts(mounts(&tracker.layout, folders, data_dir)?),
            _ => grants(folders, data_dir),
        };
        Ok(Self { start: Start { program, protection, sandbox }, tracker, temp })
    }
}

fn mounts(
    layout: &Layout,
    folders: &BTreeMap<PathBuf, Folder>,
    data_dir: Option<&Path>,
) -> io::Result<Mounts> {
    let is_in_cover = |path: &Path| path.parent().is_some_and(|parent| folders.contains_key(parent));
    let is_unreachable = |path: &Path| path.parent().is_some_and(|parent| layout.hides(parent, data_dir));
    let mut covers = Vec::new();
    for (path, folder) in folders {
        let names = layout.guarded.get(path).into_iter().flatten();
        covers.push(Cover {
            path: path.clone(),
            id: folder.id,
            shown: folder.shown.iter().map(|(name, id)| NamedFile(name.clone(), *id)).collect(),
            stubs: names.filter(|name| path.join(name).is_file()).cloned().collect(),
            data_dir: None,
        });
    }
    for path in layout.hidden.iter().filter(|path| !is_in_cover(path) && !is_unreachable(path)) {
        let id = FileId::of(&path.metadata().on("look at", path)?);
        covers.push(Cover { path: path.clone(), id, shown: Vec::new(), stubs: Vec::new(), data_dir: None });
    }
    covers.sort_by(|first, second| first.path.cmp(&second.path));
    if let Some(own) = data_dir.filter(|own| layout.hides(own, None))
        && let Some(cover) =
            covers.iter_mut().rfind(|cover| own.starts_with(&cover.path) && own != cover.path)
    {
        cover.data_dir = own.strip_prefix(&cover.path).ok().map(Path::to_owned);
    }
    let pins = layout.steps.keys().filter(|step| step.parent().is_some() && !is_in_cover(step));
    Ok(Mounts { covers, pins: pins.cloned().collect(), masks: layout.masked.iter().cloned().collect() })
}

fn grants(folders: &BTreeMap<PathBuf, Folder>, data_dir: Option<&Path>) -> Protection {
    let entries = folders
        .iter()
        .flat_map(|(path, folder)| folder.shown.iter().map(|(name, id)| (path.join(name), *id)));
    let own = data_dir.and_then(|own| Some((own.to_owned(), FileId::at(own)?)));
    let granted = entries.chain(own).filter(|(path, _)| !folders.contains_key(path));
    let everything = FileId::at(Path::new("/")).filter(|_| folders.is_empty()).map(|id| ("/".into(), id));
    Protection::Grants(granted.chain(everything).map(|(path, id)| NamedFile(path.into(), id)).collect())
}

/// Makes the folders that well-known programs make on first use, where they no longer could.
fn make_expected_folders(program: &Program, fixed: &BTreeSet<PathBuf>) {
    let caches = Runner::of(program).into_iter().flat_map(|runner| runner.caches).map(|cache| cache.path);
    for expected in caches.chain(runtime::output_folder(program)) {
        let existing = expected.ancestors().find_map(|path| path.canonicalize().ok());
        if existing.is_some_and(|folder| fixed.contains(&folder)) {
            // If this fails, the program says so.
            let _ = fs::create_dir_all(&expected);
        }
    }
}

fn private_temp(
    program: &mut Program,
    is_sandboxed: bool,
    fixed: &BTreeSet<PathBuf>,
) -> io::Result<Option<TempDir>> {
    let usual = program.folder().join(program.variable("TMPDIR").unwrap_or("/tmp".as_ref()));
    if !is_sandboxed && !usual.canonicalize().is_ok_and(|usual| fixed.contains(&usual)) {
        return Ok(None);
    }
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let temp = match tempfile::Builder::new().prefix("mullion-").permissions(private).tempdir_in(&usual) {
        // It could not have written there anyway.
        Err(_) if !is_sandboxed => return Ok(None),
        made => made.on("make a folder in", &usual)?,
    };
    program.env.push(("TMPDIR".into(), temp.path().into()));
    Ok(Some(temp))
}

fn rules(
    sandbox: Sandbox,
    program: &mut Program,
    temp: &Path,
    mechanism: Mechanism,
) -> Result<SandboxRules, Error> {
    let existing = |path: &PathBuf| {
        path.canonicalize().map_err(|cause| Error::SandboxPath { path: path.clone(), cause })
    };
    // With an extension it is more likely meant as a file.
    for folder in sandbox.write.iter().filter(|path| !path.exists() && path.extension().is_none()) {
        fs::create_dir_all(folder).map_err(|cause| Error::SandboxPath { path: folder.clone(), cause })?;
    }
    let mut read = sandbox.read.iter().map(existing).collect::<Result<Vec<_>, _>>()?;
    let mut write =
        sandbox.write.iter().chain(&program.data_dir).map(existing).collect::<Result<Vec<_>, _>>()?;
    // Or the child could choose what it gets at its next start.
    if let Some(path) =
        sandbox.read.iter().chain(&sandbox.write).find(|path| runtime::is_replaceable_link(path, &write))
    {
        let cause = io::Error::other("it leads through a link in a folder that the app may write");
        return Err(Error::SandboxPath { path: path.clone(), cause });
    }
    // Without an outline all names below are revealed, so that is done only where a write would fail.
    let ends = write.iter().chain(read.iter().filter(|_| mechanism == Mechanism::Namespaces));
    let mut list = program.paths_given();
    list.retain(|given| ends.clone().any(|end| end.starts_with(given)));
    let needed = runtime::readable(program, &write).into_iter();
    read.extend(needed.filter(|path| path.exists() && !runtime::is_replaceable_link(path, &write)));
    write.extend(runtime::WRITABLE_DEVICES.map(PathBuf::from));
    write.push(temp.to_owned());
    let mut caches = Vec::new();
    if let Some(runner) = Runner::of(program) {
        program.env.extend((!sandbox.network).then(|| (runner.offline_variable.into(), "true".into())));
        caches = runner.caches;
        // The sandbox may allow the real one.
        caches.retain(|cache| {
            !cache.path.canonicalize().is_ok_and(|it| write.iter().any(|path| it.starts_with(path)))
        });
    }
    Ok(SandboxRules { read, write, list, network: sandbox.network, caches, temp: temp.to_owned() })
}

//! Landlock's rules. Any of them also keeps a process from tracing, or reading in `/proc`, those outside its rules.

use std::io;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};

use crate::platform::files::Handle;
use crate::platform::protocol::{NamedFile, SandboxRules};

/// The first that stops a file from being truncated: Linux 6.2.
const OLDEST: ABI = ABI::V3;

pub(super) fn probe() -> io::Result<()> {
    ruleset().and_then(Ruleset::create).map(drop).map_err(io::Error::other)
}

/// Allows everything below the grants, and elsewhere only to list folders.
pub(super) fn grant_only(grants: &[NamedFile]) -> io::Result<()> {
    let mut rules = ruleset().and_then(Ruleset::create).map_err(io::Error::other)?;
    allow(&mut rules, &Handle::to(Path::new("/"))?, AccessFs::ReadDir.into())?;
    for granted in grants.iter().filter_map(|NamedFile(path, id)| Handle::to_expected(path.as_ref(), *id)) {
        allow(&mut rules, &granted, AccessFs::from_all(OLDEST))?;
    }
    rules.restrict_self().map(drop).map_err(io::Error::other)
}

/// Allows the sandbox's paths alone. Newer kernels also keep it from other programs' sockets, and from signalling them.
pub(super) fn enter_sandbox(sandbox: &SandboxRules) -> io::Result<()> {
    let scope =
        if sandbox.network { Scope::Signal.into() } else { Scope::Signal | Scope::AbstractUnixSocket };
    let create = || ruleset()?.handle_access(AccessFs::ResolveUnix)?.scope(scope)?.create();
    let mut rules = create().map_err(io::Error::other)?;
    let every_right = AccessFs::from_all(OLDEST) | AccessFs::ResolveUnix;
    let (list, read) = (AccessFs::ReadDir.into(), AccessFs::from_read(OLDEST));
    for (paths, access) in [(&sandbox.list, list), (&sandbox.read, read), (&sandbox.write, every_right)] {
        // One that is missing here is protected.
        for path in paths.iter().filter_map(|path| Handle::to(path).ok()) {
            allow(&mut rules, &path, access)?;
        }
    }
    rules.restrict_self().map(drop).map_err(io::Error::other)
}

/// Fails on a kernel that is too old. What is added to it later is used where the kernel has it.
fn ruleset() -> Result<Ruleset, RulesetError> {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    Ok(required.handle_access(AccessFs::from_all(OLDEST))?.set_compatibility(CompatLevel::BestEffort))
}

fn allow(rules: &mut RulesetCreated, beneath: &Handle, access: BitFlags<AccessFs>) -> io::Result<()> {
    rules.add_rule(PathBeneath::new(beneath.file(), access)).map(drop).map_err(io::Error::other)
}

//! The launcher: a process that confines itself, and then becomes the child.

mod capabilities;
mod covers;
mod mount_calls;
mod mounts;
mod rules;
mod syscalls;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, exit};
use std::sync::atomic::{AtomicBool, Ordering};

use nix::errno::Errno;
use nix::sched::{CloneFlags, setns, unshare};
use nix::unistd::{AccessFlags, access};

use super::files::{Context, Handle};
use super::protocol::{LAUNCHER_NAME, Protection, Reply, Request, Start, Update, encode};
use crate::Program;

static IS_AVAILABLE: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`, before any thread is started.
///
/// If this process was started as a child's launcher, it does that work and never returns. Otherwise it returns at
/// once, and from then on this program can confine its children.
pub fn run_launcher_if_asked() {
    if std::env::args_os().next().is_none_or(|name| name != LAUNCHER_NAME) {
        return IS_AVAILABLE.store(true, Ordering::Relaxed);
    }
    let reply = serve().unwrap_or_else(|error| Reply::Failed(error.to_string()));
    exit(i32::from(send(&reply).is_err()))
}

pub(super) fn is_available() -> bool {
    IS_AVAILABLE.load(Ordering::Relaxed)
}

fn serve() -> io::Result<Reply> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    match serde_json::from_str(&line)? {
        Request::Probe => Ok(probe()),
        Request::Start(start) => become_child(*start),
        Request::Update(update) => update_covers(&update),
    }
}

fn send(reply: &Reply) -> io::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(&encode(reply)?)?;
    output.flush()
}

fn send_and_wait(reply: &Reply) -> io::Result<()> {
    send(reply)?;
    match nix::unistd::read(io::stdin(), &mut [0])? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(()),
    }
}

fn probe() -> Reply {
    // Some systems let anyone make a user namespace, and then refuse every mount in it.
    let namespaces =
        enter_new_namespaces().and_then(|()| mounts::try_mounting()).and_then(|()| syscalls::keep_mounts());
    Reply::Probed {
        namespaces: namespaces.map_err(|error| format!("this system gives no user namespace ({error})")),
        landlock: rules::probe().map_err(|_| "this system has no Landlock of Linux 6.2 or later".to_owned()),
    }
}

/// A process in another user namespace cannot be traced, and its `/proc/PID` files cannot be read.
fn enter_new_namespaces() -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
    // Otherwise only root could write the id maps.
    nix::sys::prctl::set_dumpable(true)?;
    send_and_wait(&Reply::Unshared)?;
    if fs::read("/proc/self/gid_map")?.is_empty() {
        return Err(io::Error::other("its ids could not be mapped"));
    }
    mounts::stop_propagation()
}

/// Returns only if the program is not started.
fn become_child(Start { mut program, protection, sandbox }: Start) -> io::Result<Reply> {
    close_inherited_files()?;
    let (folder, kept) = (program.folder(), capabilities::to_keep()?);
    let covers = match &protection {
        Protection::Mounts(plan) => {
            enter_new_namespaces()?;
            mounts::apply(plan)?
        }
        Protection::Grants(_) => Vec::new(),
    };
    let has_namespaces = matches!(protection, Protection::Mounts(_));
    if let Some(mut sandbox) = sandbox {
        if has_namespaces {
            mounts::isolate_shared_folders(&mut sandbox);
        }
        rules::enter_sandbox(&sandbox)?;
        let moved = sandbox.caches.iter().map(|cache| (&cache.variable, sandbox.temp.join(&cache.variable)));
        program.env.extend(moved.map(|(variable, path)| (variable.into(), path.into())));
        if !sandbox.network {
            syscalls::deny_network()?;
        }
    }
    match &protection {
        Protection::Mounts(_) => syscalls::keep_mounts()?,
        Protection::Grants(grants) => rules::grant_only(grants)?,
    }
    capabilities::restrict_to(&kept)?;
    // Entered only now, so that it is the cover and not the folder under it.
    std::env::set_current_dir(&folder).on("enter", &folder)?;
    if let Err(errno) = check_command(&program) {
        return Ok(Reply::CannotRun(errno as i32));
    }

    send_and_wait(&Reply::Ready(covers.iter().map(covers::Mounted::descriptors).collect()))?;
    let error = Command::new(&program.command).args(&program.args).env_clear().envs(program.env).exec();
    // The output is the program's by now, so the gateway learns of this as of any other failure.
    let _ = writeln!(io::stderr(), "the command `{}` cannot be run: {error}", program.command.display());
    exit(126)
}

/// Finds the usual reasons for which a program cannot be run, while the gateway can still be told.
fn check_command(program: &Program) -> Result<(), Errno> {
    if program.command.as_encoded_bytes().contains(&b'/') {
        access(program.command.as_os_str(), AccessFlags::X_OK)
    } else {
        program.locate(&program.command).map(drop).ok_or(Errno::ENOENT)
    }
}

/// Whatever started the gateway may have left it a file or folder, which would lead past the confinement.
fn close_inherited_files() -> io::Result<()> {
    let names = fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<i32> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // One of them was the listing itself, which is closed already.
        let _ = nix::unistd::close(descriptor);
    }
    Ok(())
}

fn update_covers(update: &Update) -> io::Result<Reply> {
    let held = |descriptor| Handle::from_process(update.gateway, descriptor);
    let namespace = |descriptor| File::open(held(descriptor)?.path());
    let (user, mount) = (namespace(update.user_namespace)?, namespace(update.mount_namespace)?);
    let covers =
        update.covers.iter().map(|(own, changes)| Ok((held(own.real)?, held(own.writable)?, changes)));
    let covers = covers.collect::<io::Result<Vec<_>>>()?;
    setns(user, CloneFlags::CLONE_NEWUSER)?;
    setns(mount, CloneFlags::CLONE_NEWNS)?;
    for (real, writable, changes) in covers {
        let cover = covers::Mounted { real, writable, visible: Handle::to(&changes.path)? };
        if let Some(name) = cover.change(changes)? {
            return Ok(Reply::InUse(changes.path.join(name)));
        }
    }
    Ok(Reply::Updated)
}

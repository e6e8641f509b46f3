//! `mullion app pin`, `unpin` and `diff`, on the lock file or the store.

use std::sync::Arc;

use mullion::access::Slug;
use mullion::{Admin, AppStatus, PinDiff, RoleChange};
use serde::Serialize;

use crate::args::PinApp;
use crate::config::LockFile;
use crate::failure::{Failure, Outcome};
use crate::gateway::Gateway;
use crate::output::{self, count};

#[derive(Serialize)]
struct Changed<'a> {
    app: &'a Slug,
    changed: bool,
    /// Absent if the lock file was changed, which this process has not read again.
    status: Option<AppStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<&'a str>,
    roles: &'a [RoleChange],
}

/// An upstream that cannot be listed may offer its pinned tools instead, so no difference counts only if it answers.
async fn confirmed_diff(admin: &Admin, slug: &Slug) -> Outcome<PinDiff> {
    let diff = admin.diff(slug)?;
    if diff.pinned && diff.tools.is_empty() {
        admin.inspect(slug).await?;
    }
    Ok(diff)
}

pub(super) async fn diff(gateway: &Gateway, slug: &Slug) -> Outcome {
    let diff = confirmed_diff(&gateway.admin(None)?, slug).await?;
    let is_as_pinned = diff.pinned && diff.tools.is_empty();
    let text = if is_as_pinned {
        format!("{slug} is as it was pinned.")
    } else {
        let state = if diff.pinned { "offers nothing until this is approved" } else { "is not pinned" };
        let (roles, digest) = (roles(&diff.roles), &diff.digest);
        format!(
            "{diff}\n{roles}{slug} {state}. To approve exactly this:\n  mullion app pin {slug} --digest {digest}"
        )
    };
    output::report(gateway.json, &diff, text)?;
    if is_as_pinned { Ok(()) } else { Err(Failure::Reported) }
}

pub(super) async fn approve(gateway: &Gateway, PinApp { slug, digest, lock, keep_old }: &PinApp) -> Outcome {
    let (admin, loaded) = (gateway.admin(None)?, &gateway.loaded);
    let diff = confirmed_diff(&admin, slug).await?;
    let reviewed = digest.unwrap_or(diff.digest.clone().try_into()?);
    let (changed, status, place) = if *lock || *keep_old || loaded.config.lock.exists {
        if gateway.confiner.is_none() {
            return Err(Failure::usage(
                "a lock file goes with a config\nhelp: write one with `mullion init`",
            ));
        }
        let pin = Arc::new(admin.reviewed_tools(slug, reviewed)?);
        let mut pins = if *keep_old { admin.pins(slug)? } else { Vec::new() };
        if !pins.contains(&pin) {
            pins.push(pin);
        }
        let (file, versions) = (LockFile::path(&loaded.source.path), count(pins.len(), "version"));
        let place = format!(" in {}, which accepts {versions} of it", file.display());
        (LockFile::set(&loaded.source.path, slug, pins)?, None, place)
    } else {
        (admin.pin_reviewed(slug, reviewed).await?, admin.app(slug).ok(), String::new())
    };
    let (when, digest) = (if changed { "now" } else { "already" }, &diff.digest);
    let text = format!("{}{slug} is {when} pinned{place}. Its digest is {digest}.", roles(&diff.roles));
    output::report(
        gateway.json,
        &Changed { app: slug, changed, status, digest: Some(digest), roles: &diff.roles },
        text,
    )
}

pub(super) async fn remove(gateway: &Gateway, slug: &Slug) -> Outcome {
    let (admin, loaded) = (gateway.admin(None)?, &gateway.loaded);
    let (changed, status, text) = if loaded.config.lock.pins(slug.as_str()).is_empty() {
        (admin.unpin(slug).await?, admin.app(slug).ok(), format!("{slug} is now unpinned."))
    } else {
        let file = LockFile::path(&loaded.source.path);
        let text =
            format!("{slug} is taken out of {}. A pin that a store has of it counts again.", file.display());
        (LockFile::set(&loaded.source.path, slug, Vec::new())?, None, text)
    };
    output::report(gateway.json, &Changed { app: slug, changed, status, digest: None, roles: &[] }, text)
}

fn roles(changes: &[RoleChange]) -> String {
    let lines: String = changes.iter().map(|change| format!("  {change}\n")).collect();
    if lines.is_empty() { lines } else { format!("Roles that change:\n{lines}\n") }
}

//! `mullion app`.

use indexmap::IndexMap;
use mullion::access::{Binding, Slug};
use mullion::{AdminError, AppState, AppStatus};
use mullion_upstream::DataFolder;
use serde::Serialize;

use super::confinement::{self, ConfinedApp};
use super::pin;
use super::principals::{holder, within};
use crate::args::{AppCommand, AppIn, PinApp, SurfaceArgs};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program, Start};
use crate::loader::ConfigLoader;
use crate::output::{self, Table, listed, say, tell};
use crate::status::{ServerStatus, socket};

/// Lines of a process's standard error that are shown. `--json` has all that are kept.
const STDERR_LINES: usize = 12;

pub(crate) fn run(command: AppCommand, program: Program) -> Outcome {
    if let AppCommand::List { slug, within, no_start: false } = &command {
        let servers = socket::ask(ConfigLoader::of(&program.global).path(), within.tenant.as_ref())?;
        if let Some(server) = servers.into_iter().max_by_key(|server| server.problems.len()) {
            return list_running(server, slug.as_ref(), program);
        }
    }
    let start = match &command {
        AppCommand::List { no_start: true, .. } => Start::None,
        AppCommand::List { slug, .. } => slug.clone().map_or(Start::Apps, Start::One),
        AppCommand::Pin(PinApp { slug, .. }) | AppCommand::Diff { slug } => Start::Inspected(slug.clone()),
        _ => Start::None,
    };
    program.prepare(&SurfaceArgs::default())?.starting_eagerly().run(start, async |gateway| {
        gateway.wait_for_apps().await;
        let admin = |app: &AppIn| gateway.admin(app.within.tenant.as_ref());
        match command {
            AppCommand::List { slug: None, within, .. } => {
                let apps = gateway.admin(within.tenant.as_ref())?.apps()?;
                list(&ConfinedApp::all(gateway, apps).await?, false, gateway.json)
            }
            AppCommand::List { slug: Some(slug), within, .. } => {
                let app = gateway.admin(within.tenant.as_ref())?.app(&slug)?;
                list(&ConfinedApp::all(gateway, [app]).await?, true, gateway.json)
            }
            AppCommand::Install { app, bind, consent } => {
                let mut bindings = Vec::new();
                for (role, name) in bind {
                    bindings.push((role, holder(gateway, &name).await?));
                }
                changed(gateway, &app, "installed", admin(&app)?.install(&app.slug, consent, bindings).await)
            }
            AppCommand::Upgrade { app, consent } => {
                changed(gateway, &app, "up to date", admin(&app)?.upgrade(&app.slug, consent).await)
            }
            AppCommand::Enable(app) => {
                changed(gateway, &app, "enabled", admin(&app)?.enable(&app.slug).await)
            }
            AppCommand::Disable(app) => {
                changed(gateway, &app, "disabled", admin(&app)?.disable(&app.slug).await)
            }
            AppCommand::Uninstall { app, purge } => {
                let state = if purge {
                    "uninstalled, with its data deleted"
                } else {
                    "uninstalled, with its data kept"
                };
                let (admin, config) = (admin(&app)?, &gateway.loaded.config);
                let outcome = admin.uninstall(&app.slug, purge).await;
                // An app that has left the config has no provider to delete its files.
                if purge
                    && outcome.is_ok()
                    && !config.apps.contains_key(app.slug.as_str())
                    && let Some(root) = config.data_root()
                {
                    DataFolder::new(&root, app.slug.as_str()).purge(admin.reach(), None)?;
                }
                changed(gateway, &app, state, outcome)
            }
            AppCommand::Restart { slug } => {
                gateway.admin(None)?.restart(&slug).await?;
                signalled(gateway, &slug, format!("Each server that runs {slug} now restarts it."))
            }
            AppCommand::Relist { slug } => {
                gateway.admin(None)?.relist(&slug).await?;
                signalled(gateway, &slug, format!("Each server that runs {slug} now asks it for its lists."))
            }
            AppCommand::Pin(arguments) => pin::approve(gateway, &arguments).await,
            AppCommand::Unpin { slug } => pin::remove(gateway, &slug).await,
            AppCommand::Diff { slug } => pin::diff(gateway, &slug).await,
        }
    })
}

#[derive(Serialize)]
struct Changed<'a> {
    app: &'a Slug,
    changed: bool,
    /// Absent once the app has left the config, and where only a running server knows it.
    status: Option<AppStatus>,
}

fn signalled(gateway: &Gateway, app: &Slug, text: String) -> Outcome {
    output::report(gateway.json, &Changed { app, changed: true, status: None }, text)
}

/// Reports the outcome of a command that was to put an app in `state`.
fn changed(gateway: &Gateway, app: &AppIn, state: &str, outcome: Result<bool, AdminError>) -> Outcome {
    let changed = outcome.map_err(|error| match error {
        AdminError::NeedsConsent(_) => Failure::failed(format!("{error}\nhelp: add --consent to agree")),
        error => error.into(),
    })?;
    let (slug, admin) = (&app.slug, gateway.admin(app.within.tenant.as_ref())?);
    let status = admin.app(slug).ok();
    let text =
        format!("{slug} is {} {state}{}.", if changed { "now" } else { "already" }, within(admin.reach()));
    for (tenant, state) in status.iter().flat_map(|app| &app.tenants) {
        tell(format!("note: in tenant {tenant} it is {state}; `--tenant {tenant}` changes that"));
    }
    if status.as_ref().is_some_and(|app| app.state == AppState::Enabled && app.bindings.is_empty()) {
        tell(format!(
            "note: nobody holds a role of {slug} yet; give one with `mullion bind {slug} ROLE GROUP`"
        ));
    }
    output::report(gateway.json, &Changed { app: slug, changed, status }, text)
}

/// Lists the apps as `server` has them, and starts none.
fn list_running(server: ServerStatus, slug: Option<&Slug>, program: Program) -> Outcome {
    let ServerStatus { url, config_rejected, mut apps, .. } = server;
    apps.retain(|app| slug.is_none_or(|slug| app.slug == *slug));
    if let Some(slug) = slug.filter(|_| apps.is_empty()) {
        return Err(AdminError::UnknownApp(slug.clone()).into());
    }
    tell(format!("note: this is the view of the running server at {url}"));
    if config_rejected.is_some() {
        tell("warning: it has rejected the config, and serves the last good one; `mullion status` says why");
        let apps: Vec<_> = apps.into_iter().map(ConfinedApp::from).collect();
        return list(&apps, slug.is_some(), program.global.json);
    }
    program.run(Start::None, async |gateway| {
        list(&ConfinedApp::all(gateway, apps).await?, slug.is_some(), gateway.json)
    })
}

fn list(apps: &[ConfinedApp], with_actions: bool, as_json: bool) -> Outcome {
    if as_json {
        return output::json(apps);
    }
    print(apps)?;
    for app in apps.iter().map(|app| &app.status).filter(|app| with_actions && app.state == AppState::Ready) {
        let mut table = Table::new(["ACTION", "ROLE", "FLAT NAME"]);
        app.actions.iter().for_each(|it| table.row([&it.name, &it.role, &it.flat_name].map(String::clone)));
        say(format!("\n{table}"))?;
        print_stderr(app)?;
    }
    Ok(())
}

/// A table of the apps, then all that is amiss with each.
pub(super) fn print(apps: &[ConfinedApp]) -> Outcome {
    let mut table = Table::new(["APP", "STATE", ">ACTIONS", "BINDINGS", "CONFINEMENT"]);
    for confined @ ConfinedApp { status: app, .. } in apps {
        table.row([app.slug.to_string(), state(app), actions(app), bindings(app), confined.summary()]);
    }
    table.say_or("There are no apps. Add one to the config as `[apps.SLUG]`.")?;
    confinement::print_notes(apps)?;

    for ConfinedApp { status: app, .. } in apps {
        let slug = &app.slug;
        if app.state == AppState::Failed {
            say(format!("\nerror: `{slug}` has failed, and offers nothing:"))?;
            app.failures.iter().try_for_each(|cause| say(format!("  {cause}")))?;
            print_stderr(app)?;
        } else if app.state == AppState::Down {
            say(format!(
                "\nerror: `{slug}` is down: {}",
                app.last_error.as_deref().unwrap_or("its calls cannot run")
            ))?;
            print_stderr(app)?;
        } else if let Some(error) = &app.last_error {
            say(format!("\nnote: the last error of `{slug}`: {error}"))?;
        }
        if let Some(cause) = &app.failed_edit {
            say(format!(
                "\nerror: `{slug}` runs as it did before its last edit, which cannot be served: {cause}"
            ))?;
        }
        app.warnings.iter().try_for_each(|warning| say(format!("\nwarning: `{slug}`: {warning}")))?;
        if app.state == AppState::NeedsConsent {
            say(format!("\nnote: `{slug}` asks for {}", app.needs_consent.join("; ")))?;
            say(format!("  help: agree with `mullion app install {slug} --consent`"))?;
        }
    }
    Ok(())
}

/// For a table.
pub(super) fn state(app: &AppStatus) -> String {
    let marks = [(app.pinned, "pinned"), (app.failed_edit.is_some(), "edit failed")];
    let marks = marks.into_iter().filter(|(holds, _)| *holds).map(|(_, mark)| mark.to_owned());
    let elsewhere = app.tenants.iter().map(|(tenant, state)| format!("{state} in {tenant}"));
    listed([app.state.to_string()].into_iter().chain(marks).chain(elsewhere))
}

/// For a table.
pub(super) fn actions(app: &AppStatus) -> String {
    if app.state.has_tools() { app.actions.len().to_string() } else { "-".to_owned() }
}

fn print_stderr(app: &AppStatus) -> Outcome {
    if !app.stderr.is_empty() {
        say("\n  Its standard error ends:")?;
    }
    // A process that is restarted writes the same again.
    let mut lines: Vec<_> = app.stderr.iter().collect();
    lines.dedup();
    lines
        .iter()
        .skip(lines.len().saturating_sub(STDERR_LINES))
        .try_for_each(|line| say(format!("  | {line}")))
}

fn bindings(app: &AppStatus) -> String {
    let mut holders: IndexMap<&str, Vec<String>> = IndexMap::new();
    for Binding { role, who, reach, .. } in &app.bindings {
        holders.entry(role).or_default().push(format!("{who}{}", within(reach)));
    }
    holders
        .iter()
        .map(|(role, holders)| format!("{role} = {}", listed(holders)))
        .collect::<Vec<_>>()
        .join("; ")
}

//! What `check` and `app list` say of each app's confinement.

use std::path::Path;

use indexmap::IndexSet;
use mullion::AppStatus;
use mullion_upstream::sandbox::{Mechanism, Program, Report};
use serde::Serialize;

use crate::config::ProcessConfig;
use crate::failure::Outcome;
use crate::gateway::Gateway;
use crate::output::{listed, say};

/// An app's status, and what holds for its child on this system.
#[derive(Serialize)]
pub(super) struct ConfinedApp {
    #[serde(flatten)]
    pub status: AppStatus,
    /// `None` for an app with no `command`.
    confinement: Option<Report>,
}

/// For when the config cannot be read to say how it is confined.
impl From<AppStatus> for ConfinedApp {
    fn from(status: AppStatus) -> Self {
        Self { status, confinement: None }
    }
}

impl ConfinedApp {
    pub async fn all(gateway: &Gateway, statuses: impl IntoIterator<Item = AppStatus>) -> Outcome<Vec<Self>> {
        let mut apps = Vec::new();
        for status in statuses {
            let app =
                gateway.loaded.config.apps.get(status.slug.as_str()).filter(|app| app.process().is_some());
            let confinement = match (app, &gateway.confiner) {
                (Some(app), Some(confiner)) => Some(confiner.of(app).report().await?),
                (Some(_), None) => {
                    Some(Report::unconfined("under --servers a child runs as the client would run it"))
                }
                (None, _) => None,
            };
            apps.push(Self { status, confinement });
        }
        Ok(apps)
    }

    /// For a table.
    pub fn summary(&self) -> String {
        match &self.confinement {
            Some(Report { mechanism, sandbox: Some(_), .. }) => format!("{mechanism}, sandbox"),
            Some(Report { mechanism, .. }) => mechanism.to_string(),
            None => "-".to_owned(),
        }
    }
}

/// Says what each sandbox allows, and what falls short on this system.
pub(super) fn print_notes(apps: &[ConfinedApp]) -> Outcome {
    let mut notes = IndexSet::new();
    for (slug, report) in apps.iter().filter_map(|app| Some((&app.status.slug, app.confinement.as_ref()?))) {
        notes.extend(report.sandbox.as_ref().map(|sandbox| format!("the sandbox of `{slug}`: {sandbox}")));
        notes.extend(report.reason.as_ref().map(|reason| match report.mechanism {
            Mechanism::None => format!("children are not confined: {reason}"),
            _ => format!(
                "children are confined by Landlock alone, since {reason}. They cannot create, rename or remove an \
                 entry directly in {}, nor use one that is made there while they run",
                listed(report.fixed_folders.iter().map(|folder| folder.display()))
            ),
        }));
    }
    notes.iter().try_for_each(|note| say(format!("\nnote: {note}")))
}

/// Apps that are pointed at a folder in which confinement keeps them from making files.
pub(super) fn warnings(gateway: &Gateway, apps: &[ConfinedApp]) -> Vec<String> {
    let warning = |ConfinedApp { status, confinement }: &ConfinedApp| {
        let (slug, report) = (&status.slug, confinement.as_ref()?);
        let app = gateway.loaded.config.apps.get(slug.as_str())?;
        let program = program(app.process()?);
        let exposure = gateway.confiner.as_ref()?.of(app).exposure(&program);
        if let Some((given, protected)) = exposure.filter(|_| report.mechanism != Mechanism::None) {
            return Some(format!(
                "`{slug}` is pointed at {}, which holds {}. Confinement keeps it from that, and so also from creating, \
                 renaming or removing an entry directly in {}\n  \
                 help: give the app a folder of its own, or move Mullion's files to a subfolder",
                given.display(),
                protected.file_name()?.display(),
                protected.parent()?.display(),
            ));
        }
        let is_fixed =
            |folder: &Path| folder.canonicalize().is_ok_and(|folder| report.fixed_folders.contains(&folder));
        let missing = program.missing_paths().into_iter().find(|path| path.parent().is_some_and(is_fixed))?;
        Some(format!(
            "`{slug}` is given {}, which does not exist, and which confinement keeps it from creating\n  \
             help: make it first, or put it in a subfolder",
            missing.display()
        ))
    };
    apps.iter().filter_map(warning).collect()
}

/// As much of the child as says what it is pointed at.
fn program(process: &ProcessConfig) -> Program {
    let home = std::env::home_dir().map(|home| ("HOME".into(), home.into()));
    let variables = process.env.iter().map(|(name, value)| (name.into(), value.0.expose().into()));
    Program {
        args: process.args.iter().map(|argument| argument.0.expose().into()).collect(),
        env: home.into_iter().chain(variables).collect(),
        cwd: process.cwd.clone(),
        ..Program::default()
    }
}

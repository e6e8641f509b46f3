//! One app's guards, fitted to its actions.

use std::convert::Infallible;
use std::sync::Arc;

use foldhash::HashMap;
use mullion_access::{Principal, Subject};
use mullion_guard::{Approval, Fitted, Guard, argument_names};
use mullion_surface::Action;
use mullion_wire::{Object, to_json};
use quick_cache::sync::Cache;
use serde_json::Value;

use super::compile::CompiledApp;
use super::ineffective::no_tool;
use crate::spelling::{closest, did_you_mean};

/// How many different sets of an app's guards have their schemas kept.
const NARROWED_APPS: usize = 64;
const NO_ARGUMENTS: &str = "the action has none of its arguments";

pub(crate) struct AppGuards {
    guards: Vec<FittedGuard>,
    /// The guards' positions by whom they name, so that a call meets only those that could cover it.
    by_principal: HashMap<Principal, Vec<usize>>,
    app: Arc<CompiledApp>,
    /// The app as each set of guards shows it.
    narrowed: Cache<Vec<usize>, Arc<CompiledApp>>,
}

pub(crate) struct FittedGuard {
    pub guard: Arc<Guard>,
    /// By the local name of each covered action: what it asks of the calls, or why it withholds the action.
    actions: HashMap<Box<str>, Result<Fitted, &'static str>>,
    /// Why a name in it matches no tool. The tool may have been renamed, so the whole app is withheld.
    unknown_tool: Option<String>,
    /// Why no covered action has one of its arguments. Then all that it covers is withheld.
    unknown_argument: Option<String>,
    /// Whether it withholds no action, so that a list need not ask it about each.
    pub fits_all: bool,
}

/// What a guard makes of one action.
pub(crate) enum Coverage<'a> {
    None,
    Checks(&'a Fitted),
    Withholds(&'a str),
}

impl AppGuards {
    pub fn new(app: &Arc<CompiledApp>, guards: impl IntoIterator<Item = Arc<Guard>>) -> Self {
        let schemas: Vec<_> = app.listed_tools().map(|action| (action, input_schema(action))).collect();
        let guards: Vec<_> = guards.into_iter().map(|guard| FittedGuard::new(guard, app, &schemas)).collect();
        let mut by_principal = HashMap::<_, Vec<_>>::default();
        for (position, fitted) in guards.iter().enumerate() {
            by_principal
                .entry(fitted.guard.who.clone().unwrap_or_else(Principal::everyone))
                .or_default()
                .push(position);
        }
        Self { guards, by_principal, app: app.clone(), narrowed: Cache::new(NARROWED_APPS) }
    }

    pub fn all(&self) -> &[FittedGuard] {
        &self.guards
    }

    /// The guards that cover the caller, in a fixed order.
    pub fn covering<'a>(&'a self, subject: &Subject) -> impl Iterator<Item = &'a FittedGuard> {
        self.positions(subject).filter_map(|position| self.guards.get(position))
    }

    fn positions(&self, subject: &Subject) -> impl Iterator<Item = usize> {
        let named = subject.restricted_as().filter_map(|who| self.by_principal.get(who)).flatten().copied();
        named.filter(move |position| self.guards.get(*position).is_some_and(|it| it.guard.covers(subject)))
    }

    /// `app` with the caller's guards written into its schemas. Callers with the same guards share it.
    pub fn narrow(&self, app: &Arc<CompiledApp>, subject: &Subject) -> Arc<CompiledApp> {
        let mut positions: Vec<_> = self.positions(subject).collect();
        if positions.is_empty() || app.id != self.app.id {
            return app.clone();
        }
        positions.sort_unstable();
        let Ok(narrowed) = self.narrowed.get_or_insert_with::<_, Infallible>(&positions, || {
            let guards: Vec<_> = positions.iter().filter_map(|position| self.guards.get(*position)).collect();
            Ok(Arc::new(app.shown_as(|action| narrow(action, &guards))))
        });
        narrowed
    }

    /// What works, but may not be meant: withheld actions, arguments that look like guarded ones, and odd conditions.
    #[cfg(feature = "store")]
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let actions: Vec<_> = self
            .app
            .catalog
            .actions()
            .map(|(_, it)| (it.name(), argument_names(&input_schema(it))))
            .collect();
        for fitted in self.guards.iter().filter(|fitted| fitted.problems().next().is_none()) {
            let guard = &fitted.guard;
            let covered = || actions.iter().filter(|(name, _)| fitted.actions.contains_key(*name));
            let lacks_arguments =
                |name: &&str| matches!(fitted.coverage(name), Coverage::Withholds(NO_ARGUMENTS));
            let withheld: Vec<_> = covered().map(|(name, _)| *name).filter(lacks_arguments).collect();
            if !withheld.is_empty() {
                warnings.push(format!(
                    "a guard withholds {}, which have none of its arguments: {guard}",
                    withheld.join(", ")
                ));
            }
            for (_, action) in self
                .app
                .catalog
                .actions()
                .filter(|(_, it)| matches!(fitted.coverage(it.name()), Coverage::Checks(_)))
            {
                let findings = guard.lint(&input_schema(action)).into_iter();
                warnings.extend(findings.map(|finding| format!("in {}, {finding}: {guard}", action.name())));
            }
            let similar = covered().flat_map(|(action, names)| {
                let is_similar =
                    |name: &&String| !guard.arguments.contains_key(*name) && resembles_guarded(name, guard);
                names.iter().filter(is_similar).map(move |name| format!("`{name}` of {action}"))
            });
            let similar: Vec<_> = similar.collect();
            if !similar.is_empty() {
                warnings.push(format!(
                    "a guard does not check {}, which look like its arguments: {guard}",
                    similar.join(", ")
                ));
            }
        }
        warnings
    }
}

impl FittedGuard {
    fn new(guard: Arc<Guard>, app: &CompiledApp, schemas: &[(&Action, Value)]) -> Self {
        let covered =
            || schemas.iter().filter(|(action, _)| action.names().any(|name| guard.covers_tool(name)));
        let actions: HashMap<_, _> =
            covered().map(|(action, schema)| (action.name().into(), fit(&guard, action, schema))).collect();
        let unknown_tool = guard.tools.iter().flatten().find_map(|pattern| {
            Some(format!("`{pattern}` matches nothing: {}", no_tool(&pattern.clone().into(), &[app])?))
        });
        let is_known =
            |name: &String| actions.values().flatten().any(|fitted| fitted.arguments().contains(name));
        let unknown_argument = guard.validate().err().map(|error| error.to_string()).or_else(|| {
            let name =
                guard.arguments.keys().find(|name| !is_known(name)).filter(|_| unknown_tool.is_none())?;
            let known: Vec<_> = covered().flat_map(|(_, schema)| argument_names(schema)).collect();
            Some(format!(
                "no tool that it covers has the argument `{name}`{}",
                did_you_mean(closest(name, known.iter().map(String::as_str)))
            ))
        });
        let fits_all =
            unknown_tool.is_none() && unknown_argument.is_none() && actions.values().all(Result::is_ok);
        Self { guard, actions, unknown_tool, unknown_argument, fits_all }
    }

    pub fn coverage(&self, action: &str) -> Coverage<'_> {
        match (&self.unknown_tool, &self.unknown_argument, self.actions.get(action)) {
            (Some(why), ..) | (None, Some(why), Some(_)) => Coverage::Withholds(why),
            (None, _, None) => Coverage::None,
            (None, None, Some(Ok(fitted))) => Coverage::Checks(fitted),
            (None, None, Some(Err(why))) => Coverage::Withholds(why),
        }
    }

    /// Why the guard does not fit the app.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let whys = self.unknown_tool.iter().chain(&self.unknown_argument);
        whys.map(|why| format!("this guard does not fit the app: {}: {why}", self.guard))
    }
}

fn fit(guard: &Guard, action: &Action, schema: &Value) -> Result<Fitted, &'static str> {
    match action.origin().filter(|origin| guard.arguments.contains_key(&origin.discriminator)) {
        Some(origin) => guard
            .fit_in_group(schema, &origin.discriminator, &origin.selector)
            .ok_or("its conditions leave the action out"),
        None => guard.fit(schema).ok_or(NO_ARGUMENTS),
    }
}

pub(crate) fn input_schema(action: &Action) -> Value {
    Object::parse(action.definition())
        .ok()
        .and_then(|definition| definition.read("inputSchema"))
        .unwrap_or_default()
}

/// The action as `guards` show it, if that differs.
fn narrow(action: &Action, guards: &[&FittedGuard]) -> Option<Action> {
    let (mut schema, mut notes) = (None, Vec::new());
    for guard in guards {
        let Coverage::Checks(fitted) = guard.coverage(action.name()) else { continue };
        match &guard.guard.approval {
            _ if !fitted.arguments().is_empty() && !fitted.always_fails() => {
                fitted.narrow(schema.get_or_insert_with(|| input_schema(action)))
            }
            Some(Approval::Confirm) => notes.push("The user is asked to confirm each call."),
            _ => notes.push("Each call waits for a person's approval."),
        }
    }
    notes.dedup();
    let narrowed = match schema {
        Some(schema) => action.clone().with_input_schema(&to_json(&schema)).ok()?,
        None if notes.is_empty() => return None,
        None => action.clone(),
    };
    Some(notes.into_iter().fold(narrowed, Action::with_note))
}

/// Whether an argument's name suggests that it holds the same kind of thing as one that `guard` checks.
#[cfg(feature = "store")]
fn resembles_guarded(name: &str, guard: &Guard) -> bool {
    const PATHS: [&str; 10] =
        ["path", "file", "dir", "folder", "source", "destination", "src", "dest", "target", "cwd"];
    const URLS: [&str; 6] = ["url", "uri", "host", "link", "endpoint", "proxy"];
    let last = |name: &str| name.rsplit('.').next().unwrap_or_default().to_lowercase();
    let name = last(name);
    guard.arguments.iter().any(|(guarded, condition)| {
        let guarded = last(guarded);
        let stem = guarded.trim_end_matches('s');
        name == guarded
            || stem.len() > 2 && name.contains(stem)
            || condition.under.is_some() && PATHS.iter().any(|word| name.contains(word))
            || condition.hosts.is_some() && URLS.iter().any(|word| name.contains(word))
    })
}

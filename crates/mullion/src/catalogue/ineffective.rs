//! Restrictions that can never take effect. Each would leave open what its author believes is closed.
//!
//! An app that is not ready cannot be judged, so nothing is said of it.

use mullion_access::{
    Effect, Keys, Manifest, Operation, Operations, Pattern, READER, Rule, Slug, Target, TreeRef,
};

use super::compile::CompiledApp;
use super::record::AppRecord;
use super::snapshot::Snapshot;
use crate::spelling::{closest, did_you_mean};

/// Why a deny can never refuse anything, with what was probably meant.
pub(crate) fn deny(rule: &Rule, snapshot: &Snapshot) -> Option<String> {
    if rule.effect != Effect::Deny {
        return None;
    }
    let why = match rule.target.app() {
        Some(slug) => match snapshot.apps.get(slug) {
            Some(record) => return deny_on_app(rule, record, snapshot),
            None => format!(
                "there is no app `{slug}`{}",
                did_you_mean(closest(slug.as_str(), snapshot.apps.keys().map(Slug::as_str)))
            ),
        },
        None => deny_on_every_app(rule, snapshot)?,
    };
    Some(matches_nothing(rule, &why))
}

/// The same for a deny that names the app of `record`.
pub(super) fn deny_on_app(rule: &Rule, record: &AppRecord, snapshot: &Snapshot) -> Option<String> {
    let app = record.readiness.ready()?;
    let (slug, manifest) = (record.app.slug(), snapshot.policy.app(record.app.slug())?.manifest());
    let stops_calls = rule.operations.contains(Operation::Call) || takes_a_role(rule, manifest);
    let stops_data = overlaps(rule.operations, Operations::DATA);
    let why = match &rule.target {
        Target::Prompts(..) | Target::Resources(..) => no_content(&rule.target, &[app])?,
        Target::Tree(tree, keys) if tree.is_tools() && stops_calls => no_tool(keys, &[app])?,
        Target::Tree(tree, _) if tree.is_tools() => ONLY_CALL.to_owned(),
        Target::Tree(tree, _) => {
            let own = || {
                manifest
                    .trees
                    .iter()
                    .filter_map(|it| if let TreeRef::Own(name) = it { Some(name.as_str()) } else { None })
            };
            if !own().any(|name| name == tree.local()) {
                format!(
                    "`{slug}` has no tree `{}`{}",
                    tree.local(),
                    did_you_mean(closest(tree.local(), own()))
                )
            } else if stops_data || takes_a_role(rule, manifest) {
                return None;
            } else {
                "a tree answers only to read, write, delete and scan".to_owned()
            }
        }
        _ if stops_calls || stops_data && !manifest.trees.is_empty() => return None,
        _ => format!("`{slug}` keeps no trees, and {ONLY_CALL}"),
    };
    Some(matches_nothing(rule, &why))
}

const ONLY_CALL: &str =
    "tools answer only to `call`: leave out the operations, and name the tools to withhold";

fn deny_on_every_app(rule: &Rule, snapshot: &Snapshot) -> Option<String> {
    match &rule.target {
        Target::Tools(_) if !rule.operations.contains(Operation::Call) => Some(ONLY_CALL.to_owned()),
        Target::Tools(keys) => match ready_apps(snapshot) {
            Some(apps) => no_tool(keys, &apps),
            // Another app may have the name, but a wire name is a mistake all the same.
            None => {
                let ready: Vec<_> =
                    snapshot.apps.values().filter_map(|it| Some(&**it.readiness.ready()?)).collect();
                no_tool(keys, &ready).and(wire_name(keys, &ready))
            }
        },
        Target::Prompts(..) | Target::Resources(..) => no_content(&rule.target, &ready_apps(snapshot)?),
        Target::Cluster => {
            let manifests = || snapshot.apps.values().filter_map(|record| record.app.manifest());
            let is_effective =
                overlaps(rule.operations, [Operation::Call, Operation::Admin, Operation::Audit].into())
                    || snapshot.has_data_allows
                    || manifests().any(|manifest| takes_a_role(rule, manifest));
            (!is_effective).then(|| format!("no role or rule gives those operations, and {ONLY_CALL}"))
        }
        _ => None,
    }
}

/// The app's own settings that restrict nothing.
pub(super) fn app_settings(record: &AppRecord) -> Vec<String> {
    let Some(app) = record.readiness.ready() else { return Vec::new() };
    let disabled =
        app.selections.iter().flat_map(|it| &it.disabled).map(|it| ("disabled_tools".to_owned(), it));
    let by_name = record.app.declared.roles_by_name.iter().filter(|(role, _)| role != READER);
    let patterns = disabled.chain(by_name.map(|(role, pattern)| (format!("roles.{role}"), pattern)));
    patterns.filter_map(|(key, pattern)| unmatched(&key, pattern, app)).collect()
}

/// Says so if `pattern`, which stands under the setting `key`, matches none of the app's tools.
pub(super) fn unmatched(key: &str, pattern: &Pattern, app: &CompiledApp) -> Option<String> {
    Some(format!("`{pattern}` under `{key}` matches nothing: {}", no_tool(&pattern.clone().into(), &[app])?))
}

/// The tags that the endpoint's filter excludes, though nothing carries them.
pub(super) fn excluded_tags(snapshot: &Snapshot) -> Vec<String> {
    let excluded = &snapshot.host.filter.exclude;
    let Some(apps) = ready_apps(snapshot).filter(|_| !excluded.is_empty()) else { return Vec::new() };
    let tags = || {
        apps.iter()
            .flat_map(|app| app.listed_tools().flat_map(|it| it.tags()).chain(&app.tags))
            .map(String::as_str)
    };
    let unused = excluded.iter().filter(|tag| !tags().any(|known| known == *tag));
    unused
        .map(|tag| {
            format!(
                "the filter excludes the tag `{tag}`, which nothing carries{}",
                did_you_mean(closest(tag, tags()))
            )
        })
        .collect()
}

/// Every app, if all are ready.
fn ready_apps(snapshot: &Snapshot) -> Option<Vec<&CompiledApp>> {
    let all = snapshot.alone.iter().chain(snapshot.apps.values().map(|record| &record.readiness));
    all.map(|readiness| readiness.ready().map(AsRef::as_ref)).collect()
}

pub(super) fn no_tool(keys: &Keys, apps: &[&CompiledApp]) -> Option<String> {
    let names = || apps.iter().flat_map(|app| app.listed_tools()).flat_map(|action| action.names());
    if names().any(|name| keys.contains(name)) {
        return None;
    }
    let given = keys.representative();
    // `strip_prefix` shortens the names that users see, and not the local ones.
    let stripped =
        || names().find(|name| name.strip_suffix(given).is_some_and(|it| it.ends_with(['_', '-', '.'])));
    wire_name(keys, apps).or_else(|| {
        Some(format!("there is no such tool{}", did_you_mean(stripped().or_else(|| closest(given, names())))))
    })
}

/// An app may have resources that it does not list, so only a foreign scheme or a near miss counts as a mistake.
fn no_content(target: &Target, apps: &[&CompiledApp]) -> Option<String> {
    let contents = || apps.iter().map(|app| &app.reference_content);
    // Each instance has its own, and one's must not be suggested to the admin of another.
    let is_private = |app: &&CompiledApp| !app.private_content.is_empty();
    if apps.iter().any(|app| {
        is_private(app) && app.reference_content.prompts.is_empty() && app.reference_content.lists_nothing()
    }) {
        return None;
    }
    let shared = || apps.iter().filter(|app| !is_private(app)).map(|app| &app.reference_content);
    match target {
        Target::Prompts(_, keys) => {
            let prompts = || contents().flat_map(|content| &content.prompts);
            let why = match prompts().find(|(wire_name, _)| keys.contains(wire_name)) {
                _ if prompts().any(|(_, prompt)| keys.contains(&prompt.local)) => return None,
                Some((wire_name, prompt)) => {
                    format!("use local names, such as `{}` for `{wire_name}`", prompt.local)
                }
                None => format!(
                    "there is no such prompt{}",
                    did_you_mean(closest(
                        keys.representative(),
                        shared().flat_map(|it| &it.prompts).map(|(_, it)| it.local.as_str())
                    ))
                ),
            };
            Some(why)
        }
        Target::Resources(_, keys) => {
            let uris = || {
                contents().flat_map(|it| it.resources.keys().chain(it.templates.keys())).map(String::as_str)
            };
            let given = keys.representative();
            let may_be_unlisted = contents().any(|it| !it.unlisted.is_empty() && it.lists_nothing());
            if may_be_unlisted
                || uris().any(|uri| keys.contains(uri))
                || contents().any(|it| it.template_for(given).is_some())
            {
                return None;
            }
            let is_near = |uri: &&str| {
                strsim::osa_distance(uri, given) <= 2 && !given.ends_with(|last: char| last.is_ascii_digit())
            };
            match shared().flat_map(|it| it.resources.keys()).map(String::as_str).find(is_near) {
                Some(uri) if matches!(keys, Keys::Key(_)) => {
                    Some(format!("there is no such resource{}", did_you_mean(Some(uri))))
                }
                _ if contents().any(|it| it.lists_scheme_of(given)) => None,
                _ => Some("no resource has a URI like that".to_owned()),
            }
        }
        _ => None,
    }
}

fn wire_name(keys: &Keys, apps: &[&CompiledApp]) -> Option<String> {
    let mut names = apps
        .iter()
        .flat_map(|app| app.catalog.actions().map(|(id, action)| (app.catalog.flat_name(id), action.name())));
    let (flat, local) = names.find(|(flat, _)| keys.contains(flat))?;
    Some(format!("use local names, such as `{local}` for `{flat}`"))
}

fn takes_a_role(rule: &Rule, manifest: &Manifest) -> bool {
    manifest.roles.iter().any(|role| overlaps(role.operations, rule.operations))
}

fn overlaps(one: Operations, other: Operations) -> bool {
    !(one & other).is_empty()
}

fn matches_nothing(rule: &Rule, why: &str) -> String {
    format!("this deny matches nothing: {rule}: {why}")
}

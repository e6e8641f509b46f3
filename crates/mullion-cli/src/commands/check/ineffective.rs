//! Rules and settings that have no effect on the apps as they are now.

use mullion::access::{Binding, Effect, Keys, Pattern, Rule, Slug, Target};
use mullion::surface::parse_name;
use mullion::{ActionStatus, AppState, AppStatus};
use mullion_store::State;

use crate::commands::principals::within;
use crate::config::AuthorizerConfig;
use crate::loader::LoadedConfig;
use crate::source::{KeyPath, closest};

/// The denies of tools that match none. One on an app that has not started cannot be judged.
pub(super) fn denies<'a>(rules: impl IntoIterator<Item = &'a Rule>, apps: &[AppStatus]) -> Vec<String> {
    let unmatched = |rule: &Rule| {
        let (slug, keys): (Option<&Slug>, &Keys) = match &rule.target {
            Target::Tools(keys) => (None, keys),
            Target::Tree(tree, keys) if tree.is_tools() => (tree.app(), keys),
            Target::App(slug) => (Some(slug), &Keys::Whole),
            _ => return None,
        };
        let meant = || apps.iter().filter(|app| slug.is_none_or(|slug| app.slug == *slug));
        let actions = || meant().flat_map(|app| &app.actions);
        let is_unknown = meant().all(|app| app.state != AppState::Ready) && meant().next().is_some();
        if is_unknown || actions().any(|action| keys.contains(&action.name)) {
            return None;
        }
        Some(format!("this deny matches nothing: {rule}{}", help(keys, actions())))
    };
    rules.into_iter().filter(|rule| rule.effect == Effect::Deny).filter_map(unmatched).collect()
}

/// Patterns under `roles` and `namespaces` that match no tool, and apps that nobody can use.
pub(super) fn settings(
    LoadedConfig { config, source, .. }: &LoadedConfig,
    apps: &[AppStatus],
) -> Vec<String> {
    let mut warnings = Vec::new();
    for app in apps.iter().filter(|app| app.state == AppState::Ready) {
        let slug = &app.slug;
        if app.bindings.is_empty() {
            let help =
                format!(r#"add `bind = {{ "*" = ["GROUP"] }}` under [apps.{slug}], or run `mullion bind`"#);
            warnings.push(format!("nobody holds a role of `{slug}`\n  help: {help}"));
        }
        let Some(table) = config.apps.get(slug.as_str()) else { continue };
        for (key, by_name) in [("roles", &table.roles), ("namespaces", &table.namespaces)] {
            for (name, pattern) in
                by_name.iter().flat_map(|(name, all)| all.iter().map(move |one| (name, one)))
            {
                let is_used = |action: &ActionStatus| pattern.matches(&action.name);
                if !app.actions.iter().any(is_used) {
                    let at = source.position(&KeyPath::of("apps").join(slug).join(key).join(name));
                    let help = help(&pattern.clone().into(), app.actions.iter());
                    warnings
                        .push(format!("`{pattern}` under `{key}` matches no tool of `{slug}` ({at}){help}"));
                }
            }
        }
    }
    warnings
}

/// Patterns of `[authorizer]` that match no action. One that may be for an app which has not started cannot be judged.
pub(super) fn authorizer(
    LoadedConfig { config, source, .. }: &LoadedConfig,
    apps: &[AppStatus],
) -> Vec<String> {
    let may_match = |pattern: &Pattern, app: &AppStatus| match app.state {
        AppState::Ready => app
            .actions
            .iter()
            .any(|it| AuthorizerConfig::names(pattern, Some(&app.slug), &it.name, &it.flat_name)),
        _ => pattern.matches(app.slug.as_str()) || parse_name(&pattern.to_string()).0 == app.slug.as_str(),
    };
    let AuthorizerConfig { allow, deny } = &config.authorizer;
    let patterns = allow.iter().flatten().map(|it| ("allow", it)).chain(deny.iter().map(|it| ("deny", it)));
    let warning = |(key, pattern): (&str, &Pattern)| {
        let at = source.position(&KeyPath::of("authorizer").join(key));
        format!("`{pattern}` under `{key}` of `[authorizer]` matches no tool ({at})")
    };
    patterns.filter(|(_, pattern)| !apps.iter().any(|app| may_match(pattern, app))).map(warning).collect()
}

/// Stored bindings of an app or a role that the config no longer has. They count again if its name returns.
pub(super) fn stale_bindings(stored: &State, apps: &[AppStatus]) -> Vec<String> {
    let bindings = stored.apps.iter().flat_map(|(slug, app)| app.bindings.keys().map(move |it| (slug, it)));
    let warning = |(slug, Binding { role, who, reach, .. }): (&Slug, &Binding)| {
        let (lacking, command) = match apps.iter().find(|app| app.slug == *slug) {
            None => ("app", format!("mullion app uninstall {slug}")),
            Some(app) if role == Binding::EVERY_ROLE || app.roles.contains(role) => return None,
            Some(_) => ("role", "mullion unbind".to_owned()),
        };
        Some(format!(
            "the store gives {who} the role {role} of `{slug}`{}, and there is no such {lacking}\n  \
             help: remove it with `{command}`, or it counts again when that name returns",
            within(reach)
        ))
    };
    bindings.filter_map(warning).collect()
}

fn help<'a>(keys: &Keys, actions: impl Iterator<Item = &'a ActionStatus>) -> String {
    let actions: Vec<_> = actions.collect();
    if let Some(action) = actions.iter().find(|action| keys.contains(&action.flat_name)) {
        return format!("\n  help: use local names, such as `{}` for `{}`", action.name, action.flat_name);
    }
    let near = closest(keys.representative(), actions.iter().map(|action| action.name.as_str()));
    near.map(|name| format!("\n  help: did you mean `{name}`?")).unwrap_or_default()
}

//! Rules and settings that have no effect on the apps as they are now.

use mullion::access::{Binding, Keys, READER, Slug};
use mullion::closest;
use mullion::{ActionStatus, AppStatus};
use mullion_store::State;

use crate::commands::principals::within;
use crate::loader::LoadedConfig;
use crate::source::KeyPath;

/// Patterns that match no tool and restrict nothing, apps that nobody can use, and bindings that give no tool.
pub(super) fn settings(
    LoadedConfig { config, source, .. }: &LoadedConfig,
    apps: &[AppStatus],
) -> Vec<String> {
    let mut warnings = Vec::new();
    for app in apps.iter().filter(|app| app.state.has_tools()) {
        let slug = &app.slug;
        if app.bindings.is_empty() {
            let help =
                format!(r#"add `bind = {{ "*" = ["GROUP"] }}` under [apps.{slug}], or run `mullion bind`"#);
            warnings.push(format!("nobody holds a role of `{slug}`\n  help: {help}"));
        }
        warnings.extend(empty_roles(app));
        let Some(table) = config.apps.get(slug.as_str()) else { continue };
        for (key, by_name) in [("roles", &table.roles), ("namespaces", &table.namespaces)] {
            for (name, pattern) in
                by_name.iter().flat_map(|(name, all)| all.iter().map(move |one| (name, one)))
            {
                let is_used = |action: &ActionStatus| {
                    let aliases = action.aliases.iter().filter(|_| key == "roles");
                    aliases.chain([&action.name]).any(|name| pattern.matches(name))
                };
                // The endpoint reports one for another role, since that would restrict a tool.
                if (key != "roles" || name == READER) && !app.actions.iter().any(is_used) {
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

fn empty_roles(app: &AppStatus) -> impl Iterator<Item = String> {
    let has_tools =
        |role: &str| role == Binding::EVERY_ROLE || app.actions.iter().any(|action| action.role == role);
    // An app with no tools at all is there for its prompts or resources.
    let empty =
        app.bindings.iter().filter(move |binding| !app.actions.is_empty() && !has_tools(&binding.role));
    empty.map(|Binding { role, who, .. }| {
        let (slug, hint) = (&app.slug, if role == READER { "none counts as read-only; " } else { "" });
        format!(
            "{who} holds the role {role} of `{slug}`, which has no tools\n  \
             help: {hint}name them with `roles = {{ {role} = [\"TOOL\"] }}` under [apps.{slug}], or bind another role"
        )
    })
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

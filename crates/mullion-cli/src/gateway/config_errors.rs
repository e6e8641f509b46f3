//! What the config says in vain, as far as only its running apps can show. `check` fails on it, and a server logs it.

use std::collections::BTreeSet;

use mullion::AppStatus;
use mullion::access::{Pattern, Principal, Tenant};
use mullion::surface::parse_name;

use crate::config::{AuthorizerConfig, Config};
use crate::loader::LoadedConfig;
use crate::output::listed;
use crate::source::KeyPath;

pub(crate) fn config_errors(loaded: &LoadedConfig, apps: &[AppStatus]) -> Vec<String> {
    let mut errors = unmatched_authorizer_patterns(loaded, apps, "deny", &loaded.config.authorizer.deny);
    errors.extend(apps.iter().filter_map(|app| bound_beyond_its_tenants(loaded, app)));
    errors
}

/// A pattern that may be for an app which has not started cannot be judged.
pub(crate) fn unmatched_authorizer_patterns(
    loaded: &LoadedConfig,
    apps: &[AppStatus],
    key: &str,
    patterns: &[Pattern],
) -> Vec<String> {
    let may_match = |pattern: &Pattern, app: &AppStatus| match app.state {
        state if state.has_tools() => app.actions.iter().any(|it| {
            AuthorizerConfig::names(pattern, Some(&app.slug), &it.name, &it.aliases, &it.flat_name)
        }),
        _ => pattern.matches(app.slug.as_str()) || parse_name(&pattern.to_string()).0 == app.slug.as_str(),
    };
    let unmatched = patterns.iter().filter(|pattern| !apps.iter().any(|app| may_match(pattern, app)));
    let at = || loaded.source.position(&KeyPath::of("authorizer").join(key));
    unmatched
        .map(|pattern| format!("`{pattern}` under `{key}` of `[authorizer]` matches no tool ({})", at()))
        .collect()
}

/// An app that names no tenants and cannot keep them apart serves `default` alone.
fn bound_beyond_its_tenants(
    LoadedConfig { config, source, .. }: &LoadedConfig,
    app: &AppStatus,
) -> Option<String> {
    let (slug, served) = (&app.slug, app.serves.as_ref()?);
    let table = config.apps.get(slug.as_str()).filter(|table| table.tenants.is_none())?;
    let holders = members(config, table.bind.values().flatten().map(|name| config.bound(name)));
    let (who, tenant) = holders.iter().find_map(|who| Some((who, other_tenant(config, who, served)?)))?;
    let all: BTreeSet<_> = holders.iter().flat_map(|who| tenants_of(config, who)).collect();
    let all = if all.is_empty() {
        r#""*""#.to_owned()
    } else {
        listed(all.iter().map(|tenant| format!("{:?}", tenant.as_str())))
    };
    Some(format!(
        "`{slug}` is bound to {who} in {tenant}, but serves the tenant `default` alone, since its tenants would share its data ({})\n  \
         help: keep each tenant's data apart with `${{data}}` or `${{tenant}}` in its args, env, url or headers; \
         or, to let them share it, write `tenants = [{all}]` or `isolation = \"shared\"` under [apps.{slug}]",
        source.position(&KeyPath::of("apps").join(slug).join("bind"))
    ))
}

/// A tenant beyond `served` that `who` can act in, in words.
fn other_tenant(config: &Config, who: &Principal, served: &BTreeSet<Tenant>) -> Option<String> {
    let named = tenants_of(config, who).into_iter().find(|tenant| !served.contains(tenant));
    let by_token = || issuers_of(config, who).any(|issuer| issuer.tenant_claim.is_some());
    named
        .map(|tenant| format!("the tenant `{tenant}`"))
        .or_else(|| by_token().then(|| "whichever tenant a token names".to_owned()))
}

fn tenants_of(config: &Config, who: &Principal) -> Vec<Tenant> {
    match config.users.get(who.as_str()) {
        Some(user) => user.all_tenants().collect(),
        None => issuers_of(config, who).filter_map(|issuer| issuer.tenant.clone()).collect(),
    }
}

/// The issuer of a user, or those that may fill a group which is declared with no members.
fn issuers_of<'a>(
    config: &'a Config,
    who: &'a Principal,
) -> impl Iterator<Item = &'a crate::config::IssuerConfig> {
    let group = who.group_name().filter(|name| config.groups.get(*name).is_some_and(Vec::is_empty));
    config.issuers.iter().filter(move |issuer| match group {
        Some(name) => issuer.groups_prefix.as_ref().is_none_or(|prefix| name.starts_with(prefix.as_str())),
        None => config.issuer_of(who).is_some_and(|own| own.url == issuer.url),
    })
}

/// These users and groups, and all that the config puts into them.
fn members(config: &Config, holders: impl Iterator<Item = Principal>) -> BTreeSet<Principal> {
    let (mut found, mut pending) = (BTreeSet::new(), holders.collect::<Vec<_>>());
    while let Some(who) = pending.pop() {
        if found.insert(who.clone()) {
            pending.extend(
                who.group_name().and_then(|name| config.groups.get(name)).into_iter().flatten().cloned(),
            );
        }
    }
    found
}

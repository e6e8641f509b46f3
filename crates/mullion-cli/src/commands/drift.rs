//! `mullion drift`: what the store adds to the config, or overrides in it.

use std::collections::HashSet;

use mullion::access::{Binding, Membership, Reach};
use mullion_store::{InstallState, State};
use serde::Serialize;

use super::principals::within;
use crate::config::Config;
use crate::failure::{Failure, Outcome};
use crate::gateway::{Program, Start};
use crate::output::{self, say};

#[derive(Serialize)]
struct Drift {
    kind: &'static str,
    stored: String,
    /// The command that leaves the config's word alone.
    undo: String,
}

impl Drift {
    fn new(kind: &'static str, stored: String, command: &str, names: &[&str], reach: &Reach) -> Self {
        let tenant = reach.tenant().map(|tenant| format!("--tenant={tenant}"));
        // A name must not pass for an option.
        let end_of_options = names.iter().any(|name| name.starts_with('-')).then_some("--");
        let words = tenant.as_deref().into_iter().chain(end_of_options).chain(names.iter().copied());
        Self {
            kind,
            stored,
            undo: format!("mullion {command} {}", shlex::try_join(words).unwrap_or_default()),
        }
    }
}

pub(crate) fn run(program: Program) -> Outcome {
    program.run(Start::None, async |gateway| {
        let Some(store) = gateway.endpoint.store() else { return Ok(()) };
        let (config, state) = (&gateway.loaded.config, store.load().await?);
        let mut all = of_apps(config, &state);
        all.extend(of_people(config, &state));
        if gateway.json {
            output::json(&all)?;
        } else if all.is_empty() {
            say("The store adds nothing to the config.")?;
        } else {
            all.iter().try_for_each(|Drift { stored, undo, .. }| say(format!("{stored}\n  undo: {undo}")))?;
        }
        if all.is_empty() { Ok(()) } else { Err(Failure::Reported) }
    })
}

fn of_apps(config: &Config, state: &State) -> Vec<Drift> {
    let mut all = Vec::new();
    for (slug, app) in &state.apps {
        let (name, table) = (slug.as_str(), config.apps.get(slug.as_str()));
        let is_declared_on = table.is_none_or(|it| it.enabled != Some(false) && it.install != Some(false));
        let by_tenants = app.tenant_installs.iter().map(|(tenant, it)| (Reach::Tenant(tenant.clone()), it));
        for (reach, install) in app.installs.iter().map(|(reach, it)| (reach.clone(), it)).chain(by_tenants) {
            let (state, verb) = match (install.state, is_declared_on) {
                (InstallState::Disabled, true) => ("disabled", "enable"),
                (InstallState::Uninstalled, true) => ("uninstalled", "install"),
                (InstallState::Enabled, false) if install.manifest.is_some() => ("installed", "uninstall"),
                _ => continue,
            };
            all.push(Drift::new(
                "app",
                format!("{slug} is {state}{}", within(&reach)),
                &format!("app {verb}"),
                &[name],
                &reach,
            ));
        }
        if app.pin.is_some() && config.lock.pins(name).is_empty() {
            all.push(Drift::new("pin", format!("{slug} is pinned"), "app unpin", &[name], &Reach::Cluster));
        }
        for Binding { role, who, reach, .. } in app.bindings.keys() {
            let declared = table
                .into_iter()
                .flat_map(|table| [role.as_str(), Binding::EVERY_ROLE].map(|it| table.bind.get(it)));
            if !declared.flatten().flatten().any(|holder| config.bound(holder) == *who) {
                let stored = format!("{who} holds the role {role} of {slug}{}", within(reach));
                all.push(Drift::new("binding", stored, "unbind", &[name, role, who.as_str()], reach));
            }
        }
        for (id, (guard, _)) in &app.guards {
            all.push(Drift::new(
                "guard",
                guard.to_string(),
                "guard remove",
                &[&id.to_string()],
                &Reach::Cluster,
            ));
        }
    }
    all
}

/// A stored key of a declared user, in that user's tenants, gives nothing that the config does not.
fn of_people(config: &Config, state: &State) -> Vec<Drift> {
    let mut all = Vec::new();
    let declared: HashSet<_> = config
        .groups
        .iter()
        .flat_map(|(group, members)| members.iter().map(move |it| (group.as_str(), it)))
        .collect();
    for Membership { group, member, reach, .. } in state.memberships.keys() {
        if !declared.contains(&(group.group_name().unwrap_or_default(), member)) {
            let stored = format!("{member} is in {group}{}", within(reach));
            all.push(Drift::new(
                "membership",
                stored,
                "group remove",
                &[group.as_str(), member.as_str()],
                reach,
            ));
        }
    }
    for (id, rule) in &state.rules {
        all.push(Drift::new("rule", rule.to_string(), "rule remove", &[&id.to_string()], &Reach::Cluster));
    }
    for key in state.keys.values() {
        let user = config.users.get(key.user.as_str());
        let mut tenants = key.other_tenants.iter().chain([&key.tenant]);
        if let Some(tenant) =
            tenants.find(|it| user.is_none_or(|user| user.all_tenants().all(|own| own != **it)))
        {
            let stored =
                format!("{} has a key in tenant {tenant}, where the config has no such user", key.user);
            all.push(Drift::new("key", stored, "key revoke", &[&key.id], &Reach::Cluster));
        }
    }
    all
}

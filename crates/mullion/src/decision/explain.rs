//! The decision on one action, in words, for an administrator.

use std::fmt;
use std::sync::Arc;

use mullion_access::{Binding, Decision, Refusal};
use mullion_surface::{ActionId, compose_name, parse_name};
use serde::Serialize;

use super::context::AccessContext;
use super::target::{Item, Target};
use super::verdict::Verdict;
use crate::catalogue::{AppRecord, CompiledApp, Enablement, Readiness};

/// The most causes of an app's failure that an explanation lists.
const MAX_CAUSES: usize = 3;

/// In a reason, the causes of an app's failure follow these words. Stored records have them too, so they must stay.
pub(crate) const OFFERS_NOTHING: &str = "has failed, and offers nothing";

/// Why an action, a prompt or a resource is offered to a caller or withheld.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The name that was asked about.
    pub tool: String,
    /// The caller's user id.
    pub user: String,
    /// The caller's tenant.
    pub tenant: String,
    /// Whether any app has an action, a prompt or a resource of that name.
    pub exists: bool,
    /// Whether the caller has the action.
    pub offered: bool,
    /// Whether a deny rule is what withholds it.
    pub denied: bool,
    /// The deciding reason, then how it comes to apply.
    pub reasons: Vec<String>,
    /// Whether guards check its calls. The last of the reasons name them.
    pub guarded: bool,
}

impl fmt::Display for Explanation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tool, user, tenant, offered, reasons, .. } = self;
        let outcome = if *offered { "offered to" } else { "withheld from" };
        write!(formatter, "{tool} is {outcome} {user} (tenant {tenant})")?;
        reasons.iter().try_for_each(|reason| write!(formatter, "\n  {reason}"))
    }
}

/// The decision on the action with this flat name, or else on the prompt of this name or the resource with this URI.
pub(crate) fn explain(access: &AccessContext, name: &str) -> Explanation {
    let found = access.snapshot.app_for(name).and_then(|app| Some((app, app.catalog.find_flat(name)?)));
    let target = found.map(|(app, action)| Target { app: app.clone(), item: Item::Action(action) });
    let target = target.or_else(|| content_named(access, name));
    let verdict = target.as_ref().map(|target| access.decide(target));
    let mut reasons = match (target.as_ref().zip(verdict), found) {
        (Some((_, verdict)), Some((app, action))) => reasons(access, verdict, app, action),
        (Some((_, Verdict::Roles(decision))), None) => decision.explain(&access.subject),
        (Some((_, verdict)), None) => vec![verdict.to_string()],
        (None, _) => why_unknown(access, name),
    };
    let offered = target.as_ref().filter(|_| verdict.is_some_and(|verdict| verdict.is_offered()));
    let guards = offered.map(|target| access.guard_lines(target)).unwrap_or_default();
    let guarded = !guards.is_empty();
    reasons.extend(guards);
    let by_policy = verdict.and_then(|verdict| verdict.by_policy());
    Explanation {
        tool: name.to_owned(),
        user: access.caller().user().to_owned(),
        tenant: access.caller().tenant().to_owned(),
        exists: verdict.is_some(),
        guarded,
        offered: verdict.is_some_and(|verdict| verdict.is_offered()),
        denied: matches!(
            by_policy,
            Some(Decision::Withheld(Refusal::Denied { .. } | Refusal::AllToolsDenied { .. }))
        ),
        reasons,
    }
}

fn reasons(access: &AccessContext, verdict: Verdict<'_>, app: &CompiledApp, action: ActionId) -> Vec<String> {
    let record = app.slug.as_ref().and_then(|slug| access.snapshot.apps.get(slug));
    let definition = app.catalog.action(action);
    match (verdict, record) {
        (Verdict::Roles(Decision::Withheld(Refusal::NotEnabled)), Some(record)) => {
            vec![why_off(access, record)]
        }
        (Verdict::Roles(decision @ Decision::Withheld(Refusal::NotBound { role })), Some(record)) => {
            let mut lines = decision.explain(&access.subject);
            lines.push(holders(access, record, role));
            let trusted = record.believed_read_only();
            if definition.hints().is_read_only()
                && trusted.is_some_and(|seen| !seen.contains(definition.name()))
            {
                lines.push(
                    "the tool is new or newly read-only, and is not believed until the app is pinned"
                        .to_owned(),
                );
            }
            lines
        }
        (Verdict::Roles(decision), _) => decision.explain(&access.subject),
        (Verdict::Filtered { .. }, _) => {
            let filter = &access.snapshot.host.filter;
            let parts = [("tags", &filter.tags), ("any_tag", &filter.any_tag), ("exclude", &filter.exclude)];
            let set = parts
                .iter()
                .filter(|(_, tags)| !tags.is_empty())
                .map(|(key, tags)| format!("{key} = {tags:?}"));
            let filter = set.collect::<Vec<_>>().join(", ");
            vec![
                verdict.to_string(),
                format!("the action's tags are {:?}, and the filter has {filter}", definition.tags()),
            ]
        }
        (Verdict::Builtin { requirement, why: Some(why), .. }, _) => {
            [format!("a built-in for {requirement}")]
                .into_iter()
                .chain(why.explain(&access.subject))
                .collect()
        }
        _ => vec![verdict.to_string()],
    }
}

/// Among the apps that serve the caller's tenant, one that offers it comes first.
fn content_named(access: &AccessContext, name: &str) -> Option<Target> {
    let serving = access.snapshot.apps.values().filter(|record| record.serves(access.subject.tenant()));
    let apps = || serving.clone().filter_map(|record| record.readiness.ready());
    let target = |app: &Arc<CompiledApp>, item| Target { app: app.clone(), item };
    if !name.contains(':') {
        return apps().find_map(|app| {
            Some(target(app, Item::Prompt(app.reference_content.prompts.get(name)?.local.clone())))
        });
    }
    let owners = apps().filter(|app| app.reference_content.lists_scheme_of(name));
    let targets = owners.map(|app| target(app, Item::Resource(name.to_owned())));
    targets.min_by_key(|it| {
        (!it.app.reference_content.declares(name), !access.decide(it).is_offered(), it.app.slug.clone())
    })
}

fn holders(access: &AccessContext, record: &AppRecord, role: &str) -> String {
    let gives_role = |binding: &&Binding| {
        (binding.role == role || binding.role == Binding::EVERY_ROLE)
            && binding.reach.includes(access.subject.tenant())
    };
    let bindings = record.bindings().filter(gives_role);
    let holders: Vec<_> = bindings.map(|binding| binding.who.as_str()).take(10).collect();
    match holders.is_empty() {
        true => format!("{role} is bound to nobody in tenant {}", access.subject.tenant()),
        false => format!("{role} is bound to {}", holders.join(", ")),
    }
}

/// Why a name is no action's flat name.
pub(crate) fn why_unknown(access: &AccessContext, name: &str) -> Vec<String> {
    let (slug, _) = parse_name(name);
    if let Some(app) = access.snapshot.app_for(name) {
        if app.unselected.iter().any(|action| compose_name(slug, action.name()) == name) {
            return vec![format!("`enabled_tools` or `disabled_tools` of `{slug}` leaves it out")];
        }
        let names = app.catalog.actions().map(|(action, _)| app.catalog.flat_name(action));
        let shared = |flat: &&str| flat.chars().zip(name.chars()).take_while(|(a, b)| a == b).count();
        let cause = if app.catalog.tool_names().any(|known| known == name) {
            "that is a group of actions, and access is decided for each".into()
        } else {
            format!("`{slug}` has no such action")
        };
        let nearest = names.min_by_key(|flat| std::cmp::Reverse(shared(flat)));
        return [cause]
            .into_iter()
            .chain(nearest.map(|flat| format!("an action's flat name is like {flat}")))
            .collect();
    }
    let Some(record) = access.snapshot.apps.get(slug) else {
        return vec![format!("there is no app `{slug}`")];
    };
    match &record.readiness {
        _ if record.enablement(Some(access.subject.tenant())) != Enablement::On => {
            vec![why_off(access, record)]
        }
        Readiness::Failed(causes) => {
            let count = if causes.len() > MAX_CAUSES {
                format!(" ({} causes in all)", causes.len())
            } else {
                String::new()
            };
            let causes = causes.iter().take(MAX_CAUSES).map(|cause| cause.replace('\n', " "));
            [format!("the app `{slug}` {OFFERS_NOTHING}{count}:")].into_iter().chain(causes).collect()
        }
        _ => vec![format!("the app `{slug}` has not started yet")],
    }
}

fn why_off(access: &AccessContext, record: &AppRecord) -> String {
    let (slug, tenant) = (record.app.slug(), access.subject.tenant());
    let enablement = record.enablement(Some(tenant));
    let whom = if record.enablement(None) == enablement { "" } else { " for this tenant" };
    match enablement {
        Enablement::NeedsConsent => {
            let asked: Vec<_> =
                record.lacking_consent(Some(tenant)).iter().map(ToString::to_string).collect();
            format!("the app `{slug}` waits for its installer's consent to: {}", asked.join("; "))
        }
        Enablement::NotServed => format!("the app `{slug}` does not serve the tenant {tenant}"),
        Enablement::NotInstalled => format!("the app `{slug}` is not installed{whom}"),
        Enablement::Disabled | Enablement::On => format!("the app `{slug}` is disabled{whom}"),
    }
}

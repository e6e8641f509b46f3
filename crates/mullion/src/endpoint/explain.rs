//! The decision on one action, in words, for an administrator.

use std::fmt;

use mullion_access::{Binding, Decision, Refusal};
use mullion_surface::{ActionId, parse_name};
use serde::Serialize;

use super::standing::{Standing, Verdict};
use crate::catalogue::{Condition, Entry, Served, Switch};

/// The most causes of an app's failure that an explanation lists.
const MAX_CAUSES: usize = 3;

/// Why an action is offered to a caller or withheld. It is displayed in at most five lines.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The name that was asked about.
    pub tool: String,
    /// The caller's user id.
    pub user: String,
    /// The caller's tenant.
    pub tenant: String,
    /// Whether the caller has the action.
    pub offered: bool,
    /// Whether a deny rule is what withholds it.
    pub denied: bool,
    /// The deciding reason, then how it comes to apply.
    pub reasons: Vec<String>,
}

impl fmt::Display for Explanation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tool, user, tenant, offered, reasons, .. } = self;
        let outcome = if *offered { "offered to" } else { "withheld from" };
        write!(formatter, "{tool} is {outcome} {user} (tenant {tenant})")?;
        reasons.iter().try_for_each(|reason| write!(formatter, "\n  {reason}"))
    }
}

impl Standing {
    pub(crate) fn explain(&self, name: &str) -> Explanation {
        let found =
            self.snapshot.served_for(name).and_then(|served| Some((served, served.catalog.find_flat(name)?)));
        let verdict = found.map(|(served, action)| self.verdict(served, action));
        let decision = verdict.and_then(|verdict| verdict.decision());
        let denied = matches!(decision, Some(Decision::Withheld(Refusal::Denied { .. })));
        let (offered, reasons) = match found {
            Some((served, action)) => (self.offers(served, action), self.reasons(served, action)),
            None => (false, self.why_unknown(name)),
        };
        let caller = &self.asker.caller;
        Explanation {
            tool: name.to_owned(),
            user: caller.user().to_owned(),
            tenant: caller.tenant().to_owned(),
            offered,
            denied,
            reasons,
        }
    }

    fn reasons(&self, served: &Served, action: ActionId) -> Vec<String> {
        let verdict = self.verdict(served, action);
        let entry = served.slug.as_ref().and_then(|slug| self.snapshot.apps.get(slug));
        let definition = served.catalog.action(action);
        match (verdict, entry) {
            (Verdict::Roles(Decision::Withheld(Refusal::NotEnabled)), Some(entry)) => self.why_off(entry),
            (Verdict::Roles(decision @ Decision::Withheld(Refusal::NotBound { role })), Some(entry)) => {
                let mut lines = decision.explain(&self.subject);
                let bindings = entry.app.bindings.iter().chain(&entry.stored.bindings);
                let holders = bindings.filter(|it| {
                    (it.role == role || it.role == Binding::EVERY_ROLE)
                        && it.reach.includes(self.subject.tenant())
                });
                let holders: Vec<_> = holders.map(|binding| binding.who.as_str()).take(10).collect();
                lines.push(format!(
                    "{role} is bound to {}",
                    if holders.is_empty() { "nobody".into() } else { holders.join(", ") }
                ));
                let believed = entry.stored.first_read_only.as_ref().filter(|_| entry.stored.pin.is_none());
                if definition.hints().is_read_only()
                    && believed.is_some_and(|seen| !seen.contains(definition.name()))
                {
                    lines.push(
                        "the tool is new or newly read-only, and is not believed until the app is pinned"
                            .to_owned(),
                    );
                }
                lines
            }
            (Verdict::Roles(decision), _) => decision.explain(&self.subject),
            (Verdict::Filtered { .. }, _) => {
                let filter = &self.snapshot.host.filter;
                let parts =
                    [("tags", &filter.tags), ("any_tag", &filter.any_tag), ("exclude", &filter.exclude)];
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
            (Verdict::Builtin { need, why: Some(why), .. }, _) => {
                [format!("a built-in for {need}")].into_iter().chain(why.explain(&self.subject)).collect()
            }
            _ => vec![verdict.to_string()],
        }
    }

    /// Why a name is no action's flat name.
    pub(super) fn why_unknown(&self, name: &str) -> Vec<String> {
        let (slug, _) = parse_name(name);
        if let Some(served) = self.snapshot.served_for(name) {
            let names = served.catalog.actions().map(|(action, _)| served.catalog.flat_name(action));
            let shared = |flat: &&str| flat.chars().zip(name.chars()).take_while(|(a, b)| a == b).count();
            let is_group = served.catalog.tool_names().any(|known| known == name);
            let cause = if is_group {
                "that is a group of actions, and access is decided for each".into()
            } else {
                format!("`{slug}` has no such action")
            };
            let nearest = names
                .min_by_key(|flat| std::cmp::Reverse(shared(flat)))
                .map(|flat| format!("an action's flat name is like {flat}"));
            return [cause].into_iter().chain(nearest).collect();
        }
        let Some(entry) = self.snapshot.apps.get(slug) else {
            return vec![format!("there is no app `{slug}`")];
        };
        match &entry.condition {
            _ if entry.switch(Some(self.subject.tenant())) != Switch::On => self.why_off(entry),
            Condition::Failed(causes) => {
                let more = causes.len().checked_sub(MAX_CAUSES).filter(|more| *more > 0);
                let count = more.map(|_| format!(" ({} causes in all)", causes.len())).unwrap_or_default();
                let causes = causes.iter().take(MAX_CAUSES).map(|cause| cause.replace('\n', " "));
                [format!("the app `{slug}` has failed, and offers nothing{count}:")]
                    .into_iter()
                    .chain(causes)
                    .collect()
            }
            _ => vec![format!("the app `{slug}` has not started yet")],
        }
    }

    fn why_off(&self, entry: &Entry) -> Vec<String> {
        let (slug, tenant) = (entry.app.slug(), Some(self.subject.tenant()));
        let whom = if entry.switch(None) == entry.switch(tenant) { "" } else { " for this tenant" };
        match entry.switch(tenant) {
            Switch::NeedsConsent => {
                let asked: Vec<_> = entry.lacking_consent(tenant).iter().map(ToString::to_string).collect();
                vec![format!("the app `{slug}` waits for its installer's consent to: {}", asked.join("; "))]
            }
            Switch::NotInstalled => vec![format!("the app `{slug}` is not installed{whom}")],
            Switch::Disabled | Switch::On => vec![format!("the app `{slug}` is disabled{whom}")],
        }
    }
}

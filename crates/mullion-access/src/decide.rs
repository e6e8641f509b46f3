//! Who holds a role, is offered a tool, or is an admin.

use crate::app::CompiledRole;
use crate::rule_index::{RuleIndex, covering};
use crate::{
    App, Binding, Decision, Grant, Operation, Operations, Policy, Reach, Refusal, Rule, Slug, Subject,
    ToolKey,
};

impl Policy {
    /// Whether the subject may see and call a tool, given by position or local name. It does not allocate.
    pub fn decide<'t>(&self, subject: &Subject, app: &Slug, tool: impl Into<ToolKey<'t>>) -> Decision<'_> {
        let outcome = self.enabled_app(subject, app).and_then(|app| {
            let (name, role) = app.tool(tool.into()).ok_or(Refusal::UnknownTool)?;
            let (binding, call_denied) = self.hold(subject, app, role)?;
            let at_key =
                |name| self.rules.denies.at_key(subject, &app.tools_tree, name, Operation::Call.into());
            let by_name = || app.names_of(name).find_map(at_key);
            match call_denied.or_else(by_name) {
                Some(rule) => Err(Refusal::Denied { rule, binding: Some(binding) }),
                None => Ok(Grant::Role { app: app.slug(), role: &role.name, binding }),
            }
        });
        outcome.into()
    }

    /// The positions, in order, of the tools that [`decide`](Self::decide) offers. Each role is decided once.
    pub fn allowed_tools(&self, subject: &Subject, app: &Slug) -> Vec<usize> {
        let Ok(app) = self.enabled_app(subject, app) else { return Vec::new() };
        let may_call = |role| matches!(self.hold(subject, app, role), Ok((_, None)));
        let held: Vec<bool> = app.roles.iter().map(may_call).collect();
        let by_name: Vec<_> = self.rules.denies.on_tree(subject, &app.tools_tree).collect();
        let denied = |tool| {
            by_name.iter().any(|rules| {
                app.names_of(tool).any(|name| covering(rules, name, Operation::Call.into()).is_some())
            })
        };
        let tools = app.manifest().tools.iter().zip(&app.tool_roles).enumerate();
        let offered =
            tools.filter(|(_, (tool, role))| held.get(**role) == Some(&true) && !denied(&tool.name));
        let mut positions = Vec::with_capacity(app.tool_roles.len());
        positions.extend(offered.map(|(index, _)| index));
        positions
    }

    /// Whether the subject holds a role: what an app's prompts and resources are served under.
    pub fn holds(&self, subject: &Subject, app: &Slug, role: &str) -> Decision<'_> {
        let outcome = self.enabled_app(subject, app).and_then(|app| {
            let role = app.roles.iter().find(|each| each.name == role).ok_or(Refusal::UnknownRole)?;
            let (binding, _) = self.hold(subject, app, role)?;
            Ok(Grant::Role { app: app.slug(), role: &role.name, binding })
        });
        outcome.into()
    }

    /// How far the subject's admin right reaches, if it has one: an allow of `admin` on everything.
    ///
    /// A rule bears on the cluster's right only if it is cluster-wide and not reached through one of the tenant's
    /// memberships. Otherwise a tenant's admin could join the cluster's admins, or lock them out.
    pub fn admin(&self, subject: &Subject) -> Option<Reach> {
        self.reach_of(subject, Operation::Admin)
    }

    /// Likewise for an allow of `audit`. A deny of `admin` takes that too, so that a dismissal leaves nothing.
    pub fn auditor(&self, subject: &Subject) -> Option<Reach> {
        self.reach_of(subject, Operation::Audit)
    }

    /// Whether a rule denies the subject every operation on everything.
    pub fn denies_everything(&self, subject: &Subject) -> bool {
        self.rules.denies.above(subject, None).any(|rule| rule.operations == Operations::ALL)
    }

    /// The rule that gives the subject its [admin right](Self::admin) or denies it, for an explanation.
    pub fn why_admin(&self, subject: &Subject) -> Decision<'_> {
        self.why(subject, Operation::Admin)
    }

    /// The same for its admin right or else, if it has none, its right as an [auditor](Self::auditor).
    pub fn why_auditor(&self, subject: &Subject) -> Decision<'_> {
        self.why(subject, if self.admin(subject).is_some() { Operation::Admin } else { Operation::Audit })
    }

    fn reach_of(&self, subject: &Subject, right: Operation) -> Option<Reach> {
        let is_wide = |rule: &Rule| rule.reach == Reach::Cluster && subject.is_cluster_wide(&rule.who);
        let allows = || admin_rules(&self.rules.allows, subject, right.into());
        let denies = || admin_rules(&self.rules.denies, subject, [right, Operation::Admin].into());
        if allows().any(is_wide) && !denies().any(is_wide) {
            return Some(Reach::Cluster);
        }
        (allows().next().is_some() && denies().next().is_none())
            .then(|| Reach::Tenant(subject.tenant().clone()))
    }

    fn why(&self, subject: &Subject, right: Operation) -> Decision<'_> {
        let first = |index, any_of| {
            admin_rules(index, subject, any_of).min_by_key(|rule| rule.reach != Reach::Cluster)
        };
        let allow =
            first(&self.rules.allows, right.into()).filter(|_| self.reach_of(subject, right).is_some());
        let deny = first(&self.rules.denies, [right, Operation::Admin].into());
        let deny = deny.map(|rule| Refusal::Denied { rule, binding: None });
        allow.map(Grant::Rule).ok_or(deny.unwrap_or(Refusal::NotAllowed)).into()
    }

    pub(crate) fn enabled_app(&self, subject: &Subject, app: &Slug) -> Result<&App, Refusal<'static>> {
        let app = self.app(app).ok_or(Refusal::UnknownApp)?;
        if app.tenants().includes(subject.tenant()) { Ok(app) } else { Err(Refusal::NotEnabled) }
    }

    /// The binding by which the subject holds `role`, and any deny of `call` on the whole app or cluster,
    /// which withholds the role's tools even if the role has no `call` to lose.
    ///
    /// A binding's compiled rules allow all that its role asks for, so only a deny can refuse.
    fn hold<'a>(
        &'a self,
        subject: &Subject,
        app: &'a App,
        role: &'a CompiledRole,
    ) -> Result<(&'a Binding, Option<&'a Rule>), Refusal<'a>> {
        let binding = app.binding(subject, role).ok_or(Refusal::NotBound { role: &role.name })?;
        if role.operations.is_empty() || role.scopes.is_empty() {
            return Err(Refusal::ConfersNothing { role: &role.name, binding });
        }
        let denies = &self.rules.denies;
        let denied = |rule| Refusal::Denied { rule, binding: Some(binding) };

        let mut call_denied = None;
        for rule in denies.above(subject, Some(app.slug())) {
            if rule.has_any(role.operations) {
                return Err(denied(rule));
            }
            call_denied = call_denied.or(rule.operations.contains(Operation::Call).then_some(rule));
        }

        let mut first = None;
        for (tree, keys) in &role.scopes {
            let other_app = tree.app().filter(|owner| *owner != app.slug());
            let refusal = denies
                .on_app(subject, other_app)
                .find(|rule| rule.has_any(role.operations))
                .or_else(|| denies.at_key(subject, tree, keys.representative(), role.operations));
            let Some(rule) = refusal else { return Ok((binding, call_denied)) };
            first.get_or_insert(rule);
        }
        Err(first.map_or(Refusal::NotAllowed, denied))
    }
}

fn admin_rules<'a>(
    index: &'a RuleIndex,
    subject: &Subject,
    any_of: Operations,
) -> impl Iterator<Item = &'a Rule> {
    index.above(subject, None).filter(move |rule| rule.has_any(any_of))
}

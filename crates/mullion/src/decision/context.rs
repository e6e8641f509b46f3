//! One caller in one snapshot: what every question of access is asked of.

use std::sync::Arc;

use mullion_access::{ContentName, Decision, Operations, Reach, Refusal, Slug, Subject};
use mullion_surface::{ActionId, ActionSet, Filter, Form};
use mullion_wire::RpcError;
use tokio::time::Instant;

use super::target::{Item, Target};
use super::verdict::Verdict;
use crate::caller::{Caller, Credential};
use crate::catalogue::{AccessModel, Allowed, CompiledApp, Readiness, Snapshot};
use crate::runtime::Runtime;
use crate::runtime::lease::LAPSED;
use crate::settings::{ActionName, Requirement, Right};

/// A caller, with what its request says besides its body.
#[derive(Debug, Clone)]
pub(crate) struct Requester {
    pub caller: Caller,
    pub view: Option<Arc<ViewOptions>>,
    pub traceparent: Option<Arc<str>>,
}

/// How a request wants its tools shown. It can only narrow what the caller has.
#[derive(Debug, Clone, Default)]
pub(crate) struct ViewOptions {
    pub form: Option<Form>,
    pub toon: Option<bool>,
    /// For counting what a form costs. No request can ask for it.
    #[cfg(feature = "tokens")]
    pub ignores_budget: bool,
    /// An action must pass each, as well as the endpoint's own filter.
    pub filters: Vec<Filter>,
}

impl From<Caller> for Requester {
    fn from(caller: Caller) -> Self {
        Self { caller, view: None, traceparent: None }
    }
}

/// One caller in one snapshot.
#[derive(Clone)]
pub(crate) struct AccessContext {
    pub runtime: Arc<Runtime>,
    pub snapshot: Arc<Snapshot>,
    pub requester: Requester,
    pub subject: Arc<Subject>,
}

impl AccessContext {
    /// The caller in the current snapshot, unless its credential has ended or the state may be stale.
    pub fn new(runtime: &Arc<Runtime>, requester: &Requester) -> Result<Self, RpcError> {
        // Before the snapshot is read, so that the lease is one on this snapshot or an older one.
        if !runtime.lease.is_held() {
            return Err(RpcError::internal(LAPSED));
        }
        let snapshot = runtime.snapshot.load_full();
        if !snapshot.accepts(&requester.caller) {
            return Err(RpcError::new(RpcError::INVALID_REQUEST, "The credential is no longer valid"));
        }
        let subject = snapshot.subject(&requester.caller);
        Ok(Self { runtime: runtime.clone(), snapshot, requester: requester.clone(), subject })
    }

    /// The same caller in the current snapshot.
    pub fn renew(&self) -> Result<Self, RpcError> {
        Self::new(&self.runtime, &self.requester)
    }

    /// The same caller in the first snapshot in which it has nothing to wait for, or else at `deadline`.
    pub async fn wait_while(
        self,
        deadline: Option<Instant>,
        is_waiting: impl Fn(&Self) -> bool,
    ) -> Result<Self, RpcError> {
        if !is_waiting(&self) {
            return Ok(self);
        }
        self.runtime.wait_until(deadline, |_| !self.renew().is_ok_and(|now| is_waiting(&now))).await;
        self.renew()
    }

    pub fn caller(&self) -> &Caller {
        &self.requester.caller
    }

    pub fn decide(&self, target: &Target) -> Verdict<'_> {
        match &target.item {
            Item::Action(action) => self.decide_action(&target.app, *action),
            item => self.decide_content(&target.app, item),
        }
    }

    pub fn decide_action(&self, app: &CompiledApp, action: ActionId) -> Verdict<'_> {
        let granted = match (&app.access_model, &app.slug) {
            (AccessModel::Builtins(requirements), _) => {
                let Some(&requirement) = requirements.get(action.index()) else {
                    return Verdict::NotAdmitted;
                };
                let why = match requirement {
                    Requirement::Right(Right::Admin) => Some(self.snapshot.policy.why_admin(&self.subject)),
                    Requirement::Right(Right::Audit) => Some(self.snapshot.policy.why_auditor(&self.subject)),
                    _ => None,
                };
                return Verdict::Builtin { requirement, is_met: self.meets(requirement), why };
            }
            (AccessModel::Roles { .. }, Some(slug)) => {
                // By name: a call that has run for a while may hold an app from before its list changed.
                Verdict::Roles(self.snapshot.policy.decide(
                    &self.subject,
                    slug,
                    app.catalog.action(action).name(),
                ))
            }
            (AccessModel::Roles { .. }, None) => return Verdict::NotAdmitted,
            (AccessModel::Open, _) => Verdict::Open,
        };
        if granted.is_offered() { self.refusal_past_roles(app, action).unwrap_or(granted) } else { granted }
    }

    /// The verdict on anything of an app but an action.
    pub fn decide_content(&self, app: &CompiledApp, item: &Item) -> Verdict<'_> {
        match (&app.access_model, &app.slug) {
            (AccessModel::Roles { content_role }, Some(slug)) => {
                let name = match item {
                    Item::Prompt(name) => Some(ContentName::Prompt(name)),
                    Item::Resource(uri) => Some(ContentName::Resource(uri)),
                    _ => None,
                };
                if let Some(rule) =
                    name.and_then(|name| self.snapshot.policy.content_deny(&self.subject, slug, name))
                {
                    return Verdict::Roles(Decision::Withheld(Refusal::Denied { rule, binding: None }));
                }
                let granted = self.decide_by_content_role(app, slug, content_role, item);
                if granted.is_offered() {
                    return granted;
                }
                // A page comes with the action whose result it shows.
                let Item::Resource(uri) = item else { return granted };
                self.action_with_page(app, uri).map_or(granted, |action| self.decide_action(app, action))
            }
            (AccessModel::Open, _) => Verdict::Open,
            _ => Verdict::NotAdmitted,
        }
    }

    /// One of the caller's actions whose MCP Apps page is `uri`. A tool cannot make any other resource its page.
    pub fn action_with_page(&self, app: &CompiledApp, uri: &str) -> Option<ActionId> {
        let actions = if uri.starts_with("ui://") { app.catalog.actions_with_page(uri) } else { &[] };
        actions.iter().copied().find(|action| self.offers(app, *action))
    }

    pub fn offers(&self, app: &CompiledApp, action: ActionId) -> bool {
        self.decide_action(app, action).is_offered()
    }

    /// The actions that the caller is [offered](Self::offers), with each role decided once.
    pub fn allowed(&self, app: &CompiledApp) -> ActionSet {
        let (AccessModel::Roles { .. }, Some(slug)) = (&app.access_model, &app.slug) else {
            return app.catalog.all().iter().filter(|action| self.offers(app, *action)).collect();
        };
        // Backwards, so that the set is sized once.
        let granted =
            self.snapshot.policy.allowed_tools(&self.subject, slug).into_iter().rev().map(ActionId::new);
        if self.host_may_refuse() || self.guards_may_refuse(app) {
            granted.filter(|action| self.refusal_past_roles(app, *action).is_none()).collect()
        } else {
            granted.collect()
        }
    }

    /// What a model may find in each of the caller's apps: what is [allowed](Self::allowed), and not for pages alone.
    pub fn all_allowed(&self) -> Allowed {
        let for_model = |app: &CompiledApp| {
            let mut actions = self.allowed(app);
            app.catalog.hidden_from_model().iter().for_each(|action| actions.remove(*action));
            actions.into()
        };
        let decide = || self.apps().map(|app| (app.clone(), for_model(app))).collect();
        // An authorizer may change its mind within a snapshot, and a filter may be this request's alone.
        if self.host_may_refuse() {
            return decide();
        }
        self.snapshot.allowed_cache.get_or_decide(self.caller(), decide)
    }

    /// The ready apps that could offer the caller anything, in order.
    pub fn apps(&self) -> impl Iterator<Item = &Arc<CompiledApp>> {
        self.bound_apps().filter_map(Readiness::ready)
    }

    /// The apps that bind the caller, ready or not.
    pub fn bound_apps(&self) -> impl Iterator<Item = &Readiness> {
        let bound = self.snapshot.policy.apps_bound_to(&self.subject).into_iter();
        let records = bound.filter_map(|app| self.snapshot.apps.get(app.slug()));
        self.snapshot.alone.iter().chain(records.map(|record| &record.readiness))
    }

    pub fn meets(&self, requirement: Requirement) -> bool {
        let policy = &self.snapshot.policy;
        match requirement {
            Requirement::Right(Right::SignIn) => self.snapshot.alone.is_none(),
            Requirement::Right(Right::Data) => policy.has_data_right(&self.subject, Operations::DATA),
            #[cfg(feature = "store")]
            Requirement::Data(operation) => policy.has_data_right(&self.subject, operation.into()),
            Requirement::Right(Right::Admin) => self.admin_reach().is_some(),
            Requirement::Right(Right::Audit) => self.audit_reach().is_some(),
            Requirement::OnDemandForm => {
                self.snapshot.host.has_budget()
                    || self.default_form().is_on_demand()
                    || self.has_app_on_demand()
            }
            Requirement::ResultLimit => self.has_result_limit(self.meets(Requirement::OnDemandForm)),
        }
    }

    pub fn admin_reach(&self) -> Option<Reach> {
        self.within_credential(self.snapshot.policy.admin(&self.subject)?)
    }

    /// How far the caller may read what an admin can: by its admin right, or else as an auditor.
    pub fn audit_reach(&self) -> Option<Reach> {
        self.admin_reach().or_else(|| self.within_credential(self.snapshot.policy.auditor(&self.subject)?))
    }

    fn within_credential(&self, reach: Reach) -> Option<Reach> {
        let is_confined = match self.caller().credential() {
            Credential::Key(digest) => self.snapshot.key_holder(digest)?.confined,
            Credential::Host { .. } | Credential::Token => false,
        };
        Some(if is_confined { Reach::Tenant(self.subject.tenant().clone()) } else { reach })
    }

    /// The form that an app has unless a budget lowers it.
    pub fn form_of(&self, app: &CompiledApp) -> Form {
        if app.is_builtin() { Form::Authored } else { self.form_given(Some(app.catalog.options().form)) }
    }

    /// The form of the apps that have none of their own.
    pub fn default_form(&self) -> Form {
        self.form_given(None)
    }

    /// The request's form, or else the app's `own`, or else the host's.
    pub fn form_given(&self, own: Option<Form>) -> Form {
        let requested = self.requester.view.as_ref().and_then(|view| view.form);
        requested.or(own).unwrap_or(self.snapshot.host.options.form)
    }

    fn has_app_on_demand(&self) -> bool {
        let Snapshot { apps, on_demand, .. } = &*self.snapshot;
        let mut candidates = on_demand.iter().filter_map(|slug| apps.get(slug)?.readiness.ready());
        candidates.any(|app| self.form_of(app).is_on_demand() && !self.allowed(app).is_empty())
    }

    fn refusal_past_roles(&self, app: &CompiledApp, action: ActionId) -> Option<Verdict<'_>> {
        self.host_refusal(app, action).or_else(|| self.guard_refusal(app, action))
    }

    /// Prompts and resources are no way round what restricts the caller's tools.
    fn decide_by_content_role(&self, app: &CompiledApp, slug: &Slug, role: &str, item: &Item) -> Verdict<'_> {
        let policy = &self.snapshot.policy;
        let granted = Verdict::Roles(policy.decide_content(&self.subject, slug, role));
        if !granted.is_offered() {
            return granted;
        }
        let by_guard = self.guard_refusal_of_content(app).filter(|_| !matches!(item, Item::Lists));
        let by_authorizer = || {
            self.snapshot.host.authorizer.as_ref()?;
            let tools = policy.app(slug)?.manifest().tools.iter().zip(app.catalog.actions());
            let mut refusals = tools
                .filter(|(tool, _)| tool.role == role)
                .map(|(_, (action, _))| self.host_refusal(app, action))
                .peekable();
            refusals.peek()?;
            refusals
                .all(|refusal| matches!(refusal, Some(Verdict::NotAdmitted)))
                .then_some(Verdict::NotAdmitted)
        };
        self.filter_refusal(&app.tags).or(by_guard).or_else(by_authorizer).unwrap_or(granted)
    }

    /// If not, a long list is spared a visit to each of its actions.
    fn host_may_refuse(&self) -> bool {
        let host = &self.snapshot.host;
        let is_narrowed = self.requester.view.as_ref().is_some_and(|view| !view.filters.is_empty());
        host.authorizer.is_some() || !host.filter.is_empty() || is_narrowed
    }

    fn host_refusal(&self, app: &CompiledApp, action: ActionId) -> Option<Verdict<'static>> {
        self.filter_refusal(app.catalog.action(action).tags()).or_else(|| {
            let authorizer = self.snapshot.host.authorizer.as_ref()?;
            let (local, flat) = (app.catalog.action(action).name(), app.catalog.flat_name(action));
            let name = ActionName {
                app: app.slug.as_ref(),
                local,
                flat,
                aliases: app.catalog.action(action).aliases(),
                restricting_aliases: app.catalog.action(action).restricting_aliases(),
            };
            (!authorizer.admits(self.caller(), name)).then_some(Verdict::NotAdmitted)
        })
    }

    pub(super) fn filter_refusal(&self, tags: &[String]) -> Option<Verdict<'static>> {
        if !self.snapshot.host.filter.admits(tags) {
            return Some(Verdict::Filtered { by_request: false });
        }
        let mut narrower = self.requester.view.iter().flat_map(|view| &view.filters);
        narrower.any(|filter| !filter.admits(tags)).then_some(Verdict::Filtered { by_request: true })
    }
}

//! The access decision. Lists, calls, suggestions and explanations all ask it here, and only it makes a [`Permit`].

use std::fmt;
use std::sync::{Arc, OnceLock};

use mullion_access::{Decision, Operations, Reach, Slug, Subject};
use mullion_surface::{ActionId, ActionSet, Filter, Form};
use mullion_wire::RpcError;

use super::core::Core;
use super::lease::LAPSED;
use crate::builtins::Need;
use crate::caller::Proof;
use crate::catalogue::{Allowed, Condition, Gate, Served, Snapshot};
use crate::{ActionName, Caller, Right};

/// A caller, with what its request asks of its view.
#[derive(Debug, Clone)]
pub(crate) struct Asker {
    pub caller: Caller,
    pub narrowing: Option<Arc<Narrowing>>,
    pub traceparent: Option<Arc<str>>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Narrowing {
    pub form: Option<Form>,
    pub toon: Option<bool>,
    /// An action must pass each, as well as the endpoint's own filter.
    pub filters: Vec<Filter>,
}

impl From<Caller> for Asker {
    fn from(caller: Caller) -> Self {
        Self { caller, narrowing: None, traceparent: None }
    }
}

/// Where one caller stands in one snapshot.
#[derive(Clone)]
pub(crate) struct Standing {
    pub core: Arc<Core>,
    pub snapshot: Arc<Snapshot>,
    pub asker: Asker,
    pub subject: Arc<Subject>,
}

/// The decision on one action, with its reason.
#[derive(Clone, Copy)]
pub(crate) enum Verdict<'a> {
    Roles(Decision<'a>),
    Builtin { need: Need, met: bool, why: Option<Decision<'a>> },
    Open,
    Filtered { by_request: bool },
    NotAdmitted,
}

impl<'a> Verdict<'a> {
    pub fn decision(&self) -> Option<Decision<'a>> {
        match *self {
            Self::Roles(decision) => Some(decision),
            Self::Builtin { why, .. } => why,
            _ => None,
        }
    }

    pub fn is_offered(&self) -> bool {
        match self {
            Self::Roles(decision) => decision.is_offered(),
            Self::Builtin { met, .. } => *met,
            Self::Open => true,
            Self::Filtered { .. } | Self::NotAdmitted => false,
        }
    }
}

impl fmt::Display for Verdict<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Roles(decision) => decision.fmt(formatter),
            Self::Builtin { need, why: None, .. } => write!(formatter, "a built-in for {need}"),
            Self::Builtin { need, why: Some(why), .. } => write!(formatter, "a built-in for {need}: {why}"),
            Self::Open => formatter.write_str("the registry is served to every caller"),
            Self::Filtered { by_request: false } => formatter.write_str("the endpoint's tag filter hides it"),
            Self::Filtered { by_request: true } => formatter.write_str("the request's tag filter hides it"),
            Self::NotAdmitted => formatter.write_str("the host's authorizer does not admit its name"),
        }
    }
}

impl Standing {
    /// The caller's standing now, unless its credential has stopped counting or the state may be stale.
    pub fn new(core: &Arc<Core>, asker: &Asker) -> Result<Self, RpcError> {
        // Before the snapshot is read, so that the lease is one on this snapshot or an older one.
        if !core.lease.is_held() {
            return Err(RpcError::internal(LAPSED));
        }
        let snapshot = core.snapshot.load_full();
        if !snapshot.vouches_for(&asker.caller) {
            return Err(RpcError::new(RpcError::INVALID_REQUEST, "The credential is no longer valid"));
        }
        let subject = snapshot.subject(&asker.caller);
        Ok(Self { core: core.clone(), snapshot, asker: asker.clone(), subject })
    }

    /// The same caller in the current snapshot.
    pub fn renew(&self) -> Result<Self, RpcError> {
        Self::new(&self.core, &self.asker)
    }

    pub fn verdict(&self, served: &Served, action: ActionId) -> Verdict<'_> {
        let granted = match (&served.gate, &served.slug) {
            (Gate::Needs(needs), _) => {
                let Some(&need) = needs.get(action.index()) else { return Verdict::NotAdmitted };
                let why = (need == Need::Right(Right::Admin))
                    .then(|| self.snapshot.policy.why_admin(&self.subject));
                return Verdict::Builtin { need, met: self.meets(need), why };
            }
            (Gate::Roles { .. }, Some(slug)) => Verdict::Roles(self.by_roles(served, slug, action)),
            (Gate::Roles { .. }, None) => return Verdict::NotAdmitted,
            (Gate::Open, _) => Verdict::Open,
        };
        if granted.is_offered() { self.host_objection(served, action).unwrap_or(granted) } else { granted }
    }

    pub fn offers(&self, served: &Served, action: ActionId) -> bool {
        self.verdict(served, action).is_offered()
    }

    /// The action with this flat name, if the caller has it.
    pub fn find_offered(&self, name: &str) -> Option<(&Arc<Served>, ActionId)> {
        let served = self.snapshot.served_for(name)?;
        Some((served, served.catalog.find_flat(name).filter(|action| self.offers(served, *action))?))
    }

    /// The actions that [`verdict`](Self::verdict) offers, with each role decided once.
    pub fn allowed(&self, served: &Served) -> ActionSet {
        match (&served.gate, &served.slug) {
            (Gate::Roles { .. }, Some(slug)) => {
                let granted =
                    self.snapshot.policy.allowed_tools(&self.subject, slug).into_iter().map(ActionId::new);
                // Backwards, so that the set is sized once.
                let granted = granted.rev();
                if self.host_may_object() {
                    granted.filter(|action| self.host_objection(served, *action).is_none()).collect()
                } else {
                    granted.collect()
                }
            }
            _ => served.catalog.all().iter().filter(|action| self.offers(served, *action)).collect(),
        }
    }

    /// What is [allowed](Self::allowed) in each of the caller's apps.
    pub fn all_allowed(&self) -> Allowed {
        let decide = || self.apps().map(|served| (served.clone(), self.allowed(served).into())).collect();
        // An authorizer may change its mind within a snapshot, and a filter may be this request's alone.
        if self.host_may_object() {
            return decide();
        }
        self.snapshot.searchable.get_or_decide(&self.asker.caller, decide)
    }

    /// Whether the caller has an app's prompts, resources and instructions.
    pub fn has_content_of(&self, served: &Served) -> bool {
        match (&served.gate, &served.slug) {
            (Gate::Roles { content_role }, Some(slug)) => {
                self.snapshot.policy.holds(&self.subject, slug, content_role).is_offered()
                    && self.filter_objection(&served.tags).is_none()
            }
            (gate, _) => matches!(gate, Gate::Open),
        }
    }

    /// The apps that could offer the caller anything, in order.
    pub fn apps(&self) -> impl Iterator<Item = &Arc<Served>> {
        self.conditions().filter_map(Condition::served)
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        let bound = self.snapshot.policy.apps_bound_to(&self.subject).into_iter();
        let entries = bound.filter_map(|app| self.snapshot.apps.get(app.slug()));
        self.snapshot.alone.iter().chain(entries.map(|entry| &entry.condition))
    }

    /// The form and TOON setting that an app has unless a budget lowers them.
    pub fn form_of(&self, served: &Served) -> (Form, bool) {
        if served.is_builtin() {
            return (Form::Authored, false);
        }
        let (options, asked) = (served.catalog.options(), self.asker.narrowing.as_deref());
        (
            asked.and_then(|it| it.form).unwrap_or(options.form),
            asked.and_then(|it| it.toon).unwrap_or(options.toon),
        )
    }

    pub fn permit(self, served: Arc<Served>, action: ActionId) -> Option<Permit> {
        self.offers(&served, action).then(|| Permit::new(self, served, Some(action)))
    }

    pub fn permit_content(self, served: Arc<Served>) -> Option<Permit> {
        self.has_content_of(&served).then(|| Permit::new(self, served, None))
    }

    pub fn meets(&self, need: Need) -> bool {
        match need {
            Need::Right(Right::SignIn) => self.snapshot.alone.is_none(),
            Need::Right(Right::Data) => self.snapshot.policy.has_data_right(&self.subject, Operations::DATA),
            #[cfg(feature = "store")]
            Need::Data(operation) => self.snapshot.policy.has_data_right(&self.subject, operation.into()),
            Need::Right(Right::Admin) => self.admin_reach().is_some(),
            Need::OnDemandForm => {
                self.has_budget() || self.defaults_to_on_demand() || self.has_app_on_demand()
            }
        }
    }

    pub fn admin_reach(&self) -> Option<Reach> {
        let reach = self.snapshot.policy.admin(&self.subject)?;
        let is_confined = match self.asker.caller.proof() {
            Proof::Key(digest) => self.snapshot.key_holder(digest)?.confined,
            Proof::Host { .. } | Proof::Token => false,
        };
        Some(if is_confined { Reach::Tenant(self.subject.tenant().clone()) } else { reach })
    }

    pub fn has_budget(&self) -> bool {
        #[cfg(feature = "tokens")]
        return self.snapshot.host.budget.is_some();
        #[cfg(not(feature = "tokens"))]
        false
    }

    /// Whether the form that apps have by default is `brief` or `search`.
    pub fn defaults_to_on_demand(&self) -> bool {
        let asked = self.asker.narrowing.as_ref().and_then(|narrowing| narrowing.form);
        asked.unwrap_or(self.snapshot.host.options.form).is_on_demand()
    }

    fn has_app_on_demand(&self) -> bool {
        let Snapshot { apps, on_demand, .. } = &*self.snapshot;
        let mut candidates = on_demand.iter().filter_map(|slug| apps.get(slug)?.condition.served());
        candidates.any(|served| self.form_of(served).0.is_on_demand() && !self.allowed(served).is_empty())
    }

    fn by_roles(&self, served: &Served, slug: &Slug, action: ActionId) -> Decision<'_> {
        // By name: a call that has run for a while may hold an app from before its list changed.
        self.snapshot.policy.decide(&self.subject, slug, served.catalog.action(action).name())
    }

    /// If not, a long list is spared a visit to each of its actions.
    fn host_may_object(&self) -> bool {
        let host = &self.snapshot.host;
        let is_narrowed = self.asker.narrowing.as_ref().is_some_and(|it| !it.filters.is_empty());
        host.authorizer.is_some() || !host.filter.is_empty() || is_narrowed
    }

    fn host_objection(&self, served: &Served, action: ActionId) -> Option<Verdict<'static>> {
        self.filter_objection(served.catalog.action(action).tags()).or_else(|| {
            let authorizer = self.snapshot.host.authorizer.as_ref()?;
            let (local, flat) = (served.catalog.action(action).name(), served.catalog.flat_name(action));
            let name = ActionName { app: served.slug.as_ref(), local, flat };
            (!authorizer.admits(&self.asker.caller, name)).then_some(Verdict::NotAdmitted)
        })
    }

    fn filter_objection(&self, tags: &[String]) -> Option<Verdict<'static>> {
        if !self.snapshot.host.filter.admits(tags) {
            return Some(Verdict::Filtered { by_request: false });
        }
        let mut narrower = self.asker.narrowing.iter().flat_map(|narrowing| &narrowing.filters);
        narrower.any(|filter| !filter.admits(tags)).then_some(Verdict::Filtered { by_request: true })
    }
}

/// Proof that the access decision allowed a request. Only the endpoint can make one.
pub struct Permit {
    standing: Standing,
    served: Arc<Served>,
    /// `None` for a prompt or resource.
    action: Option<ActionId>,
    pub(crate) refusal: DataRefusal,
}

/// Why the gate first refused a running call some data, for the audit log.
pub(crate) type DataRefusal = Arc<OnceLock<String>>;

impl Permit {
    fn new(standing: Standing, served: Arc<Served>, action: Option<ActionId>) -> Self {
        Self { standing, served, action, refusal: DataRefusal::default() }
    }

    /// Who was allowed.
    pub fn caller(&self) -> &Caller {
        &self.standing.asker.caller
    }

    /// A tree that the app's manifest names, as [`Context::tree`](crate::Context::tree) gives it.
    #[cfg(feature = "store")]
    pub fn tree(&self, name: &str) -> Result<crate::Tree, crate::TreeError> {
        crate::Tree::named(self, name)
    }

    pub(crate) fn standing(&self) -> &Standing {
        &self.standing
    }

    pub(crate) fn served(&self) -> &Served {
        &self.served
    }

    pub(crate) fn step(&self) -> Option<&crate::flow::Step> {
        self.served.steps.get(&self.action?)
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Permit")
            .field("caller", self.caller())
            .field("app", &self.served.slug)
            .finish()
    }
}

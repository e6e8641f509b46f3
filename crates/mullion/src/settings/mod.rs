//! What a host declares: apps, users, groups, rules and how tools are shown.

mod app;
#[cfg(feature = "guards")]
mod approvals;
mod builtins;
mod results;
mod user;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use mullion_access::{Membership, Operation, Principal, Rule, Slug, Target};
#[cfg(feature = "guards")]
use mullion_guard::Guard;
use mullion_surface::{Filter, Options};

pub use self::app::App;
pub(crate) use self::app::Declaration;
#[cfg(feature = "guards")]
pub use self::approvals::{ApprovalEvent, ApprovalSettings};
pub(crate) use self::builtins::Requirement;
pub use self::builtins::{Builtins, Right};
pub use self::results::ResultSettings;
pub use self::user::User;
use crate::caller::Caller;
use crate::observer::Observer;
use crate::provider::{IntoProvider, Provider};
use crate::quota::Quota;
use crate::step::{DynStep, Step};
use crate::verifier::Verifier;

/// The host's say on top of roles and rules. It can only take actions away.
pub trait Authorizer: Send + Sync + 'static {
    /// Whether `caller` may have the action.
    fn admits(&self, caller: &Caller, action: ActionName<'_>) -> bool;
}

impl<F: Fn(&Caller, ActionName<'_>) -> bool + Send + Sync + 'static> Authorizer for F {
    fn admits(&self, caller: &Caller, action: ActionName<'_>) -> bool {
        self(caller, action)
    }
}

/// What an action is called.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct ActionName<'a> {
    /// Its app, unless its registry is served alone.
    pub app: Option<&'a Slug>,
    /// Its name as authored, such as `billing.refund`.
    pub local: &'a str,
    /// The name of its own tool, such as `files_read_file`. Options on naming change it.
    pub flat: &'a str,
    /// Other local names that stand for it: an action of a Mullion upstream also has that of its group.
    pub aliases: &'a [String],
    /// Those by which a deny should match it: its aliases, or an `operationId` that it shares.
    pub restricting_aliases: &'a [String],
}

/// What the audit log records besides changes. It takes a store.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuditSettings {
    /// Whether calls are recorded. On by default.
    pub calls: bool,
    /// Whether a call's record has its arguments. Off by default.
    pub arguments: bool,
    /// How long records are kept: 90 days by default, and for ever with `None`.
    pub retention: Option<Duration>,
}

impl Default for AuditSettings {
    fn default() -> Self {
        Self { calls: true, arguments: false, retention: Some(Duration::from_secs(90 * 24 * 60 * 60)) }
    }
}

#[cfg(feature = "http")]
pub(crate) type FilterHook = Arc<dyn Fn(&Caller, &http::request::Parts) -> Filter + Send + Sync>;

/// The read-only layer of an endpoint's state. A store's changes lie on top of it.
///
/// The default offers nothing to anyone.
#[derive(Clone, Default)]
#[must_use]
pub struct Settings {
    pub(crate) apps: Vec<App>,
    pub(crate) providers: Vec<(Slug, Arc<dyn Provider>)>,
    pub(crate) alone: Option<Arc<dyn Provider>>,
    pub(crate) builtins: Vec<Builtins>,
    pub(crate) users: Vec<User>,
    pub(crate) declared_groups: BTreeSet<Principal>,
    pub(crate) memberships: Vec<Membership>,
    pub(crate) rules: Vec<Arc<Rule>>,
    #[cfg(feature = "guards")]
    pub(crate) guards: Vec<Arc<Guard>>,
    pub(crate) host: HostSettings,
    #[cfg(feature = "store")]
    pub(crate) version: Option<mullion_store::ConfigVersion>,
}

/// The settings that requests read.
#[derive(Clone)]
pub(crate) struct HostSettings {
    pub options: Options,
    pub schema_limits: mullion_surface::Limits,
    #[cfg(feature = "tokens")]
    pub budget: Option<usize>,
    pub filter: Filter,
    #[cfg(feature = "http")]
    pub filter_hook: Option<FilterHook>,
    pub region: Option<String>,
    pub authorizer: Option<Arc<dyn Authorizer>>,
    pub verifier: Option<Arc<dyn Verifier>>,
    pub observers: Vec<Arc<dyn Observer>>,
    pub steps: Vec<Arc<dyn DynStep>>,
    pub caller_quota: Quota,
    pub reserved: BTreeSet<String>,
    pub first_list_wait: Duration,
    pub audit: AuditSettings,
    #[cfg(feature = "guards")]
    pub approvals: ApprovalSettings,
    pub results: ResultSettings,
}

impl HostSettings {
    pub fn has_budget(&self) -> bool {
        #[cfg(feature = "tokens")]
        return self.budget.is_some();
        #[cfg(not(feature = "tokens"))]
        false
    }
}

impl Default for HostSettings {
    fn default() -> Self {
        Self {
            options: Options::default(),
            schema_limits: mullion_surface::Limits::default(),
            #[cfg(feature = "tokens")]
            budget: None,
            filter: Filter::default(),
            #[cfg(feature = "http")]
            filter_hook: None,
            region: None,
            authorizer: None,
            verifier: None,
            observers: Vec::new(),
            steps: Vec::new(),
            caller_quota: Quota::default(),
            reserved: Settings::RESERVED_BY_DEFAULT.map(str::to_owned).into(),
            // Under the ten seconds after which some clients give up on a server.
            first_list_wait: Duration::from_secs(7),
            audit: AuditSettings::default(),
            #[cfg(feature = "guards")]
            approvals: ApprovalSettings::default(),
            results: ResultSettings::default(),
        }
    }
}

impl Settings {
    /// The slugs that no app may have, besides `mullion`, unless [`reserve`](Self::reserve) says otherwise.
    pub const RESERVED_BY_DEFAULT: [&str; 2] = ["lattice", "repocontext"];

    /// Settings that offer nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Serves one registry with no slug and no roles: every caller has all of it.
    ///
    /// Over HTTP no credential is asked for, unless there are users, apps or a verifier.
    pub fn alone(registry: impl IntoProvider) -> Self {
        Self { alone: Some(registry.into_provider()), ..Self::default() }
    }

    /// Adds an app. Adding the same app again changes nothing; two different apps with one slug both fail.
    pub fn app(mut self, app: App) -> Self {
        self.apps.push(app);
        self
    }

    /// Adds a provider to the app `slug`, whether that is added before or after.
    pub fn provider(mut self, slug: Slug, provider: impl IntoProvider) -> Self {
        self.providers.push((slug, provider.into_provider()));
        self
    }

    /// Adds a group of the host's own built-in tools, and so reserves its slug.
    pub fn builtins(mut self, group: Builtins) -> Self {
        self.builtins.push(group);
        self
    }

    /// Adds a user.
    pub fn user(mut self, user: User) -> Self {
        self.users.push(user);
        self
    }

    /// Says which version of which configuration these settings are. With it, a user who is taken out of them
    /// loses what is stored for it: see [`Endpoint::follow_declared_users`](crate::Endpoint::follow_declared_users).
    #[cfg(feature = "store")]
    pub fn version(mut self, version: mullion_store::ConfigVersion) -> Self {
        self.version = Some(version);
        self
    }

    /// Declares a group, whose members are users and other groups.
    pub fn group(mut self, group: Principal, members: impl IntoIterator<Item = Principal>) -> Self {
        self.memberships.extend(members.into_iter().map(|member| Membership::new(group.clone(), member)));
        self.declared_groups.insert(group);
        self
    }

    /// Adds rules to the gate.
    pub fn rules(mut self, rules: impl IntoIterator<Item = Rule>) -> Self {
        self.rules.extend(rules.into_iter().map(Arc::new));
        self
    }

    /// Adds a guard. One that does not fit its app withholds what it covers, and is
    /// [reported](crate::Endpoint::ineffective_restrictions).
    #[cfg(feature = "guards")]
    pub fn guard(mut self, guard: Guard) -> Self {
        self.guards.push(Arc::new(guard));
        self
    }

    /// Sets how calls wait for a person.
    #[cfg(feature = "guards")]
    pub fn approvals(mut self, approvals: ApprovalSettings) -> Self {
        self.host.approvals = approvals;
        self
    }

    /// Gives a user or group the admin right over the whole cluster. It reveals no app's tools.
    pub fn admin(self, who: Principal) -> Self {
        self.rules([Rule::allow(who, Operation::Admin, Target::Cluster)])
    }

    /// Lets a user or group read all that an admin of the whole cluster can, and change nothing.
    pub fn auditor(self, who: Principal) -> Self {
        self.rules([Rule::allow(who, Operation::Audit, Target::Cluster)])
    }

    /// Sets how tools are shown, for each app that has no options of its own.
    pub fn options(mut self, options: Options) -> Self {
        self.host.options = options;
        self
    }

    /// Sets the limits on a tool's definition.
    pub fn schema_limits(mut self, limits: mullion_surface::Limits) -> Self {
        self.host.schema_limits = limits;
        self
    }

    /// Keeps each caller's tool list within `tokens`, by showing apps in cheaper forms.
    #[cfg(feature = "tokens")]
    pub fn budget(mut self, tokens: usize) -> Self {
        self.host.budget = Some(tokens);
        self
    }

    /// Sets when a tool's result is cut, and how the whole is kept.
    #[cfg(feature = "results")]
    pub fn results(mut self, results: ResultSettings) -> Self {
        self.host.results = results;
        self
    }

    /// Hides, from every caller, the actions that `filter` does not admit.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.host.filter = filter;
        self
    }

    /// Narrows each HTTP request by a further filter.
    #[cfg(feature = "http")]
    pub fn filter_requests(
        mut self,
        hook: impl Fn(&Caller, &http::request::Parts) -> Filter + Send + Sync + 'static,
    ) -> Self {
        self.host.filter_hook = Some(Arc::new(hook));
        self
    }

    /// Names the endpoint's region. A call whose `region` argument names another is refused.
    pub fn region(mut self, region: impl Into<String>) -> Self {
        self.host.region = Some(region.into());
        self
    }

    /// Sets the host's authorizer.
    pub fn authorizer(mut self, authorizer: impl Authorizer) -> Self {
        self.host.authorizer = Some(Arc::new(authorizer));
        self
    }

    /// Lets callers sign in with the tokens that `verifier` accepts, besides keys.
    pub fn verifier(mut self, verifier: impl Verifier) -> Self {
        self.host.verifier = Some(Arc::new(verifier));
        self
    }

    /// Adds a step to the path of every request, after those that were added before.
    pub fn step(mut self, step: impl Step) -> Self {
        self.host.steps.push(Arc::new(step));
        self
    }

    /// Adds an observer of requests.
    pub fn observer(mut self, observer: impl Observer) -> Self {
        self.host.observers.push(Arc::new(observer));
        self
    }

    /// Limits each caller's calls to all apps together.
    pub fn caller_quota(mut self, quota: Quota) -> Self {
        self.host.caller_quota = quota;
        self
    }

    /// Sets the slugs that no app may have, in place of [`Self::RESERVED_BY_DEFAULT`].
    pub fn reserve(mut self, slugs: impl IntoIterator<Item: Into<String>>) -> Self {
        self.host.reserved = slugs.into_iter().map(Into::into).collect();
        self
    }

    /// Sets how long after the start a list still waits for apps that are starting. The default is 7 seconds.
    pub fn first_list_wait(mut self, wait: Duration) -> Self {
        self.host.first_list_wait = wait;
        self
    }

    /// Sets what the audit log records.
    pub fn audit(mut self, audit: AuditSettings) -> Self {
        self.host.audit = audit;
        self
    }
}

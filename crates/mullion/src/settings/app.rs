//! Apps, as a host declares them.

use std::collections::BTreeSet;
use std::sync::Arc;

use mullion_access::{Binding, Manifest, Pattern, Principal, READER, Slug, Tenant, Tenants};
use mullion_surface::Options;

use crate::pin::Pin;
use crate::provider::{IntoProvider, Provider, ToolSelection};
use crate::quota::Quota;

/// An app: a manifest, the providers that implement it, and who holds its roles.
#[derive(Clone)]
#[must_use = "an app does nothing until it is in an endpoint's settings"]
pub struct App {
    pub(crate) declared: Declaration,
    pub(crate) providers: Vec<Arc<dyn Provider>>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) pins: Vec<Arc<Pin>>,
    tenants: Option<Tenants>,
    pub(crate) installed: bool,
    /// Whether a tenant's admin may install it while the cluster has not.
    pub(crate) is_open_to_tenants: bool,
    pub(crate) consented: bool,
    pub(crate) quota: Quota,
    pub(crate) caller_quota: Quota,
    pub(crate) result_limit: Option<usize>,
}

/// The part of an app from which its tools are compiled.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Declaration {
    pub slug: Slug,
    pub manifest: Option<Arc<Manifest>>,
    pub description: Option<String>,
    pub roles_by_name: Vec<(String, Pattern)>,
    pub content_role: String,
    pub tags: Vec<String>,
    pub options: Option<Options>,
    pub validate: bool,
    pub selection: ToolSelection,
}

impl App {
    /// An app whose providers must implement exactly the tools of `manifest`.
    pub fn new(manifest: Manifest) -> Self {
        let mut app = Self::derived(manifest.slug.clone());
        app.declared.manifest = Some(Arc::new(manifest));
        app
    }

    /// An app whose manifest follows its providers: the role `reader` has the tools that declare themselves
    /// read-only, and `writer` has the rest.
    pub fn derived(slug: Slug) -> Self {
        let declared = Declaration {
            slug,
            manifest: None,
            description: None,
            roles_by_name: Vec::new(),
            content_role: READER.to_owned(),
            tags: Vec::new(),
            options: None,
            validate: true,
            selection: ToolSelection::default(),
        };
        let (providers, bindings, quota, caller_quota) = Default::default();
        Self {
            declared,
            providers,
            bindings,
            pins: Vec::new(),
            tenants: None,
            installed: true,
            is_open_to_tenants: true,
            consented: false,
            quota,
            caller_quota,
            result_limit: None,
        }
    }

    /// The app's name.
    pub fn slug(&self) -> &Slug {
        &self.declared.slug
    }

    /// The manifest, unless it is derived.
    pub fn manifest(&self) -> Option<&Manifest> {
        self.declared.manifest.as_deref()
    }

    /// Its options, unless it takes the endpoint's.
    pub fn own_options(&self) -> Option<&Options> {
        self.declared.options.as_ref()
    }

    /// The roles that can be bound.
    pub fn roles(&self) -> Vec<String> {
        self.declared.roles()
    }

    /// Adds a provider: a [`Registry`](crate::Registry), or anything that implements [`Provider`].
    pub fn provider(mut self, provider: impl IntoProvider) -> Self {
        self.add_provider(provider.into_provider());
        self
    }

    /// Gives `role` to a group or user, in every tenant. The role `*` stands for every role.
    pub fn bind(mut self, role: impl Into<String>, who: Principal) -> Self {
        self.bindings.push(Binding::new(role, who));
        self
    }

    /// In a derived manifest, gives `role` the tools that match, whatever they say of themselves.
    pub fn assign(mut self, role: impl Into<String>, tools: Pattern) -> Self {
        self.declared.roles_by_name.push((role.into(), tools));
        self
    }

    /// Accepts this version of its tools. With several, it may have any one of them; with any other it fails.
    ///
    /// The store's pin then does not count, nor does what the store has seen, so every store gives the same roles.
    pub fn pin(mut self, pin: impl Into<Arc<Pin>>) -> Self {
        self.pins.push(pin.into());
        self
    }

    /// Says what the app is for, in place of what its manifest says.
    pub fn describe(mut self, description: impl Into<String>) -> Self {
        self.declared.description = Some(description.into());
        self
    }

    /// Sets the role that its prompts, resources and instructions are for. The default is `reader`.
    pub fn content_role(mut self, role: impl Into<String>) -> Self {
        self.declared.content_role = role.into();
        self
    }

    /// Adds tags to each of its actions.
    pub fn tags(mut self, tags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.declared.tags.extend(tags.into_iter().map(Into::into));
        self
    }

    /// Serves only these of the tool definitions that its providers offer.
    pub fn select(mut self, selection: ToolSelection) -> Self {
        self.declared.selection = selection;
        self
    }

    /// Sets how its tools are shown, in place of the endpoint's options.
    pub fn options(mut self, options: Options) -> Self {
        self.declared.options = Some(options);
        self
    }

    /// With `false`, arguments go to its providers without being validated or repaired, and no tool is left out
    /// for its schema. The actions of a [`Registry`](crate::Registry) are always validated.
    pub fn validate(mut self, validate: bool) -> Self {
        self.declared.validate = validate;
        self
    }

    /// With `false`, the app is only available: it serves nothing until an administrator installs it.
    pub fn installed(mut self, installed: bool) -> Self {
        self.installed = installed;
        self
    }

    /// Leaves the app off until a cluster admin enables it. Unlike one that is only not
    /// [installed](Self::installed), no tenant's admin can switch it on.
    pub fn disabled(self) -> Self {
        Self { installed: false, is_open_to_tenants: false, ..self }
    }

    /// Serves these tenants alone. They share whatever its providers do not keep apart.
    ///
    /// An app that names none serves every tenant if its providers [say that they can](Provider::serves_every_tenant),
    /// and otherwise `default` alone.
    pub fn tenants(mut self, tenants: impl IntoIterator<Item = Tenant>) -> Self {
        self.tenants = Some(Tenants::Only(tenants.into_iter().collect()));
        self
    }

    /// Serves every tenant. They share whatever its providers do not keep apart.
    pub fn every_tenant(mut self) -> Self {
        self.tenants = Some(Tenants::All);
        self
    }

    /// The tenants that it serves, or `None` for all.
    pub fn served_tenants(&self) -> Option<BTreeSet<Tenant>> {
        match &self.tenants {
            Some(Tenants::Only(tenants)) => Some(tenants.clone()),
            None if !self.providers.iter().all(|provider| provider.serves_every_tenant()) => {
                Some(BTreeSet::from([Tenant::default()]))
            }
            _ => None,
        }
    }

    /// Agrees to all that the manifest asks for outside the app's own trees.
    pub fn consent(mut self) -> Self {
        self.consented = true;
        self
    }

    /// Limits the calls of all its callers together.
    pub fn quota(mut self, quota: Quota) -> Self {
        self.quota = quota;
        self
    }

    /// Limits each caller's calls to it.
    pub fn caller_quota(mut self, quota: Quota) -> Self {
        self.caller_quota = quota;
        self
    }

    /// Cuts its results to this many tokens, in place of [the endpoint's limit](crate::ResultSettings::limit).
    /// With 0 they are never cut.
    #[cfg(feature = "results")]
    pub fn result_limit(mut self, tokens: usize) -> Self {
        self.result_limit = Some(tokens);
        self
    }

    /// This app with the providers of its `earlier` version. They may reach other data, so they serve only the
    /// tenants and bindings that both versions have.
    pub(crate) fn served_by(&self, earlier: &Self) -> Self {
        let within = |ours: &Self, theirs: &Self| {
            let gives = |other: &Binding, it: &Binding| {
                other.who == it.who && (other.role == it.role || other.role == Binding::EVERY_ROLE)
            };
            let mut bindings = ours.bindings.clone();
            bindings.retain(|it| theirs.bindings.iter().any(|other| gives(other, it)));
            bindings
        };
        let mut bindings = [within(self, earlier), within(earlier, self)].concat();
        bindings.sort_unstable();
        bindings.dedup();
        let tenants = match (self.served_tenants(), earlier.served_tenants()) {
            (Some(ours), Some(theirs)) => Tenants::Only(&ours & &theirs),
            (ours, theirs) => ours.or(theirs).map_or(Tenants::All, Tenants::Only),
        };
        Self { providers: earlier.providers.clone(), bindings, tenants: Some(tenants), ..self.clone() }
    }

    /// Adding the same provider again changes nothing.
    pub(crate) fn add_provider(&mut self, provider: Arc<dyn Provider>) {
        if !self.providers.iter().any(|known| Arc::ptr_eq(known, &provider)) {
            self.providers.push(provider);
        }
    }
}

impl Declaration {
    /// Whether a binding may name `role`.
    #[cfg(feature = "store")]
    pub fn has_role(&self, role: &str) -> bool {
        role == Binding::EVERY_ROLE || self.roles().iter().any(|known| known == role)
    }

    pub fn roles(&self) -> Vec<String> {
        let roles = match &self.manifest {
            Some(manifest) => manifest.roles.clone(),
            None => Manifest::derived(self.slug.clone(), [], &self.roles_by_name, None).roles,
        };
        roles.into_iter().map(|role| role.name).collect()
    }
}

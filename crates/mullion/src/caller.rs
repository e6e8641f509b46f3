//! Who is asking.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
#[cfg(feature = "store")]
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use mullion_access::{Principal, Tenant};

use crate::address::Address;

const DELEGATED_SUFFIX: &str = "\ndelegated key";
/// A person can choose their name, and it is stored with each of their calls.
const MAX_NAME_BYTES: usize = 200;

/// An authenticated caller. Cheap to clone.
#[derive(Clone)]
// The address is beside the identity, so that giving it to each request copies nothing.
pub struct Caller(Arc<Identity>, Address);

#[derive(Clone)]
struct Identity {
    user: Principal,
    tenant: Tenant,
    groups: Vec<Principal>,
    /// Those who made its key. Their denies count for it too.
    key_makers: Vec<Principal>,
    /// The tenant and the user, joined by a character that neither can hold, and a suffix if `is_delegated`.
    joined: String,
    is_delegated: bool,
    credential: Credential,
    expires: Option<SystemTime>,
    claims: Option<serde_json::Map<String, serde_json::Value>>,
    name: Option<Arc<str>>,
    grant: Option<Arc<str>>,
    /// What its token lacks, though it was accepted.
    warning: Option<Arc<str>>,
    /// The bearer token that the verifier accepted.
    token: Option<Arc<str>>,
    /// What the audit log says that it came by, in place of its kind of credential.
    #[cfg_attr(not(feature = "store"), allow(dead_code))]
    channel: Option<Arc<str>>,
    #[cfg(feature = "store")]
    stored_key: Option<Arc<StoredKey>>,
}

/// A key of the store, which all the callers that sign in with it share.
#[cfg(feature = "store")]
#[derive(Debug)]
pub(crate) struct StoredKey {
    pub id: Arc<str>,
    /// Set while a recent use is known to the store, or on its way there.
    pub is_use_noted: AtomicBool,
}

#[cfg(feature = "store")]
impl StoredKey {
    /// Whether this use is the one to note. Any other costs one read.
    pub fn begins_use(&self) -> bool {
        !self.is_use_noted.load(Ordering::Relaxed) && !self.is_use_noted.swap(true, Ordering::Relaxed)
    }
}

/// What a caller signed in with.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Credential {
    /// The host says so: by this channel, and on the word of this account of the system.
    Host { via: Arc<str>, os_user: Option<Arc<str>> },
    /// A token that the verifier accepted.
    Token,
    /// A key, by its SHA-256.
    Key([u8; 32]),
}

impl Caller {
    /// The user `user` in the tenant `default`, on the host's word.
    pub fn new(user: Principal) -> Self {
        Self::authenticated(user, Tenant::default(), Credential::Host { via: "host".into(), os_user: None })
    }

    /// The same user, acting in `tenant`.
    #[must_use]
    pub fn in_tenant(self, tenant: Tenant) -> Self {
        let identity = Arc::unwrap_or_clone(self.0);
        Self(
            Arc::new(Identity {
                joined: join(&tenant, &identity.user, identity.is_delegated),
                tenant,
                ..identity
            }),
            self.1,
        )
    }

    /// Puts the caller in groups that the host vouches for, besides those that the endpoint knows.
    #[must_use]
    pub fn in_groups(mut self, groups: impl IntoIterator<Item = Principal>) -> Self {
        Arc::make_mut(&mut self.0).groups.extend(groups.into_iter().filter(Principal::is_group));
        self
    }

    /// Gives the caller its token's claims, which guards can take arguments from.
    #[must_use]
    pub fn with_claims(mut self, claims: serde_json::Map<String, serde_json::Value>) -> Self {
        Arc::make_mut(&mut self.0).claims = Some(claims);
        self
    }

    /// Gives the person's display name, for pages and the audit log. Nothing is decided by it.
    #[must_use]
    pub fn with_name(mut self, name: &str) -> Self {
        Arc::make_mut(&mut self.0).name = name.get(..name.floor_char_boundary(MAX_NAME_BYTES)).map(Arc::from);
        self
    }

    /// Names the OAuth grant that the caller's token belongs to.
    #[must_use]
    pub fn with_grant(mut self, id: &str) -> Self {
        Arc::make_mut(&mut self.0).grant = Some(id.into());
        self
    }

    /// Tells the audit log where the caller's request came from.
    #[must_use]
    pub fn with_address(self, address: Address) -> Self {
        Self(self.0, address)
    }

    /// Tells the audit log by which channel the caller came, such as `stdio`, and which OS user ran the command.
    #[must_use]
    pub fn via(mut self, channel: &str, os_user: Option<&str>) -> Self {
        Arc::make_mut(&mut self.0).credential =
            Credential::Host { via: channel.into(), os_user: os_user.map(Arc::from) };
        self
    }

    /// Tells the audit log by which channel the caller came. Unlike with [`via`](Self::via), its credential still counts.
    #[must_use]
    pub fn with_channel(mut self, channel: &str) -> Self {
        Arc::make_mut(&mut self.0).channel = Some(channel.into());
        self
    }

    /// Makes the caller stop counting at `expires`: its streams end, and its running calls lose their data.
    #[must_use]
    pub fn until(mut self, expires: SystemTime) -> Self {
        Arc::make_mut(&mut self.0).expires = Some(expires);
        self
    }

    /// The user's id.
    pub fn user(&self) -> &str {
        self.0.user.as_str()
    }

    /// The person's display name, if it is known.
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// The id of the OAuth grant that it signed in under.
    pub fn grant(&self) -> Option<&str> {
        self.0.grant.as_deref()
    }

    /// Where its request came from, as far as that is known.
    pub fn address(&self) -> Address {
        self.1
    }

    /// The tenant that the caller acts in.
    pub fn tenant(&self) -> &str {
        self.0.tenant.as_str()
    }

    /// Whether it signed in with a key that someone else made for the user. It has the user's roles, but is not known
    /// to be that person, so it must get nothing that is the person's own, such as their accounts at upstreams.
    pub fn is_delegated(&self) -> bool {
        self.0.is_delegated
    }

    #[cfg(feature = "store")]
    pub(crate) fn delegated(self) -> Self {
        let identity = Arc::unwrap_or_clone(self.0);
        let joined = join(&identity.tenant, &identity.user, true);
        Self(Arc::new(Identity { joined, is_delegated: true, ..identity }), self.1)
    }

    pub(crate) fn by_token(mut self) -> Self {
        Arc::make_mut(&mut self.0).credential = Credential::Token;
        self
    }

    pub(crate) fn authenticated(user: Principal, tenant: Tenant, credential: Credential) -> Self {
        Self(
            Arc::new(Identity {
                joined: join(&tenant, &user, false),
                is_delegated: false,
                user,
                tenant,
                groups: Vec::new(),
                key_makers: Vec::new(),
                credential,
                expires: None,
                claims: None,
                name: None,
                grant: None,
                warning: None,
                #[cfg(feature = "store")]
                stored_key: None,
                token: None,
                channel: None,
            }),
            Address::default(),
        )
    }

    /// The user, as rules and bindings name it.
    pub fn principal(&self) -> &Principal {
        &self.0.user
    }

    /// The tenant, as rules and bindings name it.
    pub fn tenant_id(&self) -> &Tenant {
        &self.0.tenant
    }

    /// The groups that came with the caller, such as those of its token.
    pub fn groups(&self) -> &[Principal] {
        &self.0.groups
    }

    #[cfg(feature = "store")]
    pub(crate) fn with_stored_key(mut self, key: &mullion_store::Key) -> Self {
        let identity = Arc::make_mut(&mut self.0);
        identity.key_makers.clone_from(&key.makers);
        identity.stored_key =
            Some(Arc::new(StoredKey { id: key.id.as_str().into(), is_use_noted: false.into() }));
        self
    }

    /// The caller who made `request`, as far as decisions go.
    #[cfg(feature = "store")]
    pub(crate) fn of_request(request: &mullion_store::ApprovalRequest) -> Self {
        let mut caller = Self::new(request.caller.clone()).in_tenant(request.tenant.clone());
        Arc::make_mut(&mut caller.0).key_makers.clone_from(&request.key_makers);
        caller.in_groups(request.caller_groups.iter().cloned())
    }

    #[cfg(feature = "store")]
    pub(crate) fn stored_key(&self) -> Option<&Arc<StoredKey>> {
        self.0.stored_key.as_ref()
    }

    pub(crate) fn with_token(mut self, token: &str) -> Self {
        Arc::make_mut(&mut self.0).token = Some(token.into());
        self
    }

    pub(crate) fn with_warning(mut self, warning: &str) -> Self {
        Arc::make_mut(&mut self.0).warning = Some(warning.into());
        self
    }

    #[cfg(feature = "http")]
    pub(crate) fn warning(&self) -> Option<&str> {
        self.0.warning.as_deref()
    }

    pub(crate) fn token(&self) -> Option<&str> {
        self.0.token.as_deref()
    }

    pub(crate) fn key_makers(&self) -> &[Principal] {
        &self.0.key_makers
    }

    #[cfg(feature = "guards")]
    pub(crate) fn guard_identity(&self) -> mullion_guard::Identity<'_> {
        mullion_guard::Identity::new(self.user(), self.tenant()).with_claims(self.0.claims.as_ref())
    }

    pub(crate) fn identity(&self) -> &str {
        self.0.joined.strip_suffix(DELEGATED_SUFFIX).filter(|_| self.0.is_delegated).unwrap_or(&self.0.joined)
    }

    /// What sessions and request state are bound to. A delegated key cannot take over the user's own.
    pub(crate) fn session_identity(&self) -> &str {
        &self.0.joined
    }

    pub(crate) fn expires(&self) -> Option<SystemTime> {
        self.0.expires
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.0.expires.is_some_and(|expires| expires <= SystemTime::now())
    }

    pub(crate) fn credential(&self) -> &Credential {
        &self.0.credential
    }

    /// The caller, as the audit log names it.
    #[cfg(feature = "store")]
    #[doc(hidden)]
    pub fn actor(&self) -> mullion_store::Actor {
        static DECLARED_KEY: std::sync::LazyLock<Arc<str>> = std::sync::LazyLock::new(|| "config".into());
        let (via, os_user, key_id) = match self.credential() {
            Credential::Key(_) => {
                ("key", None, Some(self.stored_key().map_or(&*DECLARED_KEY, |key| &key.id)))
            }
            Credential::Token => ("token", None, None),
            Credential::Host { via, os_user } => (&**via, os_user.as_deref(), None),
        };
        let mut actor = mullion_store::Actor::new(self.user(), self.0.channel.as_deref().unwrap_or(via));
        (actor.name, actor.os_user) = (self.0.name.clone(), os_user.map(str::to_owned));
        (actor.key_id, actor.grant_id) = (key_id.cloned(), self.0.grant.clone());
        (actor.address, actor.forwarded_for) = (self.1.peer, self.1.forwarded_for);
        actor
    }
}

/// It shows nothing of the credential: no token, claim or digest of a key.
impl fmt::Debug for Caller {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Caller")
            .field("user", &self.user())
            .field("tenant", &self.tenant())
            .field("groups", &self.groups())
            .finish_non_exhaustive()
    }
}

/// The user `local`: the only caller that a registry served alone has.
impl Default for Caller {
    fn default() -> Self {
        Self::new(Principal::local())
    }
}

/// Callers are equal if they have the same rights, whatever credential they showed.
impl PartialEq for Caller {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
            && self.groups() == other.groups()
            && self.key_makers() == other.key_makers()
    }
}

impl Eq for Caller {}

impl Hash for Caller {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

fn join(tenant: &Tenant, user: &Principal, is_delegated: bool) -> String {
    format!("{tenant}\n{user}{}", if is_delegated { DELEGATED_SUFFIX } else { "" })
}

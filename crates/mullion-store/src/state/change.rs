//! The changes that can be committed, and how the audit log words them.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use mullion_access::{Binding, Consent, Manifest, Membership, Principal, Reach, Rule, Slug};
use mullion_guard::Guard;

use crate::{ConfigVersion, Grant, Key, PinnedTool, Revision, RuleId, Signal};

/// One change to the [`State`](crate::State). It is displayed as the audit log words it.
///
/// Adding what is there already changes nothing. Removing what is not there is
/// [`Error::NotFound`](crate::Error::NotFound).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Change {
    /// Records an enabled install, in place of any other of that app and reach.
    Install {
        /// The app's manifest.
        manifest: Arc<Manifest>,
        /// For whom.
        reach: Reach,
        /// What the installer agreed to.
        consented: Vec<Consent>,
    },
    /// Replaces an existing install's manifest and consent. A disabled install stays disabled.
    Upgrade {
        /// The new manifest.
        manifest: Arc<Manifest>,
        /// Which install.
        reach: Reach,
        /// All that the installer has now agreed to.
        consented: Vec<Consent>,
    },
    /// Enables an app, unless it was uninstalled. It need not have a stored install.
    Enable {
        /// The app.
        app: Slug,
        /// For whom.
        reach: Reach,
    },
    /// Disables an app, unless it was uninstalled. It need not have a stored install.
    Disable {
        /// The app.
        app: Slug,
        /// For whom.
        reach: Reach,
    },
    /// Marks an app uninstalled, and drops its installs, consent and bindings within `reach`. Data and pins stay.
    Uninstall {
        /// The app.
        app: Slug,
        /// For whom.
        reach: Reach,
    },
    /// Deletes an app's own trees, workflow states and secrets within `reach`. Adopted trees stay.
    Purge {
        /// The app.
        app: Slug,
        /// Whose data.
        reach: Reach,
    },
    /// Adds a binding.
    Bind {
        /// The app.
        app: Slug,
        /// The binding.
        binding: Binding,
    },
    /// Removes a binding.
    Unbind {
        /// The app.
        app: Slug,
        /// The binding.
        binding: Binding,
    },
    /// Pins an app's tools, in place of any earlier pin.
    Pin {
        /// The app.
        app: Slug,
        /// Its tools.
        tools: Vec<PinnedTool>,
    },
    /// Removes an app's pin.
    Unpin(Slug),
    /// Records which tools were read-only when an app's list was first seen. Later sightings change nothing.
    FirstSeen {
        /// The app.
        app: Slug,
        /// The local names.
        read_only: BTreeSet<String>,
    },
    /// Sends an app a signal on every replica.
    Signal(Slug, Signal),
    /// Adds a membership.
    AddMember(Membership),
    /// Removes a membership.
    RemoveMember(Membership),
    /// Adds a rule under a new id.
    AddRule(Rule),
    /// Removes a rule.
    RemoveRule(RuleId),
    /// Adds a guard under a new id.
    AddGuard(Guard),
    /// Removes a guard.
    RemoveGuard(RuleId),
    /// Stores a key from [`Key::mint`].
    AddKey(Key),
    /// Removes the key with this id.
    RevokeKey(String),
    /// Stores a person's grant to a client.
    AddGrant(Box<Grant>),
    /// Ends a grant or a session. If it has ended already, nothing changes.
    EndGrant {
        /// Its id.
        id: String,
        /// Why, for the audit log.
        cause: String,
    },
    /// Removes a user's keys, grants, sessions, memberships, bindings, rules, secrets and workflow states within `reach`.
    RemoveUser {
        /// The user.
        user: Principal,
        /// Where.
        reach: Reach,
        /// Spares the denies that name it: for a person who can sign in again elsewhere.
        keep_denies: bool,
    },
    /// Removes a user everywhere, if it still has a [`Declaration`](crate::Declaration).
    RemoveUndeclaredUser(Principal),
    /// Records that a configuration declares a user, unless one is known to. It is not audited.
    DeclareUser {
        /// The user.
        user: Principal,
        /// The configuration.
        config: ConfigVersion,
    },
    /// Sets [`Declaration::missing_since`](crate::Declaration::missing_since). It is not audited.
    SetUserMissing {
        /// The user.
        user: Principal,
        /// Since when, or `None` if it is not missing.
        since: Option<Timestamp>,
    },
}

/// What a commit did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Committed {
    /// The first revision that holds the changes. It did not move if nothing changed.
    pub revision: Revision,
    /// One for each change, in order.
    pub outcomes: Vec<Outcome>,
}

/// What one change did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It took effect.
    Applied,
    /// It was so already.
    Unchanged,
    /// It added the rule or guard with this id.
    RuleAdded(RuleId),
}

impl Change {
    /// The change's name in the audit log.
    pub(crate) fn action(&self) -> &'static str {
        match self {
            Self::Install { .. } => "app.install",
            Self::Upgrade { .. } => "app.upgrade",
            Self::Enable { .. } => "app.enable",
            Self::Disable { .. } => "app.disable",
            Self::Uninstall { .. } => "app.uninstall",
            Self::Purge { .. } => "app.purge",
            Self::Bind { .. } => "binding.add",
            Self::Unbind { .. } => "binding.remove",
            Self::Pin { .. } => "app.pin",
            Self::Unpin(_) => "app.unpin",
            Self::FirstSeen { .. } => "app.first_seen",
            Self::Signal(_, Signal::Restart) => "app.restart",
            Self::Signal(_, Signal::Relist) => "app.relist",
            Self::AddMember(_) => "member.add",
            Self::RemoveMember(_) => "member.remove",
            Self::AddRule(_) => "rule.add",
            Self::RemoveRule(_) => "rule.remove",
            Self::AddGuard(_) => "guard.add",
            Self::RemoveGuard(_) => "guard.remove",
            Self::AddKey(_) => "key.add",
            Self::RevokeKey(_) => "key.revoke",
            Self::AddGrant(_) => "grant.add",
            Self::EndGrant { .. } => "grant.end",
            Self::RemoveUser { .. } | Self::RemoveUndeclaredUser(_) => "user.remove",
            Self::DeclareUser { .. } | Self::SetUserMissing { .. } => "user.declare",
        }
    }

    /// Whether it is somebody's doing, as opposed to the store's note of what a configuration says.
    pub(crate) fn is_audited(&self) -> bool {
        !matches!(self, Self::DeclareUser { .. } | Self::SetUserMissing { .. })
    }

    /// The user or group to whom it gives something, or from whom it takes something by a deny.
    pub fn grantee(&self) -> Option<&Principal> {
        match self {
            Self::Bind { binding, .. } => Some(&binding.who),
            Self::AddMember(membership) => Some(&membership.member),
            Self::AddRule(rule) => Some(&rule.who),
            Self::AddGuard(guard) => guard.who.as_ref(),
            Self::AddKey(key) => Some(&key.user),
            _ => None,
        }
    }

    /// The app that it changes, if it changes one.
    pub(crate) fn app(&self) -> Option<&Slug> {
        match self {
            Self::Install { manifest, .. } | Self::Upgrade { manifest, .. } => Some(&manifest.slug),
            Self::AddGuard(guard) => Some(&guard.app),
            Self::Enable { app, .. }
            | Self::Disable { app, .. }
            | Self::Uninstall { app, .. }
            | Self::Purge { app, .. }
            | Self::Bind { app, .. }
            | Self::Unbind { app, .. }
            | Self::Pin { app, .. }
            | Self::Unpin(app)
            | Self::Signal(app, _)
            | Self::FirstSeen { app, .. } => Some(app),
            _ => None,
        }
    }

    /// What was done, as the audit log says it.
    pub(crate) fn reason(&self) -> String {
        let place = |reach: &Reach| {
            reach.tenant().map_or("for all tenants".to_owned(), |it| format!("in tenant {it}"))
        };
        match self {
            Self::Enable { app, reach } => format!("{app} is enabled {}", place(reach)),
            Self::Disable { app, reach } => format!("{app} is disabled {}", place(reach)),
            Self::Uninstall { app, reach } => format!("{app} is uninstalled {}", place(reach)),
            Self::Signal(app, Signal::Restart) => format!("{app} is restarted"),
            Self::Signal(app, Signal::Relist) => format!("{app} is asked for its lists again"),
            _ => self.object(),
        }
    }

    /// What the change is about, worded to follow "the store holds no".
    pub(crate) fn object(&self) -> String {
        match self {
            Self::Install { manifest, reach, consented } | Self::Upgrade { manifest, reach, consented } => {
                let consent: String =
                    consented.iter().map(|each| format!(", with consent to {each}")).collect();
                format!("install of {} ({reach}){consent}", manifest.slug)
            }
            Self::Enable { app, reach } | Self::Disable { app, reach } | Self::Uninstall { app, reach } => {
                format!("install of {app} ({reach})")
            }
            Self::Purge { app, reach } => format!("data of {app} ({reach})"),
            Self::Bind { app, binding } | Self::Unbind { app, binding } => {
                format!("binding of role {} of {app} to {} ({})", binding.role, binding.who, binding.reach)
            }
            Self::Pin { app, .. } | Self::Unpin(app) => format!("pin of {app}"),
            Self::FirstSeen { app, .. } => format!("list of {app}"),
            Self::Signal(app, _) => format!("app {app}"),
            Self::AddMember(it) | Self::RemoveMember(it) => {
                format!("membership of {} in {} ({})", it.member, it.group, it.reach)
            }
            Self::AddRule(rule) => rule.to_string(),
            Self::RemoveRule(id) => format!("rule {id}"),
            Self::AddGuard(guard) => guard.to_string(),
            Self::RemoveGuard(id) => format!("guard {id}"),
            Self::AddKey(key) => describe_key(key),
            Self::RevokeKey(_) => "key with that id".into(),
            Self::AddGrant(grant) => grant.describe(),
            Self::EndGrant { id, .. } => format!("grant {id}"),
            Self::RemoveUser { user, reach, .. } => format!("user {user} ({reach})"),
            Self::RemoveUndeclaredUser(user) => format!("user {user}, who has left the configuration"),
            Self::DeclareUser { user, .. } | Self::SetUserMissing { user, .. } => format!("user {user}"),
        }
    }
}

pub(crate) fn describe_key(key: &Key) -> String {
    let others: String = key.other_tenants.iter().map(|tenant| format!(", tenant:{tenant}")).collect();
    format!("key {} of {} (tenant:{}{others})", key.id, key.user, key.tenant)
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.action(), self.reason())
    }
}

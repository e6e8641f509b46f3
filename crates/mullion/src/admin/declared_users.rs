//! Removes the users that are taken out of the configuration.
//!
//! The store notes which users a configuration declares. Where one is missing, its stored keys are refused at once,
//! which needs no write and is undone by declaring it again. Deleting takes evidence that the configuration was
//! edited, and is not merely another or an older one.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use mullion_access::{Authority, Principal, Reach};
use mullion_store::{Actor, Change, ConfigVersion, Declaration, UserState};

use super::made_keys::keys_freed_by_removal;
use super::{Admin, AdminError, Result};
use crate::Endpoint;

/// How long a user may be missing from one host's copy of a configuration, with no server declaring it, before it is
/// deleted. It outlasts a rolling deployment, and a rollback of one.
const GRACE: SignedDuration = SignedDuration::from_hours(24);
/// Other commits wait for each.
const NOTES_PER_COMMIT: usize = 500;

impl Endpoint {
    /// Notes the users that the settings declare, and deletes what is stored for those that were taken out of them.
    /// It gives the ids of those. It does nothing unless the settings have a [version](crate::Settings::version).
    ///
    /// A server calls it when it starts, after each [`reconfigure`](Self::reconfigure), and about once an hour.
    pub async fn follow_declared_users(&self) -> Result<Vec<Principal>> {
        let Some(store) = &self.runtime.store else { return Ok(Vec::new()) };
        self.runtime.catch_up().await?;
        let (mut notes, mut to_remove) = (Vec::new(), Vec::new());
        let mut to_revoke = BTreeSet::new();
        {
            let writer = self.runtime.writer.lock().await;
            let Some(config) = &writer.settings.version else { return Ok(Vec::new()) };
            let (stored, snapshot) = (&writer.stored.state.users, self.runtime.snapshot.load());
            let declared = writer.settings.users.iter();
            notes.extend(declared.filter_map(|user| note_declared(&user.id, stored.get(&user.id), config)));
            for user in &snapshot.users.undeclared {
                let Some(declaration) = stored.get(user).and_then(|it| it.declaration.as_ref()) else {
                    continue;
                };
                if writer.dropped_users.contains(user) || was_taken_out(declaration, config) {
                    let freed = keys_freed_by_removal(&writer, &snapshot, user, &Reach::Cluster, false);
                    to_revoke.extend(freed.iter().map(|key| key.id.clone()));
                    to_remove.push(user.clone());
                } else if declaration.missing_since.is_none() && declaration.config.path == config.path {
                    notes.push(Change::SetUserMissing { user: user.clone(), since: Some(Timestamp::now()) });
                }
            }
        }
        let actor = Actor::new("mullion", "config");
        for id in to_revoke {
            match store.commit(&actor, [Change::RevokeKey(id)]).await {
                // Another replica may have been first.
                Ok(_) | Err(mullion_store::Error::NotFound(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        for user in &to_remove {
            self.purge_user(&Reach::Cluster, user).await?;
            store.commit(&actor, [Change::RemoveUndeclaredUser(user.clone())]).await?;
        }
        for notes in notes.chunks(NOTES_PER_COMMIT) {
            store.commit(&actor, notes).await?;
        }
        self.runtime.writer.lock().await.dropped_users.clear();
        self.runtime.catch_up().await?;
        Ok(to_remove)
    }
}

/// What the store should note of a user whom `config` declares.
fn note_declared(user: &Principal, stored: Option<&UserState>, config: &ConfigVersion) -> Option<Change> {
    if let Some(declaration) = stored.and_then(|stored| stored.declaration.as_ref()) {
        return declaration.missing_since.map(|_| Change::SetUserMissing { user: user.clone(), since: None });
    }
    // A configuration from before the removal means the person who was removed, not the next of that name.
    let is_outdated = stored.is_some_and(|stored| {
        !stored.tenants.is_empty()
            && stored.removals.get(&Reach::Cluster).is_some_and(|removed| *removed > config.modified)
    });
    (!is_outdated).then(|| Change::DeclareUser { user: user.clone(), config: config.clone() })
}

/// Whether a user who is missing from `config` is missing because of an edit.
fn was_taken_out(declaration: &Declaration, config: &ConfigVersion) -> bool {
    let is_past_grace = |since: Timestamp| Timestamp::now().duration_since(since) > GRACE;
    config.succeeds(&declaration.config)
        || config.path == declaration.config.path && declaration.missing_since.is_some_and(is_past_grace)
}

impl Admin {
    /// What has to be committed before `changes`, for the users that they name: that one is declared, or that an
    /// earlier person of the same id is gone. So it all works with no server running.
    pub(super) async fn preceding(&self, changes: &[Change]) -> Result<Vec<Change>> {
        let writer = self.endpoint.runtime.writer.lock().await;
        let (config, snapshot) =
            (writer.settings.version.as_ref(), self.endpoint.runtime.snapshot.load_full());
        let (mut preceding, mut to_revoke) = (Vec::new(), BTreeSet::new());
        for user in changes.iter().filter_map(Change::grantee) {
            let stored = writer.stored.state.users.get(user);
            if let Some(config) = config.filter(|_| snapshot.users.is_declared(user)) {
                preceding.extend(note_declared(user, stored, config));
            } else if let Some(declaration) = stored.and_then(|stored| stored.declaration.as_ref())
                && snapshot.users.undeclared.contains(user)
            {
                if self.authority == Authority::Tenant {
                    return Err(AdminError::unavailable_id(user));
                }
                if !config.is_some_and(|config| config.succeeds(&declaration.config)) {
                    let ConfigVersion { host, path, .. } = &declaration.config;
                    return Err(AdminError::Invalid(format!(
                        "{user} was declared in {path} on {host}, and is not in this configuration: \
                         use that one, or remove the user first to give the id to someone else"
                    )));
                }
                self.endpoint.purge_user(&Reach::Cluster, user).await?;
                let freed = keys_freed_by_removal(&writer, &snapshot, user, &Reach::Cluster, false);
                to_revoke.extend(freed.iter().map(|key| key.id.clone()));
                preceding.push(Change::RemoveUndeclaredUser(user.clone()));
            }
        }
        // First, since a key may be that of another user who is removed here.
        Ok(to_revoke.into_iter().map(Change::RevokeKey).chain(preceding).collect())
    }
}

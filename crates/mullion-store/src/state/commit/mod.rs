//! Applies changes, with their audit records, in one transaction.

mod apps;
mod grants;
mod transaction;
mod users;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use mullion_access::{Authority, Tenant};

use self::transaction::Transaction;
use super::change::describe_key;
use super::record::{RecordName, StateRecord};
use crate::db::Arg;
use crate::{
    Actor, AuditKind, AuditRecord, Change, Committed, Error, Outcome, Result, Store, Verdict, audit,
};

impl Store {
    /// Makes all of `changes`, in order, or none. When this returns they are durable, and in the audit log.
    #[doc(hidden)]
    pub async fn commit(&self, actor: &Actor, changes: impl Into<Vec<Change>>) -> Result<Committed> {
        self.commit_as(actor, Authority::Cluster, changes.into()).await
    }

    /// As [`commit`](Self::commit). On a tenant's authority, nothing that the cluster's set is replaced or removed.
    #[doc(hidden)]
    pub async fn commit_as(
        &self,
        actor: &Actor,
        authority: Authority,
        changes: Vec<Change>,
    ) -> Result<Committed> {
        let mut transaction = Transaction::begin(self.db(), authority).await?;
        let (mut outcomes, mut records) = (Vec::new(), Vec::new());
        for change in changes {
            let mut record =
                AuditRecord::new(AuditKind::Change, actor.clone(), change.action(), Verdict::Allowed);
            (record.app, record.reason) = (change.app().cloned(), change.reason());
            let is_audited = change.is_audited();
            let outcome = transaction.apply(change, &mut record).await?;
            records.extend((is_audited && outcome != Outcome::Unchanged).then_some(record));
            outcomes.push(outcome);
        }
        if outcomes.iter().all(|outcome| *outcome == Outcome::Unchanged) {
            return Ok(Committed { revision: transaction.revision.saturating_sub(1), outcomes });
        }

        transaction.extend_feed().await?;
        let Transaction { mut session, revision, .. } = transaction;
        audit::insert(&mut session, &records).await?;
        if let Some(notify) = self.db().dialect.notify {
            session.run(notify, &[]).await?;
        }
        session.commit().await?;
        self.0.wake.send_replace(());
        Ok(Committed { revision, outcomes })
    }
}

/// What a change did, and the one tenant that it concerns, if there is one.
type Effect = (Outcome, Option<Tenant>);

fn applied(removed: &StateRecord) -> Effect {
    (Outcome::Applied, removed.tenant().cloned())
}

fn outcome(has_changed: bool) -> Outcome {
    if has_changed { Outcome::Applied } else { Outcome::Unchanged }
}

impl Transaction {
    /// `record` arrives saying what the change is about, and is completed with what only the store knows.
    fn apply<'s>(
        &'s mut self,
        change: Change,
        record: &'s mut AuditRecord,
    ) -> BoxFuture<'s, Result<Outcome>> {
        Box::pin(async move {
            let object = change.object();
            let missing = || Error::NotFound(object);
            let (outcome, tenant) = match change {
                Change::Install { manifest, reach, consented } => {
                    self.install(manifest, reach, consented).await?
                }
                Change::Upgrade { manifest, reach, consented } => {
                    self.upgrade(manifest, reach, consented).await?.ok_or_else(missing)?
                }
                Change::Enable { app, reach } => self.enable(app, reach).await?.ok_or_else(missing)?,
                Change::Disable { app, reach } => self.disable(app, reach).await?.ok_or_else(missing)?,
                Change::Uninstall { app, reach } => self.uninstall(app, reach).await?,
                Change::Purge { app, reach } => self.purge(&app, &reach).await?,
                Change::Bind { app, binding } => self.put(StateRecord::Binding(app, binding)).await?,
                Change::Unbind { app, binding } => {
                    applied(&self.remove(RecordName::Binding(&app, &binding)).await?.ok_or_else(missing)?)
                }
                Change::Pin { app, tools } => self.put(StateRecord::Pin(app, tools.into())).await?,
                Change::Unpin(app) => {
                    applied(&self.remove(RecordName::Pin(&app)).await?.ok_or_else(missing)?)
                }
                Change::FirstSeen { app, read_only } => {
                    self.put_new(StateRecord::FirstSeen(app, read_only)).await?
                }
                Change::Signal(app, signal) => {
                    self.put(StateRecord::Signal(app, signal, self.revision)).await?
                }
                Change::AddMember(membership) if !membership.group.is_group() => {
                    return Err(Error::Invalid(format!(
                        "{} is a user, and can have no members",
                        membership.group
                    )));
                }
                Change::AddMember(membership) => self.put(StateRecord::Membership(membership)).await?,
                Change::RemoveMember(membership) => {
                    applied(&self.remove(RecordName::Membership(&membership)).await?.ok_or_else(missing)?)
                }
                Change::AddRule(rule) => {
                    let id = self.next_id().await?;
                    let rule = rule.origin(format!("rule {id}"));
                    record.reason = rule.to_string();
                    (Outcome::RuleAdded(id), self.put(StateRecord::Rule(id, Arc::new(rule))).await?.1)
                }
                Change::RemoveRule(id) => {
                    let removed = self.remove(RecordName::Rule(id)).await?.ok_or_else(missing)?;
                    if let StateRecord::Rule(_, rule) = &removed {
                        record.reason = rule.to_string();
                    }
                    applied(&removed)
                }
                Change::AddGuard(guard) => {
                    let id = self.next_id().await?;
                    let guard = guard.origin(format!("guard {id}"));
                    record.reason = guard.to_string();
                    (Outcome::RuleAdded(id), self.put(StateRecord::Guard(id, Arc::new(guard))).await?.1)
                }
                Change::RemoveGuard(id) => {
                    let removed = self.remove(RecordName::Guard(id)).await?.ok_or_else(missing)?;
                    if let StateRecord::Guard(_, guard) = &removed {
                        (record.reason, record.app) = (guard.to_string(), Some(guard.app.clone()));
                    }
                    applied(&removed)
                }
                Change::AddKey(key) if !key.user.is_user() => {
                    return Err(Error::Invalid(format!("{} is a group, and can have no key", key.user)));
                }
                Change::AddKey(key) => {
                    self.remember_tenant(&key).await?;
                    self.put(StateRecord::Key(Arc::new(key))).await?
                }
                Change::RevokeKey(id) => {
                    let removed = self.remove(RecordName::Key(&id)).await?.ok_or_else(missing)?;
                    if let StateRecord::Key(key) = &removed {
                        record.reason = describe_key(key);
                        // Format 1 did not do this when the key was made.
                        self.remember_tenant(key).await?;
                    }
                    applied(&removed)
                }
                Change::AddGrant(grant) => {
                    self.add_grant(&grant).await?;
                    (Outcome::Applied, Some(grant.tenant))
                }
                Change::EndGrant { id, cause } => {
                    let delete = "DELETE FROM mullion_grants WHERE id = $1 RETURNING body, version";
                    let ended = self.end_grants(delete, &[Arg::Text(&id)]).await?.pop();
                    if let Some(grant) = &ended {
                        record.reason = format!("{}: {cause}", grant.describe());
                    }
                    (outcome(ended.is_some()), ended.map(|grant| grant.tenant))
                }
                Change::RemoveUser { user, reach, keep_denies } => {
                    self.remove_user(user, reach, keep_denies).await?
                }
                Change::RemoveUndeclaredUser(user) => self.remove_undeclared_user(user).await?,
                Change::DeclareUser { user, config } => self.declare_user(user, config).await?,
                Change::SetUserMissing { user, since } => self.set_user_missing(user, since).await?,
            };
            record.tenant = tenant;
            Ok(outcome)
        })
    }

    async fn next_id(&mut self) -> Result<crate::RuleId> {
        self.session
            .one("UPDATE mullion_meta SET last_rule = last_rule + 1 RETURNING last_rule", &[])
            .await?
            .int(0)
    }
}

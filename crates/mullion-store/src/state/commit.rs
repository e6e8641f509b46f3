//! Applies changes, with their audit records, in one transaction.

use std::sync::Arc;

use mullion_access::{Reach, Slug, Tenant};

use super::change::describe_key;
use super::record::{RecordName, StateRecord};
use crate::db::{Arg, Session};
use crate::key::random;
use crate::{
    Actor, AuditKind, AuditRecord, Change, Committed, Error, Install, InstallState, Outcome, Result,
    Revision, Store, Verdict, audit, schema,
};

/// How many revisions a follower may fall behind before it has to load everything again.
const FEED_LENGTH: Revision = 1000;

impl Store {
    /// Makes all of `changes`, in order, or none. When this returns they are durable, and in the audit log.
    #[doc(hidden)]
    pub async fn commit(&self, actor: &Actor, changes: impl Into<Vec<Change>>) -> Result<Committed> {
        let changes = changes.into();
        let mut session = self.db().begin_write().await?;
        let next = "UPDATE mullion_meta SET revision = revision + 1 RETURNING format, revision";
        let meta = session.one(next, &[]).await?;
        schema::refuse_newer(meta.int(0)?)?;
        let mut commit = Commit { session, revision: meta.int(1)? };

        let (mut outcomes, mut records) = (Vec::new(), Vec::new());
        for change in changes {
            let mut record =
                AuditRecord::new(AuditKind::Change, actor.clone(), change.action(), Verdict::Allowed);
            (record.app, record.reason) = (change.app().cloned(), change.object());
            let outcome = commit.apply(change, &mut record).await?;
            records.extend((outcome != Outcome::Unchanged).then_some(record));
            outcomes.push(outcome);
        }
        if records.is_empty() {
            return Ok(Committed { revision: commit.revision.saturating_sub(1), outcomes });
        }

        commit.extend_feed().await?;
        let Commit { mut session, revision } = commit;
        audit::insert(&mut session, &records).await?;
        if let Some(notify) = self.db().dialect.notify {
            session.run(notify, &[]).await?;
        }
        session.commit().await?;
        self.0.wake.send_replace(());
        Ok(Committed { revision, outcomes })
    }
}

struct Commit {
    session: Session<'static>,
    revision: Revision,
}

impl Commit {
    /// `record` arrives saying what the change is about, and is completed with what only the store knows.
    async fn apply(&mut self, change: Change, record: &mut AuditRecord) -> Result<Outcome> {
        let missing = || Error::NotFound(record.reason.clone());
        let (outcome, tenant) = match change {
            Change::Install { manifest, reach, consented } => {
                let app = manifest.slug.clone();
                let install = Install { state: InstallState::Enabled, manifest: Some(manifest), consented };
                self.put(StateRecord::Install(app, reach, install)).await?
            }
            Change::Upgrade { manifest, reach, consented } => {
                let app = manifest.slug.clone();
                let old =
                    self.install(&app, &reach).await?.filter(|old| old.state != InstallState::Uninstalled);
                let install = Install { manifest: Some(manifest), consented, ..old.ok_or_else(missing)? };
                self.put(StateRecord::Install(app, reach, install)).await?
            }
            Change::Enable { app, reach } => {
                self.switch(app, reach, InstallState::Enabled).await?.ok_or_else(missing)?
            }
            Change::Disable { app, reach } => {
                self.switch(app, reach, InstallState::Disabled).await?.ok_or_else(missing)?
            }
            Change::Uninstall { app, reach } => self.uninstall(app, reach).await?,
            Change::Purge { app, reach } => self.purge(&app, &reach).await?,
            Change::Bind { app, binding } => self.put(StateRecord::Binding(app, binding)).await?,
            Change::Unbind { app, binding } => {
                applied(&self.remove(RecordName::Binding(&app, &binding)).await?.ok_or_else(missing)?)
            }
            Change::Pin { app, tools } => self.put(StateRecord::Pin(app, tools.into())).await?,
            Change::Unpin(app) => applied(&self.remove(RecordName::Pin(&app)).await?.ok_or_else(missing)?),
            Change::FirstSeen { app, read_only } => match self.get(RecordName::FirstSeen(&app)).await? {
                Some(_) => (Outcome::Unchanged, None),
                None => self.put(StateRecord::FirstSeen(app, read_only)).await?,
            },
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
                let next = "UPDATE mullion_meta SET last_rule = last_rule + 1 RETURNING last_rule";
                let id = self.session.one(next, &[]).await?.int(0)?;
                let rule = rule.origin(format!("rule {id}"));
                record.reason = rule.to_string();
                (Outcome::RuleAdded(id), self.put(StateRecord::Rule(id, Arc::new(rule))).await?.1)
            }
            Change::RemoveRule(id) => {
                let stored = self.remove(RecordName::Rule(id)).await?.ok_or_else(missing)?;
                if let StateRecord::Rule(_, rule) = &stored {
                    record.reason = rule.to_string();
                }
                applied(&stored)
            }
            Change::AddKey(key) if key.user.is_group() => {
                return Err(Error::Invalid(format!("{} is a group, and can have no key", key.user)));
            }
            Change::AddKey(key) => self.put(StateRecord::Key(Arc::new(key))).await?,
            Change::RevokeKey(id) => {
                let stored = self.remove(RecordName::Key(&id)).await?.ok_or_else(missing)?;
                if let StateRecord::Key(key) = &stored {
                    record.reason = describe_key(key);
                }
                applied(&stored)
            }
        };
        record.tenant = tenant;
        Ok(outcome)
    }

    async fn install(&mut self, app: &Slug, reach: &Reach) -> Result<Option<Install>> {
        Ok(match self.get(RecordName::Install(app, reach)).await? {
            Some(StateRecord::Install(.., install)) => Some(install),
            _ => None,
        })
    }

    /// None if the app was uninstalled.
    async fn switch(&mut self, app: Slug, reach: Reach, state: InstallState) -> Result<Option<Effect>> {
        let install = match self.install(&app, &reach).await? {
            Some(old) if old.state == InstallState::Uninstalled => return Ok(None),
            Some(old) => Install { state, ..old },
            None => bare(state),
        };
        self.put(StateRecord::Install(app, reach, install)).await.map(Some)
    }

    async fn uninstall(&mut self, app: Slug, reach: Reach) -> Result<Effect> {
        let of_app = "SELECT body FROM mullion_entries WHERE app = $1 AND app <> '' AND removed = 0";
        let mut removed_any = false;
        for row in self.session.all(of_app, &[Arg::Text(app.as_str())]).await? {
            let stored = StateRecord::decode(row.text(0)?)?;
            let is_within = match &stored {
                StateRecord::Binding(_, binding) => reach.covers(&binding.reach),
                StateRecord::Install(_, narrower, _) => reach.covers(narrower) && *narrower != reach,
                _ => false,
            };
            removed_any |= is_within && self.remove(stored.name()).await?.is_some();
        }
        let (outcome, tenant) =
            self.put(StateRecord::Install(app, reach, bare(InstallState::Uninstalled))).await?;
        Ok((if removed_any { Outcome::Applied } else { outcome }, tenant))
    }

    async fn purge(&mut self, app: &Slug, reach: &Reach) -> Result<Effect> {
        let sql = "DELETE FROM mullion_cells WHERE app = $1 AND tenant = coalesce($2, tenant)";
        let args = [Arg::Text(app.as_str()), Arg::MaybeText(reach.tenant().map(Tenant::as_str))];
        Ok((outcome(self.session.run(sql, &args).await?), reach.tenant().cloned()))
    }

    async fn get(&mut self, name: RecordName<'_>) -> Result<Option<StateRecord>> {
        let sql = "SELECT body FROM mullion_entries WHERE name = $1 AND removed = 0";
        let row = self.session.optional(sql, &[Arg::Text(&name.encode())]).await?;
        row.map(|row| StateRecord::decode(row.text(0)?)).transpose()
    }

    async fn put(&mut self, stored: StateRecord) -> Result<Effect> {
        let sql = "INSERT INTO mullion_entries AS old VALUES ($1, $2, $3, $4, 0)
            ON CONFLICT (name) DO UPDATE SET body = excluded.body, revision = excluded.revision, removed = 0
            WHERE old.removed = 1 OR old.body <> excluded.body";
        let (name, body) = (stored.name().encode(), serde_json::to_string(&stored).map_err(Error::other)?);
        let app = stored.app().map_or("", Slug::as_str);
        let args = [Arg::Text(&name), Arg::Text(app), Arg::Text(&body), Arg::Int(self.revision)];
        Ok((outcome(self.session.run(sql, &args).await?), tenant_of(&stored)))
    }

    async fn remove(&mut self, name: RecordName<'_>) -> Result<Option<StateRecord>> {
        let sql = "UPDATE mullion_entries SET removed = 1, revision = $2 WHERE name = $1 AND removed = 0 RETURNING body";
        let row = self.session.optional(sql, &[Arg::Text(&name.encode()), Arg::Int(self.revision)]).await?;
        row.map(|row| StateRecord::decode(row.text(0)?)).transpose()
    }

    async fn extend_feed(&mut self) -> Result<()> {
        let stamped = [Arg::Int(self.revision), Arg::Int(i64::from_le_bytes(random()?))];
        self.session.run("INSERT INTO mullion_revisions VALUES ($1, $2)", &stamped).await?;
        let oldest = [Arg::Int(self.revision.saturating_sub(FEED_LENGTH))];
        self.session.run("DELETE FROM mullion_revisions WHERE revision < $1", &oldest).await?;
        self.session.run("DELETE FROM mullion_entries WHERE removed = 1 AND revision <= $1", &oldest).await?;
        Ok(())
    }
}

/// What a change did, and the one tenant that it concerns, if there is one.
type Effect = (Outcome, Option<Tenant>);

fn applied(stored: &StateRecord) -> Effect {
    (Outcome::Applied, tenant_of(stored))
}

fn outcome(rows_changed: u64) -> Outcome {
    if rows_changed == 0 { Outcome::Unchanged } else { Outcome::Applied }
}

fn bare(state: InstallState) -> Install {
    Install { state, manifest: None, consented: Vec::new() }
}

fn tenant_of(stored: &StateRecord) -> Option<Tenant> {
    let tenant = match stored {
        StateRecord::Install(_, reach, _) => reach.tenant(),
        StateRecord::Binding(_, binding) => binding.reach.tenant(),
        StateRecord::Membership(membership) => membership.reach.tenant(),
        StateRecord::Rule(_, rule) => rule.reach.tenant(),
        StateRecord::Key(key) => Some(&key.tenant),
        StateRecord::Pin(..) | StateRecord::FirstSeen(..) => None,
    };
    tenant.cloned()
}

//! The rows of the state, within one commit. This is where a tenant's authority is kept off the cluster's records.

use mullion_access::{Authority, Slug};

use super::{Effect, outcome};
use crate::db::{Arg, Db, Session};
use crate::key::random;
use crate::state::record::{RecordName, StateRecord, decode_authority, encode_authority};
use crate::{Error, Outcome, Result, Revision, schema};

/// How many revisions a follower may fall behind before it has to load everything again.
const FEED_LENGTH: Revision = 1000;

pub(super) struct Transaction {
    pub session: Session<'static>,
    pub revision: Revision,
    pub authority: Authority,
}

impl Transaction {
    /// Takes the next revision, which makes every other commit wait.
    pub async fn begin(db: &Db, authority: Authority) -> Result<Self> {
        let mut session = db.begin_write().await?;
        let next = "UPDATE mullion_meta SET revision = revision + 1 RETURNING format, revision";
        let meta = session.one(next, &[]).await?;
        schema::refuse_newer(meta.int(0)?)?;
        Ok(Self { session, revision: meta.int(1)?, authority })
    }

    pub async fn get(&mut self, name: RecordName<'_>) -> Result<Option<StateRecord>> {
        let sql = "SELECT body FROM mullion_entries WHERE name = $1 AND removed = 0";
        let row = self.session.optional(sql, &[Arg::Text(&name.encode())]).await?;
        row.map(|row| StateRecord::decode(row.text(0)?)).transpose()
    }

    /// The records that `sql` selects, as `body` and `set_by`, given `argument`.
    pub async fn select(
        &mut self,
        sql: &'static str,
        argument: &str,
    ) -> Result<Vec<(StateRecord, Authority)>> {
        let rows = self.session.all(sql, &[Arg::Text(argument)]).await?;
        rows.iter()
            .map(|row| Ok((StateRecord::decode(row.text(0)?)?, decode_authority(row.text(1)?))))
            .collect()
    }

    /// The cluster's authority takes over a record that a tenant's set. A tenant's leaves the cluster's as it is.
    pub async fn put(&mut self, record: StateRecord) -> Result<Effect> {
        self.put_as(self.authority, record).await
    }

    pub async fn put_as(&mut self, authority: Authority, record: StateRecord) -> Result<Effect> {
        let sql = "INSERT INTO mullion_entries AS old (name, app, body, revision, removed, set_by)
            VALUES ($1, $2, $3, $4, 0, $5)
            ON CONFLICT (name) DO UPDATE
            SET body = excluded.body, revision = excluded.revision, removed = 0, set_by = excluded.set_by
            WHERE old.removed = 1
                OR (old.set_by = excluded.set_by AND old.body <> excluded.body)
                OR (old.set_by = 'tenant' AND excluded.set_by = 'cluster')";
        let (name, body) = (record.name().encode(), serde_json::to_string(&record).map_err(Error::other)?);
        let (app, set_by) = (record.app().map_or("", Slug::as_str), encode_authority(authority));
        let args =
            [Arg::Text(&name), Arg::Text(app), Arg::Text(&body), Arg::Int(self.revision), Arg::Text(set_by)];
        Ok((outcome(self.session.run(sql, &args).await? > 0), record.tenant().cloned()))
    }

    /// Puts `record` unless there is one of its name.
    pub async fn put_new(&mut self, record: StateRecord) -> Result<Effect> {
        match self.get(record.name()).await? {
            Some(_) => Ok((Outcome::Unchanged, None)),
            None => self.put(record).await,
        }
    }

    pub async fn remove(&mut self, name: RecordName<'_>) -> Result<Option<StateRecord>> {
        let sql = "UPDATE mullion_entries SET removed = 1, revision = $2 WHERE name = $1 AND removed = 0
            RETURNING body, set_by";
        let args = [Arg::Text(&name.encode()), Arg::Int(self.revision)];
        let Some(row) = self.session.optional(sql, &args).await? else { return Ok(None) };
        if !self.authority.may_undo(decode_authority(row.text(1)?)) {
            return Err(Error::SetByCluster(name.noun()));
        }
        StateRecord::decode(row.text(0)?).map(Some)
    }

    pub async fn extend_feed(&mut self) -> Result<()> {
        let stamped = [Arg::Int(self.revision), Arg::Int(i64::from_le_bytes(random()?))];
        self.session.run("INSERT INTO mullion_revisions VALUES ($1, $2)", &stamped).await?;
        let oldest = [Arg::Int(self.revision.saturating_sub(FEED_LENGTH))];
        self.session.run("DELETE FROM mullion_revisions WHERE revision < $1", &oldest).await?;
        self.session.run("DELETE FROM mullion_entries WHERE removed = 1 AND revision <= $1", &oldest).await?;
        Ok(())
    }
}

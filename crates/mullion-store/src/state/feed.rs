//! Reads the state, and follows it.

use std::ops::ControlFlow;
use std::time::Duration;

use super::record::{StateRecord, decode_authority};
use crate::db::{Arg, Session};
use crate::{Error, Result, Revision, State, Store, Touched, schema};
use futures_util::future::BoxFuture;

/// A poll that takes longer is given up, and tried again on another connection.
const POLL_TIMEOUT: Duration = Duration::from_secs(5);

impl Store {
    /// Reads the whole state, as it stood at one revision.
    #[doc(hidden)]
    pub async fn load(&self) -> Result<State> {
        load(&mut self.db().begin_read().await?).await
    }

    /// Brings `state` up to date by reading only what changed since its revision.
    ///
    /// If it is too far behind, or the store was restored from a backup, all is read again. On an error, or
    /// if the future is dropped, `state` is as it was.
    #[doc(hidden)]
    pub fn refresh<'s>(&'s self, state: &'s mut State) -> BoxFuture<'s, Result<Touched>> {
        Box::pin(async move {
            let mut session = self.db().begin_read().await?;
            let since = [Arg::Int(state.revision)];
            let stamp =
                session.optional("SELECT stamp FROM mullion_revisions WHERE revision = $1", &since).await?;
            if stamp.map(|row| row.int(0)).transpose()? != Some(state.stamp) {
                let old = std::mem::replace(state, load(&mut session).await?);
                return Ok(Touched::between(&old, state));
            }

            let head = head(&mut session).await?;
            let mut records = Vec::new();
            let sql =
                "SELECT body, set_by, removed FROM mullion_entries WHERE removed IN (0, 1) AND revision > $1";
            let read = session.each(sql, &since, |row| {
                records.push((
                    StateRecord::decode(row.text(0)?)?,
                    decode_authority(row.text(1)?),
                    row.int(2)? != 0,
                ));
                Ok(ControlFlow::Continue(()))
            });
            read.await?;

            let mut touched = Touched::default();
            for (record, set_by, is_removed) in records {
                record.mark_in(&mut touched);
                if is_removed { state.remove(record) } else { state.insert(record, set_by) }
            }
            (state.revision, state.stamp) = head;
            Ok(touched)
        })
    }

    /// The current revision, or [`Error::Timeout`] after `timeout`. It reads one row.
    #[doc(hidden)]
    pub async fn revision(&self, timeout: Duration) -> Result<Revision> {
        let mut session = Session::on(&self.db().watchers);
        let meta = session.one("SELECT format, revision FROM mullion_meta", &[]);
        let meta = tokio::time::timeout(timeout, meta).await.map_err(|_| Error::Timeout)??;
        schema::refuse_newer(meta.int(0)?)?;
        meta.int(1)
    }

    /// Waits until the revision is other than `revision`, and returns it. It waits through outages too.
    #[doc(hidden)]
    pub async fn changed(&self, revision: Revision) -> Revision {
        let mut wake = self.0.wake.subscribe();
        #[cfg(feature = "postgres")]
        self.listen();
        loop {
            match self.revision(POLL_TIMEOUT).await {
                Ok(now) if now != revision => return now,
                Ok(_) => {}
                Err(error) => tracing::debug!(%error, "cannot read the store's revision"),
            }
            _ = tokio::time::timeout(self.db().dialect.poll, wake.changed()).await;
        }
    }

    /// Behind a pooler, notifications would go to whoever has the connection next, so polling has to do.
    #[cfg(feature = "postgres")]
    fn listen(&self) {
        if let crate::db::Pool::Postgres(pool) = &self.db().watchers
            && !pool.is_behind_pooler
        {
            let listen = || crate::db::postgres::listen(pool.connections.clone(), self.0.wake.clone());
            self.0.listener.get_or_init(|| std::iter::once(listen()).collect());
        }
    }
}

/// The revision and its stamp.
async fn head(session: &mut Session<'_>) -> Result<(Revision, i64)> {
    let sql = "SELECT format, revision, stamp FROM mullion_meta JOIN mullion_revisions USING (revision)";
    let row = session.one(sql, &[]).await?;
    schema::refuse_newer(row.int(0)?)?;
    Ok((row.int(1)?, row.int(2)?))
}

fn load<'s>(session: &'s mut Session<'_>) -> BoxFuture<'s, Result<State>> {
    Box::pin(async move {
        let (revision, stamp) = head(session).await?;
        let mut state = State { revision, stamp, ..State::default() };
        let read = session.each("SELECT body, set_by FROM mullion_entries WHERE removed = 0", &[], |row| {
            state.insert(StateRecord::decode(row.text(0)?)?, decode_authority(row.text(1)?));
            Ok(ControlFlow::Continue(()))
        });
        read.await?;
        Ok(state)
    })
}

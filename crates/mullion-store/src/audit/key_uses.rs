//! When each stored key was last used. It is no part of the state, since a use must not make a revision.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::db::Arg;
use crate::{Error, Result, Store};

/// Up to this many are looked up one by one.
const FEW_KEYS: usize = 50;

impl Store {
    /// Notes that the keys with these ids were used at `time`.
    #[doc(hidden)]
    pub async fn note_key_uses(&self, mut ids: Vec<&str>, time: Timestamp) -> Result<()> {
        // In one order, so that two replicas cannot deadlock.
        ids.sort_unstable();
        let sql = "INSERT INTO mullion_cells AS old VALUES ('key_use', '', '', '', $1, $2)
            ON CONFLICT (space, tenant, app, collection, key) DO UPDATE SET value = excluded.value
            WHERE old.value < excluded.value";
        let time = time.as_millisecond().to_be_bytes();
        let mut transaction = self.db().begin_write().await?;
        for id in ids {
            transaction.run(sql, &[Arg::Bytes(id.as_bytes()), Arg::Bytes(&time)]).await?;
        }
        transaction.commit().await
    }

    /// When each of the keys with these ids that has been used was last used. It may give those of others too.
    #[doc(hidden)]
    pub async fn key_uses(&self, ids: &[&str]) -> Result<HashMap<String, Timestamp>> {
        let mut rows = Vec::new();
        if ids.len() > FEW_KEYS {
            rows = self
                .db()
                .reader()
                .all("SELECT key, value FROM mullion_cells WHERE space = 'key_use'", &[])
                .await?;
        } else {
            let sql = "SELECT key, value FROM mullion_cells
                WHERE space = 'key_use' AND tenant = '' AND app = '' AND collection = '' AND key = $1";
            for id in ids {
                rows.extend(self.db().reader().optional(sql, &[Arg::Bytes(id.as_bytes())]).await?);
            }
        }
        let mut uses = HashMap::new();
        for row in rows {
            let time = row.bytes(1)?.try_into().map_err(|_| Error::corrupt("a key's last use is no time"))?;
            let time = Timestamp::from_millisecond(i64::from_be_bytes(time)).map_err(Error::corrupt)?;
            uses.insert(String::from_utf8(row.bytes(0)?).map_err(Error::corrupt)?, time);
        }
        Ok(uses)
    }
}

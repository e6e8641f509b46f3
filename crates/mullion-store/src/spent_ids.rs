//! Ids that work once, on whichever replica is first.

use jiff::{SignedDuration, Timestamp};

use crate::db::Arg;
use crate::{Digest, Result, Store};

/// How long a row outlives its id, so that a replica whose clock is behind still finds it.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

impl Store {
    /// Uses up `id`. Of all who try, on any replica, exactly one gets true. After `expires`, nobody does.
    #[doc(hidden)]
    pub async fn spend(&self, id: &str, expires: Timestamp) -> Result<bool> {
        let now = Timestamp::now();
        if expires <= now {
            return Ok(false);
        }
        let mut transaction = self.db().begin_write().await?;
        let insert = "INSERT INTO mullion_spent_ids VALUES ($1, $2) ON CONFLICT DO NOTHING";
        let added =
            transaction.run(insert, &[Arg::Bytes(&Digest::of(id).0), Arg::Int(expires.as_second())]).await?;
        // Each call adds one row at most, so removing a few keeps up.
        let prune = "DELETE FROM mullion_spent_ids WHERE sha256 IN
            (SELECT sha256 FROM mullion_spent_ids WHERE expires < $1 ORDER BY expires LIMIT 100)";
        transaction.run(prune, &[Arg::Int(now.as_second() - CLOCK_SKEW.as_secs())]).await?;
        transaction.commit().await?;
        Ok(added > 0)
    }

    /// Whether `id` has been used up. It is forgotten some time after it expires.
    #[doc(hidden)]
    pub async fn is_spent(&self, id: &str) -> Result<bool> {
        let sql = "SELECT expires FROM mullion_spent_ids WHERE sha256 = $1";
        Ok(self.db().reader().optional(sql, &[Arg::Bytes(&Digest::of(id).0)]).await?.is_some())
    }
}

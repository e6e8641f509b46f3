//! Short-lived texts that one replica leaves for the others.

use jiff::Timestamp;

use crate::db::Arg;
use crate::{Result, Store};

/// The most notes that one owner has. A new one deletes the one that expires first.
const MAX_NOTES: i64 = 40;

impl Store {
    /// Keeps `body` under `id` until it `expires`, unless there is a note of that id.
    #[doc(hidden)]
    pub async fn put_note(&self, owner: &str, id: &str, body: &str, expires: Timestamp) -> Result<()> {
        let insert = "INSERT INTO mullion_notes VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let values = [Arg::Text(id), Arg::Text(owner), Arg::Int(expires.as_microsecond()), Arg::Text(body)];
        self.db().writer().run(insert, &values).await?;
        let prune = "DELETE FROM mullion_notes WHERE expires <= $1
            OR id IN (SELECT id FROM mullion_notes WHERE owner = $2 ORDER BY expires DESC LIMIT 100 OFFSET $3)";
        self.db().writer().run(prune, &[now(), Arg::Text(owner), Arg::Int(MAX_NOTES)]).await.map(drop)
    }

    /// The note with this id, unless it has expired or given way to newer ones.
    #[doc(hidden)]
    pub async fn note(&self, id: &str) -> Result<Option<String>> {
        let select = "SELECT body FROM mullion_notes WHERE id = $1 AND expires > $2";
        let row = self.db().reader().optional(select, &[Arg::Text(id), now()]).await?;
        row.map(|row| row.text(0).map(str::to_owned)).transpose()
    }
}

fn now() -> Arg<'static> {
    Arg::Int(Timestamp::now().as_microsecond())
}

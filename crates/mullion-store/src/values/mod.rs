//! Keyed values: what trees, workflow states and secrets are made of. Each operation is atomic.

mod tree;
mod workflow;

pub use self::tree::{MAX_PAGE_ENTRIES, Page, Tree};
pub use self::workflow::Workflow;
use crate::db::{Arg, Db};
use crate::{AuditRecord, Error, Result, audit};

/// The longest key, in bytes of UTF-8.
pub const MAX_KEY_BYTES: usize = 1024;
/// The largest value, in bytes.
pub const MAX_VALUE_BYTES: usize = 16 << 20;

/// Completes a statement with the condition for the value that the first five arguments name.
macro_rules! at_key {
    ($start:literal $(, $end:literal)?) => {
        concat!($start, " WHERE space = $1 AND tenant = $2 AND app = $3 AND collection = $4 AND key = $5" $(, $end)?)
    };
}

const PUT: &str = "INSERT INTO mullion_cells VALUES ($1, $2, $3, $4, $5, $6)
    ON CONFLICT (space, tenant, app, collection, key) DO UPDATE SET value = excluded.value";
const DELETE: &str = at_key!("DELETE FROM mullion_cells");

/// One value, by where it is kept. A part that does not apply is empty, as no name can be.
pub(crate) struct StoredValue<'a> {
    pub db: &'a Db,
    pub space: &'static str,
    pub tenant: &'a str,
    pub app: &'a str,
    pub collection: &'a str,
    pub key: &'a str,
}

pub(crate) fn check_size(what: &'static str, size: usize, limit: usize) -> Result<()> {
    if size > limit { Err(Error::TooLarge { what, size, limit }) } else { Ok(()) }
}

impl StoredValue<'_> {
    fn args<'a>(&'a self, values: &[&'a [u8]]) -> Result<Vec<Arg<'a>>> {
        check_size("key", self.key.len(), MAX_KEY_BYTES)?;
        values.iter().try_for_each(|value| check_size("value", value.len(), MAX_VALUE_BYTES))?;
        let names = [self.space, self.tenant, self.app, self.collection].map(Arg::Text);
        let bytes = [self.key.as_bytes()].into_iter().chain(values.iter().copied()).map(Arg::Bytes);
        Ok(names.into_iter().chain(bytes).collect())
    }

    async fn write(&self, sql: &'static str, values: &[&[u8]]) -> Result<bool> {
        Ok(self.db.writer().run(sql, &self.args(values)?).await? > 0)
    }

    pub async fn get(&self) -> Result<Option<Vec<u8>>> {
        let row =
            self.db.reader().optional(at_key!("SELECT value FROM mullion_cells"), &self.args(&[])?).await?;
        row.map(|row| row.bytes(0)).transpose()
    }

    pub async fn put(&self, value: &[u8]) -> Result<()> {
        self.write(PUT, &[value]).await.map(drop)
    }

    pub async fn delete(&self) -> Result<bool> {
        self.write(DELETE, &[]).await
    }

    /// Puts or deletes. If that changes anything, `record` commits with it.
    pub async fn set_recorded(&self, value: Option<&[u8]>, record: AuditRecord) -> Result<bool> {
        let mut transaction = self.db.begin_write().await?;
        let sql = if value.is_some() { PUT } else { DELETE };
        let has_changed = transaction.run(sql, &self.args(value.as_slice())?).await? > 0;
        if has_changed {
            audit::insert(&mut transaction, &[record]).await?;
        }
        transaction.commit().await.map(|()| has_changed)
    }

    pub async fn compare_and_swap(&self, expected: Option<&[u8]>, new: Option<&[u8]>) -> Result<bool> {
        match (expected, new) {
            (None, None) => Ok(self.get().await?.is_none()),
            (None, Some(new)) => {
                let sql = "INSERT INTO mullion_cells VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING";
                self.write(sql, &[new]).await
            }
            (Some(old), None) => {
                self.write(at_key!("DELETE FROM mullion_cells", " AND value = $6"), &[old]).await
            }
            (Some(old), Some(new)) => {
                self.write(at_key!("UPDATE mullion_cells SET value = $7", " AND value = $6"), &[old, new])
                    .await
            }
        }
    }
}

//! The handle to a store.

use std::fmt;
use std::sync::Arc;

use secrecy::SecretString;
use tokio::sync::{OnceCell, watch};

use crate::db::Db;
use crate::schema::Opening;
use crate::{Error, Location, Result};

/// A connection to the store. Clones share it. It needs a Tokio runtime with time and I/O enabled.
// The methods that are hidden from the docs go round the access decision, and are for Mullion's own crates.
#[derive(Clone)]
pub struct Store(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub db: Db,
    pub location: Location,
    /// Signalled when the revision may have moved.
    pub wake: watch::Sender<()>,
    pub server_secret: OnceCell<SecretString>,
    /// Holds the listening task, and aborts it when dropped.
    #[cfg(feature = "postgres")]
    pub listener: std::sync::OnceLock<tokio::task::JoinSet<()>>,
}

impl Store {
    /// Opens `sqlite:PATH`, `sqlite::memory:` or `postgres://…`, making or migrating the store if need be.
    pub async fn open(location: &str) -> Result<Self> {
        Self::open_at(location.parse()?).await
    }

    /// As [`open`](Self::open), for an address that is already parsed.
    pub async fn open_at(location: Location) -> Result<Self> {
        Self::connect(location, Opening::Create).await
    }

    /// As [`open_at`](Self::open_at), but where there is no store this is [`Error::NoStore`].
    pub async fn open_existing(location: Location) -> Result<Self> {
        Self::connect(location, Opening::Existing).await
    }

    pub(crate) async fn connect(mut location: Location, opening: Opening) -> Result<Self> {
        if let Location::Sqlite(path) = &mut location {
            *path = std::path::absolute(&path).map_err(|cause| Error::file(path, cause))?;
        }
        Ok(Self(Arc::new(Shared {
            db: Box::pin(Db::open(&location, opening)).await?,
            location,
            wake: watch::Sender::new(()),
            server_secret: OnceCell::new(),
            #[cfg(feature = "postgres")]
            listener: std::sync::OnceLock::new(),
        })))
    }

    /// Where the store is.
    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// Waits up to five seconds for work in flight, and disconnects, for all clones. Nothing is lost if this is never called.
    pub async fn close(&self) {
        // A connection to a database that is cut off never closes.
        _ = tokio::time::timeout(std::time::Duration::from_secs(5), self.db().close()).await;
    }

    pub(crate) fn db(&self) -> &Db {
        &self.0.db
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({})", self.location())
    }
}

#[cfg(test)]
mod tests {
    use mullion_access::{Tenant, TreeName};

    use super::*;
    use crate::{Actor, AuditKind, AuditRecord, Change, Verdict};

    /// The cap belongs to the writing connection, and gives the same error as a full disk.
    async fn fill_disk(store: &Store) {
        store.db().writer().run("PRAGMA max_page_count = 1", &[]).await.unwrap();
    }

    #[tokio::test]
    async fn a_full_disk_is_named_loses_nothing_and_passes() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open_at(Location::Sqlite(folder.path().join("store.db"))).await.unwrap();
        let id = TreeName::adopted("ledger").unwrap().in_tenant(Tenant::default());
        let (actor, large) = (Actor::new("operator", "cli"), "x".repeat(100_000));
        let change = Change::FirstSeen { app: "notes".parse().unwrap(), read_only: [large.clone()].into() };
        let mut record = AuditRecord::new(AuditKind::Call, actor.clone(), "notes_add", Verdict::Allowed);
        record.reason = large.clone();
        store.tree(&id).put("k", b"kept").await.unwrap();

        fill_disk(&store).await;
        assert!(matches!(store.tree(&id).put("k", large.as_bytes()).await, Err(Error::DiskFull)));
        fill_disk(&store).await;
        assert!(matches!(store.commit(&actor, [change.clone()]).await, Err(Error::DiskFull)));
        fill_disk(&store).await;
        assert!(matches!(store.append_audit(&[record]).await, Err(Error::DiskFull)));
        assert_eq!(store.tree(&id).get("k").await.unwrap().unwrap(), b"kept");

        store.db().writer().run("PRAGMA max_page_count = 1000000", &[]).await.unwrap();
        assert_eq!(store.commit(&actor, [change]).await.unwrap().revision, 1);
    }
}

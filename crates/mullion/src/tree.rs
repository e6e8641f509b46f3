//! Trees, as handlers reach them: each access is asked of the gate, against the state of that moment.

use std::sync::Arc;

use mullion_access::{Decision, Operation, Policy, Refusal, Slug, Subject, TreeId, TreeName};
use mullion_store::Store;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The access state behind a running request.
pub(crate) trait DataGate: Send + Sync {
    /// The policy and the caller's groups at this moment, or why they cannot be known.
    fn current(&self) -> Result<(Policy, Arc<Subject>), String>;

    /// Tells the audit log why the request was refused some data.
    fn note_refusal(&self, reason: String);
}

/// An ordered collection of keys and values, in the caller's tenant and under the caller's rights.
///
/// A write is durable once it returns. Pass an error on with `?`, and the caller learns what it may know of it.
#[derive(Clone)]
pub struct Tree {
    gate: Arc<dyn DataGate>,
    store: Store,
    /// The app whose tool is running, unless a built-in is.
    via: Option<Slug>,
    id: TreeId,
}

/// A key and its value.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The key.
    pub key: String,
    /// The value.
    pub value: Vec<u8>,
}

/// Part of a scan.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// The entries, in the order of their keys' bytes.
    pub entries: Vec<Entry>,
    /// Whether the caller may see further keys after the last of these.
    pub more: bool,
}

/// Why a tree was not read or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TreeError {
    /// The gate refused.
    #[error("You may not {} {}", operation.as_str(), key.as_ref().map_or_else(|| format!("the tree {tree}"), |key| format!("the key {key:?} of the tree {tree}")))]
    Denied {
        /// What was tried.
        operation: Operation,
        /// The tree.
        tree: TreeName,
        /// The key, unless a scan was tried.
        key: Option<String>,
    },
    /// The caller's rights cannot be known: its credential has ended, or the endpoint's state is not current.
    #[error("{0}")]
    Unconfirmed(String),
    /// The text names no tree.
    #[error(transparent)]
    Name(#[from] mullion_access::NameError),
    /// Only an app on an endpoint with a store has trees.
    #[error("only an app on an endpoint with a store has trees")]
    NoStore,
    /// A value is not the JSON that was expected, or cannot be written as JSON.
    #[error("a tree's value does not fit its type: {0}")]
    Json(#[from] serde_json::Error),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] mullion_store::Error),
}

impl TreeError {
    /// Whether the message tells the caller nothing of the server's insides.
    pub(crate) fn is_for_caller(&self) -> bool {
        use mullion_store::Error::{DiskFull, Timeout, TooLarge};
        matches!(
            self,
            Self::Denied { .. } | Self::Unconfirmed(_) | Self::Store(DiskFull | Timeout | TooLarge { .. })
        )
    }
}

impl Entry {
    /// The value, read as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, TreeError> {
        Ok(serde_json::from_slice(&self.value)?)
    }
}

impl Tree {
    pub(crate) fn new(gate: Arc<dyn DataGate>, store: Store, via: Option<Slug>, id: TreeId) -> Self {
        Self { gate, store, via, id }
    }

    /// The value at `key`.
    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, TreeError> {
        Ok(self.allowed(Operation::Read, key)?.get(key).await?)
    }

    /// Sets the value at `key`.
    pub async fn put(&self, key: &str, value: impl AsRef<[u8]>) -> Result<(), TreeError> {
        Ok(self.allowed(Operation::Write, key)?.put(key, value.as_ref()).await?)
    }

    /// Removes `key`, and says whether it was there.
    pub async fn delete(&self, key: &str) -> Result<bool, TreeError> {
        Ok(self.allowed(Operation::Delete, key)?.delete(key).await?)
    }

    /// Makes the value `new` only if it is `expected`, and says whether it did. `None` is an absent key.
    ///
    /// It takes the right to write or, to remove the key, to delete. Expecting a value takes the right to read too.
    pub async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<bool, TreeError> {
        if expected.is_some() {
            self.allowed(Operation::Read, key)?;
        }
        let operation = if new.is_some() { Operation::Write } else { Operation::Delete };
        Ok(self.allowed(operation, key)?.compare_and_swap(key, expected, new).await?)
    }

    /// The first `limit` entries that start with `prefix`, come after the key `after`, and the caller may see.
    ///
    /// A page also ends at 1,000 entries, or when its values are large.
    pub async fn scan(&self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Page, TreeError> {
        let limit = limit.min(mullion_store::MAX_PAGE_ENTRIES);
        let (mut page, mut bytes) = (Page::default(), 0);
        let (mut after, mut batch) = (after.map(str::to_owned), limit + 1);
        loop {
            let (policy, subject) = self.gate.current().map_err(TreeError::Unconfirmed)?;
            let visible = policy.scan_filter(&subject, self.via.as_ref(), &self.id);
            let visible = visible.map_err(|why| self.denied(Operation::Scan, None, why))?;
            let read = self.store.tree(&self.id).scan(prefix, after.as_deref(), batch).await?;
            after = read.entries.last().map(|(key, _)| key.clone());
            for (key, value) in read.entries.into_iter().filter(|(key, _)| visible.allows(key)) {
                // Only a visible key sets `more`, so that it tells nothing of denied ones.
                if page.entries.len() == limit || bytes >= mullion_store::MAX_VALUE_BYTES {
                    return Ok(Page { more: true, ..page });
                }
                bytes += value.len();
                page.entries.push(Entry { key, value });
            }
            if !read.more {
                return Ok(page);
            }
            batch = batch.saturating_mul(4);
        }
    }

    /// The value at `key`, read as JSON.
    pub async fn get_json<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, TreeError> {
        Ok(self.get(key).await?.map(|value| serde_json::from_slice(&value)).transpose()?)
    }

    /// Sets the value at `key`, written as JSON.
    pub async fn put_json(&self, key: &str, value: &impl Serialize) -> Result<(), TreeError> {
        self.put(key, serde_json::to_vec(value)?).await
    }

    /// Replaces the JSON at `key` by what `change` makes of it, atomically, and gives the new value.
    ///
    /// `change` runs again if another call changed the key meanwhile.
    pub async fn update_json<T, E>(
        &self,
        key: &str,
        mut change: impl FnMut(Option<T>) -> Result<T, E>,
    ) -> Result<T, E>
    where
        T: Serialize + DeserializeOwned,
        E: From<TreeError>,
    {
        loop {
            let old = self.get(key).await?;
            let new =
                change(old.as_deref().map(serde_json::from_slice).transpose().map_err(TreeError::Json)?)?;
            let written = serde_json::to_vec(&new).map_err(TreeError::Json)?;
            if self.compare_and_swap(key, old.as_deref(), Some(&written)).await? {
                return Ok(new);
            }
        }
    }

    /// The only way to the stored tree, but for a scan.
    fn allowed(&self, operation: Operation, key: &str) -> Result<mullion_store::Tree<'_>, TreeError> {
        let (policy, subject) = self.gate.current().map_err(TreeError::Unconfirmed)?;
        match policy.check(&subject, self.via.as_ref(), operation, &self.id, key) {
            Decision::Offered(_) => Ok(self.store.tree(&self.id)),
            Decision::Withheld(why) => Err(self.denied(operation, Some(key), why)),
        }
    }

    fn denied(&self, operation: Operation, key: Option<&str>, why: Refusal<'_>) -> TreeError {
        // Without the key, which may be an argument.
        self.gate.note_refusal(format!("the tool may not {operation} in {}: {why}", self.id.name));
        TreeError::Denied { operation, tree: self.id.name.clone(), key: key.map(str::to_owned) }
    }
}

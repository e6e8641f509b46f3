//! Ordered key-value collections.

use std::ops::ControlFlow;

use mullion_access::{Slug, Tenant, TreeId, TreeName};

use super::{StoredValue, check_size};
use crate::db::Arg;
use crate::{Error, MAX_KEY_BYTES, MAX_VALUE_BYTES, Result, Store};

/// The most entries in one page of a scan.
pub const MAX_PAGE_ENTRIES: usize = 1000;

const SPACE: &str = "tree";

/// One tenant's tree. It exists while it holds a key. A write is durable once it returns.
#[derive(Clone, Copy, Debug)]
pub struct Tree<'a> {
    store: &'a Store,
    id: &'a TreeId,
}

/// Part of a scan.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Keys and their values, in the order of the keys' bytes.
    pub entries: Vec<(String, Vec<u8>)>,
    /// Whether keys follow the last of these.
    pub more: bool,
}

impl Store {
    /// The tree with this id.
    #[doc(hidden)]
    pub fn tree<'a>(&'a self, id: &'a TreeId) -> Tree<'a> {
        Tree { store: self, id }
    }

    /// The trees in which `tenant` has a key, in order.
    #[doc(hidden)]
    pub async fn trees(&self, tenant: &Tenant) -> Result<Vec<TreeName>> {
        let sql = "SELECT DISTINCT app, collection FROM mullion_cells WHERE space = $1 AND tenant = $2";
        let mut names = Vec::new();
        for row in self.db().reader().all(sql, &[Arg::Text(SPACE), Arg::Text(tenant.as_str())]).await? {
            let name = match (row.text(0)?, row.text(1)?) {
                ("", tree) => TreeName::adopted(tree),
                (app, tree) => app.parse().and_then(|app| TreeName::of_app(&app, tree)),
            };
            names.push(name.map_err(Error::corrupt)?);
        }
        names.sort();
        Ok(names)
    }
}

impl Tree<'_> {
    fn value_at<'a>(&'a self, key: &'a str) -> StoredValue<'a> {
        let TreeId { tenant, name } = self.id;
        let app = name.app().map_or("", Slug::as_str);
        StoredValue {
            db: self.store.db(),
            space: SPACE,
            tenant: tenant.as_str(),
            app,
            collection: name.local(),
            key,
        }
    }

    /// The value at `key`.
    pub async fn get(self, key: &str) -> Result<Option<Vec<u8>>> {
        self.value_at(key).get().await
    }

    /// Sets the value at `key`.
    pub async fn put(self, key: &str, value: &[u8]) -> Result<()> {
        self.value_at(key).put(value).await
    }

    /// Removes `key`, and says whether it was there.
    pub async fn delete(self, key: &str) -> Result<bool> {
        self.value_at(key).delete().await
    }

    /// Makes the value `new` only if it is `expected`, and says whether it did. `None` is an absent key.
    pub async fn compare_and_swap(
        self,
        key: &str,
        expected: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<bool> {
        self.value_at(key).compare_and_swap(expected, new).await
    }

    /// The first keys that start with `prefix` and come after `after`.
    ///
    /// A page ends at `limit` entries, at [`MAX_PAGE_ENTRIES`], or once its values reach [`MAX_VALUE_BYTES`].
    pub async fn scan(self, prefix: &str, after: Option<&str>, limit: usize) -> Result<Page> {
        check_size("prefix", prefix.len(), MAX_KEY_BYTES)?;
        check_size("key", after.map_or(0, str::len), MAX_KEY_BYTES)?;
        // Nothing lies between a key and itself with a NUL added, and no UTF-8 holds the byte 0xFF.
        let next = after.map(|after| format!("{after}\0")).unwrap_or_default();
        let (from, to) = (prefix.max(&next), [prefix.as_bytes(), &[0xff]].concat());
        let limit = limit.min(MAX_PAGE_ENTRIES);

        let sql = "SELECT key, value FROM mullion_cells
            WHERE space = $1 AND tenant = $2 AND app = $3 AND collection = $4 AND key >= $5 AND key < $6
            ORDER BY key LIMIT $7";
        let StoredValue { db, space, tenant, app, collection, .. } = self.value_at(prefix);
        let range = [Arg::Bytes(from.as_bytes()), Arg::Bytes(&to), Arg::Int(limit as i64 + 1)];
        let args = [[space, tenant, app, collection].map(Arg::Text).as_slice(), &range].concat();

        let (mut page, mut bytes) = (Page::default(), 0);
        let visit = |row: crate::db::Row| {
            page.more = page.entries.len() == limit || bytes >= MAX_VALUE_BYTES;
            if page.more {
                return Ok(ControlFlow::Break(()));
            }
            let (key, value) = (String::from_utf8(row.bytes(0)?).map_err(Error::corrupt)?, row.bytes(1)?);
            bytes += value.len();
            page.entries.push((key, value));
            Ok(ControlFlow::Continue(()))
        };
        db.reader().each(sql, &args, visit).await?;
        Ok(page)
    }
}

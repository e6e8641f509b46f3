//! Each caller's place in a workflow. It is kept apart from trees, where no rule can reach it.

use mullion_access::{Principal, Slug, Tenant};

use super::StoredValue;
use crate::{Error, Result, Store};

/// One caller's state in one workflow.
pub struct Workflow<'a>(StoredValue<'a>);

impl Store {
    /// The state of `caller` in the workflow `name` of `app`.
    #[doc(hidden)]
    pub fn workflow<'a>(
        &'a self,
        tenant: &'a Tenant,
        caller: &'a Principal,
        app: &'a Slug,
        name: &'a str,
    ) -> Workflow<'a> {
        let (tenant, app, collection) = (tenant.as_str(), app.as_str(), caller.as_str());
        Workflow(StoredValue { db: self.db(), space: "workflow", tenant, app, collection, key: name })
    }
}

impl Workflow<'_> {
    /// The stored state, if there is one.
    pub async fn get(&self) -> Result<Option<String>> {
        self.0.get().await?.map(String::from_utf8).transpose().map_err(Error::corrupt)
    }

    /// Makes the state `new` only if it is `expected`, and says whether it did. `None` is no stored state.
    pub async fn compare_and_swap(&self, expected: Option<&str>, new: Option<&str>) -> Result<bool> {
        self.0.compare_and_swap(expected.map(str::as_bytes), new.map(str::as_bytes)).await
    }
}

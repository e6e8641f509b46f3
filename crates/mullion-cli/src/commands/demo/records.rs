//! Numbered records in a tree.

use mullion::{ToolError, Tree};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The most records that one answer holds.
pub(super) const PAGE: usize = 50;

pub(super) async fn all<T: DeserializeOwned>(tree: &Tree) -> Result<Vec<T>, ToolError> {
    let (mut records, mut after) = (Vec::new(), None);
    loop {
        let mut page = tree.scan("", after.as_deref(), usize::MAX).await?;
        for entry in &page.entries {
            records.push(entry.json()?);
        }
        match page.entries.pop().filter(|_| page.more) {
            Some(last) => after = Some(last.key),
            None => return Ok(records),
        }
    }
}

/// Stores a new record under the first free number, such as `inv-0003`.
pub(super) async fn add<T: Serialize>(
    tree: &Tree,
    prefix: &str,
    record: impl Fn(String) -> T,
) -> Result<T, ToolError> {
    let mut number = all::<serde::de::IgnoredAny>(tree).await?.len();
    loop {
        number += 1;
        let id = format!("{prefix}-{number:04}");
        let record = record(id.clone());
        if tree.compare_and_swap(&id, None, Some(&serde_json::to_vec(&record)?)).await? {
            return Ok(record);
        }
    }
}

pub(super) fn missing(id: &str) -> ToolError {
    ToolError::new(format!("There is no {id:?}."))
}

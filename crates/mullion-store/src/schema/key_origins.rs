//! Format 1 did not say who made a key, so its keys count as delegated. This clears that for those that the audit log
//! shows the operator to have made.

use std::collections::HashSet;
use std::sync::Arc;

use crate::db::{Arg, Session};
use crate::state::record::StateRecord;
use crate::{Error, Key, Result};

/// A user can be named `operator` too, and then comes by one of these ways.
const MADE_BY_OPERATOR: &str = "SELECT reason FROM mullion_audit
    WHERE action = 'key.add' AND kind = 'change' AND verdict = 'allowed' AND who = 'operator'
    AND via NOT IN ('key', 'token', 'stdio', 'console')";

pub(super) async fn mark_operators_keys(transaction: &mut Session<'_>) -> Result<()> {
    let mut ids = HashSet::new();
    for record in transaction.all(MADE_BY_OPERATOR, &[]).await? {
        // It reads "key ID of USER (…)".
        ids.extend(record.text(0)?.split(' ').nth(1).map(str::to_owned));
    }
    for row in transaction.all("SELECT name, body FROM mullion_entries WHERE name LIKE 'key%'", &[]).await? {
        if let StateRecord::Key(key) = StateRecord::decode(row.text(1)?)?
            && ids.contains(&key.id)
        {
            let key = StateRecord::Key(Arc::new(Key { delegated: false, ..Arc::unwrap_or_clone(key) }));
            let body = serde_json::to_string(&key).map_err(Error::other)?;
            let update = "UPDATE mullion_entries SET body = $1 WHERE name = $2";
            transaction.run(update, &[Arg::Text(&body), Arg::Text(row.text(0)?)]).await?;
        }
    }
    Ok(())
}

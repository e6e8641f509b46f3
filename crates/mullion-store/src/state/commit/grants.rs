//! Adding and ending grants. An access token is checked without the store, so the state names each grant that has
//! ended, for as long as one of its tokens could be valid.

use jiff::{SignedDuration, Timestamp};
use mullion_access::Authority;

use super::transaction::Transaction;
use crate::db::Arg;
use crate::state::record::StateRecord;
use crate::{Grant, Result};

/// Well over an access token's lifetime, for replicas whose clocks differ.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(1);

impl Transaction {
    pub(super) async fn add_grant(&mut self, grant: &Grant) -> Result<()> {
        let surplus = grant.insert(&mut self.session).await?;
        self.remember_ended(&surplus).await
    }

    /// Ends the grants that `delete` returns, as `body` and `version`.
    pub(super) async fn end_grants(&mut self, delete: &'static str, args: &[Arg<'_>]) -> Result<Vec<Grant>> {
        let rows = self.session.all(delete, args).await?;
        let ended = rows.iter().map(Grant::decode).collect::<Result<Vec<_>>>()?;
        self.remember_ended(&ended).await?;
        Ok(ended)
    }

    async fn remember_ended(&mut self, grants: &[Grant]) -> Result<()> {
        if grants.is_empty() {
            return Ok(());
        }
        let now = Timestamp::now();
        let earlier = "SELECT body, set_by FROM mullion_entries WHERE removed = 0 AND name LIKE $1";
        for (record, _) in self.select(earlier, "ended_grant%").await? {
            if matches!(record, StateRecord::EndedGrant(_, ended) if ended < now - REMEMBERED) {
                self.remove(record.name()).await?;
            }
        }
        for grant in grants.iter().filter(|grant| grant.client.is_some()) {
            // On the lesser authority, so that any later commit may forget it.
            self.put_as(Authority::Tenant, StateRecord::EndedGrant(grant.id.clone(), now)).await?;
        }
        Ok(())
    }
}

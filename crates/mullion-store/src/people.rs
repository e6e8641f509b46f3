//! Finding people by their sign-ins and secrets, without reading those of everyone.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mullion_access::{Principal, Slug, Tenant};
use sqlx::AssertSqlSafe;

use crate::db::Arg;
use crate::{Error, Grant, Result, Store};

/// Further words of a search narrow it little.
const MAX_FRAGMENTS: usize = 8;

impl Store {
    /// Each user who has a grant, a session or a secret, in `tenant` or in any. One may come more than once.
    #[doc(hidden)]
    pub async fn users_with_records(&self, tenant: Option<&Tenant>) -> Result<Vec<Principal>> {
        // As one text, since a row for each takes many times as long. No id has a line break.
        let sql = "SELECT string_agg(who, $3) FROM (
                SELECT who FROM mullion_grants WHERE expires > $1 AND tenant = coalesce($2, tenant)
                UNION ALL SELECT collection FROM mullion_cells
                WHERE space = 'secret' AND collection <> '' AND tenant = coalesce($2, tenant)
            ) AS users";
        let args = [now(), Arg::MaybeText(tenant.map(Tenant::as_str)), Arg::Text("\n")];
        let row = self.db().reader().one(sql, &args).await?;
        row.maybe_text(0)?.unwrap_or_default().lines().map(|id| id.parse().map_err(Error::corrupt)).collect()
    }

    /// Each user who has a secret of its own, or else just `user`, with the tenant and the app of each secret.
    #[doc(hidden)]
    pub async fn users_with_secrets(
        &self,
        user: Option<&Principal>,
    ) -> Result<Vec<(Principal, Tenant, Slug)>> {
        let sql = "SELECT DISTINCT collection, tenant, app FROM mullion_cells
            WHERE space = 'secret' AND collection <> '' AND collection = coalesce($1, collection)";
        let mut owners = Vec::new();
        for row in self.db().reader().all(sql, &[Arg::MaybeText(user.map(Principal::as_str))]).await? {
            owners.push((
                row.text(0)?.parse().map_err(Error::corrupt)?,
                row.text(1)?.parse().map_err(Error::corrupt)?,
                row.text(2)?.parse().map_err(Error::corrupt)?,
            ));
        }
        Ok(owners)
    }

    /// The tenants that someone is signed in to.
    #[doc(hidden)]
    pub async fn tenants_with_grants(&self) -> Result<BTreeSet<Tenant>> {
        let rows = self.db().reader().all("SELECT DISTINCT tenant FROM mullion_grants", &[]).await?;
        rows.iter().map(|row| row.text(0)?.parse().map_err(Error::corrupt)).collect()
    }

    /// Up to `limit` grants and sessions, in `tenant` or in any, those that last longest first.
    ///
    /// Those that cannot have each word of `search` are passed over. The rest may have them or not.
    #[doc(hidden)]
    pub async fn find_grants(&self, tenant: Option<&Tenant>, search: &str, limit: u32) -> Result<Vec<Grant>> {
        // Other characters may be escaped in the JSON, and the databases differ in how they fold their case.
        let fragments = search.split(|it: char| !it.is_ascii_alphanumeric() && it != '-');
        let fragments = fragments.filter(|it| !it.is_empty()).take(MAX_FRAGMENTS);
        let patterns: Vec<_> = fragments.map(|it| format!("%{}%", it.to_ascii_lowercase())).collect();
        let mut args = vec![now(), Arg::MaybeText(tenant.map(Tenant::as_str))];
        let mut sql =
            "SELECT body, version FROM mullion_grants WHERE expires > $1 AND tenant = coalesce($2, tenant)"
                .to_owned();
        for pattern in &patterns {
            args.push(Arg::Text(pattern));
            sql += &format!(" AND lower(body) LIKE ${}", args.len());
        }
        sql += &format!(" ORDER BY expires DESC LIMIT {limit}");
        self.db().reader().all(AssertSqlSafe(sql), &args).await?.iter().map(Grant::decode).collect()
    }
}

fn now() -> Arg<'static> {
    Arg::Int(Timestamp::now().as_millisecond())
}

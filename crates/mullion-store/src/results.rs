//! Results that were cut, kept whole for their callers.

use jiff::Timestamp;
use mullion_access::{Principal, Slug, Tenant};

use crate::db::Arg;
use crate::{Error, Result, Store};

/// The least space that a result counts for, which bounds the number of rows.
const MIN_SPACE: u64 = 16 << 10;

/// Whose a result is.
#[derive(Clone, Copy, Debug)]
pub struct ResultOwner<'a> {
    /// The tenant that the call was made in.
    pub tenant: &'a Tenant,
    /// Who made it.
    pub user: &'a Principal,
    /// Whether that was with a key that someone else made for the user.
    pub is_delegated: bool,
}

/// What is known of a kept result besides its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResultInfo {
    /// The app that gave it.
    pub app: Option<Slug>,
    /// The flat name of the action that gave it.
    pub tool: String,
    /// The limit that it was over.
    pub token_limit: usize,
    /// Its size.
    pub tokens: usize,
}

/// How long, and within how many bytes, results are kept.
#[derive(Clone, Copy, Debug)]
pub struct ResultRetention {
    /// When a new one expires.
    pub expires: Timestamp,
    /// The space of one owner.
    pub owner_bytes: u64,
    /// The space of all together.
    pub total_bytes: u64,
}

impl ResultOwner<'_> {
    /// `$1` to `$3`.
    fn args(&self) -> [Arg<'_>; 3] {
        [Arg::Text(self.tenant.as_str()), Arg::Text(self.user.as_str()), Arg::Int(self.is_delegated.into())]
    }
}

fn int(number: impl TryInto<i64>) -> Arg<'static> {
    Arg::Int(number.try_into().unwrap_or(i64::MAX))
}

fn space_of(text: &str) -> u64 {
    MIN_SPACE.max(text.len() as u64)
}

impl Store {
    /// Keeps the texts of one call under their ids, and deletes the owner's oldest results to make room.
    ///
    /// Nobody else's are deleted, so there may be no room: then nothing changes, and the answer is false.
    #[doc(hidden)]
    pub async fn keep_results(
        &self,
        owner: ResultOwner<'_>,
        results: &[(&str, &str, ResultInfo)],
        retention: ResultRetention,
    ) -> Result<bool> {
        self.prune_results().await?;
        let of_others = "SELECT CAST(coalesce(sum(space), 0) AS BIGINT) FROM mullion_results
            WHERE NOT (tenant = $1 AND caller = $2 AND is_delegated = $3)";
        let of_others = self.db().reader().one(of_others, &owner.args()).await?.int(0)?.unsigned_abs();
        let room = retention.owner_bytes.min(retention.total_bytes.saturating_sub(of_others));
        if results.iter().map(|(_, text, _)| space_of(text)).sum::<u64>() > room {
            return Ok(false);
        }

        let (created, expires) = (Timestamp::now().as_microsecond(), retention.expires.as_microsecond());
        let insert = "INSERT INTO mullion_results
            (tenant, caller, is_delegated, id, app, tool, token_limit, tokens, space, created, expires, text)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
            ON CONFLICT (id) DO UPDATE SET created = $10, expires = $11";
        for (id, text, info) in results {
            let rest = [
                Arg::Text(id),
                Arg::MaybeText(info.app.as_ref().map(Slug::as_str)),
                Arg::Text(&info.tool),
                int(info.token_limit),
                int(info.tokens),
                int(space_of(text)),
                Arg::Int(created),
                Arg::Int(expires),
                Arg::Bytes(text.as_bytes()),
            ];
            self.db().writer().run(insert, &[&owner.args()[..], &rest].concat()).await?;
        }
        // After the insert has committed, so that the last of several calls at once sees them all.
        let evict = "DELETE FROM mullion_results WHERE id IN (SELECT id FROM
            (SELECT id, sum(space) OVER (ORDER BY created DESC, id) AS space_so_far FROM mullion_results
                WHERE tenant = $1 AND caller = $2 AND is_delegated = $3) AS newest_first
            WHERE space_so_far > $4)";
        self.db().writer().run(evict, &[&owner.args()[..], &[int(room)]].concat()).await?;
        Ok(true)
    }

    /// The owner's result with this id, unless it has expired or gone.
    #[doc(hidden)]
    pub async fn result_info(&self, owner: ResultOwner<'_>, id: &str) -> Result<Option<ResultInfo>> {
        let sql = "SELECT app, tool, token_limit, tokens FROM mullion_results
            WHERE tenant = $1 AND caller = $2 AND is_delegated = $3 AND id = $4 AND expires > $5";
        let args =
            [&owner.args()[..], &[Arg::Text(id), Arg::Int(Timestamp::now().as_microsecond())]].concat();
        let Some(row) = self.db().reader().optional(sql, &args).await? else { return Ok(None) };
        let count = |column| usize::try_from(row.int(column)?).map_err(Error::corrupt);
        Ok(Some(ResultInfo {
            app: row.maybe_text(0)?.map(str::parse).transpose().map_err(Error::corrupt)?,
            tool: row.text(1)?.to_owned(),
            token_limit: count(2)?,
            tokens: count(3)?,
        }))
    }

    /// The text of a result, whoever its owner is.
    #[doc(hidden)]
    pub async fn result_text(&self, id: &str) -> Result<Option<String>> {
        let sql = "SELECT text FROM mullion_results WHERE id = $1";
        let row = self.db().reader().optional(sql, &[Arg::Text(id)]).await?;
        row.map(|row| String::from_utf8(row.bytes(0)?).map_err(Error::corrupt)).transpose()
    }

    /// Deletes the results that have expired.
    #[doc(hidden)]
    pub async fn prune_results(&self) -> Result<()> {
        let sql = "DELETE FROM mullion_results WHERE expires <= $1";
        self.db().writer().run(sql, &[Arg::Int(Timestamp::now().as_microsecond())]).await.map(drop)
    }
}

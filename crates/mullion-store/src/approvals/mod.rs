//! Calls that wait for a person. The store does not judge who may answer.

mod request;

use jiff::Timestamp;
use mullion_access::Tenant;
use sqlx::AssertSqlSafe;

use self::request::COLUMNS;
pub use self::request::{ApprovalRequest, ApprovalState, NewApproval};
use crate::db::{Arg, Session};
use crate::{Actor, Error, Result, Store, audit};

/// The most requests of one caller that wait at once.
pub const MAX_WAITING_APPROVALS: i64 = 50;
/// The most of one caller's other requests that are kept. The audit log has them all.
const KEPT_FOR_EACH_CALLER: i64 = 200;

/// What came of asking for approval.
#[derive(Debug)]
pub enum Submission {
    /// The request was stored.
    New,
    /// There is one for the same call, which has neither expired nor been used.
    Known(Box<ApprovalRequest>),
    /// The caller has too many that wait.
    TooMany,
}

impl Store {
    /// Stores `request`, unless one counts for the same `call`: a digest of all that an approval is for.
    #[doc(hidden)]
    pub async fn submit_approval(
        &self,
        actor: &Actor,
        call: &str,
        request: &ApprovalRequest,
    ) -> Result<Submission> {
        if let Some(known) = live(&mut self.db().reader(), call).await? {
            return Ok(Submission::Known(known.into()));
        }
        let mut transaction = self.db().begin_write().await?;
        // This makes other replicas' submissions wait, so that the check and the count below hold.
        transaction.run("UPDATE mullion_meta SET last_rule = last_rule", &[]).await?;
        if let Some(known) = live(&mut transaction, call).await? {
            return Ok(Submission::Known(known.into()));
        }
        let (tenant, caller) = (Arg::Text(request.tenant.as_str()), Arg::Text(request.caller.as_str()));
        let count = "SELECT count(*) FROM mullion_approvals WHERE tenant = $1 AND caller = $2 AND state = 'waiting' AND expires > $3";
        if transaction.one(count, &[tenant, caller, now()]).await?.int(0)? >= MAX_WAITING_APPROVALS {
            return Ok(Submission::TooMany);
        }
        let prune = "DELETE FROM mullion_approvals WHERE tenant = $1 AND caller = $2 AND (state = 'used' OR expires <= $3)
            AND id NOT IN (SELECT id FROM mullion_approvals WHERE tenant = $1 AND caller = $2 ORDER BY created DESC LIMIT $4)";
        transaction.run(prune, &[tenant, caller, now(), Arg::Int(KEPT_FOR_EACH_CALLER)]).await?;

        let insert = format!(
            "INSERT INTO mullion_approvals ({COLUMNS}, call_digest)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 'waiting', $9, $10, NULL, NULL, $11, $12, $13, $14, $15, $16)"
        );
        let approval = serde_json::to_string(&request.approval).map_err(Error::other)?;
        let key_makers = serde_json::to_string(&request.key_makers).map_err(Error::other)?;
        let groups = serde_json::to_string(&request.caller_groups).map_err(Error::other)?;
        let values = [
            Arg::Text(&request.id),
            tenant,
            caller,
            Arg::Text(request.app.as_str()),
            Arg::Text(&request.tool),
            Arg::Text(request.arguments.get()),
            Arg::Text(&approval),
            Arg::Text(&request.cause),
            Arg::Int(request.created.as_millisecond()),
            Arg::Int(request.expires.as_millisecond()),
            Arg::Text(&key_makers),
            Arg::Text(&groups),
            Arg::Text(&request.local_name),
            Arg::Int(request.is_read_only.into()),
            Arg::MaybeText(request.caller_name.as_deref()),
            Arg::Text(call),
        ];
        transaction.run(AssertSqlSafe(insert), &values).await?;
        audit::insert(&mut transaction, &[request.audit_record(actor.clone())]).await?;
        transaction.commit().await?;
        Ok(Submission::New)
    }

    /// Approves or rejects a request, and gives it as it then is. `None` unless it was waiting.
    #[doc(hidden)]
    pub async fn answer_approval(
        &self,
        actor: &Actor,
        id: &str,
        is_approved: bool,
        reason: Option<&str>,
    ) -> Result<Option<ApprovalRequest>> {
        let answer = format!(
            "UPDATE mullion_approvals SET state = $2, answered_by = $3, reason = $4
            WHERE id = $1 AND state = 'waiting' AND expires > $5 RETURNING {COLUMNS}"
        );
        let state = if is_approved { ApprovalState::Approved } else { ApprovalState::Rejected };
        let values =
            [Arg::Text(id), Arg::Text(state.as_str()), Arg::Text(&actor.who), Arg::MaybeText(reason), now()];
        let mut transaction = self.db().begin_write().await?;
        let Some(row) = transaction.optional(AssertSqlSafe(answer), &values).await? else { return Ok(None) };
        let request = ApprovalRequest { state, ..ApprovalRequest::decode(&row)? };
        audit::insert(&mut transaction, &[request.audit_record(actor.clone())]).await?;
        transaction.commit().await?;
        Ok(Some(request))
    }

    /// Uses up all of these approvals, or none. Of all who try, on any replica, exactly one gets true.
    #[doc(hidden)]
    pub async fn use_approvals(&self, ids: &[&str]) -> Result<bool> {
        let spend = "UPDATE mullion_approvals SET state = 'used' WHERE id = $1 AND state = 'approved' AND expires > $2";
        let mut transaction = self.db().begin_write().await?;
        for id in ids {
            if transaction.run(spend, &[Arg::Text(id), now()]).await? == 0 {
                return Ok(false);
            }
        }
        transaction.commit().await.map(|()| true)
    }

    /// The request with this id.
    #[doc(hidden)]
    pub async fn approval(&self, id: &str) -> Result<Option<ApprovalRequest>> {
        if !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        let select = AssertSqlSafe(format!("SELECT {COLUMNS} FROM mullion_approvals WHERE id = $1"));
        self.db()
            .reader()
            .optional(select, &[Arg::Text(id)])
            .await?
            .as_ref()
            .map(ApprovalRequest::decode)
            .transpose()
    }

    /// The newest `limit` requests of a tenant, or of all, that `is_wanted`: those that wait, or else the others.
    #[doc(hidden)]
    pub async fn approvals(
        &self,
        tenant: Option<&Tenant>,
        are_waiting: bool,
        limit: usize,
        is_wanted: impl Fn(&ApprovalRequest) -> bool + Sync,
    ) -> Result<Vec<ApprovalRequest>> {
        let not = if are_waiting { "" } else { "NOT" };
        let select = format!(
            "SELECT {COLUMNS} FROM mullion_approvals WHERE tenant = coalesce($1, tenant)
            AND {not} (state = 'waiting' AND expires > $2) ORDER BY created DESC, id"
        );
        let (mut found, mut session) = (Vec::new(), self.db().reader());
        let values = [Arg::MaybeText(tenant.map(Tenant::as_str)), now()];
        let reading = session.each(AssertSqlSafe(select), &values, |row| {
            found.extend(Some(ApprovalRequest::decode(&row)?).filter(&is_wanted));
            Ok(if found.len() < limit {
                std::ops::ControlFlow::Continue(())
            } else {
                std::ops::ControlFlow::Break(())
            })
        });
        reading.await?;
        Ok(found)
    }

    /// Deletes the requests that expired before `time`.
    #[doc(hidden)]
    pub async fn prune_approvals(&self, time: Timestamp) -> Result<u64> {
        self.db()
            .writer()
            .run("DELETE FROM mullion_approvals WHERE expires < $1", &[Arg::Int(time.as_millisecond())])
            .await
    }
}

async fn live(session: &mut Session<'_>, call: &str) -> Result<Option<ApprovalRequest>> {
    let select = format!(
        "SELECT {COLUMNS} FROM mullion_approvals WHERE call_digest = $1 AND state <> 'used' AND expires > $2"
    );
    session
        .optional(AssertSqlSafe(select), &[Arg::Text(call), now()])
        .await?
        .as_ref()
        .map(ApprovalRequest::decode)
        .transpose()
}

fn now() -> Arg<'static> {
    Arg::Int(Timestamp::now().as_millisecond())
}

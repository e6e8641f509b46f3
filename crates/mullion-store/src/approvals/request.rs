//! A call that waits, or waited, for a person.

use std::fmt;

use jiff::Timestamp;
use mullion_access::{Principal, Slug, Tenant};
use mullion_guard::Approval;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::db::Row;
use crate::key::random;
use crate::{Actor, AuditKind, AuditRecord, Error, Result, Verdict};

pub(super) const COLUMNS: &str =
    "id, tenant, caller, app, tool, arguments, approval, cause, state, created, expires, answered_by, reason,
    key_makers, caller_groups, local_name, is_read_only, caller_name";

/// A call that waits, or waited, for a person.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// What it is approved and rejected by.
    pub id: String,
    /// The caller's tenant.
    pub tenant: Tenant,
    /// Who made the call.
    pub caller: Principal,
    /// What its issuer calls that person, who may have chosen it.
    pub caller_name: Option<String>,
    /// Those who made the caller's key, and so may hold it.
    #[serde(skip)]
    pub key_makers: Vec<Principal>,
    /// The groups that came with the caller, such as those of its token.
    #[serde(skip)]
    pub caller_groups: Vec<Principal>,
    /// The action's app.
    pub app: Slug,
    /// The action's flat name.
    pub tool: String,
    /// Its name in its app.
    #[serde(skip)]
    pub local_name: String,
    /// Whether it counted as read-only, which gives its role where its app is not running.
    #[serde(skip)]
    pub is_read_only: bool,
    /// The arguments, exactly as they will be sent.
    pub arguments: Box<RawValue>,
    /// Whose word it waits for.
    pub approval: Approval,
    /// Which conditions the call does not meet. It is empty if every call needs approval.
    pub cause: String,
    /// How far it has come.
    pub state: ApprovalState,
    /// When it was made.
    pub created: Timestamp,
    /// When it stops counting, whether it was answered or not.
    pub expires: Timestamp,
    /// Who approved or rejected it.
    pub answered_by: Option<String>,
    /// What they gave as their reason.
    pub reason: Option<String>,
}

/// How far an [`ApprovalRequest`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApprovalState {
    /// Nobody has answered.
    Waiting,
    /// The same call will run, once.
    Approved,
    /// The same call is refused until the request expires.
    Rejected,
    /// The call has run.
    Used,
    /// It was not answered, or not used, in time.
    Expired,
}

impl ApprovalState {
    /// The lower-case name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Used => "used",
            Self::Expired => "expired",
        }
    }
}

impl fmt::Display for ApprovalState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

/// What a new [`ApprovalRequest`] is made from. Its fields are that type's.
#[expect(missing_docs, reason = "see ApprovalRequest")]
pub struct NewApproval {
    pub tenant: Tenant,
    pub caller: Principal,
    pub caller_name: Option<String>,
    pub key_makers: Vec<Principal>,
    pub caller_groups: Vec<Principal>,
    pub app: Slug,
    pub tool: String,
    pub local_name: String,
    pub is_read_only: bool,
    pub arguments: Box<RawValue>,
    pub approval: Approval,
    pub cause: String,
    pub expires: Timestamp,
}

impl ApprovalRequest {
    /// A request that waits from now on, under a new id.
    #[doc(hidden)]
    pub fn new(new: NewApproval) -> Result<Self> {
        Ok(Self {
            id: hex::encode(random::<8>()?),
            tenant: new.tenant,
            caller: new.caller,
            caller_name: new.caller_name,
            key_makers: new.key_makers,
            caller_groups: new.caller_groups,
            app: new.app,
            tool: new.tool,
            local_name: new.local_name,
            is_read_only: new.is_read_only,
            arguments: new.arguments,
            approval: new.approval,
            cause: new.cause,
            state: ApprovalState::Waiting,
            created: time(Timestamp::now().as_millisecond())?,
            expires: time(new.expires.as_millisecond())?,
            answered_by: None,
            reason: None,
        })
    }

    pub(super) fn decode(row: &Row) -> Result<Self> {
        let expires = time(row.int(10)?)?;
        let state = match row.text(8)? {
            "rejected" => ApprovalState::Rejected,
            "used" => ApprovalState::Used,
            _ if expires <= Timestamp::now() => ApprovalState::Expired,
            "approved" => ApprovalState::Approved,
            _ => ApprovalState::Waiting,
        };
        Ok(Self {
            id: row.text(0)?.to_owned(),
            tenant: row.text(1)?.parse().map_err(Error::corrupt)?,
            caller: row.text(2)?.parse().map_err(Error::corrupt)?,
            caller_name: row.maybe_text(17)?.map(str::to_owned),
            key_makers: serde_json::from_str(row.text(13)?).map_err(Error::corrupt)?,
            caller_groups: serde_json::from_str(row.text(14)?).map_err(Error::corrupt)?,
            app: row.text(3)?.parse().map_err(Error::corrupt)?,
            tool: row.text(4)?.to_owned(),
            local_name: row.text(15)?.to_owned(),
            is_read_only: row.int(16)? != 0,
            arguments: RawValue::from_string(row.text(5)?.to_owned()).map_err(Error::corrupt)?,
            approval: serde_json::from_str(row.text(6)?).map_err(Error::corrupt)?,
            cause: row.text(7)?.to_owned(),
            state,
            created: time(row.int(9)?)?,
            expires,
            answered_by: row.maybe_text(11)?.map(str::to_owned),
            reason: row.maybe_text(12)?.map(str::to_owned),
        })
    }

    /// The audit log's record of its having come to its present state. It has no arguments.
    #[doc(hidden)]
    pub fn audit_record(&self, actor: Actor) -> AuditRecord {
        let Self { id, caller, tool, approval, .. } = self;
        let (action, what) = match self.state {
            ApprovalState::Waiting => ("approval.request", format!("waits for {approval}")),
            ApprovalState::Rejected => ("approval.reject", "is rejected".to_owned()),
            _ => ("approval.approve", "is approved".to_owned()),
        };
        let mut record = AuditRecord::new(AuditKind::Change, actor, action, Verdict::Allowed);
        let reason = self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        record.reason = format!("request {id}: the call of {tool} by {caller} {what}{reason}");
        (record.tenant, record.app) = (Some(self.tenant.clone()), Some(self.app.clone()));
        record
    }
}

fn time(milliseconds: i64) -> Result<Timestamp> {
    Timestamp::from_millisecond(milliseconds).map_err(Error::corrupt)
}

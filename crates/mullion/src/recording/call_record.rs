//! One request, from its decision to its end.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use mullion_access::Slug;
use mullion_wire::Json;

use crate::caller::Caller;
use crate::observer::{CallReport, Ending, OnEnd};

/// All that is known of a request before it ends. It holds no snapshot, so it can wait between rounds.
#[cfg_attr(not(feature = "store"), expect(dead_code, reason = "only the audit log reads all of it"))]
pub(crate) struct CallRecord {
    pub caller: Caller,
    pub client: Option<Arc<str>>,
    pub method: &'static str,
    pub app: Option<Slug>,
    /// An action's flat name, a prompt's name or a resource's URI.
    pub name: String,
    /// Whether `name` is the catalogue's. Observers are shown no text that a caller made up.
    pub is_known_name: bool,
    /// The access decision's reason.
    pub reason: String,
    /// Masked and bounded.
    pub arguments: Option<Json>,
    pub is_audited: bool,
    /// Whether this process has told the audit log that it is running.
    pub has_running_record: bool,
    /// Whether an earlier round was on another replica, which may have done so.
    pub began_elsewhere: bool,
    pub time: SystemTime,
    pub began: Instant,
    pub observers: Vec<OnEnd>,
}

/// How a request ended.
#[cfg_attr(not(feature = "store"), expect(dead_code, reason = "only the audit log reads all of it"))]
pub(crate) struct Outcome<'a> {
    pub ending: Ending,
    /// Why it was refused, if that came after the access decision.
    pub refusal: Option<&'a str>,
    /// The size of the provider's result as it is sent, and before that if it was cut.
    pub result_bytes: Option<usize>,
    pub uncut_bytes: Option<usize>,
}

impl From<Ending> for Outcome<'_> {
    fn from(ending: Ending) -> Self {
        Self { ending, refusal: None, result_bytes: None, uncut_bytes: None }
    }
}

impl CallRecord {
    pub fn tell_observers(&mut self, ending: Ending) {
        if self.observers.is_empty() {
            return;
        }
        let report = CallReport {
            method: self.method,
            caller: &self.caller,
            app: self.app.as_ref(),
            action: self.is_known_name.then_some(&self.name),
            ending,
            duration: self.began.elapsed(),
        };
        self.observers.drain(..).for_each(|on_end| on_end(&report));
    }

    /// Whether it has run for so long that it must not go unrecorded if the process dies.
    #[cfg(feature = "store")]
    pub fn needs_running_record(&self, now: Instant) -> bool {
        /// With the wait for a sweep and for a batch, the record is written within a second.
        const SLOW: std::time::Duration = std::time::Duration::from_millis(600);
        self.is_audited && !self.has_running_record && now.duration_since(self.began) >= SLOW
    }

    /// The record that stands for it until it ends.
    #[cfg(feature = "store")]
    pub fn running_record(&mut self) -> mullion_store::AuditRecord {
        let copy = Self {
            caller: self.caller.clone(),
            client: self.client.clone(),
            app: self.app.clone(),
            name: self.name.clone(),
            reason: format!("{}; it was still running", self.reason),
            arguments: self.arguments.clone(),
            observers: Vec::new(),
            ..*self
        };
        self.has_running_record = true;
        let mut record = copy.into_audit(Ending::Done.into());
        record.outcome = Some(mullion_store::AuditRecord::RUNNING.into());
        record
    }

    #[cfg(feature = "store")]
    pub fn into_audit(self, outcome: Outcome<'_>) -> mullion_store::AuditRecord {
        use mullion_store::{AuditKind, AuditRecord, Verdict};

        let Outcome { ending, refusal, result_bytes, uncut_bytes } = outcome;
        let and = |remark: &str| format!("{}; {remark}", self.reason);
        let (verdict, reason) = match (ending, refusal) {
            (Ending::Done, _) => (Verdict::Allowed, self.reason),
            (Ending::AskedForInput, _) => (Verdict::Allowed, and("it asked for input, and got no answer")),
            (Ending::AwaitingApproval, _) => {
                (Verdict::Allowed, and("it waits for approval, and has not run"))
            }
            (Ending::Cancelled, _) => (Verdict::Failed, and("the call was cancelled")),
            (Ending::Unavailable, _) => (Verdict::Failed, and("the app is down")),
            (Ending::Invalid, _) => (Verdict::Failed, and("the arguments are invalid")),
            (Ending::Failed, None) if self.method == "tools/call" => {
                (Verdict::Failed, and("the tool failed"))
            }
            (Ending::Failed, None) => (Verdict::Failed, and("the request failed")),
            (_, Some(refusal)) => (Verdict::Denied, refusal.to_owned()),
            (_, None) => (Verdict::Denied, self.reason),
        };
        let mut record = AuditRecord::new(AuditKind::Call, self.caller.actor(), self.name, verdict);
        (record.time, record.actor.client) = (self.time.try_into().unwrap_or_default(), self.client);
        record.replaces_running = self.has_running_record || self.began_elsewhere;
        record.tenant = Some(self.caller.tenant_id().clone());
        record.app = self.app;
        record.method = Some(self.method.into());
        record.outcome = Some(ending.as_str().into());
        record.reason = reason;
        record.duration = self.began.elapsed();
        let size = |bytes: usize| bytes.try_into().unwrap_or(u32::MAX);
        (record.result_bytes, record.uncut_bytes) = (result_bytes.map(size), uncut_bytes.map(size));
        record.arguments = self.arguments.map(|arguments| Box::<str>::from(arguments).into());
        record
    }
}

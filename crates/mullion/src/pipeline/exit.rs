//! The one way out of the pipeline. It records what happened, also when the request is dropped.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use mullion_wire::{Reply, Request, RpcError};
use serde_json::value::RawValue;

use super::invocation::{Invocation, arguments_of, method_name};
use super::resolve::Route;
use super::rounds::{self, Progress, Round};
use super::stop::{Stop, Stopped};
use crate::decision::AccessContext;
use crate::grant::Grant;
use crate::observer::{CallStart, Ending};
use crate::recording::{CallRecord, Outcome};
use crate::runtime::Runtime;

pub(super) struct Exit {
    runtime: Arc<Runtime>,
    /// `None` where requests are neither audited nor observed, and once this one has been recorded.
    record: Option<CallRecord>,
    grant: Option<Arc<Grant>>,
}

impl Exit {
    pub fn open(access: &AccessContext, route: &Route, request: &mut Request, round: &mut Round) -> Self {
        let record = match round.take_record() {
            Some(earlier) => Some(CallRecord { reason: route.decision.reason().to_owned(), ..earlier }),
            None => begin(access, route, request),
        };
        Self { runtime: access.runtime.clone(), record, grant: None }
    }

    /// Notes that the request was allowed, and goes on as `invocation`.
    pub fn follow(&mut self, invocation: &Invocation) {
        self.grant = Some(invocation.grant.clone());
    }

    pub fn close(mut self, outcome: Result<Reply, Stop>, progress: Progress) -> Result<Reply, RpcError> {
        let uncut_bytes = progress.uncut_bytes;
        let result_bytes = match &outcome {
            Ok(Reply::Complete(result)) => Some(result.get().len()),
            _ => None,
        };
        if let Some(record) = &mut self.record {
            progress.approved.values().for_each(|approval| record.reason.extend(["; ", approval]));
        }
        let Stopped { ending, refusal, response } = match outcome {
            Ok(reply) => self.conclude(reply, progress),
            Err(stop) => *stop.0,
        };
        if let Some(mut record) = self.record.take() {
            // A call that waits has no outcome yet. Its request for approval is in the audit log.
            record.is_audited &= ending != Ending::AwaitingApproval;
            // A request that fails after it was refused some data counts as denied.
            let of_data = self
                .grant
                .as_ref()
                .filter(|_| ending == Ending::Failed)
                .and_then(|grant| grant.data_refusal());
            let refusal = refusal.as_deref().or(of_data);
            self.runtime.record(record, Outcome { ending, refusal, result_bytes, uncut_bytes });
        }
        response
    }

    /// A call that asks for input has not ended, so its record waits for the next round.
    fn conclude(&mut self, mut reply: Reply, progress: Progress) -> Stopped {
        let ending = match &mut reply {
            Reply::InputRequired(input) => {
                let app = self.grant.as_ref().and_then(|grant| grant.target.app.slug.clone());
                if let Err(error) = rounds::suspend(&self.runtime, input, app, progress, &mut self.record) {
                    return *Stop::error(Ending::Failed, error).0;
                }
                Ending::AskedForInput
            }
            Reply::Complete(result) if self.record.is_some() && is_error(result) => Ending::Failed,
            _ => Ending::Done,
        };
        Stopped { ending, refusal: None, response: Ok(reply) }
    }
}

impl Drop for Exit {
    fn drop(&mut self) {
        if let Some(record) = self.record.take() {
            self.runtime.record(record, Ending::Cancelled.into());
        }
    }
}

fn begin(access: &AccessContext, route: &Route, request: &mut Request) -> Option<CallRecord> {
    let (host, is_audited) = (&access.snapshot.host, access.runtime.audits_calls(&access.snapshot));
    if !is_audited && host.observers.is_empty() {
        return None;
    }
    let (method, traceparent) = (method_name(&request.method), access.requester.traceparent.as_deref());
    let observers = host
        .observers
        .iter()
        .map(|it| it.observe(CallStart { method, meta: &mut request.meta, traceparent }));
    let observers = observers.collect();
    let (name, is_known_name) = route.name(&request.method);
    let arguments = arguments_of(&request.method).filter(|_| is_audited && host.audit.arguments);
    Some(CallRecord {
        caller: access.caller().clone(),
        method,
        app: route.app().cloned(),
        name: name.to_owned(),
        is_known_name,
        reason: if is_audited { route.decision.reason().to_owned() } else { String::new() },
        arguments: arguments.map(|arguments| arguments.get().to_owned()),
        is_audited,
        time: Timestamp::now(),
        began: Instant::now(),
        observers,
    })
}

fn is_error(result: &RawValue) -> bool {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Flagged {
        is_error: bool,
    }
    result.get().contains("\"isError\"")
        && serde_json::from_str(result.get()).is_ok_and(|it: Flagged| it.is_error)
}

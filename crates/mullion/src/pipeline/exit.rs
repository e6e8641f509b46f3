//! The one way out of the pipeline. It records what happened, also when the request is dropped.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use mullion_access::Slug;
use mullion_surface::parse_name;
use mullion_wire::{Json, Peer, Reply, Request, RpcError};

use super::invocation::{Invocation, arguments_of, method_name};
use super::resolve::Route;
use super::rounds::{self, Progress, Round};
use super::stop::{Stop, Stopped};
use crate::catalogue::Snapshot;
use crate::decision::AccessContext;
use crate::grant::Grant;
use crate::observer::{CallStart, Ending};
use crate::recording::{CallRecord, Outcome, arguments};
use crate::runtime::Runtime;

pub(super) struct Exit {
    runtime: Arc<Runtime>,
    /// `None` where requests are neither audited nor observed, while the audit writer keeps it, and once it is recorded.
    record: Option<CallRecord>,
    #[cfg(feature = "store")]
    running: Option<crate::recording::RunningCall>,
    grant: Option<Arc<Grant>>,
}

impl Exit {
    pub fn open(
        access: &AccessContext,
        route: &Route,
        request: &mut Request,
        peer: &Peer,
        round: &mut Round,
    ) -> Self {
        let record = match round.take_record() {
            Some(earlier) => Some(CallRecord { reason: route.decision.reason().to_owned(), ..earlier }),
            None => begin(access, route, request, peer, round.began()),
        };
        Self {
            runtime: access.runtime.clone(),
            record,
            #[cfg(feature = "store")]
            running: None,
            grant: None,
        }
    }

    /// Notes that the request was allowed, and goes on as `invocation`.
    pub fn follow(&mut self, invocation: &Invocation) {
        self.grant = Some(invocation.grant.clone());
        #[cfg(feature = "store")]
        if let Some(audit) = &self.runtime.audit {
            self.running =
                self.record.take_if(|record| record.is_audited).map(|record| audit.begin_call(record));
        }
    }

    /// Takes the record back from the audit writer.
    fn stop_running(&mut self) {
        #[cfg(feature = "store")]
        if let Some((call, audit)) = self.running.take().zip(self.runtime.audit.as_ref()) {
            self.record = audit.end_call(call);
        }
        // Serving the call may have started the instance that knows the caller's own credentials.
        if let Some((record, grant)) = self.record.as_mut().zip(self.grant.as_ref())
            && let Some(arguments) = &mut record.arguments
        {
            mask(&grant.access, record.app.as_ref(), &record.name, arguments);
        }
    }

    pub fn close(mut self, outcome: Result<Reply, Stop>, progress: Progress) -> Result<Reply, RpcError> {
        self.stop_running();
        let uncut_bytes = progress.uncut_bytes;
        let result_bytes = match &outcome {
            Ok(Reply::Complete(result)) => Some(result.size()),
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
            record.is_audited &= ending != Ending::AwaitingApproval || record.has_running_record;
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
            Reply::Complete(result) if result.text("isError") == Some("true") => Ending::Failed,
            _ => Ending::Done,
        };
        Stopped { ending, refusal: None, response: Ok(reply) }
    }
}

impl Drop for Exit {
    fn drop(&mut self) {
        self.stop_running();
        if let Some(record) = self.record.take() {
            self.runtime.record(record, Ending::Cancelled.into());
        }
    }
}

/// `began` is the time of the first round, if that was on another replica.
fn begin(
    access: &AccessContext,
    route: &Route,
    request: &mut Request,
    peer: &Peer,
    began: Option<SystemTime>,
) -> Option<CallRecord> {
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
    let app = route.app().cloned();
    let arguments = arguments.map(|given| {
        let mut stored = given.to_owned();
        mask(access, app.as_ref(), name, &mut stored);
        arguments::bounded(stored)
    });
    Some(CallRecord {
        caller: access.caller().clone(),
        client: peer.name().cloned(),
        method,
        app,
        name: name.to_owned(),
        is_known_name,
        reason: if is_audited { route.decision.reason().to_owned() } else { String::new() },
        arguments,
        is_audited,
        has_running_record: false,
        began_elsewhere: began.is_some(),
        time: began.unwrap_or_else(SystemTime::now),
        began: Instant::now(),
        observers,
    })
}

/// Masks the credentials of `app` or, if the request found none, of the app that `name` points to, or else of all the caller's.
fn mask(access: &AccessContext, app: Option<&Slug>, name: &str, arguments: &mut Json) {
    let Snapshot { apps, policy, .. } = &*access.snapshot;
    let records = match apps.get(app.map_or(parse_name(name).0, Slug::as_str)) {
        Some(record) => vec![record],
        None => policy.apps_bound_to(&access.subject).iter().filter_map(|app| apps.get(app.slug())).collect(),
    };
    for provider in records.iter().flat_map(|record| &record.app.providers) {
        provider.mask(access.caller(), arguments);
    }
}

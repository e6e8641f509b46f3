//! What is known of a call as it goes, handed to the observers and the audit log when it ends in any way.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mullion_surface::ActionId;
use mullion_wire::{Object, Reply, RpcError};
use serde_json::value::RawValue;

use super::standing::Standing;
use crate::catalogue::Served;
use crate::{CallReport, CallStart, Ending, OnEnd};

/// The longest part of an unknown tool's name that is kept.
const MAX_NAME_BYTES: usize = 200;

/// A finished call. Reasons are worked out from it later, off the request path.
#[cfg_attr(not(feature = "store"), expect(dead_code, reason = "only the audit log reads all of it"))]
pub(crate) struct Traced {
    pub standing: Standing,
    pub target: Target,
    pub arguments: Option<String>,
    pub ending: Ending,
    /// Why the tool was refused some data, if it was.
    pub refusal: Option<String>,
    pub began: Instant,
    pub duration: Duration,
}

#[cfg_attr(not(feature = "store"), expect(dead_code, reason = "only the audit log reads all of it"))]
pub(crate) enum Target {
    Action(Arc<Served>, ActionId),
    Unknown(String),
}

pub(super) struct Trace {
    /// Empty where calls are neither recorded nor observed.
    call: Option<Traced>,
    observers: Vec<OnEnd>,
}

impl Trace {
    pub fn begin(standing: &Standing, meta: &mut Object, arguments: Option<&RawValue>) -> Self {
        let (host, traceparent) = (&standing.snapshot.host, standing.asker.traceparent.as_deref());
        let observers: Vec<_> =
            host.observers.iter().map(|it| it.observe(CallStart { meta, traceparent })).collect();
        let call = (standing.records_calls() || !observers.is_empty()).then(|| Traced {
            standing: standing.clone(),
            target: Target::Unknown(String::new()),
            arguments: arguments.filter(|_| host.audit.arguments).map(|arguments| arguments.get().to_owned()),
            ending: Ending::Refused,
            refusal: None,
            began: Instant::now(),
            duration: Duration::ZERO,
        });
        Self { call, observers }
    }

    /// The call meant this action, whether or not the caller has it.
    pub fn aim(&mut self, served: &Arc<Served>, action: ActionId) {
        if let Some(call) = &mut self.call {
            call.target = Target::Action(served.clone(), action);
        }
    }

    /// The call meant no action that exists.
    pub fn miss(&mut self, name: &str) {
        if let Some(call) = &mut self.call {
            call.target = Target::Unknown(
                name.get(..name.floor_char_boundary(MAX_NAME_BYTES)).unwrap_or_default().into(),
            );
        }
    }

    /// Sets how the call has ended if it goes no further.
    pub fn end(&mut self, ending: Ending) {
        if let Some(call) = &mut self.call {
            call.ending = ending;
        }
    }

    pub fn finish(&mut self, outcome: &Result<Reply, RpcError>, refusal: Option<&String>) {
        if let Some(call) = &mut self.call {
            call.refusal = refusal.cloned();
            call.ending = match outcome {
                Ok(Reply::Complete(result)) if is_error(result) => Ending::Failed,
                Ok(Reply::InputRequired(_)) => Ending::AskedForInput,
                Ok(_) => Ending::Done,
                Err(_) => Ending::Failed,
            };
        }
    }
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

impl Standing {
    fn records_calls(&self) -> bool {
        #[cfg(feature = "store")]
        return self.snapshot.host.audit.calls && self.core.recorder.is_some();
        #[cfg(not(feature = "store"))]
        false
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        let Some(mut call) = self.call.take() else { return };
        call.duration = call.began.elapsed();
        let (app, action) = match &call.target {
            Target::Action(served, action) => (served.slug.as_ref(), Some(served.catalog.flat_name(*action))),
            Target::Unknown(_) => (None, None),
        };
        let caller = &call.standing.asker.caller;
        let report = CallReport { caller, app, action, ending: call.ending, duration: call.duration };
        self.observers.drain(..).for_each(|on_end| on_end(&report));
        #[cfg(feature = "store")]
        if let Some(recorder) =
            call.standing.core.clone().recorder.as_ref().filter(|_| call.standing.records_calls())
        {
            recorder.record(call);
        }
    }
}

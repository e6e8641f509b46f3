//! What would become of a call, by the same steps that decide it, with nothing run, stored or recorded.

use std::fmt;

use mullion_wire::{Capabilities, Json, Method, Object, Peer, Reply, Request, Revision};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::invocation::Invocation;
use super::resolve::{self, Resolution};
use super::rounds::Round;
use super::stop::{Stop, Stopped};
use super::{guards, region, validate};
use crate::catalogue::input_schema;
use crate::decision::AccessContext;
use crate::decision::explain::{Explanation, explain};
use crate::spelling::{closest, did_you_mean};

/// What would become of a call. A host's own steps, quotas and approvals already given are not asked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CallExplanation {
    /// The decision on the action, whatever its arguments.
    #[serde(flatten)]
    pub action: Explanation,
    /// What the access decision and the guards make of the call.
    pub verdict: CallVerdict,
    /// Why a guard refuses it or makes it wait, with the guard's line.
    pub guards: Vec<String>,
    /// Why the action's own schema refuses the arguments, if it does.
    pub invalid: Option<String>,
    /// Each argument that the action does not declare, in words, with what was probably meant.
    pub undeclared: Vec<String>,
}

/// What the access decision and the guards make of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallVerdict {
    /// It may run.
    Allow,
    /// It is refused.
    Deny,
    /// It waits for a person.
    Approval,
}

impl CallExplanation {
    /// Whether the call would reach its provider.
    pub fn would_run(&self) -> bool {
        self.verdict == CallVerdict::Allow && self.invalid.is_none()
    }
}

impl fmt::Display for CallVerdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Allow => "allow",
            Self::Deny => "deny",
            Self::Approval => "approval",
        })
    }
}

impl fmt::Display for CallExplanation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Explanation { tool, user, tenant, offered, .. } = &self.action;
        let outcome = match self.verdict {
            _ if !offered => return self.action.fmt(formatter),
            CallVerdict::Allow if self.invalid.is_none() => "would run",
            CallVerdict::Approval if self.invalid.is_none() => "would wait for approval",
            _ => "would be refused",
        };
        write!(formatter, "this call of {tool} by {user} (tenant {tenant}) {outcome}")?;
        let reasons = if self.would_run() { &self.action.reasons } else { &self.guards };
        let mut lines =
            self.invalid.iter().flat_map(|invalid| invalid.lines()).chain(reasons.iter().map(String::as_str));
        lines.try_for_each(|line| write!(formatter, "\n  {line}"))
    }
}

/// With no `arguments`, only a guard that makes every call wait counts.
pub(crate) async fn rehearse(access: AccessContext, tool: &str, arguments: Option<Json>) -> CallExplanation {
    let (action, has_arguments) = (explain(&access, tool), arguments.is_some());
    let undeclared =
        arguments.as_ref().and_then(|given| undeclared(&access, tool, given)).unwrap_or_default();
    let mut explanation =
        CallExplanation { action, verdict: CallVerdict::Deny, guards: Vec::new(), invalid: None, undeclared };
    let mut request = Request::from(Method::CallTool { name: tool.to_owned(), arguments });
    let Resolution::One(route) = resolve::resolve(&access, &mut request, None).await else {
        return explanation;
    };
    // A group or `mullion_call` leads to another name.
    explanation.action = explain(&access, route.name(&request.method).0);
    let peer = Peer::new(Revision::LATEST, Capabilities::default());
    let mut invocation = match Invocation::new(access, route, request, peer, Round::First) {
        Ok(invocation) => invocation,
        Err(stop) => return CallExplanation { guards: stop.0.refusal.into_iter().collect(), ..explanation },
    };
    let waiting = if has_arguments {
        check(&mut invocation, &mut explanation.invalid).await
    } else {
        Ok(always_waiting(&invocation))
    };
    (explanation.verdict, explanation.guards) = match waiting {
        Ok(waiting) if waiting.is_empty() => (CallVerdict::Allow, waiting),
        Ok(waiting) => (CallVerdict::Approval, waiting),
        Err(stop) => (CallVerdict::Deny, stop.0.refusal.into_iter().collect()),
    };
    explanation
}

/// `None` unless `tool` is an action's flat name.
fn undeclared(access: &AccessContext, tool: &str, arguments: &Json) -> Option<Vec<String>> {
    let catalog = &access.snapshot.app_for(tool)?.catalog;
    let action = catalog.action(catalog.find_flat(tool)?);
    if action.declares_all(arguments) {
        return None;
    }
    let mut known = mullion_guard::argument_names(&input_schema(action));
    known.extend(access.snapshot.host.region.as_ref().map(|_| "region".to_owned()));
    let arguments: Value = serde_json::from_str(arguments.get()).ok()?;
    let (mut found, mut pending) = (Vec::new(), vec![(String::new(), &arguments)]);
    while let Some((prefix, value)) = pending.pop() {
        pending.extend(value.as_array().into_iter().flatten().map(|item| (prefix.clone(), item)));
        // An object whose fields the schema does not name takes any.
        let names_fields = prefix.is_empty() || known.iter().any(|name| name.starts_with(&prefix));
        for (key, value) in value.as_object().into_iter().flatten().filter(|_| names_fields) {
            let name = format!("{prefix}{key}");
            if known.contains(&name) {
                pending.push((name + ".", value));
            } else {
                let hint = did_you_mean(closest(&name, known.iter().map(String::as_str)));
                found.push(format!("the unknown argument `{name}`{hint}"));
            }
        }
    }
    Some(found)
}

/// Why the call would wait. The guards are asked even of invalid arguments, so that a policy can be tested on a part.
async fn check(invocation: &mut Invocation, invalid: &mut Option<String>) -> Result<Vec<String>, Stop> {
    region::check(invocation)?;
    guards::fill(invocation);
    *invalid = validate::check(invocation).await.err().map(|stop| message(*stop.0));
    let line = |demand: guards::Demand| match demand.cause.is_empty() {
        true => format!("by the {}", demand.guard),
        false => format!("{}, by the {}", demand.cause, demand.guard),
    };
    Ok(guards::check(invocation)?.into_iter().map(line).collect())
}

fn always_waiting(Invocation { grant, .. }: &Invocation) -> Vec<String> {
    let guards = grant.access.guards_on(&grant.target).filter(|(guard, _)| guard.arguments.is_empty());
    guards.map(|(guard, _)| format!("by the {guard}")).collect()
}

fn message(Stopped { response, .. }: Stopped) -> String {
    match response {
        Ok(Reply::Complete(result)) => {
            let blocks = result.read::<Vec<Object>>("content");
            blocks.iter().flatten().find_map(|block| block.read("text")).unwrap_or_default()
        }
        Ok(_) => String::new(),
        Err(error) => error.message,
    }
}

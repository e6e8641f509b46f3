//! Asking the caller's own person, through its client.

use mullion_wire::{Answer, InputRequest, InputRequired, Object, Peer, Reply, to_json, visible};
use serde_json::json;

use super::stored;
use crate::observer::Ending;
use crate::pipeline::guards::Demand;
use crate::pipeline::invocation::{Invocation, arguments_of};
use crate::pipeline::stop::Stop;

/// The key of the question among a reply's input requests.
const QUESTION: &str = "mullion_confirm";

pub(super) fn can_ask(peer: &Peer) -> bool {
    peer.capabilities().can_answer(&form(""))
}

/// The question to put, or nothing if this round brings a yes. An answer counts only for the `call` that asked.
pub(super) fn ask(invocation: &mut Invocation, call: String, demand: Demand) -> Result<Option<Reply>, Stop> {
    let was_asked = invocation.progress.confirming.take().is_some_and(|asked| asked == call);
    let answer = invocation.request.resume.answers.remove(QUESTION).filter(|_| was_asked);
    let is_confirmed = answer.as_ref().map(is_yes);
    stored::audit_confirmation(invocation, &demand, is_confirmed);
    match is_confirmed {
        Some(true) => {
            invocation.progress.approved.insert(call, "confirmed by the user".to_owned());
            Ok(None)
        }
        Some(false) => {
            let stop =
                Stop::tool_error(Ending::Declined, "The user did not confirm the call, so it did not run.");
            Err(stop.because(format!("the user did not confirm it, as needed by the {}", demand.guard)))
        }
        None => {
            invocation.progress.confirming = Some(call);
            let arguments = visible(arguments_of(&invocation.request.method).map_or("{}", |it| it.get()));
            let message = format!("Allow this call of {}?\n\nArguments: {arguments}", invocation.flat_name());
            let mut input = InputRequired::default();
            input.requests.insert(QUESTION.to_owned(), form(&message));
            Ok(Some(Reply::InputRequired(input)))
        }
    }
}

/// A form with no fields: accepting it is the yes.
fn form(message: &str) -> InputRequest {
    let params = json!({ "message": message, "requestedSchema": { "type": "object", "properties": {} } });
    InputRequest::new(InputRequest::ELICIT, Some(to_json(&params)))
}

fn is_yes(answer: &Answer) -> bool {
    let action = answer.as_ref().ok().and_then(|answer| Object::parse(answer).ok()?.read::<String>("action"));
    action.as_deref() == Some("accept")
}

//! Error -32042, with which a handshake-era server says that the user must open a URL before a call can run.
//!
//! The stateless era has no such error. There the call asks for input, and is made again with the answers.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::context::Call;
use crate::client::error::ClientError;
use crate::json::members::Members;
use crate::{InputRequest, InputRequired, Method, Object, Reply, RpcError, to_json};

/// The state of a call that waits for its user to open the URLs.
pub(crate) const URL_REQUIRED: &str = "url-required";

#[derive(Deserialize)]
struct Data {
    elicitations: Vec<Object>,
}

/// What the caller gets for the server's error -32042.
pub(crate) fn relay(call: Call<'_>, error: RpcError) -> Result<Reply, ClientError> {
    let data = error.data.as_deref().and_then(|data| serde_json::from_str::<Data>(data.get()).ok());
    let elicitations = data.map(|data| data.elicitations).unwrap_or_default();
    if call.peer.revision().has_handshake() || !call.may_be_asked() || elicitations.is_empty() {
        for params in &elicitations {
            call.connection.elicitations.open(&to_json(params), call.peer);
        }
        return Err(ClientError::Rpc(error));
    }
    if !call.peer.capabilities().has_feature("elicitation", "url") {
        // The user can still follow a link in the message.
        let urls: Vec<String> = elicitations.iter().filter_map(|params| params.read("url")).collect();
        let mut missing =
            RpcError::missing_capability("elicitation", &json!({ "elicitation": { "url": {} } }));
        missing.message = format!("{} (open {}, then call again)", error.message, urls.join(" and "));
        return Err(ClientError::Rpc(missing));
    }
    let mut requests = BTreeMap::new();
    for (number, mut params) in elicitations.into_iter().enumerate() {
        params.remove("elicitationId");
        params.set("mode", to_json("url"));
        requests
            .insert(format!("url-{number}"), InputRequest::new(InputRequest::ELICIT, Some(to_json(&params))));
    }
    let state = Some(URL_REQUIRED.to_owned());
    Ok(Reply::InputRequired(InputRequired { requests, state, ..InputRequired::default() }))
}

/// How the call ends if the user would not open a URL. Making it again would only ask again.
pub(crate) fn declined(call: Call<'_>) -> Option<Result<Reply, ClientError>> {
    let mut answers = call.request.resume.answers.values();
    let action = |answer| Members::of(answer)?.read::<String>("action");
    if answers.all(|answer| answer.as_deref().ok().and_then(action).as_deref() == Some("accept")) {
        return None;
    }
    let why = "The user did not open the link that the server requires. The call did not run.";
    Some(match call.request.method {
        Method::CallTool { .. } => Ok(Reply::tool_error(why)),
        _ => Err(ClientError::Rpc(RpcError::internal(why))),
    })
}

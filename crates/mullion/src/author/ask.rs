//! Asking the client for input.
//!
//! Nothing waits in memory for an answer. The handler ends, and runs again from its start once the answer
//! is there; earlier answers travel in the sealed request state, so any replica can take the next round.

use std::collections::BTreeMap;

use mullion_wire::{InputRequest, InputRequired, Json, Resume, RpcError, to_json};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::context::Context;
use super::error::{Failure, ToolError};
use super::schema;

/// The answers that a call has, and the questions that it still has.
#[derive(Default)]
pub(crate) struct InputState(Mutex<Questions>);

#[derive(Default)]
struct Questions {
    answers: BTreeMap<String, Result<Json, RpcError>>,
    /// Only the answers that the handler used are carried to the next round.
    used: BTreeMap<String, Json>,
    questions: BTreeMap<String, InputRequest>,
}

impl InputState {
    pub fn resume(&self, resume: Resume) {
        let earlier =
            resume.state.and_then(|state| serde_json::from_str::<BTreeMap<String, Json>>(&state).ok());
        let answers = &mut self.0.lock().answers;
        answers.extend(resume.answers);
        // What the handler has already acted on cannot be replaced in a later round.
        answers.extend(earlier.into_iter().flatten().map(|(key, answer)| (key, Ok(answer))));
    }

    pub fn take_questions(&self) -> InputRequired {
        let mut state = self.0.lock();
        let mut required = InputRequired::default();
        required.requests = std::mem::take(&mut state.questions);
        required.state = Some(to_json(&state.used).get().to_owned());
        required
    }
}

/// What the user did with a form.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Elicited<T> {
    /// Filled it in.
    Accept(T),
    /// Refused.
    Decline,
    /// Dismissed it without choosing.
    Cancel,
}

/// As a client sends it, so that [`Client::answering`](crate::Client::answering) can give one.
impl<T: Serialize> Serialize for Elicited<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Accept(content) => ElicitResult::Accept { content },
            Self::Decline => ElicitResult::Decline {},
            Self::Cancel => ElicitResult::Cancel {},
        }
        .serialize(serializer)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
enum ElicitResult<T> {
    Accept { content: T },
    Decline {},
    Cancel {},
}

impl Context {
    /// Asks the user to fill in a form whose fields are `T`'s: strings, numbers, booleans and enums.
    ///
    /// Until there is an answer this returns an error: pass it on with `?`. The handler then runs again from
    /// its start with the answer at hand, so ask before doing anything that must not happen twice. `key` tells
    /// one call's questions apart. Questions that are asked before the first `?` reach the client together.
    pub fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        message: &str,
    ) -> Result<Elicited<T>, ToolError> {
        let form = json!({ "message": message, "requestedSchema": schema::form::<T>() });
        Ok(match self.request(key, InputRequest::ELICIT, &form)? {
            ElicitResult::Accept { content } => Elicited::Accept(content),
            ElicitResult::Decline {} => Elicited::Decline,
            ElicitResult::Cancel {} => Elicited::Cancel,
        })
    }

    /// Asks the user a question whose answer is yes or no, in the manner of [`ask`](Self::ask).
    ///
    /// The form has one field, `confirm`. It is false unless the user accepts the form with that set.
    pub fn confirm(&self, question: &str) -> Result<bool, ToolError> {
        #[derive(Deserialize, JsonSchema)]
        struct Confirmation {
            confirm: bool,
        }

        // The question is its own key, so that an answer counts only for the words that the user saw.
        let key = format!("confirm-{:.16x}", Sha256::digest(question));
        Ok(matches!(self.ask(&key, question)?, Elicited::Accept(Confirmation { confirm: true })))
    }

    /// Asks the client's model to answer `prompt`, in the manner of [`ask`](Self::ask), and gives the text.
    pub fn sample(&self, key: &str, prompt: &str, max_tokens: u32) -> Result<String, ToolError> {
        #[derive(Deserialize)]
        struct Sampled {
            content: Blocks,
        }
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Blocks {
            Several(Vec<Block>),
            One(Block),
        }
        #[derive(Deserialize)]
        struct Block {
            text: Option<String>,
        }

        let message = json!({ "role": "user", "content": { "type": "text", "text": prompt } });
        let params = json!({ "messages": [message], "maxTokens": max_tokens });
        Ok(match self.request::<Sampled>(key, InputRequest::SAMPLE, &params)?.content {
            Blocks::Several(blocks) => blocks.into_iter().filter_map(|block| block.text).collect(),
            Blocks::One(block) => block.text.unwrap_or_default(),
        })
    }

    /// Asks for the URIs of the client's roots, in the manner of [`ask`](Self::ask).
    pub fn roots(&self, key: &str) -> Result<Vec<String>, ToolError> {
        #[derive(Deserialize)]
        struct Roots {
            roots: Vec<Root>,
        }
        #[derive(Deserialize)]
        struct Root {
            uri: String,
        }

        let listed: Roots = self.request(key, InputRequest::LIST_ROOTS, &json!({}))?;
        Ok(listed.roots.into_iter().map(|root| root.uri).collect())
    }

    /// Sends any of the protocol's input requests, in the manner of [`ask`](Self::ask).
    ///
    /// An answer that is not a `T` is asked for again.
    pub fn request<T: DeserializeOwned>(
        &self,
        key: &str,
        method: &str,
        params: &impl Serialize,
    ) -> Result<T, ToolError> {
        let question = InputRequest::new(method, Some(serde_json::value::to_raw_value(params)?));
        let mut guard = self.0.input.0.lock();
        let state = &mut *guard;
        match state.answers.get(key) {
            Some(Err(error)) => return Err(ToolError::new(format!("The client refused {method}: {error}"))),
            Some(Ok(answer)) => {
                if let Ok(value) = serde_json::from_str(answer.get()) {
                    state.used.insert(key.to_owned(), answer.clone());
                    return Ok(value);
                }
            }
            None => {}
        }
        state.questions.insert(key.to_owned(), question);
        Err(ToolError(Failure::NeedsInput))
    }

    /// Whether the client declared a capability: `elicitation`, `sampling` or `roots`.
    pub fn client_has(&self, capability: &str) -> bool {
        self.0.peer.capabilities().has(capability)
    }
}

//! A call and its rounds of input. A stateless client repeats the call; for an older one, we do.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::decode::{not_an_object, object};
use super::digest;
use super::dispatch::Call;
use super::exchange::Response;
use super::seal::{Opened, Purpose, Sealer};
use crate::members::{Members, text};
use crate::{Answer, InputRequest, InputRequired, Method, Object, Reply, Request, Resume, RpcError, Service};

/// The pause before repeating a call that asked for nothing, which is how a server sheds load.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
struct SealedState {
    state: String,
    /// Since the Unix epoch.
    expires: Duration,
    /// Whether work waits in the replica that sealed this.
    held: bool,
}

impl<S: Service> Call<S> {
    pub(super) async fn call(&self, mut request: Request) -> Result<Response, RpcError> {
        let most = self.shared().limits.input_rounds;
        let mut rounds = 0;
        loop {
            let resume = std::mem::take(&mut request.resume);
            let input = match self.handle(Request { resume, ..request.clone() }).await? {
                Reply::Complete(result) => return self.complete(&request.method, &result),
                Reply::Task(task) => return Box::pin(self.created(task, &request.method)).await,
                Reply::InputRequired(input) => input,
            };
            self.check_askable(&input.requests)?;
            if self.is_stateless() {
                return self.input_required(&request.method, input);
            }
            if rounds == most {
                return Err(RpcError::internal(format!("The call asked for input more than {most} times")));
            }
            rounds += 1;
            request.resume = Box::pin(self.gather(input)).await?;
        }
    }

    /// Puts the questions to a handshake-era client. If that fails or is cancelled, the hold is dropped.
    async fn gather(&self, input: InputRequired) -> Result<Resume, RpcError> {
        if input.requests.is_empty() {
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        let moot = input.hold.as_ref().map(|hold| hold.moot.clone()).unwrap_or_default();
        let answers = moot.run_until_cancelled(self.ask(&input.requests, None)).await;
        let answers = answers.transpose()?.unwrap_or_default();
        if let Some(hold) = input.hold {
            hold.release();
        }
        Ok(Resume { answers, state: input.state })
    }

    fn input_required(&self, method: &Method, input: InputRequired) -> Result<Response, RpcError> {
        let InputRequired { requests, state, rest, hold } = input;
        let request = digest::of(method).filter(|_| state.is_some() || !requests.is_empty());
        let request =
            request.ok_or_else(|| RpcError::internal("The request cannot be continued with input"))?;
        let mut writer = self.begin(0).open("result");
        if !requests.is_empty() {
            writer = writer.member("inputRequests", &requests);
        }
        if let Some(state) = state {
            let expires = now().saturating_add(self.shared().limits.input_timeout);
            let state = SealedState { state, expires, held: hold.is_some() };
            let sealed = self.shared().sealer.seal(Purpose::State(request), self.visit.identity(), &state)?;
            writer = writer.member("requestState", &sealed);
        }
        if let Some(hold) = hold {
            hold.release();
        }
        let rest = rest.iter().filter(|(key, _)| !matches!(*key, "inputRequests" | "requestState"));
        Ok(self.end_with(writer, rest, "input_required"))
    }

    /// Refuses questions that the client has not said it can answer.
    pub(super) fn check_askable(&self, requests: &BTreeMap<String, InputRequest>) -> Result<(), RpcError> {
        let mut missing = BTreeMap::<&str, Object>::new();
        for request in requests.values() {
            if ![InputRequest::ELICIT, InputRequest::SAMPLE, InputRequest::LIST_ROOTS]
                .contains(&&*request.method)
            {
                return Err(RpcError::internal(format!(
                    "A client cannot be asked for {:.200}",
                    request.method
                )));
            }
            if let Some((name, features)) = self.peer.capabilities.missing_for(request) {
                let needed = missing.entry(name).or_default();
                let features = Members::of(&features).unwrap_or_default();
                features.iter().for_each(|(feature, settings)| needed.set(feature, settings.to_owned()));
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let names = missing.keys().copied().collect::<Vec<_>>().join(", ");
        Err(RpcError::missing_capability(&names, &missing))
    }
}

/// Reads `inputResponses`.
pub(super) fn answers(responses: Option<&RawValue>) -> Result<BTreeMap<String, Answer>, RpcError> {
    let Some(responses) = responses else { return Ok(BTreeMap::new()) };
    let answer = |(key, value): (&str, &RawValue)| match value.get().starts_with('{') {
        true => Ok((key.to_owned(), Ok(value.to_owned()))),
        false => Err(not_an_object("Each of inputResponses")),
    };
    object(responses, "inputResponses")?.iter().map(answer).collect()
}

/// Reads `requestState`.
pub(super) fn open_state(
    sealer: &Sealer,
    identity: &str,
    method: &Method,
    sealed: &RawValue,
) -> Result<Opened<String>, RpcError> {
    let open = || sealer.open::<SealedState>(Purpose::State(digest::of(method)?), identity, &text(sealed)?);
    let Opened { value, elsewhere } = open().ok_or_else(|| {
        RpcError::invalid_params("Invalid requestState: it was not issued to this caller for this request")
    })?;
    if now() >= value.expires {
        return Err(RpcError::invalid_params(
            "The requestState has expired: make the request again without it",
        ));
    }
    Ok(Opened { value: value.state, elsewhere: elsewhere.filter(|_| value.held) })
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

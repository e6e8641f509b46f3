//! A client in the same process, for tests and commands. It takes the path of every other client.

use std::sync::Arc;

use mullion_access::Slug;
use mullion_surface::{Filter, Form, Tool, View};
use mullion_wire::{
    Capabilities, Changes, InputRequest, Interest, Json, List, Method, Object, Peer, Reply, Request,
    Revision, RpcError, Service, to_json,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Endpoint;
use super::service::WireService;
use crate::caller::Caller;
use crate::decision::{AccessContext, Requester, ViewOptions};

/// How often one call may ask for input.
const MAX_ROUNDS: usize = 100;

type Answerer = Arc<dyn Fn(&InputRequest) -> Json + Send + Sync>;

/// One caller's view of an endpoint.
#[derive(Clone)]
#[must_use]
pub struct Client {
    pub(super) endpoint: Endpoint,
    pub(super) requester: Requester,
    pub(super) revision: Revision,
    answerer: Option<Answerer>,
}

/// One entry of `tools/list`. It is serialised as its definition.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct ListedTool {
    /// Its wire name.
    #[serde(skip)]
    pub name: String,
    /// Its whole definition.
    pub definition: Json,
}

/// A tool's result. It is serialised with each value as it was sent.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct CallResult(Object);

impl Endpoint {
    /// A client in this process that lists and calls as `caller`.
    pub fn client(&self, caller: Caller) -> Client {
        Client {
            endpoint: self.clone(),
            requester: caller.into(),
            revision: Revision::LATEST,
            answerer: None,
        }
    }
}

impl Client {
    /// Asks for every app in this form.
    pub fn form(self, form: Form) -> Self {
        self.narrow(|view| view.form = Some(form))
    }

    /// Asks for action tables in TOON, or not.
    pub fn toon(self, toon: bool) -> Self {
        self.narrow(|view| view.toon = Some(toon))
    }

    /// Hides the actions that `filter` does not admit.
    pub fn filter(self, filter: Filter) -> Self {
        self.narrow(|view| view.filters.push(filter))
    }

    /// Lists and calls as a client of this revision would. The default is the latest.
    pub fn revision(self, revision: Revision) -> Self {
        Self { revision, ..self }
    }

    /// Answers the questions that tools ask. Without this, a call that asks one fails.
    pub fn answering<A: Serialize>(
        self,
        answer: impl Fn(&InputRequest) -> A + Send + Sync + 'static,
    ) -> Self {
        Self { answerer: Some(Arc::new(move |question| to_json(&answer(question)))), ..self }
    }

    /// The caller's tools.
    pub async fn tools(&self) -> Result<Vec<ListedTool>, RpcError> {
        Ok(self.list(List::Tools).await?.into_iter().map(ListedTool::new).collect())
    }

    /// Whether the caller holds a role of `app`, whose tools are not known because it has not started.
    pub fn awaits(&self, app: &Slug) -> bool {
        AccessContext::new(&self.endpoint.runtime, &self.requester).is_ok_and(|access| {
            access.snapshot.apps.get(app).is_some_and(|it| it.is_unavailable() && access.would_offer(it, ""))
        })
    }

    /// The instructions that the caller is given when it connects.
    pub async fn instructions(&self) -> Option<String> {
        WireService::new(&self.endpoint.runtime).introduce(&self.requester).await.instructions
    }

    /// The entries of any of the four lists.
    pub async fn list(&self, list: List) -> Result<Vec<Json>, RpcError> {
        let fragments = WireService::new(&self.endpoint.runtime)
            .list(&self.requester, list, self.revision, &self.capabilities())
            .await?;
        let array = [&b"["[..], &fragments.join(&b","[..]), b"]"].concat();
        serde_json::from_slice(&array).map_err(|error| RpcError::internal(error.to_string()))
    }

    /// The tools that carry the caller's actions of one app in `view`, whatever form the app is served in.
    pub fn render(&self, app: &Slug, view: &View) -> Result<Vec<Tool>, RpcError> {
        let access = AccessContext::new(&self.endpoint.runtime, &self.requester)?;
        let compiled = access.snapshot.apps.get(app).and_then(|record| record.readiness.ready());
        Ok(compiled
            .map(|app| access.shown(app).catalog.render(&access.allowed(app), view))
            .unwrap_or_default())
    }

    /// Calls a tool.
    pub async fn call(
        &self,
        tool: &str,
        arguments: &(impl Serialize + ?Sized),
    ) -> Result<CallResult, RpcError> {
        let method = Method::CallTool { name: tool.to_owned(), arguments: Some(to_json(arguments)) };
        self.complete(method.into()).await.map(CallResult)
    }

    /// The text of a resource.
    pub async fn read(&self, uri: &str) -> Result<String, RpcError> {
        let result = self.complete(Method::ReadResource { uri: uri.to_owned() }.into()).await?;
        Ok(joined(result.read("contents").unwrap_or_default()))
    }

    /// The text of a prompt's messages, one after another on lines of their own.
    pub async fn prompt(
        &self,
        name: &str,
        arguments: &(impl Serialize + ?Sized),
    ) -> Result<String, RpcError> {
        #[derive(Deserialize)]
        struct Message {
            content: Block,
        }
        let method = Method::GetPrompt { name: name.to_owned(), arguments: Some(to_json(arguments)) };
        let result = self.complete(method.into()).await?;
        let messages = result.read::<Vec<Message>>("messages").unwrap_or_default();
        Ok(joined(messages.into_iter().map(|message| message.content).collect()))
    }

    /// Makes a request for a tool, prompt, resource or completion, answers its questions, and gives its result.
    pub async fn request(&self, request: impl Into<Request>) -> Result<Json, RpcError> {
        self.complete(request.into()).await.map(|result| to_json(&result))
    }

    async fn complete(&self, mut request: Request) -> Result<Object, RpcError> {
        let peer = Peer::new(self.revision, self.capabilities());
        for _ in 0..MAX_ROUNDS {
            let (required, answer) = match (self.send(request.clone(), peer.clone()).await?, &self.answerer) {
                (Reply::Complete(result), _) => return Ok(result),
                (Reply::InputRequired(required), Some(answer)) => (required, answer),
                _ => break,
            };
            request.resume.answers =
                required.requests.iter().map(|(key, it)| (key.clone(), Ok(answer(it)))).collect();
            request.resume.state = required.state;
            required.hold.into_iter().for_each(mullion_wire::Hold::release);
        }
        Err(RpcError::new(
            RpcError::MISSING_CAPABILITY,
            "The tool asks for input that this client cannot give",
        ))
    }

    /// Makes one round of a request, for a `peer` that may want progress, logs or tasks.
    pub async fn send(&self, request: Request, peer: Peer) -> Result<Reply, RpcError> {
        if let Method::CallTool { arguments: Some(given), .. }
        | Method::GetPrompt { arguments: Some(given), .. } = &request.method
        {
            self.endpoint.runtime.server.limits.check(given)?;
        }
        WireService::new(&self.endpoint.runtime).handle(&self.requester, request, peer).await
    }

    /// The changes that the caller would be told of from now on.
    pub async fn watch(&self, interest: Interest) -> Result<Changes, RpcError> {
        WireService::new(&self.endpoint.runtime)
            .watch(&self.requester, interest, self.revision, &self.capabilities())
            .await
    }

    pub(super) fn capabilities(&self) -> Capabilities {
        let declared = ["elicitation", "sampling", "roots"].into_iter().filter(|_| self.answerer.is_some());
        Capabilities::new(declared.map(|name| (name.to_owned(), to_json(&Object::default()))).collect())
    }

    pub(super) fn narrow(mut self, change: impl FnOnce(&mut ViewOptions)) -> Self {
        change(Arc::make_mut(self.requester.view.get_or_insert_default()));
        self
    }
}

impl ListedTool {
    pub(super) fn new(definition: Json) -> Self {
        let name = Object::parse(&definition).ok().and_then(|members| members.read("name"));
        Self { name: name.unwrap_or_default(), definition }
    }
}

impl CallResult {
    /// Whether the tool reported an error.
    pub fn is_error(&self) -> bool {
        self.0.read("isError") == Some(true)
    }

    /// Its text blocks, one after another on lines of their own.
    pub fn text(&self) -> String {
        joined(self.0.read("content").unwrap_or_default())
    }

    /// Its structured content, if that is a `T`.
    pub fn structured<T: DeserializeOwned>(&self) -> Option<T> {
        self.0.read("structuredContent")
    }

    /// All its members.
    pub fn members(&self) -> &Object {
        &self.0
    }
}

#[derive(Deserialize)]
struct Block {
    text: Option<String>,
}

fn joined(blocks: Vec<Block>) -> String {
    blocks.into_iter().filter_map(|block| block.text).collect::<Vec<_>>().join("\n")
}

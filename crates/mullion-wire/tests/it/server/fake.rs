//! A service whose tools each show one behaviour.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, stream};
use mullion_wire::*;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, broadcast, watch};

/// More than the buffers of a socket take.
pub const LARGE: usize = 12 << 20;

pub struct Fake {
    name: Implementation,
    pub changes: broadcast::Sender<Change>,
    /// Each permit lets one `wait` call finish.
    pub gate: Semaphore,
    events: watch::Sender<Vec<String>>,
    tasks: Mutex<HashMap<String, Value>>,
}

struct OnDrop(watch::Sender<Vec<String>>, &'static str);

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.send_modify(|events| events.push(self.1.to_owned()));
    }
}

impl Fake {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            name: Implementation { name: "fake".into(), version: "1".into() },
            changes: broadcast::channel(64).0,
            gate: Semaphore::new(0),
            events: watch::channel(Vec::new()).0,
            tasks: Mutex::default(),
        })
    }

    pub fn count(&self, event: &str) -> usize {
        self.events.borrow().iter().filter(|seen| *seen == event).count()
    }

    /// Waits until `event` has happened `times` times.
    pub async fn saw(&self, event: &str, times: usize) {
        let mut events = self.events.subscribe();
        let happened = events.wait_for(|events| events.iter().filter(|seen| *seen == event).count() >= times);
        super::harness::soon(happened).await.unwrap();
    }

    fn on_drop(&self, event: &'static str) -> OnDrop {
        OnDrop(self.events.clone(), event)
    }

    fn note(&self, event: &'static str) {
        self.on_drop(event);
    }

    async fn tool(
        &self,
        name: &str,
        raw: Option<&Json>,
        request: &Request,
        peer: &Peer,
    ) -> Result<Reply, RpcError> {
        let arguments = raw.map(|raw| Object::parse(raw).unwrap()).unwrap_or_default();
        Ok(match name {
            "reflect" => Reply::Complete(Object::parse(raw.unwrap()).unwrap()),
            "show" => text(&json!({ "meta": request.meta, "rest": request.rest }).to_string()),
            "mirror" => {
                let mirror = Mirror::new(vec!["at".into(), "region".into()], "Region");
                peer.check_mirrors(&[mirror], raw.map(|raw| &**raw))?;
                text("agreed")
            }
            "notify" => {
                peer.notify(Notice::Progress(object(json!({ "progress": 1 }))));
                peer.notify(Notice::Log(LogLevel::Debug, object(json!({ "data": "detail" }))));
                peer.notify(Notice::Log(LogLevel::Error, object(json!({ "data": "trouble" }))));
                text("notified")
            }
            "wait" => {
                let mut end = self.on_drop("cancelled");
                self.note("waiting");
                peer.notify(Notice::Progress(object(json!({ "progress": 0 }))));
                self.gate.acquire().await.unwrap().forget();
                end.1 = "finished";
                text("waited")
            }
            "ask" if !request.resume.answers.is_empty() && arguments.get("forever").is_none() => {
                let answer = match &request.resume.answers["q"] {
                    Ok(result) => result.get(),
                    Err(error) => &error.message,
                };
                text(&format!("{} {answer}", request.resume.state.as_deref().unwrap_or("stateless")))
            }
            "ask" => {
                let mut input = InputRequired::default();
                let question = arguments.read("question").unwrap_or_else(question);
                input.requests.insert("q".into(), serde_json::from_str(&question.to_string()).unwrap());
                input.state = Some("private-state".into());
                if arguments.get("hold").is_some() {
                    let events = self.events.clone();
                    input.hold = Some(Hold::new(move || drop(OnDrop(events, "abandoned"))));
                }
                Reply::InputRequired(input)
            }
            "task" => {
                let mut tasks = self.tasks.lock().unwrap();
                let id = format!("private-{}", tasks.len());
                tasks.insert(
                    id.clone(),
                    json!({ "status": "input_required", "inputRequests": { "q": question() } }),
                );
                task(&id, json!({ "status": "working" }))
            }
            "large" => {
                peer.notify(Notice::Progress(object(json!({ "progress": 0 }))));
                text(&"x".repeat(LARGE))
            }
            "panic" => panic!("a secret"),
            _ => return Err(RpcError::new(-7, format!("Unknown tool: {name}")).with_data(&[1])),
        })
    }

    fn task(&self, id: &str, operation: TaskOperation, request: &Request) -> Result<Reply, RpcError> {
        let mut tasks = self.tasks.lock().unwrap();
        let state = tasks.get_mut(id).ok_or_else(|| RpcError::invalid_params("Unknown task"))?;
        *state = match operation {
            TaskOperation::Get => return Ok(task(id, state.clone())),
            TaskOperation::Cancel => json!({ "status": "cancelled" }),
            _ => match &request.resume.answers["q"] {
                Ok(answer) => json!({ "status": "completed", "result": content(answer.get()) }),
                Err(error) => json!({ "status": "failed", "error": error }),
            },
        };
        Ok(Reply::Complete(to_object(&json!({}))))
    }
}

pub fn question() -> Value {
    let params = json!({ "message": "Go on?", "requestedSchema": { "type": "object", "properties": {} } });
    json!({ "method": "elicitation/create", "params": params })
}

fn object(value: Value) -> Object {
    Object::parse(&to_json(&value)).unwrap()
}

fn content(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }] })
}

fn text(text: &str) -> Reply {
    Reply::Complete(to_object(&content(text)))
}

fn task(id: &str, mut state: Value) -> Reply {
    state["createdAt"] = "2026-01-01T00:00:00Z".into();
    state["lastUpdatedAt"] = state["createdAt"].clone();
    (state["ttlMs"], state["pollIntervalMs"]) = (60_000.into(), 25.into());
    Reply::Task(Task::new(id.to_owned(), object(state)))
}

impl Service for Fake {
    type Caller = String;

    fn identity(caller: &String) -> &str {
        caller
    }

    async fn introduce(&self, caller: &String) -> Introduction {
        let mut introduction = Introduction::default();
        introduction.instructions = Some(format!("For {caller}"));
        (introduction.beyond_tools, introduction.tasks) = (caller != "reader", true);
        introduction
    }

    async fn list(&self, _: &String, list: List, _: Revision, _: &Capabilities) -> Result<Listing, RpcError> {
        let tool = |name, bytes| {
            json!({ "name": name, "description": "x".repeat(bytes), "inputSchema": { "type": "object" } })
                .to_string()
        };
        let pieces = [tool("a", 20_000), tool("b", 1), String::new(), tool("c", 20_000), tool("d", 20_000)];
        Ok(pieces.into_iter().filter(|_| list == List::Tools).map(Into::into).collect())
    }

    async fn handle(&self, _: &String, request: Request, peer: Peer) -> Result<Reply, RpcError> {
        let result = match &request.method {
            Method::CallTool { name, arguments } => {
                return self.tool(name, arguments.as_ref(), &request, &peer).await;
            }
            Method::Task { id, operation } => return self.task(id, *operation, &request),
            Method::GetPrompt { arguments, .. } => {
                return Ok(Reply::Complete(Object::parse(arguments.as_ref().unwrap()).unwrap()));
            }
            Method::ReadResource { uri } if uri == "test://gone" => {
                return Err(RpcError::resource_not_found(uri));
            }
            Method::ReadResource { uri } => {
                json!({ "contents": [{ "uri": uri, "text": "" }], "ttlMs": 500, "cacheScope": "public" })
            }
            other => json!({ "completion": { "values": [format!("{other:?}")] } }),
        };
        Ok(Reply::Complete(to_object(&result)))
    }

    async fn watch(
        &self,
        _: &String,
        interest: Interest,
        _: Revision,
        _: &Capabilities,
    ) -> Result<Changes, RpcError> {
        if interest.uris.iter().any(|uri| uri == "test://gone") {
            return Err(RpcError::resource_not_found("test://gone"));
        }
        let state = (self.changes.subscribe(), self.on_drop("unwatched"));
        let all = stream::unfold(state, |mut state| async { Some((state.0.recv().await.ok()?, state)) });
        let wanted =
            move |change: &Change| !matches!(change, Change::Updated(uri) if !interest.uris.contains(uri));
        Ok(all.filter(move |change| std::future::ready(wanted(change))).boxed())
    }

    fn implementation(&self) -> &Implementation {
        &self.name
    }
}

impl Authenticate for Fake {
    async fn authenticate(
        &self,
        request: &http::request::Parts,
        _: Option<std::net::IpAddr>,
    ) -> Result<String, Refusal> {
        match request
            .headers
            .get("authorization")
            .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
        {
            Some("unknowable") => Err(Refusal::Unavailable("The store is away".into())),
            Some(caller) => Ok(caller.to_owned()),
            None => Err(Refusal::Unauthorized { challenge: "Bearer realm=\"fake\"".into() }),
        }
    }
}

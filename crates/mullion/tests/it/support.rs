use std::str::FromStr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mullion::access::{Operations, Principal, Rule, Slug};
use mullion::provider::{
    BoxFuture, BoxStream, Method, Offer, Peer, Permit, Provider, Reply, Request, RpcError,
};
use mullion::store::Store;
use mullion::wire::{Change, Changes, Interest, to_json, to_object};
use mullion::*;
pub use serde_json::{Value, json};
use tokio::sync::watch;

pub fn parse<T: FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

pub fn caller(user: &str) -> Caller {
    Caller::new(parse(user))
}

pub fn deny(who: &str, app: &str, tools: &[&str]) -> Vec<Rule> {
    let tools: Vec<_> = tools.iter().map(|tool| parse(tool)).collect();
    Rule::denies(&parse(who), Some(&parse(app)), Some(&tools[..]).filter(|tools| !tools.is_empty()))
        .into_iter()
        .map(|rule| rule.origin("the test"))
        .collect()
}

pub async fn start(settings: Settings) -> Endpoint {
    start_on(settings, Store::open("sqlite::memory:").await.unwrap()).await
}

pub async fn start_on(settings: Settings, store: Store) -> Endpoint {
    let endpoint = Endpoint::builder(settings).store(store).start().await.unwrap();
    endpoint.ready().await;
    endpoint
}

pub fn operator(endpoint: &Endpoint) -> Admin {
    endpoint.operator("test", None).unwrap()
}

pub async fn tools(client: &Client) -> Vec<Value> {
    client
        .tools()
        .await
        .unwrap()
        .iter()
        .map(|tool| serde_json::from_str(tool.definition.get()).unwrap())
        .collect()
}

/// The names of the tools that are not Mullion's own.
pub async fn names(client: &Client) -> Vec<String> {
    let names = client.tools().await.unwrap().into_iter().map(|tool| tool.name);
    names.filter(|name| !name.starts_with("mullion_")).collect()
}

pub async fn flat_names(endpoint: &Endpoint, user: &str) -> Vec<String> {
    names(&endpoint.client(caller(user)).form(Form::Flat)).await
}

/// The text of a result. That of a tool error follows `error: `, and a JSON-RPC error's follows its code.
pub async fn call(client: &Client, tool: &str, arguments: Value) -> String {
    match client.call(tool, &arguments).await {
        Ok(result) if result.is_error() => format!("error: {}", result.text()),
        Ok(result) => result.text(),
        Err(error) => format!("{}: {}", error.code, error.message),
    }
}

pub fn unknown(tool: &str) -> String {
    format!("-32602: Unknown tool: {tool}")
}

/// Waits for what the endpoint does in the background.
pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.unwrap();
}

pub async fn watch_tools(client: &Client) -> Changes {
    let mut interest = Interest::default();
    interest.tools = true;
    client.watch(interest).await.unwrap()
}

pub async fn next_change(changes: &mut Changes) -> Option<Change> {
    tokio::time::timeout(Duration::from_secs(60), changes.next()).await.unwrap()
}

/// Whether the stream has nothing to say of the snapshots so far.
pub async fn is_quiet(changes: &mut Changes) -> bool {
    tokio::time::timeout(Duration::from_millis(50), changes.next()).await.is_err()
}

pub fn tool(name: &str, read_only: bool) -> Value {
    json!({ "name": name, "description": format!("Does {name}."), "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": read_only } })
}

/// A provider of raw definitions, which answers with what it received.
#[derive(Clone)]
pub struct Mock {
    offered: watch::Sender<Option<Vec<Value>>>,
    pub calls: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    pub fn starting() -> Self {
        Self { offered: watch::Sender::new(None), calls: Arc::default() }
    }

    pub fn new(tools: impl IntoIterator<Item = Value>) -> Self {
        let mock = Self::starting();
        mock.offer(tools);
        mock
    }

    pub fn offer(&self, tools: impl IntoIterator<Item = Value>) {
        self.offered.send_replace(Some(tools.into_iter().collect()));
    }

    pub fn app(&self, slug: &str) -> App {
        App::derived(parse(slug)).provider(self.clone())
    }
}

impl Provider for Mock {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        let mut offered = self.offered.subscribe();
        if offered.borrow().is_some() {
            offered.mark_changed();
        }
        let next = async |mut offered: watch::Receiver<Option<Vec<Value>>>| {
            offered.changed().await.ok()?;
            let mut offer = Offer::default();
            offer.tools = offered.borrow_and_update().iter().flatten().map(to_json).collect();
            Some((Ok(offer), offered))
        };
        stream::unfold(offered, next).boxed()
    }

    fn serve(&self, _: Permit, request: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        let Method::CallTool { name, arguments } = request.method else { panic!("not a call") };
        let received = format!("{name} {}", arguments.unwrap());
        self.calls.lock().unwrap().push(received.clone());
        Box::pin(async move { Ok(Reply::Complete(to_object(&Output::new(received)))) })
    }
}

/// `read` and `list` for readers, `write` and `wipe` for writers.
pub fn files() -> Mock {
    Mock::new([tool("read", true), tool("list", true), tool("write", false), tool("wipe", false)])
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct At {
    tree: Option<String>,
    key: String,
    value: Option<String>,
}

impl At {
    fn tree(&self, context: &Context) -> Result<Tree, TreeError> {
        context.tree(self.tree.as_deref().unwrap_or("notes"))
    }
}

/// `get`, `scan`, `put` and `delete`, on the tree `notes` unless another is named.
pub fn notes_registry() -> Registry {
    async fn get(context: Context, at: At) -> Result<String, ToolError> {
        Ok(at.tree(&context)?.get_json(&at.key).await?.unwrap_or_else(|| "absent".to_owned()))
    }
    async fn scan(context: Context, at: At) -> Result<String, ToolError> {
        let page = at.tree(&context)?.scan(&at.key, at.value.as_deref(), 2).await?;
        Ok(format!("{:?} {}", page.entries.iter().map(|entry| &entry.key).collect::<Vec<_>>(), page.more))
    }
    async fn put(context: Context, at: At) -> Result<(), ToolError> {
        Ok(at.tree(&context)?.put_json(&at.key, &at.value).await?)
    }
    async fn delete(context: Context, at: At) -> Result<String, ToolError> {
        Ok(at.tree(&context)?.delete(&at.key).await?.to_string())
    }
    let actions = [
        query("get").handle(get),
        query("scan").handle(scan),
        mutation("put").handle(put),
        mutation("delete").handle(delete),
    ];
    actions.into_iter().try_fold(Registry::new(), Registry::merge).unwrap()
}

pub fn notes_manifest(slug: &str, scope: Scope) -> Manifest {
    let manifest = Manifest::new(parse::<Slug>(slug)).tree("notes");
    let manifest = match &scope.tree {
        access::TreeRef::Adopted(tree) => manifest.adopt(tree),
        _ => manifest,
    };
    manifest
        .role(Role::new("viewer").can(parse::<Operations>("read,scan")).on(scope.clone()))
        .role(Role::new("editor").can(Operations::DATA).on(scope))
        .tool("get", "viewer")
        .tool("scan", "viewer")
        .tool("put", "editor")
        .tool("delete", "editor")
}

/// The app `notes`, of which `editor` holds every role and `viewer` one.
pub fn notes() -> App {
    let app = App::new(notes_manifest("notes", Scope::own("notes"))).provider(notes_registry());
    app.bind("*", parse::<Principal>("editor")).bind("viewer", parse("viewer"))
}

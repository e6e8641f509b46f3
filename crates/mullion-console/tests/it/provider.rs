//! A provider that behaves as an upstream server does: its tools change without a word, and it can be slow to start.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, stream};
use mullion::App;
use mullion::provider::{
    BoxFuture, BoxStream, Health, Method, Offer, Peer, Permit, Provider, Reply, Request, RpcError,
};
use mullion::wire::{to_json, to_object};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::server::{Server, slug, who};

pub const STDERR: &str = "listening on a private socket";

/// It answers with the result that the argument `result` holds, or else with its arguments.
#[derive(Clone)]
pub struct Upstream {
    pub tools: Arc<Mutex<Vec<Value>>>,
    /// While it is false, starts and calls wait.
    pub is_open: watch::Sender<bool>,
    starts: Arc<AtomicUsize>,
    calls: Arc<AtomicUsize>,
}

pub fn tool(name: &str, is_read_only: bool) -> Value {
    let annotations = json!({ "readOnlyHint": is_read_only });
    json!({ "name": name, "description": format!("Does {name}."), "inputSchema": { "type": "object" }, "annotations": annotations })
}

impl Upstream {
    pub fn new(tools: impl IntoIterator<Item = Value>) -> Self {
        let (tools, (starts, calls)) = (Arc::new(Mutex::new(Vec::from_iter(tools))), Default::default());
        Self { tools, is_open: watch::Sender::new(true), starts, calls }
    }

    /// As the app `lab`, which the staff read and engineering writes.
    pub fn app(&self) -> App {
        let app = App::derived(slug("lab")).provider(self.clone());
        app.bind("reader", who("group:staff")).bind("writer", who("group:engineering"))
    }

    pub async fn served(&self) -> Server {
        let server = Server::start().await;
        server.reconfigure(|settings| settings.app(self.app())).await;
        server
    }

    pub fn starts(&self) -> usize {
        self.starts.load(Ordering::SeqCst)
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::SeqCst)
    }

    async fn offer(self) -> Offer {
        self.is_open.subscribe().wait_for(|is_open| *is_open).await.unwrap();
        let mut offer = Offer::default();
        offer.tools = self.tools.lock().iter().map(to_json).collect();
        offer
    }
}

impl Provider for Upstream {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        self.starts.fetch_add(1, Ordering::SeqCst);
        stream::once(self.clone().offer()).map(Ok).chain(stream::pending()).boxed()
    }

    fn relist(&self) -> BoxFuture<'_, Result<Option<Offer>, String>> {
        Box::pin(async { Ok(Some(self.clone().offer().await)) })
    }

    fn serve(&self, _: Permit, request: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        let Method::CallTool { arguments: Some(arguments), .. } = request.method else {
            panic!("not a call")
        };
        self.calls.fetch_add(1, Ordering::SeqCst);
        Box::pin(async move {
            self.is_open.subscribe().wait_for(|is_open| *is_open).await.unwrap();
            let given =
                serde_json::from_str::<Value>(arguments.get()).ok().and_then(|it| it.get("result").cloned());
            let echoed = json!({ "content": [{ "type": "text", "text": format!("got {arguments}") }] });
            Ok(Reply::Complete(to_object(&given.unwrap_or(echoed))))
        })
    }

    fn health(&self) -> Health {
        let mut health = Health::default();
        health.stderr = vec![STDERR.to_owned()];
        health
    }
}

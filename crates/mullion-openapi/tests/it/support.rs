//! An API that records its requests, and an endpoint in front of it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::State;
use axum::response::Response;
use http::request::Parts;
use mullion::access::Principal;
use mullion::provider::IntoProvider;
use mullion::store::Store;
use mullion::surface::Form;
use mullion::{App, AppStatus, CallResult, Caller, Endpoint, Settings};
use mullion_openapi::{OpenApi, Source};
use mullion_upstream::Upstream;
use mullion_upstream::credentials::{Needs, Vault};
use parking_lot::Mutex;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::net::TcpSocket;

const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Seen {
    pub head: Parts,
    pub body: Bytes,
}

impl Seen {
    pub fn target(&self) -> String {
        self.head.uri.to_string()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

#[derive(Default)]
pub struct Mock {
    pub origin: String,
    pub seen: Mutex<Vec<Seen>>,
    /// By path. Any other gets an empty 204.
    replies: Mutex<HashMap<String, http::Response<Bytes>>>,
}

impl Mock {
    pub fn start() -> Arc<Self> {
        Self::on(closed_port())
    }

    pub fn on(port: TcpSocket) -> Arc<Self> {
        let listener = port.listen(128).unwrap();
        let mock = Arc::new(Self {
            origin: format!("http://{}", listener.local_addr().unwrap()),
            ..Self::default()
        });
        let router = axum::Router::new().fallback(answer).with_state(mock.clone());
        tokio::spawn(async { axum::serve(listener, router).await });
        mock
    }

    pub fn upstream(&self) -> Upstream {
        Upstream::url(&self.origin).name("api")
    }

    pub fn reply(&self, path: &str, status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) {
        let reply = headers
            .iter()
            .fold(Response::builder().status(status), |it, (name, value)| it.header(*name, *value));
        self.replies
            .lock()
            .insert(path.to_owned(), reply.body(Bytes::copy_from_slice(body.as_ref())).unwrap());
    }

    #[track_caller]
    pub fn last(&self) -> Seen {
        self.seen.lock().pop().expect("the API saw no request")
    }
}

/// A port that is bound, and on which nobody listens yet.
pub fn closed_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    socket
}

pub fn origin(port: &TcpSocket) -> String {
    format!("http://{}", port.local_addr().unwrap())
}

async fn answer(State(mock): State<Arc<Mock>>, head: Parts, body: Bytes) -> Response {
    let reply = mock.replies.lock().get(head.uri.path()).cloned();
    mock.seen.lock().push(Seen { head, body });
    reply.unwrap_or_else(|| Response::builder().status(204).body(Bytes::new()).unwrap()).map(Into::into)
}

/// `name` is `user` or `user@tenant`. All are writers but `reader`.
pub fn caller(name: &str) -> Caller {
    let (user, tenant) = name.split_once('@').unwrap_or((name, "default"));
    let group = Principal::group(if user == "reader" { "readers" } else { "writers" }).unwrap();
    Caller::new(Principal::user(user).unwrap()).in_tenant(tenant.parse().unwrap()).in_groups([group])
}

pub fn settings(api: impl IntoProvider) -> Settings {
    let group = |name| Principal::group(name).unwrap();
    let app = App::derived("api".parse().unwrap()).provider(api);
    Settings::new()
        .first_list_wait(TIMEOUT)
        .app(app.bind("*", group("writers")).bind("reader", group("readers")))
}

/// An OpenAPI 3.0 document with these paths.
pub fn document(paths: Value) -> Value {
    json!({ "openapi": "3.0.3", "info": { "title": "Test", "version": "1" }, "paths": paths })
}

/// One whose only operation is `op`.
pub fn one_operation(method: &str, path: &str, mut operation: Value) -> Value {
    operation["operationId"] = "op".into();
    document(json!({ path: { method: operation } }))
}

pub fn text_source(document: impl ToString) -> Source {
    Source::Text(document.to_string().into())
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(TIMEOUT, wait).await.unwrap_or_else(|_| panic!("waited in vain for {what}"));
}

pub struct Gateway {
    pub endpoint: Endpoint,
    pub mock: Arc<Mock>,
}

impl Gateway {
    pub async fn of(document: impl ToString) -> Self {
        Self::with(|mock| OpenApi::new(text_source(document), mock.upstream())).await
    }

    pub async fn with(api: impl FnOnce(&Mock) -> OpenApi) -> Self {
        let mock = Mock::start();
        let endpoint = Endpoint::start(settings(api(&mock))).await.unwrap();
        endpoint.ready().await;
        Self { endpoint, mock }
    }

    /// An API that gets its credentials from the vault.
    pub async fn needing(needs: Needs, api: impl FnOnce(&Mock, Upstream) -> OpenApi) -> (Self, Vault) {
        let (mock, store) = (Mock::start(), Store::open("sqlite::memory:").await.unwrap());
        let vault = Vault::new(&store, &store.server_secret().await.unwrap());
        let upstream = vault.attach("api".parse().unwrap(), mock.upstream(), needs).unwrap();
        let endpoint = Endpoint::builder(settings(api(&mock, upstream))).store(store).start().await.unwrap();
        endpoint.ready().await;
        (Self { endpoint, mock }, vault)
    }

    pub fn status(&self) -> AppStatus {
        self.endpoint.apps().remove(0)
    }

    /// Why the app has failed.
    pub fn failure(&self) -> String {
        self.status().failures.join("\n")
    }

    pub fn actions(&self) -> Vec<String> {
        self.status().actions.into_iter().map(|action| action.name).collect()
    }

    pub async fn tools(&self, user: &str, form: Form) -> Vec<Value> {
        let tools = self.endpoint.client(caller(user)).form(form).tools().await.unwrap().into_iter();
        let own = tools.filter(|tool| !tool.name.starts_with("mullion_"));
        own.map(|tool| serde_json::from_str(tool.definition.get()).unwrap()).collect()
    }

    pub async fn tool(&self, name: &str) -> Value {
        let tools = self.tools("ann", Form::Flat).await;
        let found = tools.into_iter().find(|tool| tool["name"] == format!("api_{name}"));
        found.unwrap_or_else(|| panic!("no tool {name}: {:?}", self.status()))
    }

    /// `arguments` is a `Value`, or JSON text.
    pub async fn call_as(&self, user: &str, name: &str, arguments: impl ToString) -> CallResult {
        let arguments = RawValue::from_string(arguments.to_string()).unwrap();
        let called = self.endpoint.client(caller(user)).call(&format!("api_{name}"), &arguments).await;
        called.unwrap_or_else(|error| panic!("{error}: {:?}", self.status()))
    }

    pub async fn call(&self, name: &str, arguments: impl ToString) -> CallResult {
        self.call_as("ann", name, arguments).await
    }

    /// The request that a call of `op` makes.
    pub async fn sent(&self, arguments: impl ToString) -> Seen {
        let result = self.call("op", arguments).await;
        assert!(!result.is_error(), "{}", result.text());
        self.mock.last()
    }

    /// Why a call of `op` makes none.
    pub async fn refused(&self, arguments: impl ToString) -> String {
        self.mock.seen.lock().clear();
        let result = self.call("op", arguments).await;
        assert!(result.is_error() && self.mock.seen.lock().is_empty(), "{}", self.mock.last().target());
        result.text()
    }
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no {part:?} in {:?}", text.as_ref());
}

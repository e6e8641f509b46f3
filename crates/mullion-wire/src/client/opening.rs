//! Finding out how a server speaks, and greeting it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout, timeout_at};

use super::draft::Draft;
use super::http::Streamable;
use super::link::{Context, Link, Opened, Outgoing, Transport};
use super::options::Greeting;
use super::{ClientError, ClientOptions, HttpTarget, Roots, http, http_sse, subscriptions};
use crate::members::Members;
use crate::{List, Revision, message, meta};

/// How long `server/discover` is waited for before `initialize` is sent as well.
const PROBE_PATIENCE: Duration = Duration::from_millis(300);
/// The same over HTTP, where a server that ignores a request is rare and a distant one is not.
const HTTP_PROBE_PATIENCE: Duration = Duration::from_secs(2);
/// How long the stream of notifications is waited for.
const STREAM_PATIENCE: Duration = Duration::from_millis(300);

/// What a server said of itself.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Description {
    /// The revision that the connection speaks.
    pub revision: Revision,
    /// Its guidance for the agent.
    pub instructions: Option<String>,
    /// Whether it has resources.
    pub resources: bool,
    /// Whether it may run a call as a task.
    pub tasks: bool,
    pub(super) tools: bool,
    pub(super) prompts: bool,
    pub(super) logging: bool,
    pub(super) announces_changes: bool,
}

impl Description {
    fn read(revision: Revision, result: &Members<'_>) -> Self {
        let at = |path: &[&str]| {
            let found =
                path.iter().try_fold(result.get("capabilities")?, |json, key| Members::of(json)?.get(key));
            found.map(RawValue::get)
        };
        let has = |path: &[&str]| at(path).is_some_and(|json| !matches!(json, "null" | "false"));
        let tasks: &[&str] = if revision.has_handshake() {
            &["tasks", "requests", "tools", "call"]
        } else {
            &["extensions", meta::TASKS_EXTENSION]
        };
        Self {
            revision,
            instructions: result.read("instructions"),
            resources: has(&["resources"]),
            tasks: has(tasks),
            tools: has(&["tools"]),
            prompts: has(&["prompts"]),
            logging: has(&["logging"]),
            announces_changes: ["tools", "prompts", "resources"]
                .iter()
                .any(|list| has(&[list, "listChanged"])),
        }
    }

    pub(super) fn declares(&self, list: List) -> bool {
        match list {
            List::Tools => self.tools,
            List::Prompts => self.prompts,
            List::Resources | List::Templates => self.resources,
        }
    }
}

/// `patience` from now, even if that is longer than a clock can count.
pub(super) fn deadline(patience: Duration) -> Instant {
    Instant::now() + patience.min(Duration::from_secs(u32::MAX.into()))
}

pub(super) async fn over_pipe(link: Opened) -> Result<(Opened, Description), ClientError> {
    let ClientOptions { dialect, start_timeout, .. } = &link.options;
    let greeting = dialect.greeting();
    let greeted = timeout(*start_timeout, greet(&link, greeting, PROBE_PATIENCE)).await;
    match greeted.unwrap_or(Err(ClientError::TimedOut(*start_timeout))) {
        Ok(description) => Ok(begin(link, description).await),
        // The probe may be what it cannot bear.
        Err(error) if greeting == Greeting::Probe => {
            dialect.remember(Greeting::Handshake);
            Err(if link.ended.is_cancelled() || !error.may_have_run() {
                ClientError::TryAgain
            } else {
                error
            })
        }
        Err(error) => {
            dialect.remember(Greeting::Probe);
            Err(error)
        }
    }
}

pub(super) async fn over_http(
    target: HttpTarget,
    options: ClientOptions,
) -> Result<(Opened, Description), ClientError> {
    let greeting = if target.sse_only { Greeting::HandshakeOverSse } else { options.dialect.greeting() };
    let over_sse = async || {
        let link = http_sse::open(target.clone(), options.clone()).await?;
        let description = initialize(&link).await?;
        options.dialect.remember(Greeting::HandshakeOverSse);
        Ok((link, description))
    };
    let connect = async {
        if greeting == Greeting::HandshakeOverSse {
            return over_sse().await;
        }
        let transport = Transport::Streamable(Box::new(Streamable::new(target.clone())));
        let link = Link::open(transport, options.clone());
        match greet(&link, greeting, HTTP_PROBE_PATIENCE).await {
            Ok(description) => Ok((link, description)),
            Err(error @ ClientError::Status(400 | 404 | 405, _)) => over_sse().await.map_err(|_| error),
            Err(error) => Err(error),
        }
    };
    let connected = timeout_at(deadline(options.start_timeout), connect).await;
    match connected.unwrap_or(Err(ClientError::TimedOut(options.start_timeout))) {
        Ok((link, description)) => Ok(begin(link, description).await),
        Err(error) => {
            options.dialect.remember(Greeting::Probe);
            Err(error)
        }
    }
}

async fn greet(link: &Arc<Link>, greeting: Greeting, patience: Duration) -> Result<Description, ClientError> {
    if greeting != Greeting::Probe {
        return initialize(link).await;
    }
    let mut probe = pin!(discover(link));
    let description = match timeout(patience, &mut probe).await {
        Ok(Some(description)) => description,
        Ok(None) => initialize(link).await?,
        // It is slow to start, or ignores what it does not know. Ask the other way too, and see.
        Err(_) => {
            let mut handshake = pin!(initialize(link));
            let (discovered, initialized) = tokio::select! {
                biased;
                discovered = &mut probe => (discovered, handshake.await),
                initialized = &mut handshake => match initialized {
                    Ok(_) => (None, initialized),
                    Err(_) => (timeout(HTTP_PROBE_PATIENCE, probe).await.ok().flatten(), initialized),
                },
            };
            match (discovered, initialized) {
                (Some(description), Err(_)) => description,
                (Some(description), Ok(_)) if still_serves_stateless(link).await => description,
                (_, initialized) => initialized?,
            }
        }
    };
    link.speak(description.revision);
    if description.revision.has_handshake() {
        link.options.dialect.remember(Greeting::Handshake);
    }
    Ok(description)
}

/// What a stateless server says of itself; `None` from any other.
async fn discover(link: &Arc<Link>) -> Option<Description> {
    let result = Draft::in_revision(link, Revision::LATEST, "server/discover").start().result().await.ok()?;
    let result = Members::of(&result)?;
    let supported: Vec<String> = result.read("supportedVersions")?;
    let is_latest = |date: &String| date == Revision::LATEST.as_str();
    supported.iter().any(is_latest).then(|| Description::read(Revision::LATEST, &result))
}

/// A server of both eras may hold a connection to the earlier once it has had a handshake on it.
async fn still_serves_stateless(link: &Arc<Link>) -> bool {
    let request = Draft::in_revision(link, Revision::LATEST, List::Tools.method()).start();
    let result = request.result_within(HTTP_PROBE_PATIENCE).await;
    result.is_ok_and(|result| Members::of(&result).is_some_and(|result| result.get("resultType").is_some()))
}

/// Opens a session. It is boxed because sending a request can lead back here.
pub(super) fn initialize(link: &Arc<Link>) -> BoxFuture<'_, Result<Description, ClientError>> {
    Box::pin(async move {
        // All that any caller might offer: each question is checked against its own caller.
        let mut capabilities =
            json!({ "elicitation": { "form": {}, "url": {} }, "sampling": { "tools": {} } });
        if let Some(capabilities) =
            capabilities.as_object_mut().filter(|_| link.options.roots != Roots::Undeclared)
        {
            capabilities.insert("roots".to_owned(), json!({ "listChanged": true }));
        }
        let offered = Revision::V2025_11_25;
        let request = Draft::in_revision(link, offered, "initialize")
            .param("protocolVersion", offered.as_str())
            .param("capabilities", &capabilities)
            .param("clientInfo", &link.client_info);
        let result = request.start().result().await?;
        let result = Members::of(&result).unwrap_or_default();
        let date: String = result
            .read("protocolVersion")
            .ok_or_else(|| ClientError::Malformed("its answer to initialize names no revision".to_owned()))?;
        // Whatever it calls its revision, it has just shaken hands.
        let revision = Revision::parse(&date).map_or(Revision::V2024_11_05, |revision| revision.min(offered));
        link.speak(revision);
        let body = message::notification("notifications/initialized", &json!({})).into();
        link.send(Outgoing { id: None, body, context: Context::Initialized }).await?;
        *link.log_level.lock() = None;
        link.sessions.send_modify(|count| *count += 1);
        Ok(Description::read(revision, &result))
    })
}

/// Starts listening, so that nothing is missed between here and the first list or call.
async fn begin(link: Opened, description: Description) -> (Opened, Description) {
    let (listening, is_listening) = tokio::sync::oneshot::channel::<()>();
    if link.is_stateless() {
        let lists = link.options.follow_lists && description.announces_changes;
        link.spawn(subscriptions::listen(link.clone(), lists.then(|| description.clone()), listening));
    } else {
        link.spawn(subscriptions::subscribe(link.clone()));
        link.spawn(http::listen(link.clone(), listening));
    }
    let _ = timeout(STREAM_PATIENCE, is_listening).await;
    link.lists_changed.notified().now_or_never();
    (link, description)
}

//! Acts on messages from the server, whichever transport brought them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::pending::{Question, RoutingHints};
use super::state::Connection;
use crate::client::error::ClientError;
use crate::client::options::{Remark, Roots};
use crate::client::results;
use crate::json::members::{Members, text};
use crate::protocol::meta;
use crate::rpc::lines::{Line, Outline};
use crate::rpc::message::{self, Malformed, Message};
use crate::rpc::writer;
use crate::{InputRequest, LogLevel, Notice, RpcError, to_json};

const MAX_WAITING_FOR_ROOTS: usize = 8;

pub(crate) fn receive_line(connection: &Arc<Connection>, line: &Line, stream: Option<u64>) {
    match line {
        Line::Whole(bytes) => receive(connection, bytes, stream),
        Line::TooLong(outline) => {
            let why = connection.too_long();
            if !reject(connection, outline, &why) {
                connection.remark(Remark::Fault, &format!("a message was dropped: {why}"));
            }
        }
    }
}

/// Acts on a message or a batch. `stream` is the request on whose HTTP response it came.
pub(crate) fn receive(connection: &Arc<Connection>, bytes: &[u8], stream: Option<u64>) {
    match message::batch(bytes) {
        Some(batch) => batch.iter().for_each(|one| receive_one(connection, one.get().as_bytes(), stream)),
        None => receive_one(connection, bytes, stream),
    }
}

fn receive_one(connection: &Arc<Connection>, bytes: &[u8], stream: Option<u64>) {
    let message = match Message::parse(bytes, connection.options.max_depth) {
        Ok(message) => message,
        Err(malformed)
            if malformed.error.code == RpcError::PARSE_ERROR && unglue(connection, bytes, stream) =>
        {
            return;
        }
        Err(malformed) => {
            let mut outline = Outline::default();
            outline.feed(bytes);
            if !reject(connection, &outline.kept, &malformed.error.message) {
                connection.remark(Remark::Output, &String::from_utf8_lossy(bytes));
            }
            return;
        }
    };
    connection.count_received();
    match message {
        Message::Response { id, outcome } => match (id.and_then(own_id).or(stream), outcome) {
            (Some(id), outcome) => {
                let outcome = outcome.map(ToOwned::to_owned).map_err(ClientError::Rpc);
                connection.requests.lock().complete(id, outcome);
            }
            (None, Err(error)) => connection.remark(Remark::Log(LogLevel::Debug), &error.message),
            (None, Ok(_)) => connection.remark(Remark::Fault, "it answered a request that was never made"),
        },
        Message::Request { id, method, params } => on_request(connection, id, &method, &params, stream),
        Message::Notification { method, params } => on_notification(connection, &method, params, stream),
    }
}

/// Finds messages after text that lacks a line end, or after each other. False if there are none.
///
/// After text only a response counts, and only until the server asks something: it may log our answers.
fn unglue(connection: &Arc<Connection>, bytes: &[u8], stream: Option<u64>) -> bool {
    let Some((text, rest)) = memchr::memchr(b'{', bytes).and_then(|at| bytes.split_at_checked(at)) else {
        return false;
    };
    let counts =
        |value: &&RawValue| match Message::parse(value.get().as_bytes(), connection.options.max_depth) {
            Ok(Message::Response { .. }) => text.is_empty() || !connection.has_asked.load(Ordering::Relaxed),
            other => other.is_ok() && text.is_empty(),
        };
    let values = serde_json::Deserializer::from_slice(rest).into_iter::<&RawValue>();
    let Some(messages) = values.map(|value| value.ok().filter(counts)).collect::<Option<Vec<_>>>() else {
        return false;
    };
    if !text.is_empty() {
        connection.remark(Remark::Output, &String::from_utf8_lossy(text));
    }
    messages.iter().for_each(|message| receive_one(connection, message.get().as_bytes(), stream));
    true
}

/// Fails the exchange that an unusable message belongs to, if its outline tells which that is.
fn reject(connection: &Arc<Connection>, outline: &[u8], why: &str) -> bool {
    // The message may have been cut short, inside its result or after it.
    ["", "}", "}}"].iter().any(|end| {
        let outline = [outline, end.as_bytes()].concat();
        let Malformed { id: Some(id), is_response, error } = Malformed::of(&outline, why.to_owned()) else {
            return false;
        };
        let members: Members = serde_json::from_slice(&outline).unwrap_or_default();
        match own_id(id) {
            // JSON that a server merely logs may have an `id` too.
            _ if !is_response && members.get("jsonrpc").is_none() => return false,
            _ if members.get("method").is_some() => connection.refuse(id, &error),
            Some(id) => connection.requests.lock().complete(id, Err(ClientError::Malformed(error.message))),
            None => return false,
        }
        true
    })
}

fn on_request(
    connection: &Arc<Connection>,
    id: &RawValue,
    method: &str,
    params: &Members<'_>,
    stream: Option<u64>,
) {
    connection.has_asked.store(true, Ordering::Relaxed);
    match (method, connection.options.roots) {
        ("ping", _) => connection.send_in_background(vec![writer::result(id, &json!({}))]),
        (InputRequest::LIST_ROOTS, Roots::Empty) => {
            connection.send_in_background(vec![writer::result(id, &json!({ "roots": [] }))]);
        }
        (InputRequest::LIST_ROOTS, Roots::Relayed) | (InputRequest::ELICIT | InputRequest::SAMPLE, _) => {
            let task = related_task(params);
            let params = results::without_hop_keys(params).unwrap_or_else(|| to_json(params));
            let request = InputRequest { method: method.to_owned(), params: Some(params) };
            route_question(
                connection,
                Question { id: id.to_owned(), request },
                RoutingHints { stream, task: task.as_deref(), owner: None },
            );
        }
        _ => connection.refuse(id, &RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found")),
    }
}

/// Gives a question to its call. With no call, one for roots waits and any other is refused.
pub(crate) fn route_question(connection: &Arc<Connection>, question: Question, hints: RoutingHints<'_>) {
    let mut requests = connection.requests.lock();
    let Err(question) = requests.ask(question, hints) else { return };
    if question.request.method == InputRequest::LIST_ROOTS
        && requests.roots_wanted.len() < MAX_WAITING_FOR_ROOTS
    {
        requests.roots_wanted.push(question.id);
    } else {
        drop(requests);
        connection
            .refuse(&question.id, &RpcError::internal("There is no one caller whom this can be put to"));
    }
}

fn on_notification(connection: &Arc<Connection>, method: &str, mut params: Members<'_>, stream: Option<u64>) {
    match method {
        "notifications/progress" => {
            let token = params.take(meta::PROGRESS_TOKEN).and_then(own_id);
            let notice = Notice::Progress(results::open(params));
            if let Some(token) = token
                && let Some(pending) = connection.requests.lock().with_token(token)
            {
                pending.notify(notice);
            }
        }
        "notifications/message" => on_log(connection, params, stream),
        "notifications/tools/list_changed" => {
            *connection.task_support.lock() = None;
            connection.lists_changed.notify_one();
        }
        "notifications/prompts/list_changed" | "notifications/resources/list_changed" => {
            connection.lists_changed.notify_one();
        }
        "notifications/resources/updated" => {
            if let Some(uri) = params.get("uri").and_then(text) {
                connection.watchers.notify(&uri);
            }
        }
        "notifications/subscriptions/acknowledged" => {
            if let Some(id) = meta_member(&params, meta::SUBSCRIPTION_ID).and_then(own_id).or(stream)
                && let Some(pending) = connection.requests.lock().get(id)
            {
                pending.mark_alive();
            }
        }
        "notifications/tasks/status" => {
            if let Some(task) = params.get("taskId").and_then(text)
                && let Some(pending) = connection.requests.lock().with_task(&task)
            {
                pending.mark_alive();
            }
        }
        // A stateless server ends a subscription this way. An older one means a request of its own.
        "notifications/cancelled" => match params.get("requestId") {
            Some(id) if connection.is_stateless() => {
                let error = ClientError::Interrupted("it cancelled the request".to_owned());
                connection.requests.lock().complete(own_id(id).unwrap_or_default(), Err(error));
            }
            Some(id) => connection.requests.lock().withdraw(id),
            None => {}
        },
        _ => {}
    }
}

fn on_log(connection: &Arc<Connection>, mut params: Members<'_>, stream: Option<u64>) {
    let level = params.read("level").unwrap_or(LogLevel::Info);
    params.take("level");
    let task = related_task(&params);
    if let Some(pending) =
        connection.requests.lock().recipient(RoutingHints { stream, task: task.as_deref(), owner: None })
    {
        return pending.notify(Notice::Log(level, results::open(params)));
    }
    if let Some(data) = params.get("data") {
        connection.remark(Remark::Log(level), text(data).as_deref().unwrap_or(data.get()));
    }
}

/// One of our ids or tokens. Some servers send a number back as a string, or with a fraction.
fn own_id(json: &RawValue) -> Option<u64> {
    let digits = json.get().trim_matches('"');
    digits.strip_suffix(".0").unwrap_or(digits).parse().ok()
}

fn meta_member<'a>(params: &Members<'a>, key: &str) -> Option<&'a RawValue> {
    Members::of(params.get("_meta")?)?.get(key)
}

fn related_task(params: &Members<'_>) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Related {
        task_id: String,
    }
    let related: Related = serde_json::from_str(meta_member(params, meta::RELATED_TASK)?.get()).ok()?;
    Some(related.task_id)
}

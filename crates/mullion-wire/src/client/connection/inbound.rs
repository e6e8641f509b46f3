//! Acts on messages from the server, whichever transport brought them.

use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::output::{self, Output};
use super::pending::{Question, RoutingHints};
use super::response::{self, PlainResponse};
use super::state::Connection;
use crate::client::error::ClientError;
use crate::client::options::{Diagnostic, Roots};
use crate::client::results;
use crate::json::members::{Members, text};
use crate::protocol::meta;
use crate::rpc::lines::{Line, Outline};
use crate::rpc::message::{self, Malformed, Message};
use crate::rpc::writer;
use crate::{InputRequest, LogLevel, Notice, Object, RpcError, to_json};

const MAX_WAITING_FOR_ROOTS: usize = 8;

/// Acts on a line of a child's output, which may be a log.
pub(crate) fn receive_output(connection: &Arc<Connection>, line: Line) {
    let Line::Whole(bytes) = line else { return receive_line(connection, line, None) };
    let Some(bytes) = unless_plain_response(connection, bytes.into()) else { return };
    match output::classify(&bytes) {
        Output::Message(message) => receive_one(connection, message, None),
        Output::Messages(messages) => receive_each(connection, &messages, None),
        Output::Log => connection.report(Diagnostic::Output, &String::from_utf8_lossy(&bytes)),
    }
}

/// Acts on the data of an event.
pub(crate) fn receive_line(connection: &Arc<Connection>, line: Line, stream: Option<u64>) {
    match line {
        Line::Whole(bytes) => receive(connection, bytes.into(), stream),
        Line::TooLong(outline) => {
            let why = connection.too_long();
            if !reject(connection, &outline, &why) {
                connection.report(Diagnostic::Fault, &format!("a message was dropped: {why}"));
            }
        }
    }
}

/// Acts on a message or a batch. `stream` is the request on whose HTTP response it came.
pub(crate) fn receive(connection: &Arc<Connection>, bytes: Bytes, stream: Option<u64>) {
    let Some(bytes) = unless_plain_response(connection, bytes) else { return };
    match message::batch(&bytes) {
        Some(batch) => receive_each(connection, &batch, stream),
        None => receive_one(connection, &bytes, stream),
    }
}

/// Acts on a plain response, as nearly every message is, and gives any other message back.
fn unless_plain_response(connection: &Connection, bytes: Bytes) -> Option<Bytes> {
    let Some(PlainResponse { id, result }) = PlainResponse::parse(&bytes, connection.options.max_depth)
    else {
        return Some(bytes);
    };
    connection.count_received();
    connection.requests.lock().respond(id, Ok(result));
    None
}

fn receive_each(connection: &Arc<Connection>, messages: &[&RawValue], stream: Option<u64>) {
    for message in messages {
        receive_one(connection, message.get().as_bytes(), stream);
    }
}

fn receive_one(connection: &Arc<Connection>, bytes: &[u8], stream: Option<u64>) {
    match Message::parse(bytes, connection.options.max_depth) {
        Ok(message) => act_on(connection, message, stream),
        Err(malformed) => {
            let mut outline = Outline::default();
            outline.feed(bytes);
            if !reject(connection, &outline.kept, &malformed.error.message) {
                connection.report(Diagnostic::Output, &String::from_utf8_lossy(bytes));
            }
        }
    }
}

fn act_on(connection: &Arc<Connection>, message: Message<'_>, stream: Option<u64>) {
    connection.count_received();
    match message {
        Message::Response { id, outcome } => match (id.and_then(own_id).or(stream), outcome) {
            (Some(id), outcome) => {
                let outcome = outcome.map(Object::parse);
                let mut requests = connection.requests.lock();
                let outcome = match outcome {
                    Ok(Ok(result)) => Ok(result),
                    Ok(Err(_)) if requests.get(id).is_some_and(|it| it.ignores_result) => {
                        Ok(Object::default())
                    }
                    Ok(Err(_)) => Err(ClientError::Malformed("the result is not an object".to_owned())),
                    Err(error) => Err(ClientError::Rpc(error)),
                };
                requests.respond(id, outcome);
            }
            (None, Err(error)) => {
                connection.report(Diagnostic::Log(LogLevel::Debug), &error.message);
                connection.requests.lock().respond_without_id(&error);
            }
            (None, Ok(_)) => {
                connection.report(Diagnostic::Fault, "it answered a request that was never made")
            }
        },
        Message::Request { id, method, params } => on_request(connection, id, &method, &params, stream),
        Message::Notification { method, params } => on_notification(connection, &method, params, stream),
    }
}

/// Fails the request that an unusable message belongs to. False if its outline does not tell which that is.
fn reject(connection: &Arc<Connection>, outline: &[u8], why: &str) -> bool {
    // The message may have been cut short, inside its result or after it.
    for end in ["", "}", "}}"] {
        let outline = [outline, end.as_bytes()].concat();
        let Ok(members) = serde_json::from_slice::<Members>(&outline) else { continue };
        let Malformed { id, error, .. } = Malformed::of(&outline, why.to_owned());
        let Some(id) = id.filter(|_| output::is_message(&members)) else { return false };
        match own_id(id) {
            _ if members.get("method").is_some() => connection.refuse(id, &error),
            Some(id) => connection.requests.lock().complete(id, Err(ClientError::Malformed(error.message))),
            None => return false,
        }
        return true;
    }
    false
}

fn on_request(
    connection: &Arc<Connection>,
    id: &RawValue,
    method: &str,
    params: &Members<'_>,
    stream: Option<u64>,
) {
    match (method, connection.options.roots) {
        ("ping", _) => connection.send_in_background(vec![writer::result(id, &json!({}))]),
        (InputRequest::LIST_ROOTS, Roots::Empty) => {
            connection.send_in_background(vec![writer::result(id, &json!({ "roots": [] }))]);
        }
        (InputRequest::LIST_ROOTS, Roots::Relayed) | (InputRequest::ELICIT | InputRequest::SAMPLE, _) => {
            let task = related_task(params);
            let params = to_json(&results::without_hop_keys(params.clone().into_object()));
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
    requests.uses_roots |= question.request.method == InputRequest::LIST_ROOTS;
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
            let notice = (connection.options.map_notice)(Notice::Progress(results::without_hop_keys(
                params.into_object(),
            )));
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
        "notifications/elicitation/complete" => {
            if let Some(id) = params.get("elicitationId").and_then(text) {
                connection.elicitations.complete(&id);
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
        return pending.notify((connection.options.map_notice)(Notice::Log(
            level,
            results::without_hop_keys(params.into_object()),
        )));
    }
    if let Some(data) = params.get("data") {
        connection.report(Diagnostic::Log(level), text(data).as_deref().unwrap_or(data.get()));
    }
}

fn own_id(json: &RawValue) -> Option<u64> {
    response::own_id(json.get())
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

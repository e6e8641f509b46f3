//! Messages from the server, whichever transport brought them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::link::Link;
use super::table::{Clues, Question};
use super::{ClientError, Remark, Roots, outcome};
use crate::lines::{Line, Outline};
use crate::members::{Members, text};
use crate::message::{self, Malformed, Message};
use crate::{InputRequest, LogLevel, Notice, RpcError, meta, to_json};

const MAX_WAITING_FOR_ROOTS: usize = 8;

impl Link {
    pub fn receive_line(self: &Arc<Self>, line: &Line, stream: Option<u64>) {
        match line {
            Line::Whole(bytes) => self.receive(bytes, stream),
            Line::TooLong(outline) => {
                let why = self.too_long();
                if !self.reject(outline, &why) {
                    self.remark(Remark::Fault, &format!("a message was dropped: {why}"));
                }
            }
        }
    }

    pub fn too_long(&self) -> String {
        format!("it is larger than {} bytes", self.options.max_message_bytes)
    }

    /// Acts on a message or a batch. `stream` is the request on whose HTTP response it came.
    pub fn receive(self: &Arc<Self>, bytes: &[u8], stream: Option<u64>) {
        match message::batch(bytes) {
            Some(batch) => batch.iter().for_each(|one| self.receive_one(one.get().as_bytes(), stream)),
            None => self.receive_one(bytes, stream),
        }
    }

    fn receive_one(self: &Arc<Self>, bytes: &[u8], stream: Option<u64>) {
        let message = match Message::parse(bytes, self.options.max_depth) {
            Ok(message) => message,
            Err(malformed) if malformed.error.code == RpcError::PARSE_ERROR && self.unglue(bytes, stream) => {
                return;
            }
            Err(malformed) => {
                let mut outline = Outline::default();
                outline.feed(bytes);
                if !self.reject(&outline.kept, &malformed.error.message) {
                    self.remark(Remark::Output, &String::from_utf8_lossy(bytes));
                }
                return;
            }
        };
        self.hear();
        match message {
            Message::Response { id, outcome } => match (id.and_then(own_id).or(stream), outcome) {
                (Some(id), outcome) => {
                    let outcome = outcome.map(ToOwned::to_owned).map_err(ClientError::Rpc);
                    self.table.lock().settle(id, outcome);
                }
                (None, Err(error)) => self.remark(Remark::Log(LogLevel::Debug), &error.message),
                (None, Ok(_)) => self.remark(Remark::Fault, "it answered a request that was never made"),
            },
            Message::Request { id, method, params } => self.on_request(id, &method, &params, stream),
            Message::Notification { method, params } => self.on_notification(&method, params, stream),
        }
    }

    /// Finds messages after text that lacks a line end, or after each other. False if there are none.
    ///
    /// After text only a response counts, and only until the server asks something: it may log our answers.
    fn unglue(self: &Arc<Self>, bytes: &[u8], stream: Option<u64>) -> bool {
        let Some((text, rest)) = memchr::memchr(b'{', bytes).and_then(|at| bytes.split_at_checked(at)) else {
            return false;
        };
        let counts = |value: &&RawValue| match Message::parse(value.get().as_bytes(), self.options.max_depth)
        {
            Ok(Message::Response { .. }) => text.is_empty() || !self.has_asked.load(Ordering::Relaxed),
            other => other.is_ok() && text.is_empty(),
        };
        let values = serde_json::Deserializer::from_slice(rest).into_iter::<&RawValue>();
        let Some(messages) = values.map(|value| value.ok().filter(counts)).collect::<Option<Vec<_>>>() else {
            return false;
        };
        if !text.is_empty() {
            self.remark(Remark::Output, &String::from_utf8_lossy(text));
        }
        messages.iter().for_each(|message| self.receive_one(message.get().as_bytes(), stream));
        true
    }

    /// Fails the exchange that an unusable message belongs to, if its outline tells which that is.
    fn reject(self: &Arc<Self>, outline: &[u8], why: &str) -> bool {
        // The message may have been cut short, inside its result or after it.
        ["", "}", "}}"].iter().any(|end| {
            let outline = [outline, end.as_bytes()].concat();
            let Malformed { id: Some(id), is_response, error } = Malformed::of(&outline, why.to_owned())
            else {
                return false;
            };
            let members: Members = serde_json::from_slice(&outline).unwrap_or_default();
            match own_id(id) {
                // JSON that a server merely logs may have an `id` too.
                _ if !is_response && members.get("jsonrpc").is_none() => return false,
                _ if members.get("method").is_some() => self.refuse(id, &error),
                Some(id) => self.table.lock().settle(id, Err(ClientError::Malformed(error.message))),
                None => return false,
            }
            true
        })
    }

    fn on_request(self: &Arc<Self>, id: &RawValue, method: &str, params: &Members<'_>, stream: Option<u64>) {
        self.has_asked.store(true, Ordering::Relaxed);
        match (method, self.options.roots) {
            ("ping", _) => self.tell_later(vec![message::result(id, &json!({}))]),
            (InputRequest::LIST_ROOTS, Roots::Empty) => {
                self.tell_later(vec![message::result(id, &json!({ "roots": [] }))]);
            }
            (InputRequest::LIST_ROOTS, Roots::Relayed) | (InputRequest::ELICIT | InputRequest::SAMPLE, _) => {
                let task = related_task(params);
                let params = outcome::without_hop_keys(params).unwrap_or_else(|| to_json(params));
                let request = InputRequest { method: method.to_owned(), params: Some(params) };
                self.route(
                    Question { id: id.to_owned(), request },
                    Clues { stream, task: task.as_deref(), owner: None },
                );
            }
            _ => self.refuse(id, &RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found")),
        }
    }

    /// Gives a question to its call. With no call, one for roots waits and any other is refused.
    pub fn route(self: &Arc<Self>, question: Question, clues: Clues<'_>) {
        let mut table = self.table.lock();
        let Err(question) = table.ask(question, clues) else { return };
        if question.request.method == InputRequest::LIST_ROOTS
            && table.roots_wanted.len() < MAX_WAITING_FOR_ROOTS
        {
            table.roots_wanted.push(question.id);
        } else {
            drop(table);
            self.refuse(&question.id, &RpcError::internal("There is no one caller whom this can be put to"));
        }
    }

    fn on_notification(&self, method: &str, mut params: Members<'_>, stream: Option<u64>) {
        match method {
            "notifications/progress" => {
                let token = params.take(meta::PROGRESS_TOKEN).and_then(own_id);
                let notice = Notice::Progress(outcome::open(params));
                if let Some(token) = token
                    && let Some(entry) = self.table.lock().with_token(token)
                {
                    entry.notify(notice);
                }
            }
            "notifications/message" => self.on_log(params, stream),
            "notifications/tools/list_changed" => {
                *self.task_support.lock() = None;
                self.lists_changed.notify_one();
            }
            "notifications/prompts/list_changed" | "notifications/resources/list_changed" => {
                self.lists_changed.notify_one();
            }
            "notifications/resources/updated" => {
                if let Some(uri) = params.get("uri").and_then(text) {
                    self.watchers.tell(&uri);
                }
            }
            "notifications/subscriptions/acknowledged" => {
                if let Some(id) = meta_member(&params, meta::SUBSCRIPTION_ID).and_then(own_id).or(stream)
                    && let Some(entry) = self.table.lock().get(id)
                {
                    entry.show_life();
                }
            }
            "notifications/tasks/status" => {
                if let Some(task) = params.get("taskId").and_then(text)
                    && let Some(entry) = self.table.lock().with_task(&task)
                {
                    entry.show_life();
                }
            }
            // A stateless server ends a subscription this way. An older one means a request of its own.
            "notifications/cancelled" => match params.get("requestId") {
                Some(id) if self.is_stateless() => {
                    let error = ClientError::Interrupted("it cancelled the request".to_owned());
                    self.table.lock().settle(own_id(id).unwrap_or_default(), Err(error));
                }
                Some(id) => self.table.lock().withdraw(id),
                None => {}
            },
            _ => {}
        }
    }

    fn on_log(&self, mut params: Members<'_>, stream: Option<u64>) {
        let level = params.read("level").unwrap_or(LogLevel::Info);
        params.take("level");
        let task = related_task(&params);
        if let Some(entry) = self.table.lock().addressee(Clues { stream, task: task.as_deref(), owner: None })
        {
            return entry.notify(Notice::Log(level, outcome::open(params)));
        }
        if let Some(data) = params.get("data") {
            self.remark(Remark::Log(level), text(data).as_deref().unwrap_or(data.get()));
        }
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

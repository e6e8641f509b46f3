//! Results, as each era writes them.

use std::mem;

use bytes::Bytes;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::downgrade;
use crate::json::members::Members;
use crate::json::scan;
use crate::protocol::meta;
use crate::rpc::writer::MessageWriter;
use crate::server::decode::supported_revisions;
use crate::server::exchange::Response;
use crate::server::service::Introduction;
use crate::{List, Listing, Method, Object, Revision, RpcError, to_json};

/// A shorter chunk of a list is cheaper to copy than to write separately.
const SHARED_CHUNK_BYTES: usize = 8 * 1024;

/// Writes the response to one request.
#[derive(Clone, Copy)]
pub(crate) struct ResultWriter<'r> {
    pub id: &'r RawValue,
    pub revision: Revision,
    pub server_info: &'r RawValue,
}

impl ResultWriter<'_> {
    fn is_stateless(&self) -> bool {
        !self.revision.has_handshake()
    }

    /// The service's result for `method`.
    pub(crate) fn complete(&self, method: &Method, result: &RawValue) -> Result<Response, RpcError> {
        if !result.get().starts_with('{') {
            return Err(RpcError::internal("The result is not an object"));
        }
        let writer = self.begin(result.get().len());
        if !self.is_stateless() {
            let downgraded = downgrade::result(result, self.revision);
            return Ok(writer.member("result", downgraded.as_deref().unwrap_or(result)).finish().into());
        }
        let mut writer = writer.open("result");
        let (mut is_cacheable, mut ttl, mut meta) =
            (matches!(method, Method::ReadResource { .. }), None, None);
        for member in scan::members(result.get().as_bytes()) {
            match ["_meta", "cacheScope", "ttlMs", "resultType"].into_iter().find(|key| member.has_key(key)) {
                Some("_meta") => meta = serde_json::from_slice(member.value).ok(),
                Some("cacheScope") => is_cacheable |= member.value != b"null",
                Some("ttlMs") => ttl = Some(member),
                Some(_) => {}
                None => writer = writer.verbatim(member),
            }
        }
        if is_cacheable {
            writer = private(writer, ttl.and_then(|ttl| serde_json::from_slice(ttl.value).ok()).unwrap_or(0));
        } else if let Some(ttl) = ttl {
            writer = writer.verbatim(ttl);
        }
        Ok(self.add_stateless_members(writer, meta, "complete").finish().into())
    }

    pub(crate) fn empty_result(&self) -> Response {
        self.end_with(self.begin(0).open("result"), [], "complete")
    }

    pub(crate) fn listing(&self, list: List, listing: Listing) -> Response {
        let mut writer = self.begin(0).open("result");
        if self.is_stateless() {
            writer = self.add_stateless_members(private(writer, 0), None, "complete");
        }
        let mut chunks = Vec::new();
        let mut pending = writer.open_array(list.member());
        for (index, chunk) in listing.into_iter().filter(|chunk| !chunk.is_empty()).enumerate() {
            if index > 0 {
                pending.push(b',');
            }
            if chunk.len() < SHARED_CHUNK_BYTES {
                pending.extend_from_slice(&chunk);
            } else {
                chunks.extend([mem::take(&mut pending).into(), chunk]);
            }
        }
        pending.extend_from_slice(b"]}}");
        chunks.push(Bytes::from(pending));
        Response { first: chunks.remove(0), rest: chunks, error: None }
    }

    pub(crate) fn discovery(&self, introduction: &Introduction) -> Response {
        let writer = self.introduce(self.revision, introduction);
        self.end_with(private(writer.member("supportedVersions", &supported_revisions()), 0), [], "complete")
    }

    pub(crate) fn initialization(&self, revision: Revision, introduction: &Introduction) -> Response {
        let writer = self.introduce(revision, introduction).member("protocolVersion", revision.as_str());
        writer.member("serverInfo", self.server_info).finish().into()
    }

    fn introduce(&self, revision: Revision, introduction: &Introduction) -> MessageWriter {
        let writer =
            self.begin(0).open("result").member("capabilities", &capabilities(revision, introduction));
        match &introduction.instructions {
            Some(instructions) => writer.member("instructions", instructions),
            None => writer,
        }
    }

    pub(crate) fn begin(&self, payload_bytes: usize) -> MessageWriter {
        MessageWriter::with_capacity(payload_bytes).member("id", self.id)
    }

    /// Ends an open result with `members`, and with what the client's era adds to every result.
    pub(crate) fn end_with<'a>(
        &self,
        mut writer: MessageWriter,
        members: impl IntoIterator<Item = (&'a str, &'a RawValue)>,
        result_type: &str,
    ) -> Response {
        if !self.is_stateless() {
            return writer.members(members).finish().into();
        }
        let mut meta = None;
        for (key, value) in members {
            match key {
                "_meta" => meta = Some(value),
                "resultType" => {}
                _ => writer = writer.member(key, value),
            }
        }
        self.add_stateless_members(writer, meta, result_type).finish().into()
    }

    fn add_stateless_members(
        &self,
        writer: MessageWriter,
        meta: Option<&RawValue>,
        result_type: &str,
    ) -> MessageWriter {
        let meta = meta.and_then(Members::of).unwrap_or_default();
        writer
            .member("resultType", result_type)
            .open("_meta")
            .members(meta.iter().filter(|(key, _)| *key != meta::SERVER_INFO))
            .member(meta::SERVER_INFO, self.server_info)
            .close()
    }
}

/// Every result depends on who asked, so none may be cached for another caller.
fn private(writer: MessageWriter, ttl_ms: u64) -> MessageWriter {
    writer.member("ttlMs", &ttl_ms).member("cacheScope", "private")
}

fn capabilities(revision: Revision, introduction: &Introduction) -> Value {
    let Introduction { beyond_tools, tasks, .. } = *introduction;
    // The pages of MCP Apps are resources.
    let extensions =
        [(tasks && !revision.has_handshake(), meta::TASKS_EXTENSION), (beyond_tools, meta::APPS_EXTENSION)];
    let extensions: Map<_, _> = extensions
        .into_iter()
        .filter(|(declared, _)| *declared)
        .map(|(_, name)| (name.to_owned(), json!({})))
        .collect();
    [
        (true, "tools", json!({ "listChanged": true })),
        (true, "logging", json!({})),
        (beyond_tools, "prompts", json!({ "listChanged": true })),
        (beyond_tools, "resources", json!({ "listChanged": true, "subscribe": true })),
        (beyond_tools && revision >= Revision::V2025_03_26, "completions", json!({})),
        (
            tasks && revision == Revision::V2025_11_25,
            "tasks",
            json!({ "cancel": {}, "requests": { "tools": { "call": {} } } }),
        ),
        (!extensions.is_empty(), "extensions", extensions.into()),
    ]
    .into_iter()
    .filter_map(|(declared, name, settings)| declared.then_some((name, settings)))
    .collect()
}

/// Marks parameters or a result as belonging to a task.
pub(crate) fn add_related_task(object: &mut Object, public_id: &str) {
    let mut meta: Object = object.read("_meta").unwrap_or_default();
    meta.set(meta::RELATED_TASK, to_json(&json!({ "taskId": public_id })));
    object.set("_meta", to_json(&meta));
}

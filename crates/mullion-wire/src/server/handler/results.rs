//! Results, as each era writes them.

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::downgrade;
use crate::json::members::Members;
use crate::protocol::meta;
use crate::rpc::writer::MessageWriter;
use crate::server::decode::supported_revisions;
use crate::server::exchange::Response;
use crate::server::service::Introduction;
use crate::{List, Listing, Method, Object, Revision, to_json};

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
    pub(crate) fn complete(&self, method: &Method, mut result: Object) -> Response {
        let mut writer = self.begin(result.size()).open("result");
        if !self.is_stateless() {
            downgrade::result(&mut result, self.revision);
            return result
                .into_members()
                .fold(writer, |writer, (key, value)| writer.shared_member(&key, value))
                .into();
        }
        let (mut is_cacheable, mut ttl, mut meta) =
            (matches!(method, Method::ReadResource { .. }), None, None);
        for (key, value) in result.into_members() {
            match key.as_str() {
                "_meta" => meta = Some(value),
                "cacheScope" => is_cacheable |= value != "null",
                "ttlMs" => ttl = Some(value),
                "resultType" => {}
                _ => writer = writer.shared_member(&key, value),
            }
        }
        if is_cacheable {
            writer = private(writer, ttl.and_then(|ttl| serde_json::from_slice(&ttl).ok()).unwrap_or(0));
        } else if let Some(ttl) = ttl {
            writer = writer.shared_member("ttlMs", ttl);
        }
        let meta = meta.as_ref().and_then(|meta| serde_json::from_slice(meta).ok());
        self.add_stateless_members(writer, meta, "complete").into()
    }

    pub(crate) fn empty_result(&self) -> Response {
        self.end_with(self.begin(0).open("result"), [], "complete")
    }

    pub(crate) fn listing(&self, list: List, listing: Listing) -> Response {
        let mut writer = self.begin(0).open("result");
        if self.is_stateless() {
            writer = self.add_stateless_members(private(writer, 0), None, "complete");
        }
        let writer = writer.shared_array(list.member(), listing);
        Response { cached_bytes: writer.shared_bytes(), ..writer.into() }
    }

    pub(crate) fn discovery(&self, introduction: &Introduction) -> Response {
        let writer = self.introduce(self.revision, introduction);
        self.end_with(private(writer.member("supportedVersions", &supported_revisions()), 0), [], "complete")
    }

    pub(crate) fn initialization(&self, revision: Revision, introduction: &Introduction) -> Response {
        let writer = self.introduce(revision, introduction).member("protocolVersion", revision.as_str());
        writer.member("serverInfo", self.server_info).into()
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
            return writer.members(members).into();
        }
        let mut meta = None;
        for (key, value) in members {
            match key {
                "_meta" => meta = Members::of(value),
                "resultType" => {}
                _ => writer = writer.member(key, value),
            }
        }
        self.add_stateless_members(writer, meta, result_type).into()
    }

    fn add_stateless_members(
        &self,
        writer: MessageWriter,
        meta: Option<Members<'_>>,
        result_type: &str,
    ) -> MessageWriter {
        let meta = meta.unwrap_or_default();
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

//! The `_meta` keys that belong to one hop, and are never passed on.

pub(crate) const PROGRESS_TOKEN: &str = "progressToken";
pub(crate) const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub(crate) const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub(crate) const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub(crate) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
pub(crate) const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";

/// The tasks extension's key among a stateless peer's `extensions`.
pub(crate) const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// The key of the MCP Apps extension, in either era.
pub(crate) const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";

/// On `tools/list`, it asks a Mullion server for the actions of its groups. Other servers ignore it.
pub(crate) const OPEN_GROUPS: &str = "mullion/openGroups";

pub(crate) fn is_per_hop(key: &str) -> bool {
    matches!(
        key,
        PROGRESS_TOKEN
            | PROTOCOL_VERSION
            | CLIENT_INFO
            | CLIENT_CAPABILITIES
            | LOG_LEVEL
            | SERVER_INFO
            | SUBSCRIPTION_ID
            | RELATED_TASK
    )
}

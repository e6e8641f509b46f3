//! Tells a caller that the process or session which it last used is gone, and its state with it.

use mullion_wire::{Json, Object, Reply, to_json};
use serde_json::json;

use super::invocation::Invocation;

/// Adds that to a tool's result: as its last block for the model, and in `_meta` for a program.
pub(super) fn announce(Invocation { grant, .. }: &Invocation, reply: &mut Reply) {
    let (Reply::Complete(result), Some(instance), Some(app), Some(_)) =
        (reply, grant.instance.get(), &grant.target.app.slug, grant.target.action())
    else {
        return;
    };
    let caller = grant.access.caller();
    if !grant.access.runtime.last_instances.has_changed(app, caller, *instance) {
        return;
    }
    let (user, tenant) = (caller.user(), caller.tenant());
    tracing::info!(%app, user, tenant, "the caller's instance was replaced since its last call, and its state is lost");
    let Ok(mut members) = Object::parse(result) else { return };
    let text = format!(
        "Note: `{app}` was restarted since your last call to it. A new instance gave this result, so any state that \
         the old one held only in memory is lost."
    );
    let mut blocks: Vec<Json> = members.read("content").unwrap_or_default();
    blocks.push(to_json(&json!({ "type": "text", "text": text })));
    members.set("content", to_json(&blocks));
    let mut meta: Object = members.read("_meta").unwrap_or_default();
    meta.set("mullion/restarted", to_json(&true));
    members.set("_meta", to_json(&meta));
    *result = to_json(&members);
}

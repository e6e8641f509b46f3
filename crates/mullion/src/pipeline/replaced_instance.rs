//! Tells a caller that the process or session which it last used is gone, and its state with it.

use mullion_wire::{Object, Reply, to_json};

use super::append_text::append_text;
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
    let text = format!(
        "Note: `{app}` was restarted since your last call to it. A new instance gave this result, so any state that \
         the old one held only in memory is lost."
    );
    append_text(result, &text);
    let mut meta: Object = result.read("_meta").unwrap_or_default();
    meta.set("mullion/restarted", to_json(&true));
    result.set("_meta", to_json(&meta));
}

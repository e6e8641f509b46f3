//! The step that keeps a call in its region.

use mullion_wire::{Object, to_json};

use super::invocation::Invocation;
use super::stop::Stop;
use crate::observer::Ending;

/// Strips a `region` argument that names this endpoint's region, and refuses any other.
pub(super) fn check(invocation: &mut Invocation) -> Result<(), Stop> {
    let grant = &invocation.grant;
    let Some(region) = grant.access.snapshot.host.region.clone().filter(|_| !grant.target.app.is_builtin())
    else {
        return Ok(());
    };
    let Some((_, arguments)) = invocation.tool_call().filter(|(action, _)| !action.has_parameter("region"))
    else {
        return Ok(());
    };
    let Ok(mut members) = Object::parse(arguments) else { return Ok(()) };
    let Some(asked) = members.remove("region") else { return Ok(()) };
    if !serde_json::from_str::<String>(asked.get()).is_ok_and(|asked| asked == region) {
        let message = format!(
            "This endpoint serves the region `{region}` only. Leave `region` out, or call that region's endpoint."
        );
        return Err(Stop::tool_error(Ending::OtherRegion, &message).because("the call is for another region"));
    }
    *arguments = to_json(&members);
    Ok(())
}

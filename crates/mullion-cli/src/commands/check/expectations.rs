//! The config's own tests of its policy.

use mullion::surface::parse_name;
use mullion::wire::to_json;
use mullion::{AppState, AppStatus};

use crate::args::CallerArgs;
use crate::failure::Outcome;
use crate::gateway::Gateway;
use crate::source::KeyPath;

/// Each `[[expect]]` that does not hold, with its line and the reasons. One that cannot be tested gets a warning.
pub(super) async fn failures(
    gateway: &Gateway,
    apps: &[AppStatus],
    warnings: &mut Vec<String>,
) -> Outcome<Vec<String>> {
    let mut failures = Vec::new();
    for (index, expected) in gateway.loaded.config.expect.iter().enumerate() {
        let (user, tenant, groups) =
            (Some(expected.user.clone()), expected.tenant.clone(), expected.groups.clone());
        let caller = gateway.caller(&CallerArgs { user, tenant, groups, ..CallerArgs::default() }, "cli")?;
        let found = gateway
            .endpoint
            .explain_call(&caller, &expected.tool, expected.arguments.as_ref().map(to_json))
            .await?;
        let position = gateway.loaded.source.position(&KeyPath::of("expect").join(index));
        let reasons =
            if found.guards.is_empty() { &found.action.reasons } else { &found.guards }.join("\n  ");
        let (tool, user, verdict) = (&expected.tool, &expected.user, expected.verdict);
        let slug = parse_name(tool).0;
        if apps.iter().any(|app| app.slug.as_str() == slug && app.state == AppState::Enabled) {
            warnings.push(format!(
                "the expectation at {position} is not tested, since `{slug}` was not started\n  \
                 help: put its tools in the lock file with `mullion app pin {slug} --lock`"
            ));
        } else if !found.action.exists {
            // Otherwise an expected deny would hold for ever of a misspelt name.
            failures.push(format!(
                "the expectation at {position} names `{tool}`, which is no action\n  {reasons}"
            ));
        } else if !found.undeclared.is_empty() {
            // Likewise: a guard refuses a misspelt argument, whatever its value.
            failures.push(format!(
                "the expectation at {position} gives {tool} {}",
                found.undeclared.join(", and ")
            ));
        } else if found.verdict != verdict {
            let actual = found.verdict;
            failures.push(format!("the expectation at {position} does not hold: {tool} as {user} gets {actual}, not {verdict}\n  {reasons}"));
        }
    }
    Ok(failures)
}

//! `mullion rule`.

use mullion::Listed;
use mullion::access::{Effect, Pattern, Rule, Slug};

use super::principals::{note_if_unknown, within};
use crate::args::{NewRule, RuleCommand};
use crate::config::{Allow, Deny};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program, Start};
use crate::output::{self, Table, tell};

pub(crate) fn run(command: RuleCommand, program: Program) -> Outcome {
    program.run(Start::None, async |gateway| match command {
        RuleCommand::List(place) => {
            let rules = gateway.admin(place.tenant.as_ref())?.rules().await?;
            if gateway.json { output::json(&rules) } else { table(&rules).say_or("There are no rules.") }
        }
        RuleCommand::Add(new) => add(gateway, new).await,
        RuleCommand::Remove { id } => {
            let admin = gateway.admin(None)?;
            let rule = admin.rules().await?.into_iter().find(|rule| rule.id == Some(id));
            let rule = rule
                .ok_or_else(|| Failure::failed(format!("there is no rule {id}; see `mullion rule list`")))?;
            admin.remove_rule(id).await?;
            output::report(gateway.json, &rule, format!("Removed: {}", rule.item))
        }
    })
}

async fn add(gateway: &Gateway, new: NewRule) -> Outcome {
    let NewRule { deny, who, app, tools, tree, keys, operations, within: place, .. } = new;
    let admin = gateway.admin(None)?;
    app.iter().try_for_each(|slug| admin.app(slug).map(drop))?;
    note_if_unknown(gateway, &who).await?;
    if let Some(slug) = &app {
        tools.iter().flatten().for_each(|pattern| note_if_flat(slug, pattern));
    }
    let tenant = place.tenant;
    let rules = if deny {
        Deny { who, app, tools, tree, keys, operations, tenant }.rules()
    } else {
        Allow { who, app, tree, keys, operations: operations.unwrap_or_default(), tenant }.rules()
    };
    let rules = rules.map_err(|bad| Failure::usage(format!("--{}: {}", bad.key, bad.why)))?;

    let ids = admin.add_rules(rules).await?;
    let mut added = admin.rules().await?;
    added.retain(|rule| rule.id.is_some_and(|id| ids.contains(&id)));
    let lines: Vec<_> = added.iter().map(|rule| format!("Added: {}", rule.item)).collect();
    output::report(gateway.json, &added, lines.join("\n"))
}

fn note_if_flat(app: &Slug, pattern: &Pattern) {
    if let Some(local) = pattern.to_string().strip_prefix(&format!("{app}_")) {
        tell(format!(
            "note: rules match an app's own names, so `{pattern}` may have to be `{local}`; `mullion check` tells"
        ));
    }
}

fn table(rules: &[Listed<Rule>]) -> Table {
    let mut table = Table::new(["ID", "EFFECT", "WHO", "OPERATIONS", "ON"]);
    for Listed { id, item: rule, .. } in rules {
        table.row([
            id.map_or_else(
                || Some(&*rule.origin).filter(|it| !it.is_empty()).unwrap_or("config").to_owned(),
                |id| id.to_string(),
            ),
            if rule.effect == Effect::Deny { "deny" } else { "allow" }.to_owned(),
            rule.who.to_string(),
            rule.operations.to_string(),
            format!("{}{}", rule.target, within(&rule.reach)),
        ]);
    }
    table
}

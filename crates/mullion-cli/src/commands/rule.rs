//! `mullion rule`.

use mullion::Listed;
use mullion::access::{Effect, Rule};

use super::principals::{note_if_unknown, note_if_unknown_tenant, within};
use crate::args::{NewRule, RuleCommand};
use crate::config::{Allow, Deny};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program, Start};
use crate::output::{self, Table};

pub(crate) fn run(command: RuleCommand, program: Program) -> Outcome {
    // The apps run, so that a deny which matches nothing is refused. One of a whole app must not wait for it.
    let start = match &command {
        RuleCommand::Add(new) if names_parts(new) => new.app.clone().map_or(Start::Apps, Start::Inspected),
        _ => Start::None,
    };
    program.run(start, async |gateway| match command {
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

fn names_parts(new: &NewRule) -> bool {
    let names_more_than_an_app = new.app.is_some() && (new.tree.is_some() || new.operations.is_some());
    new.deny
        && (new.tools.is_some() || new.prompts.is_some() || new.resources.is_some() || names_more_than_an_app)
}

async fn add(gateway: &Gateway, new: NewRule) -> Outcome {
    let is_checked = names_parts(&new);
    let NewRule {
        deny,
        who,
        app,
        tools,
        prompts,
        resources,
        keep_resources,
        tree,
        keys,
        operations,
        within: place,
        ..
    } = new;
    let admin = gateway.admin(None)?;
    app.iter().try_for_each(|slug| admin.app(slug).map(drop))?;
    note_if_unknown(gateway, &who).await?;
    note_if_unknown_tenant(gateway, place.tenant.as_ref()).await?;
    gateway.wait_for_apps().await;
    let unchecked = app.clone().filter(|_| is_checked);
    let tenant = place.tenant;
    let rules = if deny {
        Deny { who, app, tools, prompts, resources, keep_resources, tree, keys, operations, tenant }.rules()
    } else {
        Allow { who, app, tree, keys, operations: operations.unwrap_or_default(), tenant }.rules()
    };
    let rules = rules.map_err(|bad| Failure::usage(format!("--{}: {}", bad.key, bad.why)))?;

    let ids = admin.add_rules(rules).await?;
    unchecked.iter().for_each(|app| gateway.note_if_unchecked(app));
    let mut added = admin.rules().await?;
    added.retain(|rule| rule.id.is_some_and(|id| ids.contains(&id)));
    let lines: Vec<_> = added.iter().map(|rule| format!("Added: {}", rule.item)).collect();
    output::report(gateway.json, &added, lines.join("\n"))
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

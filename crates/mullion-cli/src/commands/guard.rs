//! `mullion guard`.

use mullion::Listed;
use mullion::guard::Guard;

use super::principals::{note_if_unknown, note_if_unknown_tenant};
use crate::args::{GuardCommand, NewGuard};
use crate::config::GuardConfig;
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program, Start};
use crate::output::{self, Table, tell};

pub(crate) fn run(command: GuardCommand, program: Program) -> Outcome {
    // The app runs, so that a misspelt tool or argument is refused.
    let start =
        if let GuardCommand::Add(new) = &command { Start::Inspected(new.app.clone()) } else { Start::None };
    program.run(start, async |gateway| match command {
        GuardCommand::List(place) => {
            let guards = gateway.admin(place.tenant.as_ref())?.guards().await?;
            if gateway.json { output::json(&guards) } else { table(&guards).say_or("There are no guards.") }
        }
        GuardCommand::Add(new) => add(gateway, new).await,
        GuardCommand::Remove { id } => {
            let guard = stored(gateway, id).await?;
            gateway.admin(None)?.remove_guard(id).await?;
            output::report(gateway.json, &guard, format!("Removed: {}", guard.item))
        }
    })
}

async fn add(gateway: &Gateway, new: NewGuard) -> Outcome {
    let NewGuard { app, tools, who, except, arguments: given, approvers, confirm, keep_resources, within } =
        new;
    let (count, arguments) = (given.len(), given.into_iter().collect::<indexmap::IndexMap<_, _>>());
    if arguments.len() < count {
        return Err(Failure::usage("an argument is named twice: put its conditions in one table"));
    }
    for who in who.iter().chain(&except).chain(approvers.iter().flatten()) {
        note_if_unknown(gateway, who).await?;
    }
    note_if_unknown_tenant(gateway, within.tenant.as_ref()).await?;
    let guard = GuardConfig {
        app,
        tools,
        who,
        except,
        tenant: within.tenant,
        arguments,
        approvers,
        confirm,
        keep_resources,
    }
    .guard();
    guard.validate().map_err(|error| Failure::usage(error.to_string()))?;
    gateway.wait_for_apps().await;
    let (admin, app) = (gateway.admin(None)?, guard.app.clone());
    let added = stored(gateway, admin.add_guard(guard).await?).await?;
    gateway.note_if_unchecked(&app);
    admin.warnings_of_guard(&added.item)?.iter().for_each(|warning| tell(format!("warning: {warning}")));
    output::report(gateway.json, &added, format!("Added: {}", added.item))
}

async fn stored(gateway: &Gateway, id: i64) -> Outcome<Listed<Guard>> {
    let guard = gateway.admin(None)?.guards().await?.into_iter().find(|guard| guard.id == Some(id));
    guard.ok_or_else(|| Failure::failed(format!("there is no guard {id}; see `mullion guard list`")))
}

fn table(guards: &[Listed<Guard>]) -> Table {
    let mut table = Table::new(["ID", "GUARD"]);
    for Listed { id, item, .. } in guards {
        table.row([
            id.map_or_else(|| item.origin.to_string(), |id| id.to_string()),
            item.clone().origin("").to_string(),
        ]);
    }
    table
}

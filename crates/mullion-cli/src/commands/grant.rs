//! `mullion grant`.

use mullion::GrantInfo;

use crate::args::GrantCommand;
use crate::failure::{Failure, Outcome};
use crate::gateway::{Program, Start};
use crate::output::{self, Table};

pub(crate) fn run(command: GrantCommand, program: Program) -> Outcome {
    program.run(Start::None, async |gateway| match command {
        GrantCommand::List { user, within } => {
            let mut grants = gateway.admin(within.tenant.as_ref())?.grants().await?;
            grants.retain(|grant| user.as_ref().is_none_or(|user| user == grant.user.as_str()));
            if gateway.json { output::json(&grants) } else { list(&grants) }
        }
        GrantCommand::Revoke { id, within } => {
            let admin = gateway.admin(within.tenant.as_ref())?;
            let mut grants = admin.grants().await?;
            grants.retain(|grant| grant.id == id || grant.user.as_str() == id);
            if grants.is_empty() {
                return Err(Failure::failed("there is no such grant or session; see `mullion grant list`"));
            }
            let mut lines = Vec::new();
            for grant in &grants {
                admin.end_grant(&grant.id).await?;
                lines.push(format!("Signed {} out of {} ({}).", grant.user, place(grant), grant.id));
            }
            output::report(gateway.json, &grants, lines.join("\n"))
        }
    })
}

fn list(grants: &[GrantInfo]) -> Outcome {
    let mut table = Table::new(["ID", "USER", "NAME", "TENANT", "SINCE (UTC)", "LAST TOKEN", "CLIENT"]);
    for grant in grants {
        table.row([
            grant.id.clone(),
            grant.user.to_string(),
            grant.name.clone().unwrap_or_default(),
            grant.tenant.to_string(),
            output::time(grant.created),
            grant.refreshed.map(output::time).unwrap_or_default(),
            place(grant),
        ]);
    }
    table.say_or("There are no grants or sessions.")
}

pub(super) fn place(grant: &GrantInfo) -> String {
    match &grant.client {
        Some(client) => format!("\"{}\" at {}", client.name, client.redirect_uri),
        None => "the console".to_owned(),
    }
}

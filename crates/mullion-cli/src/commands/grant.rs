//! `mullion grant`.

use mullion::{Admin, GrantInfo};

use crate::args::GrantCommand;
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program};
use crate::output::{self, Table};

pub(crate) fn run(command: GrantCommand, program: Program) -> Outcome {
    program.run_on_store(async |gateway| match command {
        GrantCommand::List { user, within } => {
            let admin = gateway.admin(within.tenant.as_ref())?;
            let mut grants = in_reach(gateway, &admin).await?;
            grants.retain(|grant| user.as_ref().is_none_or(|user| user == grant.user.as_str()));
            if gateway.json { output::json(&grants) } else { list(&grants) }
        }
        GrantCommand::Revoke { id, within } => {
            let admin = gateway.admin(within.tenant.as_ref())?;
            let mut grants = in_reach(gateway, &admin).await?;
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

async fn in_reach(gateway: &Gateway, admin: &Admin) -> Outcome<Vec<GrantInfo>> {
    if !gateway.loaded.is_partial {
        return Ok(admin.grants().await?);
    }
    // Only the whole config says which users a tenant has.
    if admin.reach().tenant().is_some() {
        return Err(Failure::usage(
            "--tenant needs a valid config; leave it out, and name a grant by its id",
        ));
    }
    // The server still accepts the keys and issuers of its last good config, which are not known here.
    Ok(admin.stored_grants().await?)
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

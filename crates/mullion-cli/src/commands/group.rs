//! `mullion group`.

use std::collections::BTreeMap;

use mullion::Listed;
use mullion::access::{Membership, Principal, Reach};
use serde::Serialize;

use super::principals::{note_if_unknown, within};
use crate::args::{GroupCommand, InTenant, Member};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program, Start};
use crate::output::{self, Table};
use crate::source::KeyPath;

#[derive(Serialize)]
struct MemberRow {
    member: Principal,
    reach: Reach,
    /// Otherwise the config declares it.
    stored: bool,
}

pub(crate) fn run(command: GroupCommand, program: Program) -> Outcome {
    program.run(Start::None, async |gateway| match command {
        GroupCommand::List { group, within } => list(gateway, group, &within).await,
        GroupCommand::Add(member) => add(gateway, member).await,
        GroupCommand::Remove(member) => remove(gateway, member).await,
    })
}

async fn list(gateway: &Gateway, only: Option<Principal>, place: &InTenant) -> Outcome {
    let admin = gateway.admin(place.tenant.as_ref())?;
    let name = |group: &Principal| group.group_name().unwrap_or_default().to_owned();
    let mut groups: BTreeMap<_, _> =
        admin.groups().await?.iter().map(|group| (name(group), Vec::new())).collect();
    for Listed { item: Membership { group, member, reach, .. }, stored, .. } in admin.memberships().await? {
        groups.entry(name(&group)).or_default().push(MemberRow { member, reach, stored });
    }
    if let Some(only) = only {
        let found = groups.remove_entry(&name(&only));
        groups = [found.ok_or_else(|| Failure::failed(format!("there is no `{only}`")))?].into();
    }
    if gateway.json {
        return output::json(&groups);
    }
    let mut table = Table::new(["GROUP", "MEMBER", "FROM"]);
    for (group, members) in groups {
        if members.is_empty() {
            table.row([group.clone(), "(nobody)".to_owned()]);
        }
        for MemberRow { member, reach, stored } in members {
            let origin = if stored { "store" } else { "config" };
            table.row([group.clone(), format!("{member}{}", within(&reach)), origin.to_owned()]);
        }
    }
    table.say_or("There are no groups.")
}

async fn add(gateway: &Gateway, Member { group, member, within: place }: Member) -> Outcome {
    let admin = gateway.admin(place.tenant.as_ref())?;
    note_if_unknown(gateway, &group).await?;
    note_if_unknown(gateway, &member).await?;
    admin.add_member(group.clone(), member.clone()).await?;
    let text = format!("{member} is in {group}{}.", within(admin.reach()));
    output::report(gateway.json, &Membership::new(group, member).within(admin.reach().clone()), text)
}

async fn remove(gateway: &Gateway, Member { group, member, within: place }: Member) -> Outcome {
    let admin = gateway.admin(place.tenant.as_ref())?;
    let removed = admin.remove_member(group.clone(), member.clone()).await;
    let name = group.group_name().unwrap_or_default();
    if let Some(index) =
        gateway.loaded.config.groups.get(name).and_then(|all| all.iter().position(|it| *it == member))
    {
        return Err(Failure::failed(format!(
            "{member} is still in {group}, by {}, and commands do not change that file\n\
             help: edit that line, or override it with `mullion rule add --deny --who {member}`",
            gateway.loaded.source.position(&KeyPath::of("groups").join(name).join(index))
        )));
    }
    removed?;
    let text = format!("Removed {member} from {group}{}.", within(admin.reach()));
    output::report(gateway.json, &Membership::new(group, member).within(admin.reach().clone()), text)
}

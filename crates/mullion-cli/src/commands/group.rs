//! `mullion group`.

use std::collections::BTreeMap;

use mullion::Listed;
use mullion::access::{Membership, Principal, Reach};
use serde::Serialize;

use super::app::within;
use crate::args::{GroupCommand, InTenant, Member};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program, Start};
use crate::output::{self, Table, tell};
use crate::source::{KeyPath, closest};

#[derive(Serialize)]
struct Entry {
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

/// A name that nothing knows may be of someone yet to come, or a slip.
pub(super) async fn note_if_unknown(gateway: &Gateway, who: &Principal) -> Outcome {
    let admin = gateway.admin(None)?;
    let mut known = admin.groups().await?;
    known.extend(admin.users()?);
    if !known.contains(who) && gateway.loaded.config.issuer_of(who).is_none() {
        let as_group = Principal::group(who.as_str()).ok().and_then(|group| known.get(&group));
        // By the bare name, or any two short groups' names would be close.
        let alike = || known.iter().filter(|it| it.is_group() == who.is_group());
        let near = closest(bare(who), alike().map(bare));
        let near = as_group.or_else(|| alike().find(|it| Some(bare(it)) == near));
        let help = near.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        tell(format!("note: `{who}` is new: neither the config nor the store knew it{help}"));
    }
    Ok(())
}

fn bare(who: &Principal) -> &str {
    who.group_name().unwrap_or(who.as_str())
}

async fn list(gateway: &Gateway, only: Option<Principal>, place: &InTenant) -> Outcome {
    let admin = gateway.admin(place.tenant.as_ref())?;
    let name = |group: &Principal| group.group_name().unwrap_or_default().to_owned();
    let mut groups: BTreeMap<_, _> =
        admin.groups().await?.iter().map(|group| (name(group), Vec::new())).collect();
    for Listed { item: Membership { group, member, reach, .. }, stored, .. } in admin.memberships().await? {
        groups.entry(name(&group)).or_default().push(Entry { member, reach, stored });
    }
    if let Some(only) = only {
        let found = groups.remove_entry(&name(&only));
        groups = [found.ok_or_else(|| Failure::failed(format!("there is no `{only}`")))?].into();
    }
    if gateway.json {
        return output::json(&groups);
    }
    let mut table = Table::new(["GROUP", "MEMBER", "FROM"]);
    for (group, entries) in groups {
        if entries.is_empty() {
            table.row([group.clone(), "(nobody)".to_owned()]);
        }
        for Entry { member, reach, stored } in entries {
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

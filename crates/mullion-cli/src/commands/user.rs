//! `mullion user`.

use mullion::access::Principal;
use mullion::{AdminError, KeyInfo, Offboarded, Person, PersonSource, closest};
use mullion_oidc::issuer_of;
use serde::Serialize;

use super::grant;
use super::principals::within;
use crate::args::{OneUser, UserCommand};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program, Start};
use crate::output::{self, Table, listed};
use crate::source::KeyPath;

#[derive(Serialize)]
struct Removed {
    removed: Principal,
}

pub(crate) fn run(command: UserCommand, program: Program) -> Outcome {
    program.run(Start::None, async |gateway| match command {
        UserCommand::List(place) => list(gateway, &gateway.admin(place.tenant.as_ref())?.people().await?),
        UserCommand::Show(user) => {
            let person = find(gateway, &user).await?;
            output::report(gateway.json, &person, describe(gateway, &person))
        }
        UserCommand::Remove(user) => remove(gateway, user).await,
        UserCommand::Offboard(user) => offboard(gateway, user).await,
    })
}

async fn find(gateway: &Gateway, OneUser { user, within: place }: &OneUser) -> Outcome<Person> {
    let people = gateway.admin(place.tenant.as_ref())?.people().await?;
    let near = closest(user.as_str(), people.iter().map(|person| person.id.as_str()));
    let help = near.map_or("see `mullion user list`".to_owned(), |name| format!("did you mean `{name}`?"));
    let unknown = || Failure::failed(format!("{}\nhelp: {help}", AdminError::UnknownUser(user.clone())));
    people.into_iter().find(|person| person.id == *user).ok_or_else(unknown)
}

fn list(gateway: &Gateway, people: &[Person]) -> Outcome {
    if gateway.json {
        return output::json(&people);
    }
    let mut table = Table::new(["USER", "FROM", "TENANTS", ">KEYS", "GROUPS", "NAME"]);
    for person in people {
        table.row([
            person.id.to_string(),
            source(person).to_owned(),
            listed(person.tenant.iter().chain(&person.tenants)),
            (person.keys.len() + usize::from(has_declared_key(gateway, person))).to_string(),
            listed(person.groups.iter().filter_map(Principal::group_name)),
            person.name.clone().unwrap_or_default(),
        ]);
    }
    table.say_or("There are no users.")
}

fn source(person: &Person) -> &'static str {
    match person.source {
        PersonSource::Config => "config",
        PersonSource::Suspended => "suspended",
        _ if issuer_of(person.id.as_str()).is_some() => "issuer",
        _ => "store",
    }
}

fn has_declared_key(gateway: &Gateway, person: &Person) -> bool {
    gateway.loaded.config.users.get(person.id.as_str()).is_some_and(|user| user.key_digest().is_some())
}

fn position(gateway: &Gateway, person: &Person) -> String {
    gateway.loaded.source.position(&KeyPath::of("users").join(person.id.as_str()))
}

fn describe(gateway: &Gateway, person: &Person) -> String {
    let from = match person.source {
        PersonSource::Config => position(gateway, person),
        PersonSource::Suspended => {
            "another version of the config; suspended, since this one lacks the user".to_owned()
        }
        _ => format!("the {}", source(person)),
    };
    let origin = |stored| if stored { "stored" } else { "in the config" };
    let declared_key = has_declared_key(gateway, person).then(|| origin(false).to_owned());
    let keys = person.keys.iter().map(|key| {
        let expiry = key.expires.map(|time| format!(", until {}", output::time(time))).unwrap_or_default();
        format!(
            "{} in tenant {}, made {}{expiry}  {}",
            key.id,
            key.tenant,
            output::time(key.created),
            key.label
        )
    });
    let memberships = person
        .memberships
        .iter()
        .map(|it| format!("{}{}, {}", it.item.group, within(&it.item.reach), origin(it.stored)));
    let bindings = person.bindings.iter().flat_map(|(app, bindings)| {
        bindings.iter().map(move |it| {
            format!("{} of {app}{}, {}", it.item.role, within(&it.item.reach), origin(it.stored))
        })
    });
    let sections: [(&str, Vec<String>); 10] = [
        ("name", person.name.iter().map(|name| output::one_line(name, 200)).collect()),
        ("from", vec![from]),
        ("tenants", vec![listed(person.tenant.iter().chain(&person.tenants))]),
        ("groups", vec![listed(person.groups.iter().filter_map(Principal::group_name))]),
        ("key", declared_key.into_iter().chain(keys).collect()),
        ("signed in", person.grants.iter().map(|it| format!("{} to {}", it.id, grant::place(it))).collect()),
        ("membership", memberships.collect()),
        ("role", bindings.collect()),
        ("rule", person.rules.iter().map(|it| it.item.to_string()).collect()),
        ("credentials", vec![listed(&person.credentials)]),
    ];
    let mut lines = vec![person.id.to_string()];
    for (label, values) in sections {
        let values = values.iter().filter(|value| !value.is_empty());
        lines.extend(values.map(|value| format!("  {label:12} {}", value.trim_end())));
    }
    lines.join("\n")
}

async fn remove(gateway: &Gateway, named: OneUser) -> Outcome {
    let (admin, user) = (gateway.admin(named.within.tenant.as_ref())?, &named.user);
    let mut text = format!(
        "Removed {user}{}, with its keys, grants, sessions, memberships, bindings and credentials.",
        within(admin.reach())
    );
    if gateway.loaded.config.issuer_of(user).is_some() {
        admin.remove_token_user(user).await?;
        text += &format!(
            "\nIts denies stay. It can sign in again until its issuer refuses it; to stop that now, run \
             `mullion rule add --deny --who '{user}'`."
        );
    } else {
        let person = find(gateway, &named).await?;
        if person.source == PersonSource::Config {
            return Err(Failure::failed(format!(
                "{user} is declared at {}, and commands do not change that file\n\
                 help: take the user out of it, which removes all that is stored for it too",
                position(gateway, &person)
            )));
        }
        admin.remove_user(user).await?;
    }
    output::report(gateway.json, &Removed { removed: user.clone() }, text)
}

async fn offboard(gateway: &Gateway, OneUser { user, within: place }: OneUser) -> Outcome {
    let admin = gateway.admin(place.tenant.as_ref())?;
    let made = admin.keys_made_by(&user).await?;
    // This process may run without the issuers, and would then take their user for one of the store's.
    let outcome = if gateway.loaded.config.issuer_of(&user).is_some() {
        admin.offboard_token_user(&user).await?
    } else {
        admin.offboard(&user).await?
    };
    let mut text =
        format!("Ended all access of {user}{}, and deleted its credentials.", within(admin.reach()));
    if outcome == Offboarded::Denied {
        text += "\nA rule now denies it everything, since the config, its issuer or a key of another tenant still signs it in.";
    }
    let kept = admin.keys_made_by(&user).await?;
    let revoked: Vec<_> = made.into_iter().filter(|key| kept.iter().all(|it| it.id != key.id)).collect();
    text += &key_list(
        "These keys that it made for others are revoked, since they would lose an inherited deny or guard:",
        &revoked,
    );
    text += &key_list(
        "It may have a copy of these keys that it made for others. They still work, so revoke and replace each:",
        &kept,
    );
    let report =
        serde_json::json!({ "user": user, "outcome": outcome, "made_keys": kept, "revoked_keys": revoked });
    output::report(gateway.json, &report, text)
}

/// Further lines for a report, or nothing if there are no keys.
fn key_list(heading: &str, keys: &[KeyInfo]) -> String {
    if keys.is_empty() {
        return String::new();
    }
    let lines: Vec<_> =
        keys.iter().map(|key| format!("  {} of {} in tenant {}", key.id, key.user, key.tenant)).collect();
    format!("\n{heading}\n{}", lines.join("\n"))
}

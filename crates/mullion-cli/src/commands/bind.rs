//! `mullion bind` and `mullion unbind`.

use mullion::access::{Binding, Principal, Slug};
use serde::Serialize;

use super::app::within;
use super::group;
use crate::args::Bind;
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program, Start};
use crate::output;
use crate::source::KeyPath;

#[derive(Serialize)]
struct Report<'a> {
    app: &'a Slug,
    #[serde(flatten)]
    binding: &'a Binding,
}

pub(crate) fn add(Bind { app, role, group, within: place }: Bind, program: Program) -> Outcome {
    program.run(Start::None, async |gateway| {
        let admin = gateway.admin(place.tenant.as_ref())?;
        let binding = Binding::new(role, holder(gateway, &group).await?).within(admin.reach().clone());
        admin.bind(&app, &binding.role, binding.who.clone()).await?;
        let text =
            format!("{} now holds {} of {app}{}.", binding.who, described(&binding), within(&binding.reach));
        output::report(gateway.json, &Report { app: &app, binding: &binding }, text)
    })
}

pub(crate) fn remove(Bind { app, role, group, within: place }: Bind, program: Program) -> Outcome {
    program.run(Start::None, async |gateway| {
        let admin = gateway.admin(place.tenant.as_ref())?;
        // By the binding itself, since its group may be gone.
        let bindings = admin.app(&app)?.bindings;
        let is_meant = |who: &Principal| *who == group || who.group_name() == Some(group.as_str());
        let held = bindings
            .iter()
            .find(|it| [&*role, Binding::EVERY_ROLE].contains(&&*it.role) && is_meant(&it.who));
        let binding =
            Binding::new(role, held.map_or(&group, |it| &it.who).clone()).within(admin.reach().clone());

        let removed = admin.unbind(&app, &binding.role, binding.who.clone()).await;
        if let Some(position) = in_the_file(gateway, &app, &binding) {
            return Err(Failure::failed(format!(
                "{who} still holds {} of {app}, by {position}, and commands do not change that file\n\
                 help: edit that line, or override it with `mullion rule add --deny --who {who} --app {app}`",
                described(&binding),
                who = binding.who,
            )));
        }
        removed?;
        let text =
            format!("Took {} of {app} from {}{}.", described(&binding), binding.who, within(&binding.reach));
        output::report(gateway.json, &Report { app: &app, binding: &binding }, text)
    })
}

/// Whom a name means in a binding: the group of that name or, failing that, the user.
///
/// The config goes first, since a tenant's admin can make a stored group or user of any name.
pub(super) async fn holder(gateway: &Gateway, name: &Principal) -> Outcome<Principal> {
    let group = if name.is_group() { name.clone() } else { Principal::group(name.as_str())? };
    let config = &gateway.loaded.config;
    if gateway.endpoint.user(name).is_none() || config.groups.contains_key(name.as_str()) {
        group::note_if_unknown(gateway, &group).await?;
        return Ok(group);
    }
    if gateway.admin(None)?.knows(&group).await? {
        if !config.users.contains_key(name.as_str()) {
            return Err(Failure::usage(format!(
                "the store has both a user and a group `{name}`\nhelp: write `{group}`, or put the user in a group"
            )));
        }
        output::tell(format!("note: `{name}` is taken as the user; the stored group is `{group}`"));
    }
    Ok(name.clone())
}

fn described(binding: &Binding) -> String {
    if binding.role == Binding::EVERY_ROLE {
        "every role".to_owned()
    } else {
        format!("the role {}", binding.role)
    }
}

/// The line of the config that gives what `binding` does.
fn in_the_file(gateway: &Gateway, app: &Slug, binding: &Binding) -> Option<String> {
    let config = &gateway.loaded.config;
    let mut roles = config.apps.get(app.as_str())?.bind.iter();
    let (role, _) = roles.find(|(role, holders)| {
        [&*binding.role, Binding::EVERY_ROLE].contains(&role.as_str())
            && holders.iter().any(|name| config.bound(name) == binding.who)
    })?;
    Some(gateway.loaded.source.position(&KeyPath::of("apps").join(app).join("bind").join(role)))
}

//! `mullion bind` and `mullion unbind`.

use mullion::access::{Binding, Principal, Slug};
use serde::Serialize;

use super::principals::{holder, note_if_unknown_tenant, within};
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
        note_if_unknown_tenant(gateway, place.tenant.as_ref()).await?;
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

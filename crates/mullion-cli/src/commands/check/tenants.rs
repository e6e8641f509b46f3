//! What the config and the store say of tenants that is unlikely to be meant.

use mullion::access::Tenant;
use mullion_upstream::Placeholder;

use crate::commands::principals::KnownTenants;
use crate::config::Config;
use crate::failure::Outcome;
use crate::gateway::Gateway;

pub(super) async fn warnings(gateway: &Gateway) -> Outcome<Vec<String>> {
    let (admin, config) = (gateway.admin(None)?, &gateway.loaded.config);
    let (known, mut warnings) = (KnownTenants::of(gateway).await?, Vec::new());
    let rules = admin.rules().await?.into_iter().map(|it| (it.item.reach.clone(), it.item.to_string()));
    let guards = admin.guards().await?.into_iter().map(|it| (it.item.reach.clone(), it.item.to_string()));
    for (reach, what) in rules.chain(guards) {
        let doubt = reach.tenant().and_then(|tenant| known.doubt(tenant));
        warnings.extend(doubt.map(|doubt| format!("this covers nobody: {what}: {doubt}")));
    }
    for key in admin.keys().await? {
        let Some(user) = config.users.get(key.user.as_str()) else { continue };
        let is_declared = |tenant: &Tenant| user.all_tenants().any(|own| own == *tenant);
        if let Some(other) = [&key.tenant].into_iter().chain(&key.tenants).find(|tenant| !is_declared(tenant))
        {
            warnings.push(format!(
                "a stored key lets {} act in the tenant `{other}`, where the config does not put it\n  \
                 help: run `mullion key revoke {}`, or add the tenant to the user's `tenants`",
                key.user, key.id
            ));
        }
    }
    if known.are_several() {
        warnings.extend(shared_by_namesakes(config));
    }
    Ok(warnings)
}

fn shared_by_namesakes(config: &Config) -> impl Iterator<Item = String> {
    let apps = config.apps().filter(|(_, app)| {
        let uses = |placeholder| app.upstream().is_some_and(|keys| keys.uses(placeholder));
        uses(Placeholder::User)
            && !uses(Placeholder::Tenant)
            && !uses(Placeholder::Data)
            && app.named_tenants().count() != 1
    });
    apps.map(|(slug, _)| {
        format!(
            "`{slug}` has `${{user}}` alone, so two tenants' users of one id would share its data\n  \
             help: use `${{tenant}}` with it, or `${{data}}`"
        )
    })
}

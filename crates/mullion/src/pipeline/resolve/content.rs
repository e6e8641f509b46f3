//! From a prompt's name or a resource's URI to the app that has it.

use mullion_access::Slug;
use mullion_surface::parse_name;
use mullion_wire::{Method, Reference, RpcError};

use super::route::{Resolution, Route, Via};
use crate::catalogue::Readiness;
use crate::content::{self, AppContent, Owner};
use crate::decision::{AccessContext, Item, Target};
use crate::observer::Ending;
use crate::pipeline::stop::Stop;
use crate::provider::ContentKind;

pub(super) async fn resolve(
    access: &AccessContext,
    method: &Method,
    resumed_app: Option<&Slug>,
) -> Resolution {
    match method {
        Method::GetPrompt { name, .. } | Method::Complete { reference: Reference::Prompt(name) } => {
            Resolution::One(prompt(access, name).await)
        }
        Method::ReadResource { uri } => read(access, uri, resumed_app).await,
        Method::Complete { reference: Reference::Resource(uri) } => {
            Resolution::One(template(access, uri).await)
        }
        _ => Resolution::One(Route::missing(
            "there is no such method",
            RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found"),
        )),
    }
}

async fn prompt(access: &AccessContext, name: &str) -> Route {
    let missing = RpcError::invalid_params(format!("Unknown prompt: {name}"));
    let named = access.snapshot.apps.get(parse_name(name).0).map(|record| &record.readiness);
    let apps = named.into_iter().chain(&access.snapshot.alone).filter_map(Readiness::ready).collect();
    let contents = content::gather(access, apps, ContentKind::Prompts).await;
    match contents.iter().find_map(|it| Some((it, it.content.prompts.get(name)?))) {
        Some((it, prompt)) => {
            route(access, it.owner(&prompt.provider), Item::Prompt(prompt.local.clone()), missing)
        }
        None => {
            Route::if_unavailable(access, name, |ending, why| Stop::error(ending, RpcError::internal(why)))
                .unwrap_or_else(|| Route::missing("none of the caller's apps has that prompt", missing))
        }
    }
}

async fn read(access: &AccessContext, uri: &str, resumed_app: Option<&Slug>) -> Resolution {
    let missing = RpcError::resource_not_found(uri);
    let apps = content::apps(access)
        .filter(|app| resumed_app.is_none_or(|resumed| app.slug.as_ref() == Some(resumed)));
    let contents = content::gather(access, apps.collect(), ContentKind::Resources).await;
    let route_to = |owner| route(access, owner, Item::Resource(uri.to_owned()), missing.clone());
    if let Some(owner) = content::declared_owner(&contents, uri).or_else(|| content::page_owner(access, uri))
    {
        return Resolution::One(route_to(owner));
    }
    let mut routes: Vec<_> = content::likely_owners(&contents, uri).into_iter().map(route_to).collect();
    match routes.len() {
        0 => Resolution::One(withheld(access, uri, missing)),
        _ if resumed_app.is_some() => Resolution::One(routes.swap_remove(0)),
        _ => Resolution::FirstOf(routes, missing),
    }
}

async fn template(access: &AccessContext, uri: &str) -> Route {
    let missing = RpcError::invalid_params(format!("Unknown resource: {uri}"));
    let contents = content::gather(access, content::apps(access).collect(), ContentKind::Resources).await;
    let owner = contents.iter().find_map(|it| Some(it.owner(&it.content.templates.get(uri)?.provider)));
    let owner = owner
        .or_else(|| content::declared_owner(&contents, uri))
        .or_else(|| content::likely_owners(&contents, uri).into_iter().next());
    match owner {
        Some(owner) => route(access, owner, Item::Resource(uri.to_owned()), missing),
        None => withheld(access, uri, missing),
    }
}

/// None of the caller's apps has the resource. If another app does, the audit log gets the true reason.
fn withheld(access: &AccessContext, uri: &str, missing: RpcError) -> Route {
    let ready = access.snapshot.apps.values().filter_map(|record| record.readiness.ready());
    let declaring = ready.filter(|app| !app.reference_content.lists_nothing());
    let contents: Vec<_> = declaring
        .map(|app| AppContent { app: app.clone(), content: app.reference_content.clone() })
        .collect();
    let Some(Owner { app, .. }) = content::declared_owner(&contents, uri) else {
        return Route::missing("none of the caller's apps has that resource", missing);
    };
    let target = Target { app, item: Item::Resource(uri.to_owned()) };
    let decision = access.decide(&target).into();
    Route::stopped(Some(target), decision, Stop::error(Ending::Refused, missing))
}

fn route(access: &AccessContext, Owner { app, provider }: Owner, item: Item, missing: RpcError) -> Route {
    let target = Target { app, item };
    let decision = access.decide(&target).into();
    Route::new(target, decision, Some(&provider), Via::Name, || Stop::error(Ending::Refused, missing))
}

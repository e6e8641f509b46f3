//! A task is reached only through the action that started it, which is decided again for each request.

use mullion_wire::RpcError;

use super::route::{Route, Via};
use crate::decision::{AccessContext, Item, Target};
use crate::observer::Ending;
use crate::pipeline::stop::Stop;

/// The id that the wire seals for the client: the action's flat name, and the provider's own id.
pub(crate) fn qualify(flat_name: &str, id: &str) -> String {
    format!("{flat_name}\n{id}")
}

/// Leaves the provider's own id in `id`.
pub(super) fn resolve(access: &AccessContext, id: &mut String) -> Route {
    let unknown = || RpcError::invalid_params("Unknown task");
    let found = id.split_once('\n').and_then(|(name, own_id)| {
        let app = access.snapshot.app_for(name)?;
        Some((app, app.catalog.find_flat(name)?, own_id.to_owned()))
    });
    let Some((app, action, own_id)) = found else {
        return Route::missing("the action that started the task is no longer served", unknown());
    };
    *id = own_id;
    let (target, decision) =
        (Target { app: app.clone(), item: Item::Action(action) }, access.decide_action(app, action));
    Route::new(target, decision.into(), app.provider(action), Via::Name, || {
        Stop::error(Ending::Refused, unknown())
    })
}

//! The step that checks a tool's arguments against its action's own schema, and repairs plain mistakes in them.

use mullion_surface::{ActionId, Form};
use mullion_wire::{Method, Mirror};

use super::invocation::{Invocation, arguments_of};
use super::resolve::Via;
use super::stop::Stop;
use crate::observer::Ending;
use crate::tool_list::{self, ClientProfile};

/// Checks the headers that must repeat some of the arguments, as the caller sent them.
pub(super) fn check_headers(invocation: &mut Invocation) -> Result<(), Stop> {
    let Some((action, _)) = invocation.tool_call() else { return Ok(()) };
    let mirrors = action.header_bindings().iter().map(|bound| Mirror::new(bound.path.clone(), &bound.name));
    invocation.request.mirrors = mirrors.collect();
    if !invocation.via.is_builtin() {
        let arguments = arguments_of(&invocation.request.method);
        let checked = invocation.peer.check_mirrors(&invocation.request.mirrors, arguments);
        checked.map_err(|error| Stop::error(Ending::Invalid, error))?;
    }
    Ok(())
}

/// Checks the arguments for the form in which the caller saw the action.
pub(super) async fn check(invocation: &mut Invocation) -> Result<(), Stop> {
    let Some(action) = invocation.grant.target.action() else { return Ok(()) };
    let form = match known_form(invocation, action) {
        Some(form) => form,
        None => Box::pin(form_under_budget(invocation, action)).await?,
    };
    check_as(invocation, form)
}

/// Checks arguments that the caller did not write, so that its form does not matter.
pub(super) fn check_schema(invocation: &mut Invocation) -> Result<(), Stop> {
    check_as(invocation, Form::Flat)
}

fn check_as(invocation: &mut Invocation, form: Form) -> Result<(), Stop> {
    let Invocation { grant, request, .. } = invocation;
    let (Some(action), Method::CallTool { arguments: Some(arguments), .. }) =
        (grant.target.action(), &mut request.method)
    else {
        return Ok(());
    };
    let (access, app) = (&grant.access, &grant.target.app);
    match app.catalog.check_arguments(action, arguments, form, |other| access.offers(app, other)) {
        Ok(None) => {}
        Ok(Some(changed)) => *arguments = changed,
        Err(invalid) => {
            let invalid = invalid.shown_as(access.shown(app).catalog.action(action));
            let may_lack_schema = form.is_on_demand() || access.snapshot.host.has_budget();
            let message = if may_lack_schema { invalid.detailed() } else { invalid.to_string() };
            return Err(Stop::tool_error(Ending::Invalid, &message));
        }
    }
    Ok(())
}

/// The form in which the writer of the arguments saw the action. `None` if a budget decides it, and it matters.
fn known_form(Invocation { grant, request, peer, via, .. }: &Invocation, action: ActionId) -> Option<Form> {
    let (access, app) = (&grant.access, &grant.target.app);
    let definition = app.catalog.action(action);
    if via.is_builtin() {
        return Some(Form::Search);
    }
    // A page is written against its server, and is shown no list.
    if !definition.is_visible_to_model() || (*via == Via::OwnName && peer.capabilities().has_apps_extension())
    {
        return Some(Form::Flat);
    }
    if !access.snapshot.host.has_budget() || app.is_builtin() {
        return Some(access.form_of(app));
    }
    let Method::CallTool { name, arguments: Some(arguments) } = &request.method else {
        return Some(Form::Flat);
    };
    let is_always_callable =
        name == app.catalog.flat_name(action) || app.catalog.is_grouped_in(action, Form::Grouped);
    (is_always_callable && definition.declares_all(arguments)).then_some(Form::Flat)
}

async fn form_under_budget(invocation: &Invocation, action: ActionId) -> Result<Form, Stop> {
    let Invocation { grant, request, peer, via, .. } = invocation;
    let (app, client) = (&grant.target.app, ClientProfile::new(peer.revision(), peer.capabilities()));
    let form = tool_list::listed_form(&grant.access, app, client).await;
    // A client approves a group by the hints of the actions that it lists, so the group reaches no other.
    if let (Via::Name, Method::CallTool { name, .. }) = (via, &request.method)
        && !app.catalog.is_grouped_in(action, Form::Grouped)
        && !app.catalog.is_callable_as(action, name, form)
    {
        let message = format!("This action is a tool of its own: call {}.", app.catalog.flat_name(action));
        return Err(Stop::tool_error(Ending::Invalid, &message));
    }
    Ok(form)
}

//! The viewer's own accounts at upstream servers.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use mullion::access::Slug;
use serde::Deserialize;

use super::{Page, render};
use crate::connections::{Connection, ConnectionState};
use crate::notice::Done;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::state::SharedState;
use crate::viewer::Viewer;
use crate::widgets::pager::Paged;

const CONNECTIONS_PER_PAGE: usize = 50;

#[derive(Template)]
#[template(path = "connections.html")]
struct ConnectionsPage {
    viewer: Viewer,
    here: PageUrl,
    connections: Paged<Connection>,
    /// The app whose account is about to be disconnected, though everyone depends on it.
    at_risk: Option<Slug>,
}

#[derive(Deserialize)]
pub(super) struct Disconnect {
    app: Slug,
    /// Present once the viewer has been warned.
    warned: Option<String>,
}

pub(super) async fn show(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
) -> Result<Page, Problem> {
    let all = match &state.connections {
        Some(connections) => connections.list(&viewer.caller).await.map_err(Problem::unavailable)?,
        None => Vec::new(),
    };
    page(viewer, here, all, None)
}

fn page(viewer: Viewer, here: PageUrl, all: Vec<Connection>, at_risk: Option<Slug>) -> Result<Page, Problem> {
    let connections = Paged::new(all, CONNECTIONS_PER_PAGE, "app", &here, "page");
    render(&ConnectionsPage { viewer, here, connections, at_risk })
}

pub(super) async fn disconnect(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    Form(Disconnect { app, warned }): Form<Disconnect>,
) -> Result<Response, Problem> {
    if viewer.caller.is_delegated() {
        return Err(Problem::forbidden(
            "a key that someone else made for a user cannot change that user's own accounts",
        ));
    }
    let connections =
        state.connections.as_ref().ok_or_else(|| Problem::not_found("there is no such connection"))?;
    if warned.is_none() {
        let all = connections.list(&viewer.caller).await.map_err(Problem::unavailable)?;
        if all.iter().any(|it| it.app == app && it.lists_tools) {
            return Ok(page(viewer, here, all, Some(app))?.into_response());
        }
    }
    connections.disconnect(&viewer.caller, &app).await.map_err(Problem::unavailable)?;
    Ok(Done::new(here, "The account is disconnected.").into_response())
}

//! The viewer's own accounts at upstream servers.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::response::Redirect;
use mullion::access::Slug;
use serde::Deserialize;

use super::{Page, render};
use crate::connections::{Connection, ConnectionState};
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
}

#[derive(Deserialize)]
pub(super) struct Disconnect {
    app: Slug,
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
    let connections = Paged::new(all, CONNECTIONS_PER_PAGE, "app", &here, "page");
    render(&ConnectionsPage { viewer, here, connections })
}

pub(super) async fn disconnect(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    Form(Disconnect { app }): Form<Disconnect>,
) -> Result<Redirect, Problem> {
    if viewer.caller.is_delegated() {
        return Err(Problem::forbidden(
            "a key that someone else made for a user cannot change that user's own accounts",
        ));
    }
    let connections =
        state.connections.as_ref().ok_or_else(|| Problem::not_found("there is no such connection"))?;
    connections.disconnect(&viewer.caller, &app).await.map_err(Problem::unavailable)?;
    Ok(here.redirect())
}

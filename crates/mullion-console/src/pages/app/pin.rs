//! Pinning and unpinning. Neither accepts a change that the admin has not been shown.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use mullion::access::Slug;
use mullion::store::Digest;
use mullion::{Admin, PinDiff, RoleChange};

use super::fingerprint_of;
use crate::fields::Fields;
use crate::notice::Done;
use crate::page_url::PageUrl;
use crate::pages::render;
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::diff::{SideBySide, in_reading_order};
use crate::widgets::text;

#[derive(Template)]
#[template(path = "pin.html")]
struct ReviewPage<'a> {
    viewer: &'a Viewer,
    here: &'a PageUrl,
    app: &'a Slug,
    is_pinning: bool,
    seen: Digest,
    /// Whether the tools are others than the last page showed.
    has_moved_on: bool,
    are_tools_known: bool,
    was_pinned: bool,
    roles: Vec<RoleChange>,
    tools: Vec<SideBySide>,
}

/// What the app lists, against what the form's page showed.
struct Review {
    diff: Option<PinDiff>,
    digest: Option<Digest>,
    seen: Digest,
    has_moved_on: bool,
    /// Whether that page showed what differs.
    is_reviewed: bool,
}

pub(super) async fn pin(
    viewer: &Viewer,
    here: &PageUrl,
    admin: &Admin,
    app: &Slug,
    form: &Fields,
) -> Result<Response, Problem> {
    admin.inspect(app).await?;
    let review = Review::new(admin, app, Some(admin.diff(app)?), form)?;
    let Some(digest) = review.digest.filter(|_| review.is_settled()) else {
        return review.page(viewer, here, app, true);
    };
    admin.pin_reviewed(app, digest).await?;
    Ok(Done::new(here, "The tools are pinned. If one changes, the app stops until it is pinned again.")
        .into_response())
}

pub(super) async fn unpin(
    viewer: &Viewer,
    here: &PageUrl,
    admin: &Admin,
    app: &Slug,
    form: &Fields,
) -> Result<Response, Problem> {
    let review = Review::new(admin, app, admin.diff_when_unpinned(app).ok(), form)?;
    if !review.is_settled() && viewer.is_cluster_admin() {
        return review.page(viewer, here, app, false);
    }
    admin.unpin(app).await?;
    Ok(Done::new(here, "The app follows its providers again.").into_response())
}

impl Review {
    fn new(admin: &Admin, app: &Slug, diff: Option<PinDiff>, form: &Fields) -> Result<Self, Problem> {
        let digest = diff.as_ref().and_then(|diff| diff.digest.clone().try_into().ok());
        let seen = fingerprint_of(&admin.app(app)?, digest);
        let has_moved_on = form.get("seen") != seen.to_string();
        Ok(Self { diff, digest, seen, has_moved_on, is_reviewed: !form.get("reviewed").is_empty() })
    }

    fn is_settled(&self) -> bool {
        let changes_nothing =
            |diff: &PinDiff| diff.roles.is_empty() && (!diff.pinned || diff.tools.is_empty());
        !self.has_moved_on && (self.is_reviewed || self.diff.as_ref().is_some_and(changes_nothing))
    }

    fn page(
        self,
        viewer: &Viewer,
        here: &PageUrl,
        app: &Slug,
        is_pinning: bool,
    ) -> Result<Response, Problem> {
        let Self { diff, seen, has_moved_on, .. } = self;
        let (are_tools_known, diff) = (diff.is_some(), diff.unwrap_or_default());
        let (was_pinned, roles) = (diff.pinned, diff.roles);
        let tools = in_reading_order(diff.tools).into_iter().map(SideBySide::from);
        let tools = tools.map(|tool| if was_pinned { tool } else { tool.closed() }).collect();
        let page = ReviewPage {
            viewer,
            here,
            app,
            is_pinning,
            seen,
            has_moved_on,
            are_tools_known,
            was_pinned,
            roles,
            tools,
        };
        Ok((if has_moved_on { StatusCode::CONFLICT } else { StatusCode::OK }, render(&page)?).into_response())
    }
}

//! The forms of an app's page.

use axum::Form;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use mullion::access::{Principal, Slug};
use mullion::{Admin, AdminError};

use super::{fingerprint, page, pin};
use crate::fields::Fields;
use crate::notice::Done;
use crate::page_url::PageUrl;
use crate::pages::{changing_admin, doubts};
use crate::problem::Problem;
use crate::viewer::Viewer;
use crate::widgets::text;

pub(in crate::pages) async fn make(
    viewer: Viewer,
    here: PageUrl,
    Path(slug): Path<String>,
    Form(form): Form<Fields>,
) -> Result<Response, Problem> {
    let slug = slug.parse()?;
    match carry_out(&viewer, &here, &slug, &form).await {
        Err(problem) => {
            Ok((problem.status, page(viewer, here, slug, Some(problem), form).await?).into_response())
        }
        done => done,
    }
}

async fn carry_out(viewer: &Viewer, here: &PageUrl, app: &Slug, form: &Fields) -> Result<Response, Problem> {
    let admin = changing_admin(viewer, form.parse("tenant")?)?;
    if form.sent("for_one_tenant").is_some() && form.get("tenant").is_empty() {
        return Err(Problem::invalid("name the tenant to switch the app for"));
    }
    let done = match form.get("operation") {
        "pin" => return pin::pin(viewer, here, &admin, app, form).await,
        "unpin" => return pin::unpin(viewer, here, &admin, app, form).await,
        "bind" => bind(here, &admin, app, form).await?,
        "unbind" => unbind(here, &admin, app, form).await?,
        "restart" => {
            admin.restart(app).await.map(|()| Done::new(here, "The app is restarted on every replica."))?
        }
        "relist" => relist(here, &admin, app).await?,
        _ => switch(here, &admin, app, form).await?,
    };
    Ok(done.into_response())
}

async fn switch(here: &PageUrl, admin: &Admin, app: &Slug, form: &Fields) -> Result<Done, Problem> {
    let operation = form.get("operation");
    if matches!(operation, "install" | "consent") && form.get("seen") != fingerprint(admin, app)?.to_string()
    {
        let message = "the app changed while you were looking, so nothing was approved: review it again";
        return Err(Problem::new(StatusCode::CONFLICT, message));
    }
    let (_changed, what) = match operation {
        "install" => (admin.install(app, true, []).await?, "The app is installed"),
        "consent" => (admin.upgrade(app, true).await?, "Your consent is recorded"),
        "enable" => (admin.enable(app).await?, "The app is enabled"),
        "disable" => (admin.disable(app).await?, "The app is disabled"),
        _ => return Err(Problem::invalid("the form names no change")),
    };
    let kept = if operation == "disable" { " Its bindings and data are kept." } else { "" };
    let done = Done::new(here, format!("{what}{}.{kept}", text::within(admin.reach())));
    Ok(done.doubting(doubts(admin, &[]).await?))
}

async fn relist(here: &PageUrl, admin: &Admin, app: &Slug) -> Result<Done, Problem> {
    let before = admin.offer_digest(app).ok();
    admin.relist(app).await?;
    admin.inspect(app).await?;
    Ok(match admin.offer_digest(app).ok() {
        None => return Err(Problem::invalid("it still lists nothing")),
        now if now == before => Done::new(here, "The app has listed again. Its tools are the same."),
        Some(_) => Done::new(here, "The app has listed again. Its tools have changed."),
    })
}

async fn bind(here: &PageUrl, admin: &Admin, app: &Slug, form: &Fields) -> Result<Done, Problem> {
    let who = principal(form)?;
    // First, since the binding makes a group known.
    let doubts = doubts(admin, std::slice::from_ref(&who)).await?;
    admin.bind(app, form.get("role"), who).await?;
    let text = format!("The role is bound{}.", text::within(admin.reach()));
    Ok(Done::new(format!("{here}#bindings"), text).doubting(doubts))
}

async fn unbind(here: &PageUrl, admin: &Admin, app: &Slug, form: &Fields) -> Result<Done, Problem> {
    match admin.unbind(app, form.get("role"), principal(form)?).await {
        // The cause starts with a name, which must not get the page's capital letter.
        Err(AdminError::Invalid(cause)) => Err(Problem::invalid(format!("the role stays: {cause}"))),
        removed => Ok(removed.map(|_| Done::new(format!("{here}#bindings"), "The binding is removed."))?),
    }
}

/// The field `kind` says what `who` is, unless that says so itself.
fn principal(form: &Fields) -> Result<Principal, Problem> {
    let who: Principal = form.get("who").parse()?;
    Ok(if form.get("kind") == "group" && who.is_user() { Principal::group(who.as_str())? } else { who })
}

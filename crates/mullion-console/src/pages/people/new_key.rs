//! Making a key, and showing it this once.

use askama::Template;
use axum::response::{IntoResponse, Response};
use jiff::{SignedDuration, Timestamp};
use mullion::access::Principal;
use mullion::{Admin, KeyInfo, NewKey};
use secrecy::{ExposeSecret, SecretString};

use crate::fields::Fields;
use crate::notice::Done;
use crate::page_url::PageUrl;
use crate::pages::render;
use crate::problem::Problem;
use crate::viewer::Viewer;

/// The choices of the field `days`.
pub(super) const LIFETIMES: [(&str, &str); 5] =
    [("", "Never"), ("1", "In a day"), ("30", "In 30 days"), ("90", "In 90 days"), ("365", "In a year")];
const MAX_LABEL_CHARACTERS: usize = 200;

#[derive(Template)]
#[template(path = "new_key.html")]
struct KeyPage<'a> {
    viewer: &'a Viewer,
    here: &'a PageUrl,
    key: &'a KeyInfo,
    secret: &'a str,
    person: PageUrl,
    doubts: Vec<String>,
}

pub(super) struct MadeKey(KeyInfo, SecretString);

impl MadeKey {
    pub async fn new(admin: &Admin, user: &Principal, form: &Fields) -> Result<Self, Problem> {
        let mut new = NewKey::new(user.clone());
        new.label = form.get("label").chars().take(MAX_LABEL_CHARACTERS).collect();
        new.expires = form
            .parse::<u16>("days")?
            .map(|days| Timestamp::now() + SignedDuration::from_hours(24) * days.into());
        let (key, secret) = admin.create_key(new).await?;
        Ok(Self(key, secret))
    }

    /// It is the answer to the form itself, so that no address, cookie or store ever holds the secret.
    pub fn show(
        &self,
        viewer: &Viewer,
        here: &PageUrl,
        person: PageUrl,
        doubts: Vec<String>,
    ) -> Result<Response, Problem> {
        Ok(render(&KeyPage { viewer, here, key: &self.0, secret: self.1.expose_secret(), person, doubts })?
            .into_response())
    }
}

pub(super) fn sent_before(person: PageUrl) -> Response {
    let done = Done::new(person, "That form was sent before, so nothing more was made.");
    done.warning("A key is shown only once. If you did not copy it, revoke it and make another.")
        .into_response()
}

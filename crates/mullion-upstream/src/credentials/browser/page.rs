//! The few pages that a browser is shown.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use mullion::access::Slug;
use url::Url;

use crate::credentials::error::Error;

/// The form's field for a credential of the gateway. No secret's name has a colon.
pub(super) const KEY_FIELD: &str = "mullion:key";

#[derive(Default, Template)]
#[template(path = "connect.html")]
pub(super) struct Page {
    status: StatusCode,
    title: String,
    message: Option<String>,
    form: Option<Box<ConnectForm>>,
    /// Where the user can go next, and what each is called.
    links: Vec<(&'static str, Url)>,
}

pub(super) struct ConnectForm {
    pub app: Slug,
    pub secret_names: Vec<String>,
    pub has_login: bool,
    pub may_list_tools: bool,
    pub is_signed_in: bool,
    /// The console's sign-in page, which leads back here.
    pub sign_in_url: Option<Url>,
    /// The issuer that it leads to, for a user who has no key.
    pub issuer: Option<String>,
}

impl Page {
    fn message(status: StatusCode, title: &str, message: &str) -> Self {
        Self { status, title: title.to_owned(), message: Some(message.to_owned()), ..Self::default() }
    }

    pub fn connect(form: ConnectForm) -> Self {
        Self { title: format!("Connect {}", form.app), form: Some(form.into()), ..Self::default() }
    }

    pub fn connected(app: &Slug) -> Self {
        Self::message(StatusCode::OK, &format!("Connected to {app}"), "You can close this page.")
    }

    pub fn refused(app: &Slug) -> Self {
        let message = format!(
            "The service behind {app} does not accept what you entered. Check it, and enter it again."
        );
        Self::message(StatusCode::BAD_REQUEST, "Not connected", &message)
    }

    pub fn expired() -> Self {
        let message =
            "It has expired, was used already, or was begun in another browser. Ask for a new link.";
        Self::message(StatusCode::BAD_REQUEST, "This link does not work", message)
    }

    pub fn wrong_user() -> Self {
        let message = "A link works only for the user that it was made for. If it is yours, check your key.";
        Self::message(StatusCode::FORBIDDEN, "This link is not for you", message)
    }

    /// Shows the form again below the message.
    pub fn with_form(self, form: ConnectForm) -> Self {
        Self { form: Some(form.into()), ..self }
    }

    pub fn with_link(mut self, label: &'static str, url: Option<Url>) -> Self {
        self.links.extend(url.map(|url| (label, url)));
        self
    }
}

impl From<&Error> for Page {
    fn from(error: &Error) -> Self {
        let status = match error {
            Error::UnknownApp(_) => return Self::expired(),
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::DelegatedKey => StatusCode::FORBIDDEN,
            Error::Login(_) | Error::NotRevoked(_) => StatusCode::BAD_GATEWAY,
            Error::Locked(_)
            | Error::LockedSigningKeys
            | Error::Signing(_)
            | Error::WeakSecret(_)
            | Error::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::message(status, "Not connected", &error.to_string())
    }
}

impl From<Error> for Page {
    fn from(error: Error) -> Self {
        Self::from(&error)
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let Ok(html) = self.render() else { return StatusCode::INTERNAL_SERVER_ERROR.into_response() };
        let headers = [
            (CACHE_CONTROL, "no-store"),
            (
                CONTENT_SECURITY_POLICY,
                "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
            ),
            // With `no-referrer` a browser would hide the form's origin from us too.
            (REFERRER_POLICY, "same-origin"),
        ];
        (self.status, headers, Html(html)).into_response()
    }
}

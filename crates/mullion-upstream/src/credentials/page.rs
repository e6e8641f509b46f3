//! The few pages that a browser is shown.

use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use mullion::access::Slug;

use super::ticket::Ticket;
use super::{Error, Needs};

const STYLE: &str = "html{color-scheme:light dark}body{font:16px/1.5 system-ui;max-width:30rem;margin:4rem auto;padding:0 1rem}\
    label,input{display:block;width:100%;box-sizing:border-box;margin-bottom:1rem}input,button{font:inherit;padding:.4rem .8rem}";

/// The form's field for a credential of the gateway. No secret's name has a colon.
pub(super) const KEY_FIELD: &str = "mullion:key";

pub(super) struct Page {
    status: StatusCode,
    title: String,
    html: String,
}

impl Page {
    fn text(status: StatusCode, title: &str, text: &str) -> Self {
        Self { status, title: title.to_owned(), html: format!("<p>{}</p>", escape(text)) }
    }

    pub fn connected(app: &Slug) -> Self {
        Self::text(StatusCode::OK, &format!("Connected to {app}"), "You can close this page.")
    }

    pub fn stale() -> Self {
        let text = "It has expired, was used already, or was begun in another browser. Ask for a new link.";
        Self::text(StatusCode::BAD_REQUEST, "This link does not work", text)
    }

    pub fn stranger() -> Self {
        let text = "A link works only for the user that it was made for. If it is yours, go back and check your key.";
        Self::text(StatusCode::FORBIDDEN, "This link is not for you", text)
    }

    pub fn form(ticket: &Ticket, needs: &Needs, is_signed_in: bool) -> Self {
        let app = &ticket.app;
        let field = |label: &str, name: &str| {
            let (label, name) = (escape(label), escape(name));
            format!(r#"<label>{label}<input type="password" name="{name}" autocomplete="off"></label>"#)
        };
        let mut html = r#"<form method="post">"#.to_owned();
        if !is_signed_in {
            html += "<p>This link works for one user only. Show that it is you, here or by signing in to the console first.</p>";
            html += &field("Your Mullion key or access token", KEY_FIELD);
        }
        html.extend(needs.users_secrets().map(|name| field(&format!("Your {name} for {app}"), name)));
        let button = if needs.has_users_login() { "Continue to log in" } else { "Save" };
        html += "<p>Mullion will use this account for your calls alone.</p>";
        if ticket.is_operators {
            html += "<p>You are an admin, so it will also list this app's tools for everyone, unless another account does.</p>";
        }
        html += &format!("<button>{button}</button></form>");
        Self { status: StatusCode::OK, title: format!("Connect {app}"), html }
    }
}

impl From<&Error> for Page {
    fn from(error: &Error) -> Self {
        let status = match error {
            Error::UnknownApp(_) => return Self::stale(),
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::Login(_) => StatusCode::BAD_GATEWAY,
            Error::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::text(status, "Not connected", &error.to_string())
    }
}

impl From<Error> for Page {
    fn from(error: Error) -> Self {
        Self::from(&error)
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let (title, html) = (escape(&self.title), self.html);
        let headers = [
            (CACHE_CONTROL, "no-store"),
            (
                CONTENT_SECURITY_POLICY,
                "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
            ),
            // With `no-referrer` a browser would hide the form's origin from us too.
            (REFERRER_POLICY, "same-origin"),
        ];
        let document = format!(
            r#"<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>{title}</title><style>{STYLE}</style><h1>{title}</h1>{html}</html>"#
        );
        (self.status, headers, Html(document)).into_response()
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

//! Why a request was not carried out, as a page or as a part of one.

use std::fmt::{self, Display};

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use mullion::access::NameError;
use mullion::wire::RpcError;
use mullion::{AdminError, TokenError, store};
use mullion_oidc::{AuthorizationError, SignInError, TokenMismatch};

use crate::error::Error;

#[derive(Debug)]
pub(crate) struct Problem {
    pub status: StatusCode,
    message: String,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    problem: &'a Problem,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn unavailable(message: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "a console request failed");
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "something went wrong, and the server's log has the cause",
        )
    }

    /// The status of a page that shows `outcome` in its place.
    pub fn status_of<T>(outcome: &Result<T, Self>) -> StatusCode {
        outcome.as_ref().map_or_else(|problem| problem.status, |_| StatusCode::OK)
    }
}

/// The message, with a capital letter.
impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, rest) = self.message.split_at_checked(1).unwrap_or(("", &self.message));
        write!(f, "{}{rest}", first.to_ascii_uppercase())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Html(ProblemPage { problem: &self }.render().unwrap_or_default())).into_response()
    }
}

impl From<AdminError> for Problem {
    fn from(error: AdminError) -> Self {
        match error {
            AdminError::Forbidden(_) | AdminError::NoStore => Self::forbidden(error),
            AdminError::UnknownApp(_)
            | AdminError::UnknownUser(_)
            | AdminError::Store(store::Error::NotFound(_)) => Self::not_found(error),
            AdminError::Store(store::Error::Invalid(_)) => Self::invalid(error),
            AdminError::Store(_) => Self::unavailable(error),
            _ => Self::invalid(error),
        }
    }
}

impl From<store::Error> for Problem {
    fn from(error: store::Error) -> Self {
        AdminError::from(error).into()
    }
}

impl From<TokenError> for Problem {
    fn from(error: TokenError) -> Self {
        match error {
            TokenError::OtherTenant => Self::forbidden(error),
            TokenError::Unavailable(cause) => {
                tracing::warn!(cause, "could not check a credential");
                Self::unavailable("your credential cannot be checked just now: try again shortly")
            }
            _ => Self::forbidden("that key is not known, or has expired or been revoked"),
        }
    }
}

impl From<SignInError> for Problem {
    fn from(error: SignInError) -> Self {
        match error {
            SignInError::Unavailable(_) => Self::unavailable(error),
            _ => Self::forbidden(error),
        }
    }
}

impl From<AuthorizationError> for Problem {
    fn from(error: AuthorizationError) -> Self {
        Self::new(error.status, error.description)
    }
}

impl From<RpcError> for Problem {
    fn from(error: RpcError) -> Self {
        match error.code {
            RpcError::INTERNAL_ERROR => Self::unavailable(error.message),
            _ => Self::invalid(error.message),
        }
    }
}

impl From<NameError> for Problem {
    fn from(error: NameError) -> Self {
        Self::invalid(error)
    }
}

impl From<TokenMismatch> for Problem {
    fn from(mismatch: TokenMismatch) -> Self {
        Self::forbidden(mismatch)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::internal(error)
    }
}

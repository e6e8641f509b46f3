//! Forms that must take effect once, however often a double click or a reload sends them.

use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};

use crate::error::Error;
use crate::problem::Problem;
use crate::state::ConsoleState;

/// Longer than any session lasts.
const REMEMBERED_FOR: SignedDuration = SignedDuration::from_hours(24);

/// Tells one showing of a form, or one session, from every other.
pub(crate) fn token() -> Result<String, Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|_| Error::Seal)?;
    Ok(hex::encode(bytes))
}

/// Refuses a form with no token, since nothing would tell it from a repeat.
pub(crate) fn require(token: &str) -> Result<&str, Problem> {
    if token.is_empty() {
        return Err(Problem::invalid("the form is not whole, so nothing was done: try again"));
    }
    Ok(token)
}

/// Whether no replica has had a form with this token before.
pub(crate) async fn is_first(state: &ConsoleState, token: &str) -> Result<bool, Problem> {
    let id = format!("console/form/{}", require(token)?);
    Ok(state.store.spend(&id, Timestamp::now() + REMEMBERED_FOR).await?)
}

/// Makes `change` if the token is new. It gives `None` if a form with this token is known to have made its change.
///
/// The token is spent first, so that two replicas never both make it. So only a second mark tells of success.
pub(crate) async fn carry_out<T>(
    state: &ConsoleState,
    token: &str,
    change: impl Future<Output = Result<T, Problem>>,
) -> Result<Option<T>, Problem> {
    let done = format!("console/form-done/{token}");
    if !is_first(state, token).await? {
        if state.store.is_spent(&done).await? {
            return Ok(None);
        }
        return Err(Problem::new(
            StatusCode::CONFLICT,
            "an earlier try of this form failed or has not finished, and this one did nothing: \
             check whether the change is there before you send it again",
        ));
    }
    let made = change.await?;
    // The change stands, and its answer may hold a secret that is shown only now.
    if let Err(error) = state.store.spend(&done, Timestamp::now() + REMEMBERED_FOR).await {
        tracing::warn!(%error, "could not note that a form took effect");
    }
    Ok(Some(made))
}

//! Forms that must take effect once, however often a double click or a reload sends them.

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

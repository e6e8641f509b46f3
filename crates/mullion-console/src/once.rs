//! Forms that must take effect once, however often a double click or a reload sends them.

use jiff::{SignedDuration, Timestamp};

use crate::problem::Problem;
use crate::state::ConsoleState;

/// Longer than any session lasts.
const REMEMBERED_FOR: SignedDuration = SignedDuration::from_hours(24);

/// Tells one showing of a form from every other.
pub(crate) fn token() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map(|()| hex::encode(bytes)).unwrap_or_default()
}

/// Whether no replica has had a form with this token before. One with no token always counts as new.
pub(crate) async fn is_first(state: &ConsoleState, token: &str) -> Result<bool, Problem> {
    Ok(token.is_empty()
        || state.store.spend(&format!("console/form/{token}"), Timestamp::now() + REMEMBERED_FOR).await?)
}

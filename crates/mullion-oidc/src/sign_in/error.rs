//! Why a sign-in failed.

use mullion::TokenError;

const MAX_REFUSAL_CHARS: usize = 300;

/// Why a person is not signed in. The text may be shown to that person, escaped: some of it is the issuer's.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SignInError {
    /// No issuer has that URL and a `client_id`.
    #[error("that issuer is not set up for signing in")]
    UnknownIssuer,
    /// The person took more than ten minutes.
    #[error("the sign-in took too long: start again")]
    Expired,
    /// What came back is not a valid answer to this sign-in.
    #[error("the answer to the sign-in is not valid: {0}")]
    Invalid(String),
    /// The endpoint would refuse the access token that the issuer gave, so the person's rights are not known.
    #[error(
        "the issuer gave an access token that this server does not accept ({0}), so your rights are not known. \
         An administrator must let this server's `client_id` get the same JWT access tokens as MCP clients do, \
         or set `authorization_server = true`"
    )]
    UnusableAccessToken(String),
    /// The issuer vouches for the person, and this server's settings do not let them in.
    #[error("this server does not let that account in: {why}")]
    #[non_exhaustive]
    NotAdmitted {
        /// The id that the person would have.
        user: String,
        /// What the issuer calls the person.
        name: Option<String>,
        /// What the account lacks.
        why: String,
    },
    /// The issuer said no.
    #[error("the issuer refused the sign-in: {0}")]
    Refused(String),
    /// The issuer cannot be reached, or lacks what the flow needs.
    #[error("signing in is not possible now: {0}")]
    Unavailable(String),
}

impl SignInError {
    /// The issuer's words, as one short line.
    pub(super) fn refused(words: &str) -> Self {
        let line = words.chars().take(MAX_REFUSAL_CHARS).map(|c| if c.is_control() { ' ' } else { c });
        Self::Refused(line.collect())
    }

    pub(super) fn unavailable(why: &str) -> Self {
        Self::Unavailable(why.into())
    }
}

impl From<TokenError> for SignInError {
    fn from(error: TokenError) -> Self {
        match error {
            TokenError::Unavailable(why) => Self::Unavailable(why),
            other => Self::Invalid(other.to_string()),
        }
    }
}

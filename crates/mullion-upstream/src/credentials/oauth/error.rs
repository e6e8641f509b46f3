//! Why a step of OAuth failed.

/// The text may be a server's, and may repeat a secret that it was sent.
#[derive(Debug, thiserror::Error)]
pub enum OAuthError {
    /// The tokens will never work again.
    #[error("{0}")]
    LoginEnded(String),
    /// Another try may succeed.
    #[error("{0}")]
    Failed(String),
}

pub type Result<T, E = OAuthError> = std::result::Result<T, E>;

pub fn failed(text: impl Into<String>) -> OAuthError {
    OAuthError::Failed(text.into())
}

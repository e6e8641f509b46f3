//! Why a request or a connection failed.

use std::time::Duration;

use crate::RpcError;

/// Why a request or a connection failed. No message holds a header, or any part of a URL but its origin.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The server's own error, or a refusal of the request as it was made.
    #[error("{}", .0.message)]
    Rpc(RpcError),
    /// The request did not reach the server, and may be made again.
    #[error("{0}")]
    Unreachable(String),
    /// The server answered with this HTTP status, and perhaps a reason.
    #[error("it answered HTTP {0}{colon}{1}", colon = if .1.is_empty() { "" } else { ": " })]
    Status(u16, String),
    /// The connection broke after the request was sent.
    #[error("{0}")]
    Interrupted(String),
    /// The reply could not be used.
    #[error("its reply was refused: {0}")]
    Malformed(String),
    /// There was no reply, and no progress, for this long.
    #[error("it did not answer within {0:.1?}")]
    TimedOut(Duration),
    /// The server ended when asked for its revision. The next connection with the same
    /// [`EraCache`](super::EraCache) will not ask, so it is worth making at once.
    #[error("it ended when asked for its revision")]
    TryAgain,
}

impl ClientError {
    /// Whether the server may have acted on the request.
    pub fn may_have_run(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::TryAgain => false,
            Self::Status(status, _) => !(300..500).contains(status),
            Self::Rpc(_) | Self::Interrupted(_) | Self::Malformed(_) | Self::TimedOut(_) => true,
        }
    }

    /// The same failure, for a step that follows work which the server has already begun.
    pub(crate) fn after_start(self) -> Self {
        if self.may_have_run() { self } else { Self::Interrupted(self.to_string()) }
    }

    pub(crate) fn has_code(&self, code: i64) -> bool {
        matches!(self, Self::Rpc(error) if error.code == code)
    }
}

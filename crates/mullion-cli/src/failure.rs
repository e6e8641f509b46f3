//! Why a command ends unsuccessfully, and with which exit status.

use std::fmt::Display;

/// What a command returns.
pub(crate) type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// Refused or failed.
    Failed(String),
    /// Refused or failed, and the command's report has said why.
    Reported,
    /// The command line asks for something that makes no sense.
    Usage(String),
    /// A file is wrong. The text quotes its lines.
    File(String),
}

impl Failure {
    pub fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub fn usage(cause: impl Display) -> Self {
        Self::Usage(cause.to_string())
    }

    pub fn status(&self) -> u8 {
        match self {
            Self::Failed(_) | Self::Reported => 1,
            Self::Usage(_) | Self::File(_) => 2,
        }
    }

    /// What to tell the user, if anything is left to say.
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Failed(cause) | Self::Usage(cause) => Some(format!("error: {cause}")),
            Self::File(report) => Some(report.clone()),
            Self::Reported => None,
        }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        let mut text = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        Self::Failed(text)
    }
}

//! Why an instance does not run.

use std::fmt;

use mullion::Caller;
use mullion::access::Tenant;

use crate::isolation::Isolation;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Failure {
    pub cause: String,
    /// The last line of its standard error, and any hint that was drawn from that.
    pub stderr: Option<String>,
}

impl Failure {
    /// What `caller` is told. Standard error can hold the operator's affairs or, from a shared instance, another
    /// tenant's data.
    pub fn for_caller(self, caller: &Caller, isolation: Isolation) -> String {
        let shows_stderr = isolation != Isolation::Shared && *caller.tenant_id() == Tenant::default();
        if shows_stderr { self.to_string() } else { self.cause }
    }
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { cause, stderr: None }
    }
}

impl From<&str> for Failure {
    fn from(cause: &str) -> Self {
        cause.to_owned().into()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.stderr {
            Some(stderr) => write!(formatter, "{} after writing: {stderr}", self.cause),
            None => formatter.write_str(&self.cause),
        }
    }
}

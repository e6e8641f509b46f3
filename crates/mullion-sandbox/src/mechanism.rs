//! The ways to confine a child, and which of them a system has.

use std::fmt;

use serde::Serialize;

/// How a child is kept from the protected files. The stronger compares greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mechanism {
    /// Not at all. A child that is pointed at them is not started.
    None,
    /// Landlock grants it everything else that exists when it starts.
    Landlock,
    /// It has user and mount namespaces of its own, in which they are left out.
    Namespaces,
}

impl fmt::Display for Mechanism {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::None => "none",
            Self::Landlock => "landlock",
            Self::Namespaces => "namespaces",
        })
    }
}

/// What this system offers. Each error says why it does not.
#[derive(Debug, Clone)]
pub(crate) struct Support {
    pub namespaces: Result<(), String>,
    pub landlock: Result<(), String>,
}

impl Support {
    pub fn lacking(reason: &str) -> Self {
        Self { namespaces: Err(reason.to_owned()), landlock: Err(reason.to_owned()) }
    }

    /// What is left if nothing stronger than `limit` may be used.
    pub fn up_to(mut self, limit: Mechanism) -> Self {
        match limit {
            Mechanism::None => return Self::lacking("confinement is switched off"),
            Mechanism::Landlock => self.namespaces = Err("namespaces are switched off".to_owned()),
            Mechanism::Namespaces => {}
        }
        self
    }

    pub fn strongest(&self) -> Mechanism {
        match (&self.namespaces, &self.landlock) {
            (Ok(()), _) => Mechanism::Namespaces,
            (Err(_), Ok(())) => Mechanism::Landlock,
            (Err(_), Err(_)) => Mechanism::None,
        }
    }

    /// Why no stronger mechanism is used.
    pub fn shortfall(&self) -> Option<String> {
        match (&self.namespaces, &self.landlock) {
            (Ok(()), _) => None,
            (Err(first), Err(second)) if first != second => Some(format!("{first}, and {second}")),
            (Err(reason), _) => Some(reason.clone()),
        }
    }
}

//! Groups of built-in tools. They belong to no app, and are offered by right instead of by role.

use std::fmt;
use std::sync::Arc;

use mullion_access::Slug;

use crate::provider::{IntoProvider, Offer, Provider};
use crate::registry::{Registry, RegistryError};

/// A group of built-in tools. No app can have its slug.
#[derive(Clone)]
pub struct Builtins {
    pub(crate) slug: Slug,
    pub(crate) requirement: Requirement,
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) offer: Offer,
}

/// What a caller must have to be offered a group of built-ins.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Right {
    /// Only a credential.
    SignIn,
    /// A rule that allows it some data.
    Data,
    /// The admin right, over its tenant or the cluster.
    Admin,
    /// The admin right, or an auditor's right to read what an admin can.
    Audit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Requirement {
    Right(Right),
    /// A rule that allows this on some data.
    #[cfg(feature = "store")]
    Data(mullion_access::Operation),
    /// A form in which definitions are fetched on demand.
    OnDemandForm,
    /// A limit on the size of some results.
    #[cfg_attr(not(feature = "results"), expect(dead_code))]
    ResultLimit,
}

impl Builtins {
    /// Offers the actions of `registry`, under `slug`, to the callers who have `right`.
    ///
    /// Their handlers reach trees by full name, such as `a/billing/invoices`, under the caller's own rules.
    pub fn new(slug: Slug, right: Right, registry: Registry) -> Result<Self, RegistryError> {
        Self::requiring(slug, Requirement::Right(right), registry)
    }

    pub(crate) fn requiring(
        slug: Slug,
        requirement: Requirement,
        registry: Registry,
    ) -> Result<Self, RegistryError> {
        Ok(Self { slug, requirement, offer: registry.offer()?, provider: registry.into_provider() })
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Right(Right::SignIn) => "every caller who has signed in",
            Self::Right(Right::Data) => "callers whom a rule allows some data",
            #[cfg(feature = "store")]
            Self::Data(operation) => {
                return write!(formatter, "callers whom a rule allows to {operation} some data");
            }
            Self::Right(Right::Admin) => "callers with the admin right",
            Self::Right(Right::Audit) => "callers with the admin right, and auditors",
            Self::OnDemandForm => "the forms `brief` and `search`, and budgets",
            Self::ResultLimit => "callers whose results have a limit",
        })
    }
}

//! Mullion's own built-in tools.

#[cfg(feature = "store")]
mod admin;
mod capabilities;
#[cfg(feature = "store")]
mod data;
mod on_demand;
#[cfg(feature = "results")]
mod result;
mod search;

use mullion_access::Slug;

use crate::backend::Backend;
use crate::registry::RegistryError;
use crate::settings::{Builtins, Right};

/// Mullion's own groups.
pub(crate) fn own(_backend: &Backend) -> Result<Vec<Builtins>, RegistryError> {
    let own = |right, registry| Builtins::new(Slug::mullion(), right, registry);
    let groups = [
        on_demand::group()?,
        #[cfg(feature = "results")]
        result::group()?,
        own(Right::SignIn, capabilities::registry()?)?,
    ]
    .into_iter();
    #[cfg(feature = "store")]
    if _backend.0.is_some() {
        return Ok(groups.chain(data::groups()?).chain(admin::groups()?).collect());
    }
    Ok(groups.collect())
}

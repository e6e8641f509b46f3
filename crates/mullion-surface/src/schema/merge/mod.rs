//! Taking input schemas apart, so that their fields can share one schema.

mod defs;
mod repeats;
mod shape;

pub(crate) use defs::Defs;
pub(crate) use repeats::share_repeats;
pub(crate) use shape::Shape;

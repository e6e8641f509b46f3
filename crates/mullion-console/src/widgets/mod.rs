//! Parts that several pages are made of.

pub(crate) mod diff;
pub(crate) mod json;
pub(crate) mod pager;
pub(crate) mod result_costs;
pub(crate) mod text;
pub(crate) mod timeline;

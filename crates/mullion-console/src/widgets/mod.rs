//! Parts that several pages are made of.

pub(crate) mod audit_log;
pub(crate) mod diff;
pub(crate) mod json;
pub(crate) mod pager;
pub(crate) mod restrictions;
pub(crate) mod result_costs;
pub(crate) mod schema_form;
pub(crate) mod text;
pub(crate) mod timeline;
pub(crate) mod tool_card;
pub(crate) mod tool_result;

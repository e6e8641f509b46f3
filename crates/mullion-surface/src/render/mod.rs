//! Writing tool definitions. Which actions go into which tool is the catalog's choice.

mod brief;
mod fields;
mod flat;
mod group;
mod member;
mod prose;
mod summary;
mod table;

pub(crate) use brief::{brief_alone, brief_group, for_pages};
pub(crate) use flat::{NamedAction, flat};
pub(crate) use group::{GroupHeader, full_group};
pub(crate) use member::Member;
pub(crate) use prose::hit;
pub(crate) use summary::summarize;

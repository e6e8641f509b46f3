//! The access decision. Lists, calls, search, suggestions and explanations all ask it here.

mod context;
pub(crate) mod explain;
#[cfg_attr(not(feature = "guards"), path = "no_guards.rs")]
mod guards;
mod result_limit;
mod target;
mod unavailable;
mod verdict;

pub(crate) use context::{AccessContext, Requester, ViewOptions};
pub(crate) use target::{Item, Target};
pub(crate) use unavailable::Unavailable;
pub(crate) use verdict::{Decision, Verdict};

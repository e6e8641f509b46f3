//! What an author writes: actions, routers, prompts, resources and their handlers.

pub(crate) mod action;
pub(crate) mod ask;
pub(crate) mod content;
pub(crate) mod context;
pub(crate) mod error;
pub(crate) mod handler;
pub(crate) mod output;
pub(crate) mod prompt;
pub(crate) mod resource;
pub(crate) mod router;
pub(crate) mod schema;
pub(crate) mod states;

//! What is done to a call's arguments, given a schema. Nothing here knows of actions.

mod repair;
mod undeclared;
mod validator;
mod walk;

pub(crate) use repair::repair;
pub(crate) use undeclared::{FieldPath, OtherActions, Undeclared, check_fields, declares_all};
pub(crate) use validator::Validator;

//! The exposition compiler: actions in, MCP tools and routes out.
//!
//! This crate is a part of `mullion`, whose stable API is what it re-exports. The rest can change in any release.
//!
//! An [`Action`] is one operation with a schema. A [`Catalog`] holds one app's actions and fixes
//! their wire names. [`Catalog::render`] lists any subset of them in any [`Form`], and
//! [`Catalog::route`] leads a call back to its action. The crate knows no callers and does no I/O.
//!
//! ```
//! use mullion_surface::{Action, Catalog, Form, Limits, Options, View};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let definition = r#"{"name":"refund","inputSchema":{"properties":{"id":{"type":"string"}}}}"#;
//! let refund = Action::parse(serde_json::from_str(definition)?, &Limits::default())?;
//! let catalog = Catalog::new(Some("billing"), vec![refund], Vec::new(), Options::default());
//!
//! let tools = catalog.render(&catalog.all(), &View::new(Form::Grouped));
//! assert_eq!(tools[0].name, "billing");
//!
//! let arguments = serde_json::from_str(r#"{"action":"refund","id":"in_1"}"#)?;
//! let routed = catalog.route("billing", Some(arguments), |_| true)?;
//! assert_eq!(routed.arguments.get(), r#"{"id":"in_1"}"#);
//! catalog.check_arguments(routed.action, &routed.arguments, Form::Grouped, |_| true)?;
//! # Ok(())
//! # }
//! ```

mod action;
mod arguments;
#[cfg(feature = "tokens")]
mod budget;
mod catalog;
mod clients;
mod error;
mod estimate;
mod filter;
mod json;
mod limits;
mod names;
mod options;
mod render;
mod schema;
mod set;
mod text;
#[cfg(feature = "tokens")]
mod tokens;
mod view;

pub use action::{Action, Hints, Invalid, Origin, Validation};
#[cfg(feature = "tokens")]
pub use budget::{BudgetError, Choice, Overhead, Plan, plan_budget};
pub use catalog::{Catalog, Invocation, RouteError, Routed, Tool, WrongAction};
pub use clients::{Client, Finding, review, review_instructions};
pub use error::DefinitionError;
pub use estimate::estimate_tokens;
pub use filter::Filter;
pub use limits::Limits;
pub use names::{NameError, compose_name, parse_name, split_name, wire_names};
pub use options::{Form, Names, Namespace, NamespacePattern, Options, PartLimits, Split, UnknownChoice};
pub use schema::{HeaderBinding, Parameter};
pub use set::{ActionId, ActionSet};
#[cfg(feature = "tokens")]
pub use tokens::{count_tokens, listed_tokens, prompt_tokens};
pub use view::{Dialect, View};

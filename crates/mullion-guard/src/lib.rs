//! Mullion's guards: conditions on a call's arguments, and the schemas that show them.
//!
//! This crate is a part of `mullion`, whose stable API is what it re-exports. The rest can change in any release.
//!
//! It is pure. A [`Guard`] is [fitted](Guard::fit) to an action's schema once. The [`Fitted`] guard then checks
//! arguments, fills in those that are not the caller's to give, and narrows the schema that the caller is shown.
//!
//! ```
//! use mullion_guard::{Condition, Guard, Identity};
//! use serde_json::{json, value::to_raw_value};
//!
//! let guard = Guard::new("billing".parse()?).argument("amount", Condition::new().max(100));
//! let mut schema = json!({ "type": "object", "properties": { "amount": { "type": "number" } } });
//! let fitted = guard.fit(&schema).ok_or("the action has no amount")?;
//!
//! let caller = Identity::new("clerk", "default");
//! assert!(fitted.check(&to_raw_value(&json!({ "amount": 100 }))?, &caller).is_empty());
//! let failures = fitted.check(&to_raw_value(&json!({ "amount": 500 }))?, &caller);
//! assert_eq!(failures[0].to_string(), "`amount` must be a number, at most 100");
//!
//! fitted.narrow(&mut schema);
//! assert_eq!(schema["properties"]["amount"]["maximum"], 100);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod condition;
mod fill;
mod fit;
mod guard;
mod identity;
mod lint;
mod narrow;
mod schema;
mod values;

pub use check::Failure;
pub use condition::{Condition, ConditionError};
pub use fit::Fitted;
pub use guard::{Approval, Guard, GuardError};
pub use identity::{Identity, IdentityPart};
pub use schema::argument_names;
pub use values::{Folder, HostPattern, WholeMatch, canonical};

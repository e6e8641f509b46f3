//! Mullion's access decision: groups, rules, manifests and roles.
//!
//! This crate is a part of `mullion`, whose stable API is what it re-exports. The rest can change in any release.
//!
//! A decision is a pure function of a [`Policy`] and a [`Subject`], and returns its reasons.
//!
//! ```
//! use mullion_access::*;
//!
//! let slug: Slug = "billing".parse()?;
//! let manifest = Manifest::new(slug.clone())
//!     .tree("invoices")
//!     .role(Role::new("clerk").can(Operation::Read).on(Scope::own("invoices")))
//!     .tool("get_invoice", "clerk");
//! let (analyst, finance) = (Principal::user("analyst")?, Principal::group("finance")?);
//!
//! let mut policy = Policy::default();
//! policy.set_groups(Groups::new([Membership::new(finance.clone(), analyst.clone())]));
//! policy.set_app(App::new(manifest, [Binding::new("clerk", finance)], Tenants::All)?);
//!
//! let subject = policy.subject(analyst.clone(), Tenant::default(), []);
//! assert!(policy.decide(&subject, &slug, "get_invoice").is_offered());
//!
//! policy.set_rules(Rules::new([Rule::deny(analyst, Operations::ALL, Target::App(slug.clone()))]));
//! assert!(!policy.decide(&subject, &slug, "get_invoice").is_offered());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod app;
mod content;
mod data;
mod decide;
mod decision;
mod derive;
mod groups;
mod keys;
mod manifest;
mod names;
mod operation;
mod pairing;
mod policy;
mod principal_map;
mod rule;
mod rule_index;
mod tree;
mod uri;

pub use app::{App, Binding, Tenants, ToolKey};
pub use content::ContentName;
pub use data::KeyFilter;
pub use decision::{Decision, Grant, Refusal};
pub use derive::{READER, WRITER};
pub use groups::{Groups, Membership, Subject};
pub use keys::{Keys, Pattern};
pub use manifest::{Consent, Manifest, Role, Tool};
pub use names::{Authority, NameError, Principal, Reach, Slug, Tenant};
pub use operation::{Operation, Operations};
pub use pairing::{PairingError, PairingFailure, pair};
pub use policy::Policy;
pub use rule::{Effect, Rule, Target};
pub use rule_index::Rules;
pub use tree::{Scope, TOOLS_TREE, TreeId, TreeName, TreeRef, resolve};

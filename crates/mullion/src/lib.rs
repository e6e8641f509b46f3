//! One MCP endpoint for many apps, where each caller is shown exactly the tools it may use.
//!
//! An action is written once. How it appears on the wire, and to whom, is decided where it is served.
//!
//! ```
//! use mullion::{Registry, query};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Greeting {
//!     name: String,
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let greet = query("greet").handle(async |input: Greeting| format!("Hello, {}!", input.name));
//! let client = Registry::new().merge(greet)?.client().await?;
//! let result = client.call("greet", &serde_json::json!({ "name": "world" })).await?;
//! assert_eq!(result.text(), "Hello, world!");
//! # Ok(())
//! # }
//! ```
//!
//! - [`query`], [`mutation`], [`action`] and [`router`] make actions, and a [`Registry`] gathers them.
//! - An [`App`] gives a registry, or any other [`provider`], a slug and roles.
//! - [`Settings`] hold apps, users, groups and rules, and an [`Endpoint`] serves them.
//! - A [`Step`] lets a host refuse or change any request, and an [`Observer`] lets it count them.

// In layers, lowest first: a module imports only from the groups before its own.
mod address;
mod log;

mod caller;
mod spelling;
mod uri_template;

mod backend;
mod observer;
mod pin;
mod quota;
#[cfg(feature = "store")]
mod tree;
mod verifier;

mod workflow;

pub mod provider;

mod author;
mod recording;
mod step;

mod registry;

mod error;
mod settings;

mod catalogue;

mod runtime;

mod decision;

mod tool_list;

mod grant;

mod content;

mod pipeline;

mod endpoint;

#[cfg(feature = "store")]
mod admin;

mod builtins;

mod startup;

mod standalone;

/// The version of axum that [`Http`] is built on.
#[cfg(feature = "http")]
pub use axum;
pub use mullion_access::{Manifest, Operation, Role, Scope};
pub use mullion_surface::{Filter, Form, Options};
pub use mullion_wire::LogLevel;

/// Names, manifests, bindings and rules.
pub mod access {
    pub use mullion_access::{
        Authority, Binding, Consent, Effect, Keys, Manifest, Membership, NameError, Operation, Operations,
        Pattern, Principal, READER, Reach, Role, Rule, Scope, Slug, Target, Tenant, Tool, TreeName, TreeRef,
        WRITER,
    };
}

/// Conditions on a call's arguments, and approval by a person.
#[cfg(feature = "guards")]
pub mod guard {
    pub use mullion_guard::{
        Approval, Condition, ConditionError, Folder, Guard, GuardError, HostPattern, IdentityPart, WholeMatch,
    };
}

/// Where an endpoint keeps its state, and the audit log.
#[cfg(feature = "store")]
pub mod store {
    pub use jiff::Timestamp;
    pub use mullion_store::{
        Actor, ApprovalRequest, ApprovalState, AuditBin, AuditFilter, AuditKind, AuditPage, AuditRecord,
        AuditSpan, Cause, ConfigVersion, Digest, Error, Grant, GrantedClient, Location, ResultSizes, RuleId,
        Store, Verdict,
    };
    pub use secrecy::{ExposeSecret, SecretString};
}

/// How actions appear as tools.
pub mod surface {
    pub use mullion_surface::{
        Filter, Form, Limits, Names, NamespacePattern, Options, PartLimits, Split, Tool, UnknownChoice, View,
        compose_name, parse_name,
    };
    #[cfg(feature = "tokens")]
    pub use mullion_surface::{count_tokens, prompt_tokens};
}

/// Requests and replies, as providers and the in-process client see them, and the transports' options.
pub mod wire {
    pub use mullion_wire::{
        Answer, Capabilities, Change, Changes, Hold, InputRequest, InputRequired, Interest, Json, Limits,
        List, LogLevel, Method, Mirror, Notice, Object, Peer, Reference, Reply, Request, Resume, Revision,
        RpcError, ServerOptions, Task, TaskOperation, to_json, to_object, visible,
    };
    #[cfg(feature = "http")]
    pub use mullion_wire::{HttpOptions, Refusal};
}

pub use self::address::Address;
#[cfg(feature = "store")]
#[doc(hidden)]
pub use self::admin::export;
#[cfg(feature = "store")]
pub use self::admin::{
    AccessChange, Admin, AdminError, Affected, Callable, GrantInfo, KeyInfo, Listed, NewKey, Offboarded,
    Person, PersonSource, PolicyChange, Preview,
};
pub use self::author::action::{Action, ActionBuilder, action, mutation, query};
pub use self::author::ask::Elicited;
pub use self::author::content::Content;
pub use self::author::context::Context;
pub use self::author::error::ToolError;
pub use self::author::handler::{Arguments, Common, Handler, Parameter, Respond, State};
pub use self::author::output::{Output, Structured, Suggesting};
pub use self::author::prompt::{Message, Prompt, PromptBuilder, prompt};
pub use self::author::resource::{Contents, Resource, ResourceBuilder, resource};
pub use self::author::router::{Next, Router, router};
pub use self::caller::Caller;
#[cfg(feature = "store")]
pub use self::catalogue::pin_diff::{PinDiff, RoleChange, ToolDiff};
pub use self::catalogue::status::{ActionStatus, AppState, AppStatus};
pub use self::decision::explain::Explanation;
pub use self::endpoint::Endpoint;
#[cfg(feature = "store")]
pub use self::endpoint::approvals::{ApprovalError, Approvals};
pub use self::endpoint::client::{CallResult, Client, ListedTool};
#[cfg(feature = "http")]
pub use self::endpoint::http::Http;
#[cfg(feature = "tokens")]
pub use self::endpoint::listing::{ListedApp, Listing};
pub use self::error::Error;
pub use self::observer::{CallReport, CallStart, Ending, Observer, OnEnd};
pub use self::pin::Pin;
#[cfg(feature = "guards")]
pub use self::pipeline::rehearsal::{CallExplanation, CallVerdict};
pub use self::quota::Quota;
#[doc(hidden)]
pub use self::quota::Rate;
pub use self::registry::{LiveRegistry, Part, Registry, RegistryError};
pub use self::settings::{
    ActionName, App, AuditSettings, Authorizer, Builtins, ResultSettings, Right, Settings, User,
};
#[cfg(feature = "guards")]
pub use self::settings::{ApprovalEvent, ApprovalSettings};
#[doc(hidden)]
pub use self::spelling::{closest, did_you_mean};
pub use self::startup::EndpointBuilder;
pub use self::step::{Call, Rejection, Step};
#[cfg(feature = "store")]
pub use self::tree::{Entry, Page, Tree, TreeError};
pub use self::verifier::{TokenError, Verified, Verifier};
pub use self::workflow::Workflow;

/// The manual's Rust samples, so that `cargo test` runs them.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/apps.md")]
#[doc = include_str!("../../../docs/authoring.md")]
#[doc = include_str!("../../../docs/guards.md")]
struct Manual;

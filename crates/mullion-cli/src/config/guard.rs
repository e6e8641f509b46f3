//! The tables that guard a call's arguments, make it wait for a person, and test the policy.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use mullion::CallVerdict;
use mullion::access::{Pattern, Principal, Slug, Tenant};
use mullion::guard::{Approval, Condition, Guard, GuardError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::values::{HttpUrl, TimeSpan};
use crate::source::{KeyPath, Problem};

/// Conditions on the arguments of an app's tools, or a demand that a person approves their calls.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct GuardConfig {
    #[schemars(with = "String")]
    pub app: Slug,
    /// Local names, whole or with a final `*`. Left out: all of the app's.
    #[schemars(with = "Option<Vec<String>>")]
    pub tools: Option<Vec<Pattern>>,
    /// A user id, or "group:NAME". Left out: everyone.
    #[schemars(with = "Option<String>")]
    pub who: Option<Principal>,
    /// The users and groups that it spares.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub except: Vec<Principal>,
    /// Left out: every tenant.
    #[schemars(with = "Option<String>")]
    pub tenant: Option<Tenant>,
    /// A condition for each argument. A nested one is named in quotes, such as "options.depth".
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, ConditionKeys>")]
    pub arguments: IndexMap<String, Condition>,
    /// A call that fails the conditions, or every call if there are none, waits for one of these.
    #[schemars(with = "Option<Vec<String>>")]
    pub approvers: Option<Vec<Principal>>,
    /// Such a call waits for the caller's own person.
    #[serde(default)]
    pub confirm: bool,
    /// Leaves the app's resources and prompts to those whom it covers, though no condition reaches them.
    #[serde(default)]
    pub keep_resources: bool,
}

/// What one argument may be. On a list, each item must pass.
#[derive(JsonSchema)]
#[schemars(rename = "Condition", deny_unknown_fields)]
#[expect(dead_code, reason = "only its schema is used")]
struct ConditionKeys {
    /// It is one of these.
    one_of: Option<Vec<Value>>,
    /// It is none of these, whatever its letter case and surrounding space.
    none_of: Option<Vec<Value>>,
    /// It is a number, and no less.
    min: Option<f64>,
    /// It is a number, and no more.
    max: Option<f64>,
    /// It is a string that this regular expression matches as a whole.
    matches: Option<String>,
    /// It is a path in one of these absolute folders.
    under: Option<Vec<String>>,
    /// It is a URL on one of these hosts, such as "example.com" or "*.example.com".
    hosts: Option<Vec<String>>,
    /// It is this value, which is filled in.
    fixed: Option<Value>,
    /// It is the caller's "user", "tenant" or "claim:NAME", which is filled in.
    from: Option<String>,
    /// It is not given.
    absent: Option<bool>,
    /// It may be left out.
    optional: Option<bool>,
}

impl GuardConfig {
    pub fn guard(&self) -> Guard {
        let mut guard = Guard::new(self.app.clone())
            .within(self.tenant.clone().into())
            .except(self.except.iter().cloned());
        guard.tools.clone_from(&self.tools);
        guard.who = self.who.clone().filter(|who| !who.is_everyone());
        guard.arguments.clone_from(&self.arguments);
        guard.approval =
            self.approvers.clone().map(Approval::Approvers).or(self.confirm.then_some(Approval::Confirm));
        guard.keep_resources = self.keep_resources;
        guard
    }

    /// What is wrong with the table at `at`, besides names that refer to nothing.
    pub fn problem(&self, at: &KeyPath) -> Option<Problem> {
        if self.confirm && self.approvers.is_some() {
            let help = "to need both, write two guards";
            return Some(
                Problem::at_key(&at.join("confirm"), "give `approvers` or `confirm`, not both").help(help),
            );
        }
        let error = self.guard().validate().err()?;
        let at = match &error {
            GuardError::EmptyList(key) => at.join(key),
            GuardError::Condition(argument, _) => at.join("arguments").join(argument),
            _ => at.join("app"),
        };
        Some(Problem::at_key(&at, error))
    }
}

/// How calls wait for a person.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ApprovalsConfig {
    /// How long a request counts, from when it is made. The default is "1h".
    pub expires: Option<TimeSpan>,
    /// Gets each request and answer as JSON with a `text` member, and no arguments.
    pub notify_url: Option<HttpUrl>,
}

/// A test of the policy, which `mullion check` runs without calling the tool.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Expectation {
    /// The user who calls.
    #[serde(rename = "as")]
    #[schemars(with = "String")]
    pub user: Principal,
    /// In place of the user's own tenant.
    #[schemars(with = "Option<String>")]
    pub tenant: Option<Tenant>,
    /// Groups that the user is in too, as by a token. Each is written "group:NAME".
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub groups: Vec<Principal>,
    /// An action's flat name.
    pub tool: String,
    /// The arguments that matter to the guards. The others can be left out.
    pub arguments: Option<Map<String, Value>>,
    #[schemars(with = "String", extend("enum" = ["allow", "deny", "approval"]))]
    pub verdict: CallVerdict,
}

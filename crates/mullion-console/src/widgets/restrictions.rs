//! Rules and guards, as a table.

use askama::Template;
use mullion::Listed;
use mullion::access::{Effect, Keys, Operations, Principal, Reach, Rule, Target};
use mullion::guard::Guard;

use super::text;
use crate::links;
use crate::page_url::PageUrl;

#[derive(Template)]
#[template(path = "restrictions.html")]
pub(crate) struct Restrictions {
    pub rows: Vec<Restriction>,
    /// Where to go after a removal.
    pub back: PageUrl,
}

impl askama::filters::HtmlSafe for Restrictions {}

/// One rule or guard.
pub(crate) struct Restriction {
    /// A badge's class and text.
    kind: (&'static str, &'static str),
    who: Principal,
    reach: Reach,
    what: String,
    details: String,
    origin: String,
    /// The parameter that names it for removal, and its number, if the viewer may remove it.
    removal: Option<(&'static str, i64)>,
}

impl Restriction {
    /// One that is not stored yet, or is about to be removed.
    pub fn of_rule(rule: &Rule) -> Self {
        let names = |noun: &str, keys: &Keys| match keys {
            Keys::Whole => format!("Every {noun}"),
            Keys::Prefix(prefix) => format!("The {noun}s {prefix}*"),
            Keys::Key(name) => format!("The {noun} {name}"),
        };
        let app = rule.target.app().map_or("every app", |app| app.as_str());
        let (what, names_operations) = match &rule.target {
            Target::Cluster => ("Everything".to_owned(), true),
            Target::App(_) => (format!("All of {app}"), true),
            Target::Tree(tree, keys) if !tree.is_tools() => {
                (format!("{} of the tree {tree}", names("key", keys)), true)
            }
            Target::Tree(_, keys) | Target::Tools(keys) => {
                (format!("{} of {app}", names("tool", keys)), false)
            }
            Target::Prompts(_, keys) => (format!("{} of {app}", names("prompt", keys)), false),
            Target::Resources(_, keys) => (format!("{} of {app}", names("resource", keys)), false),
            other => (other.to_string(), true),
        };
        let is_partial = names_operations && rule.operations != Operations::ALL;
        Self {
            kind: if rule.effect == Effect::Deny { ("bad", "deny") } else { ("good", "allow") },
            who: rule.who.clone(),
            reach: rule.reach.clone(),
            what,
            details: if is_partial { format!("Operations: {}", rule.operations) } else { String::new() },
            origin: rule.origin.to_string(),
            removal: None,
        }
    }

    pub fn of_guard(guard: &Guard) -> Self {
        let what = match &guard.tools {
            Some(tools) => format!("{} of {}", joined(tools), guard.app),
            None => format!("All of {}", guard.app),
        };
        let except = if guard.except.is_empty() {
            String::new()
        } else {
            format!(". It spares {}", joined(&guard.except))
        };
        Self {
            kind: ("warn", "guard"),
            who: guard.who.clone().unwrap_or_else(Principal::everyone),
            reach: guard.reach.clone(),
            what,
            details: guard.demands() + &except,
            origin: guard.origin.to_string(),
            removal: None,
        }
    }

    fn listed<T>(self, listed: &Listed<T>, parameter: &'static str) -> Self {
        let origin = if self.origin.is_empty() { "the config".to_owned() } else { self.origin };
        Self { removal: listed.id.filter(|_| listed.removable).map(|id| (parameter, id)), origin, ..self }
    }
}

impl From<Listed<Rule>> for Restriction {
    fn from(rule: Listed<Rule>) -> Self {
        Self::of_rule(&rule.item).listed(&rule, "rule")
    }
}

impl From<Listed<Guard>> for Restriction {
    fn from(guard: Listed<Guard>) -> Self {
        Self::of_guard(&guard.item).listed(&guard, "guard")
    }
}

impl Restrictions {
    pub fn new(rules: Vec<Listed<Rule>>, guards: Vec<Listed<Guard>>, back: &PageUrl) -> Self {
        let rows = rules.into_iter().map(Into::into).chain(guards.into_iter().map(Into::into));
        Self { rows: rows.collect(), back: back.clone() }
    }
}

fn joined(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

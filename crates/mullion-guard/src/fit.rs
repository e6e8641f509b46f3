//! A guard, applied to one action's schema.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::to_raw_value;

use crate::check::Failure;
use crate::condition::Condition;
use crate::guard::{Approval, Guard};
use crate::schema::Place;

/// What a guard asks of the calls of one action.
#[derive(Debug)]
pub struct Fitted {
    pub(crate) root: Node,
    pub(crate) approval: Option<Approval>,
    /// The failure that every call has.
    pub(crate) unmet: Option<Failure>,
    names: Vec<String>,
}

/// One place in the arguments that has a condition, or leads to one.
#[derive(Debug)]
pub(crate) struct Node {
    /// Its name in the guard, such as `options.depth`.
    pub name: String,
    pub condition: Option<Condition>,
    /// By their keys in an object here.
    pub children: Vec<(String, Node)>,
    /// All the keys that the schema declares for an object here.
    pub declared: BTreeSet<String>,
    pub takes_list: bool,
    pub takes_single: bool,
}

impl Guard {
    /// The conditions on the arguments that `schema` declares. `None` if it has conditions, and none of them applies.
    pub fn fit(&self, schema: &Value) -> Option<Fitted> {
        Some(Fitted { approval: self.approval.clone(), ..Fitted::new(&self.arguments, schema)? })
    }

    /// Like [`fit`](Self::fit), for an action that its group selects by `discriminator`. A condition on that is judged
    /// now. `None` also if it fails, unless a person can approve the calls.
    pub fn fit_in_group(&self, schema: &Value, discriminator: &str, selector: &str) -> Option<Fitted> {
        let mut others = self.clone();
        let is_selector = find(&Place::root(schema), discriminator).is_none();
        let Some(condition) = others.arguments.shift_remove(discriminator).filter(|_| is_selector) else {
            return self.fit(schema);
        };
        let mut fitted = others.fit(schema)?;
        fitted.names.push(discriminator.to_owned());
        let holds = match &condition.fixed {
            Some(fixed) => fixed == selector,
            None => !condition.is_hidden() && to_raw_value(selector).is_ok_and(|it| condition.admits(&it)),
        };
        fitted.unmet = (!holds).then(|| Failure::unmet(discriminator, &condition));
        (holds || self.approval.is_some()).then_some(fitted)
    }
}

impl Fitted {
    /// Those of `conditions` whose arguments `schema` declares. `None` if there are conditions, and none applies.
    pub fn new(conditions: &IndexMap<String, Condition>, schema: &Value) -> Option<Self> {
        let place = Place::root(schema);
        let (mut root, mut names) = (Node::new(String::new(), &place), Vec::new());
        for (name, condition) in conditions {
            if let Some(path) = find(&place, name) {
                root.insert(&path, condition);
                names.push(name.clone());
            }
        }
        (conditions.is_empty() || !names.is_empty()).then_some(Self {
            root,
            approval: None,
            unmet: None,
            names,
        })
    }

    /// Whether every call fails it, since a condition on the group's discriminator leaves the action out.
    pub fn always_fails(&self) -> bool {
        self.unmet.is_some()
    }

    /// The guard's arguments that the action has.
    pub fn arguments(&self) -> &[String] {
        &self.names
    }
}

/// The keys that lead to the argument `name`, each with its place. A key that holds a dot itself is tried first.
pub(crate) fn find<'n, 's>(place: &Place<'s>, name: &'n str) -> Option<Vec<(&'n str, Place<'s>)>> {
    if let Some(whole) = place.child(name) {
        return Some(vec![(name, whole)]);
    }
    name.rmatch_indices('.').find_map(|(at, _)| {
        let (key, rest) = (name.get(..at)?, name.get(at + 1..)?);
        let child = place.child(key)?;
        let mut path = find(&child, rest)?;
        path.insert(0, (key, child));
        Some(path)
    })
}

impl Node {
    fn new(name: String, place: &Place<'_>) -> Self {
        let (takes_list, takes_single) = (place.takes_list, place.takes_single);
        Self { name, condition: None, children: Vec::new(), declared: place.keys(), takes_list, takes_single }
    }

    fn insert(&mut self, path: &[(&str, Place<'_>)], condition: &Condition) {
        let Some(((key, place), rest)) = path.split_first() else {
            self.condition = Some(condition.clone());
            return;
        };
        if !self.children.iter().any(|(known, _)| known == key) {
            self.children.push(((*key).to_owned(), Self::new(self.name_of(key), place)));
        }
        if let Some((_, child)) = self.children.iter_mut().find(|(known, _)| known == key) {
            child.insert(rest, condition);
        }
    }

    /// The dotted name of a key of an object here.
    pub fn name_of(&self, key: &str) -> String {
        if self.name.is_empty() { key.to_owned() } else { format!("{}.{key}", self.name) }
    }

    /// Whether a condition here or below meets `test`.
    pub fn any(&self, test: &impl Fn(&Condition) -> bool) -> bool {
        self.condition.as_ref().is_some_and(test) || self.children.iter().any(|(_, child)| child.any(test))
    }
}

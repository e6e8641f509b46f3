//! The declared members of one grouped tool.

use std::sync::OnceLock;

use foldhash::HashMap;

use crate::{ActionId, Catalog, Form, Namespace, Options};

#[derive(Debug)]
pub(crate) struct Group {
    pub name: String,
    pub description: Option<String>,
    pub toon: bool,
    pub members: Vec<ActionId>,
    /// It comes from a namespace that declares several actions.
    authored: bool,
    preferred_discriminator: String,
    index: OnceLock<Index>,
}

/// What routing needs, worked out at the group's first use.
#[derive(Debug)]
struct Index {
    by_selector: HashMap<String, ActionId>,
    /// Names for the discriminator, best first, each with the members that have such a parameter.
    contested: Vec<(String, Vec<ActionId>)>,
    /// The next name, which no member has.
    free: String,
}

impl Group {
    pub(super) fn new(
        name: &str,
        declared: Option<&Namespace>,
        members: Vec<ActionId>,
        options: &Options,
    ) -> Self {
        let own_discriminator = declared.and_then(|namespace| namespace.discriminator.as_ref());
        Self {
            name: name.to_owned(),
            description: declared.and_then(|namespace| namespace.description.clone()),
            toon: declared.is_some_and(|namespace| namespace.toon),
            authored: !name.is_empty() && members.len() > 1,
            preferred_discriminator: own_discriminator.unwrap_or(&options.discriminator).clone(),
            members,
            index: OnceLock::new(),
        }
    }

    /// A group with the same settings, for some of the members.
    pub(super) fn part(&self, suffix: &str, members: Vec<ActionId>) -> Self {
        let joint = if self.name.is_empty() || suffix.is_empty() { "" } else { "_" };
        Self {
            name: format!("{}{joint}{suffix}", self.name),
            description: self.description.clone(),
            preferred_discriminator: self.preferred_discriminator.clone(),
            members,
            index: OnceLock::new(),
            ..*self
        }
    }

    pub fn is_listed_in(&self, form: Form) -> bool {
        match form {
            Form::Grouped | Form::Brief => true,
            Form::Authored => self.authored,
            Form::Flat | Form::Search => false,
        }
    }

    pub(super) fn find(&self, catalog: &Catalog, selector: &str) -> Option<ActionId> {
        self.index(catalog).by_selector.get(selector).copied()
    }

    /// The first name that is no parameter of an allowed member. A withheld one has no say in it.
    pub fn discriminator(&self, catalog: &Catalog, mut allowed: impl FnMut(ActionId) -> bool) -> &str {
        let index = self.index(catalog);
        let unused = index.contested.iter().find(|(_, users)| !users.iter().any(|&id| allowed(id)));
        unused.map_or(&index.free, |(name, _)| name)
    }

    fn index(&self, catalog: &Catalog) -> &Index {
        self.index.get_or_init(|| {
            let mut users = HashMap::<&str, Vec<ActionId>>::default();
            for &id in &self.members {
                for parameter in catalog.action(id).parameters() {
                    users.entry(&parameter.name).or_default().push(id);
                }
            }
            let preferred = &self.preferred_discriminator;
            let mut contested = Vec::new();
            let mut free = preferred.clone();
            while let Some(users) = users.remove(free.as_str()) {
                let next = match contested.len() {
                    0 if preferred != "operation" => "operation".to_owned(),
                    tried => format!("{preferred}_{}", tried + 1),
                };
                contested.push((std::mem::replace(&mut free, next), users));
            }
            let by_selector =
                self.members.iter().map(|&id| (catalog.entry(id).selector.clone(), id)).collect();
            Index { by_selector, contested, free }
        })
    }
}

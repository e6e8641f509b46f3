//! One app's declared actions, with every wire name fixed.

mod group;
mod parts;
mod route;

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
pub(crate) use group::Group;
use indexmap::IndexMap;
pub use route::{RouteError, Routed, WrongAction};

use crate::{
    Action, ActionId, ActionSet, Form, Namespace, Options, Split, View,
    names::{Namer, Wanted, strip_prefix},
};

/// One app's actions and the tools that can carry them.
///
/// Names follow from what is declared, never from who asks, and no two tools of any form share one.
/// A method that takes an [`ActionId`] panics if the id is not from this catalog.
#[derive(Debug)]
pub struct Catalog {
    pub(crate) entries: Vec<Entry>,
    pub(crate) groups: Vec<Group>,
    targets: HashMap<Box<str>, Target>,
    options: Options,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub action: Action,
    pub flat_name: String,
    /// The discriminator's value that selects the action in its group.
    pub selector: String,
    pub group: Option<usize>,
    /// Each grouped call asks, and working it out takes the whole schema apart.
    pub joins: OnceLock<Joins>,
}

/// Whether an action can be a member of each kind of group.
#[derive(Debug)]
pub(crate) struct Joins {
    pub brief_group: bool,
    pub full_group: bool,
}

#[derive(Debug, Clone, Copy)]
enum Target {
    Action(ActionId),
    Group(usize),
}

/// How a caller calls an action through the tools that it was shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invocation<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// The discriminator's name and value, if the tool is a group.
    pub discriminator: Option<(&'a str, &'a str)>,
}

impl Catalog {
    /// Names an app's actions and groups. Without a slug, names have no prefix.
    pub fn new(
        slug: Option<&str>,
        actions: Vec<Action>,
        namespaces: Vec<Namespace>,
        options: Options,
    ) -> Self {
        let mut namer = Namer::new(slug, &options);
        let entries = entries(actions, &mut namer, &options);
        let mut catalog =
            Self { entries, groups: Vec::new(), targets: HashMap::default(), options: options.clone() };

        let mut groups = catalog.declared_groups(slug.is_some(), &namespaces);
        if let Some(limits) = options.parts {
            groups = groups.into_iter().flat_map(|group| catalog.divide(group, limits)).collect();
        }
        // Groups are named second, so that no setting for them can change a flat name.
        let wanted: Vec<_> =
            groups.iter().map(|group| Wanted { stem: group.name.clone(), identity: &group.name }).collect();
        let names = namer.assign(&wanted);
        for (index, (group, name)) in groups.iter_mut().zip(names).enumerate() {
            catalog.targets.insert(name.as_str().into(), Target::Group(index));
            group.name = name;
            group.members.iter().for_each(|id| catalog.entries[id.0].group = Some(index));
        }
        for (index, entry) in catalog.entries.iter().enumerate() {
            catalog.targets.insert(entry.flat_name.as_str().into(), Target::Action(ActionId(index)));
        }
        Self { groups, ..catalog }
    }

    /// A group for each namespace, or two when split by safety, named without the slug.
    fn declared_groups(&self, has_slug: bool, namespaces: &[Namespace]) -> Vec<Group> {
        let mut by_namespace = IndexMap::<&str, Vec<ActionId>>::new();
        let mut selectors = HashSet::default();
        for (index, Entry { action, selector, .. }) in self.entries.iter().enumerate() {
            let by_pattern = || self.options.namespaces.iter().find(|rule| rule.matches(action.name()));
            let namespace = action.namespace().or_else(|| Some(&by_pattern()?.namespace)).unwrap_or_default();
            if (has_slug || !namespace.is_empty()) && selectors.insert((namespace, selector)) {
                by_namespace.entry(namespace).or_default().push(ActionId(index));
            }
        }
        let declared: HashMap<&str, &Namespace> = namespaces.iter().map(|one| (&*one.name, one)).collect();
        let mut groups = Vec::new();
        for (name, members) in by_namespace {
            let whole = Group::new(name, declared.get(name).copied(), members, &self.options);
            if self.options.split == Split::Safety {
                let (read, write) =
                    whole.members.iter().partition(|&&id| self.action(id).hints().is_read_only());
                groups.extend([whole.part("read", read), whole.part("write", write)]);
            } else {
                groups.push(whole);
            }
        }
        groups.retain(|group| !group.members.is_empty());
        groups
    }

    /// The settings that the catalog was made with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The view that those settings ask for.
    pub fn view(&self) -> View {
        View::new(self.options.form).with_toon(self.options.toon)
    }

    /// Every action with its id, in the order given.
    pub fn actions(&self) -> impl ExactSizeIterator<Item = (ActionId, &Action)> {
        self.entries.iter().enumerate().map(|(index, entry)| (ActionId(index), &entry.action))
    }

    /// The set of every action.
    pub fn all(&self) -> ActionSet {
        (0..self.entries.len()).rev().map(ActionId).collect()
    }

    /// The action with this id.
    pub fn action(&self, id: ActionId) -> &Action {
        &self.entry(id).action
    }

    /// The name of the action's own tool, which is callable in every form.
    pub fn flat_name(&self, id: ActionId) -> &str {
        &self.entry(id).flat_name
    }

    /// The action with this flat name.
    pub fn find_flat(&self, name: &str) -> Option<ActionId> {
        match self.targets.get(name)? {
            Target::Action(id) => Some(*id),
            Target::Group(_) => None,
        }
    }

    /// Every name that a tool of this catalog can have in any form, in no particular order.
    pub fn tool_names(&self) -> impl Iterator<Item = &str> {
        self.targets.keys().map(AsRef::as_ref)
    }

    /// How a caller who has the `allowed` actions calls one of them in `form`.
    pub fn invocation(
        &self,
        id: ActionId,
        form: Form,
        allowed: impl FnMut(ActionId) -> bool,
    ) -> Invocation<'_> {
        let entry = self.entry(id);
        match self.listed_group(id, form) {
            Some(group) => Invocation {
                tool: &group.name,
                discriminator: Some((group.discriminator(self, allowed), &entry.selector)),
            },
            None => Invocation { tool: &entry.flat_name, discriminator: None },
        }
    }

    pub(crate) fn entry(&self, id: ActionId) -> &Entry {
        &self.entries[id.0]
    }
}

fn entries(actions: Vec<Action>, namer: &mut Namer<'_>, options: &Options) -> Vec<Entry> {
    let names: Vec<&str> = actions.iter().map(Action::name).collect();
    let (selectors, wanted): (Vec<String>, Vec<Wanted<'_>>) = actions
        .iter()
        .zip(strip_prefix(&names, options))
        .map(|(action, stripped)| {
            let identity = action.name();
            match action.namespace().and(identity.rsplit_once('.')) {
                Some((namespace, leaf)) => (
                    leaf.to_owned(),
                    Wanted { stem: format!("{namespace}{}{leaf}", options.separator), identity },
                ),
                None => (stripped.to_owned(), Wanted { stem: stripped.to_owned(), identity }),
            }
        })
        .unzip();
    let flat_names = namer.assign(&wanted);
    let named = actions.into_iter().zip(flat_names).zip(selectors);
    named
        .map(|((action, flat_name), selector)| Entry {
            action,
            flat_name,
            selector,
            group: None,
            joins: OnceLock::new(),
        })
        .collect()
}

//! One app's declared actions, with every wire name fixed.

mod check;
mod groups;
mod list;
mod pages;
mod parts;
mod route;

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use groups::{GroupTool, Grouping};
pub use list::Tool;
use pages::Pages;
pub use route::{RouteError, Routed, WrongAction};

use crate::{
    action::Action,
    names::{NameRequest, Namer, strip_prefix},
    options::{Form, Namespace, Options},
    render::NamedAction,
    set::{ActionId, ActionSet},
    view::View,
};

/// One app's actions and the tools that can carry them.
///
/// Names follow from what is declared, never from who asks, and no two tools of any form share one.
/// A method that takes an [`ActionId`] panics if the id is not from this catalog.
#[derive(Debug)]
pub struct Catalog {
    slug: Option<String>,
    actions: Vec<NamedAction>,
    by_flat_name: HashMap<Box<str>, ActionId>,
    namespaces: Vec<Namespace>,
    /// Whether any action can be in a namespace.
    has_namespaces: bool,
    /// Dividing groups into parts takes rendering them, so an app that is only listed flat never does it.
    grouping: OnceLock<Arc<Grouping>>,
    pages: Pages,
    options: Options,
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
        let has_namespaces = !options.namespaces.is_empty()
            || actions
                .iter()
                .any(|it| it.namespace().or(it.default_namespace()).is_some() || it.origin().is_some());
        let actions = name_actions(actions, slug, &options);
        let flat_names = actions.iter().map(|named| named.flat_name.as_str().into());
        let catalog = Self {
            slug: slug.map(str::to_owned),
            by_flat_name: flat_names.zip((0..).map(ActionId)).collect(),
            pages: Pages::new(&actions),
            actions,
            namespaces,
            has_namespaces,
            grouping: OnceLock::new(),
            options,
        };
        // For the app's own form it is done now, so that no request waits for it.
        if catalog.may_list_groups(catalog.options.form) {
            catalog.grouping();
        }
        catalog
    }

    /// The same names and groups, with each action that `change` gives in place of its own.
    #[must_use]
    pub fn with_actions(&self, mut change: impl FnMut(&Action) -> Option<Action>) -> Self {
        let changed = |named: &NamedAction| {
            let action = change(&named.action).unwrap_or_else(|| named.action.clone());
            NamedAction { action, flat_name: named.flat_name.clone(), selector: named.selector.clone() }
        };
        let actions: Vec<_> = self.actions.iter().map(changed).collect();
        Self {
            slug: self.slug.clone(),
            by_flat_name: self.by_flat_name.clone(),
            pages: Pages::new(&actions),
            actions,
            namespaces: self.namespaces.clone(),
            has_namespaces: self.has_namespaces,
            grouping: self.grouping().clone().into(),
            options: self.options.clone(),
        }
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
        self.actions.iter().enumerate().map(|(index, named)| (ActionId(index), &named.action))
    }

    /// The set of every action.
    pub fn all(&self) -> ActionSet {
        (0..self.actions.len()).rev().map(ActionId).collect()
    }

    /// The action with this id.
    pub fn action(&self, id: ActionId) -> &Action {
        &self.named(id).action
    }

    /// The name of the action's own tool, which is callable in every form.
    pub fn flat_name(&self, id: ActionId) -> &str {
        &self.named(id).flat_name
    }

    /// The action with this flat name.
    pub fn find_flat(&self, name: &str) -> Option<ActionId> {
        self.by_flat_name.get(name).copied()
    }

    /// Every name that a tool of this catalog can have in any form, in no particular order.
    pub fn tool_names(&self) -> impl Iterator<Item = &str> {
        let groups = std::iter::once(self).flat_map(|catalog| catalog.grouping().tool_names());
        self.by_flat_name.keys().map(AsRef::as_ref).chain(groups)
    }

    /// How a caller who has the `allowed` actions calls one of them in `form`.
    pub fn invocation(
        &self,
        id: ActionId,
        form: Form,
        allowed: impl FnMut(ActionId) -> bool,
    ) -> Invocation<'_> {
        let named = self.named(id);
        match self.group_tool(id, form) {
            Some(tool) => Invocation {
                tool: &tool.name,
                discriminator: Some((self.grouping().group_of(tool).discriminator(allowed), &named.selector)),
            },
            None => Invocation { tool: &named.flat_name, discriminator: None },
        }
    }

    /// Whether a caller who is shown `form` may call the action as `tool`: by its flat name, by the tool that
    /// lists it, or by the name of a whole group that is listed in parts.
    pub fn is_callable_as(&self, id: ActionId, tool: &str, form: Form) -> bool {
        self.flat_name(id) == tool || (self.may_list_groups(form) && self.grouping().carries(tool, id, form))
    }

    /// Whether `form` lists the action in a group.
    pub fn is_grouped_in(&self, id: ActionId, form: Form) -> bool {
        self.group_tool(id, form).is_some()
    }

    fn named(&self, id: ActionId) -> &NamedAction {
        &self.actions[id.0]
    }

    /// The group or part that lists the action in `form`, unless it is listed alone or not at all.
    fn group_tool(&self, id: ActionId, form: Form) -> Option<&GroupTool> {
        self.may_list_groups(form).then(|| self.grouping().listing(id, form))?
    }

    fn may_list_groups(&self, form: Form) -> bool {
        match form {
            Form::Grouped | Form::Brief => true,
            Form::Authored => self.has_namespaces,
            Form::Flat | Form::Search => false,
        }
    }

    fn grouping(&self) -> &Arc<Grouping> {
        self.grouping.get_or_init(|| {
            Grouping::new(self.slug.as_deref(), &self.actions, &self.namespaces, &self.options).into()
        })
    }
}

fn name_actions(actions: Vec<Action>, slug: Option<&str>, options: &Options) -> Vec<NamedAction> {
    let names: Vec<&str> = actions.iter().map(Action::name).collect();
    let (selectors, requests): (Vec<String>, Vec<NameRequest<'_>>) = actions
        .iter()
        .zip(strip_prefix(&names, options))
        .map(|(action, stripped)| {
            let identity = action.name();
            let (selector, stem) = match action.namespace().and(identity.rsplit_once('.')) {
                Some((namespace, leaf)) => (leaf, format!("{namespace}{}{leaf}", options.separator)),
                None => (stripped, stripped.to_owned()),
            };
            let is_regrouped = || options.namespaces.iter().any(|rule| rule.matches(identity));
            let selector = action.origin().filter(|_| !is_regrouped()).map_or(selector, |it| &it.selector);
            (selector.to_owned(), NameRequest { stem, identity })
        })
        .unzip();
    let flat_names = Namer::new(slug, options).assign(&requests);
    let named = actions.into_iter().zip(flat_names).zip(selectors);
    named.map(|((action, flat_name), selector)| NamedAction { action, flat_name, selector }).collect()
}

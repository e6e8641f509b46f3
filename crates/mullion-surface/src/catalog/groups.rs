//! Which grouped tool lists each action. It follows from what the app declares, never from who asks.

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::parts::{Layout, Part, lay_out};
use crate::{
    action::Origin,
    arguments::FieldPath,
    names::{NameRequest, Namer},
    options::{Form, Namespace, Options, Split},
    render::{GroupHeader, NamedAction},
    schema::walk,
    set::ActionId,
};

/// Every group of a catalog, and the tools that they are listed as.
#[derive(Debug, Default)]
pub(super) struct Grouping {
    groups: Vec<Group>,
    tools: Vec<GroupTool>,
    tools_by_name: HashMap<Box<str>, usize>,
    /// For each action, the tools that list it.
    placements: Vec<Placement>,
    /// For each namespace, its actions that are listed in groups, and their fields once a call needs them.
    namespaces: Vec<(Vec<ActionId>, OnceLock<FieldIndex>)>,
}

/// A namespace, or its reading or writing half.
#[derive(Debug)]
pub(super) struct Group {
    pub toon: bool,
    description: Option<String>,
    namespace: usize,
    /// The position of the tool that carries all of it.
    whole: usize,
    /// Whether the namespace declares several actions.
    is_authored: bool,
    /// Names for the discriminator, best first, each with the members that have such a parameter.
    contested_discriminators: Vec<(String, Vec<ActionId>)>,
    /// The next name, which no member has.
    free_discriminator: String,
}

/// A whole group or a part of it. A name stands for the same actions in every form.
#[derive(Debug)]
pub(super) struct GroupTool {
    pub name: String,
    pub members: Vec<ActionId>,
    group: usize,
    by_selector: HashMap<Box<str>, ActionId>,
    is_whole: bool,
    is_listed_brief: bool,
    is_listed_in_full: bool,
}

#[derive(Debug, Clone, Copy, Default)]
struct Placement {
    brief: Option<usize>,
    full: Option<usize>,
}

impl Grouping {
    pub fn new(
        slug: Option<&str>,
        actions: &[NamedAction],
        declared: &[Namespace],
        options: &Options,
    ) -> Self {
        let declared: HashMap<&str, &Namespace> = declared.iter().map(|one| (&*one.name, one)).collect();
        let mut grouping = Self { placements: vec![Placement::default(); actions.len()], ..Self::default() };
        for (name, members) in by_namespace(slug.is_some(), actions, options) {
            let namespace = grouping.namespaces.len();
            let (settings, is_authored) = (declared.get(name), !name.is_empty() && members.len() > 1);
            let origin = members.first().and_then(|id| actions[id.0].action.origin());
            let origin = origin.filter(|origin| namespace_of(origin, options) == name);
            let preferred = settings.and_then(|it| it.discriminator.as_ref());
            let preferred =
                preferred.or(origin.map(|it| &it.discriminator)).unwrap_or(&options.discriminator);
            let description =
                settings.and_then(|it| it.description.as_ref()).or_else(|| origin?.description.as_ref());
            for whole in split(name, &members, actions, options.split) {
                let (contested_discriminators, free_discriminator) =
                    discriminators(preferred, &whole, actions);
                let group = Group {
                    toon: settings.is_some_and(|it| it.toon),
                    description: description.cloned(),
                    namespace,
                    whole: grouping.tools.len(),
                    is_authored,
                    contested_discriminators,
                    free_discriminator,
                };
                let layout = lay_out(whole, &group.header("", |_| true), actions, options.parts);
                grouping.add(group, layout, actions);
            }
            let grouped = members.into_iter().filter(|id| !actions[id.0].action.needs_own_tool());
            grouping.namespaces.push((grouped.collect(), OnceLock::new()));
        }
        grouping.assign_names(Namer::new(slug, options), actions);
        grouping
    }

    fn add(&mut self, group: Group, Layout { parts, brief, full }: Layout, actions: &[NamedAction]) {
        let first = self.tools.len();
        for (index, part) in parts.into_iter().enumerate() {
            let selectors = part.members.iter().map(|&id| (actions[id.0].selector.as_str().into(), id));
            self.tools.push(GroupTool {
                name: part.name(),
                by_selector: selectors.collect(),
                members: part.members,
                group: self.groups.len(),
                is_whole: index == 0,
                is_listed_brief: false,
                is_listed_in_full: false,
            });
        }
        for (id, part) in brief {
            self.placements[id.0].brief = Some(first + part);
            self.tools[first + part].is_listed_brief = true;
        }
        for (id, part) in full {
            self.placements[id.0].full = Some(first + part);
            self.tools[first + part].is_listed_in_full = true;
        }
        self.groups.push(group);
    }

    /// Actions are named first, then whole groups, then parts, so that no setting for one renames those before.
    fn assign_names(&mut self, mut namer: Namer<'_>, actions: &[NamedAction]) {
        namer.reserve(actions.iter().map(|named| named.flat_name.clone()));
        for is_whole in [true, false] {
            let mut tools: Vec<_> = self.tools.iter_mut().filter(|tool| tool.is_whole == is_whole).collect();
            let requests =
                tools.iter().map(|tool| NameRequest { stem: tool.name.clone(), identity: &tool.name });
            let names = namer.assign(&requests.collect::<Vec<_>>());
            tools.iter_mut().zip(names).for_each(|(tool, name)| tool.name = name);
            namer.keep_short();
        }
        self.tools_by_name = self.tools.iter().map(|tool| tool.name.as_str().into()).zip(0..).collect();
    }

    pub fn tool_names(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(|tool| tool.name.as_str())
    }

    pub fn tool(&self, name: &str) -> Option<&GroupTool> {
        self.tools.get(*self.tools_by_name.get(name)?)
    }

    pub fn group_of(&self, tool: &GroupTool) -> &Group {
        &self.groups[tool.group]
    }

    pub fn whole_of(&self, tool: &GroupTool) -> &GroupTool {
        &self.tools[self.group_of(tool).whole]
    }

    /// The tool that lists the action in `form`.
    pub fn listing(&self, id: ActionId, form: Form) -> Option<&GroupTool> {
        let Placement { brief, full } = self.placements[id.0];
        let tool = &self.tools[if form == Form::Brief { brief } else { full }?];
        self.group_of(tool).is_listed_in(form).then_some(tool)
    }

    /// Whether the action may be called as the tool `name`. A listed tool carries only what it lists, since a
    /// client approves it by its name and hints.
    pub fn carries(&self, name: &str, id: ActionId, form: Form) -> bool {
        let Some(tool) = self.tool(name) else { return false };
        let is_listed = if form == Form::Brief { tool.is_listed_brief } else { tool.is_listed_in_full };
        if is_listed {
            return self.listing(id, form).is_some_and(|listing| std::ptr::eq(listing, tool));
        }
        tool.is_whole && self.group_of(tool).is_listed_in(form) && tool.members.binary_search(&id).is_ok()
    }

    /// The fields of all grouped actions in the tool's namespace.
    pub fn fields_beside(&self, tool: &GroupTool, actions: &[NamedAction]) -> &FieldIndex {
        let (members, fields) = &self.namespaces[self.group_of(tool).namespace];
        fields.get_or_init(|| FieldIndex::new(members, actions))
    }
}

impl Group {
    /// The first name that is no parameter of an allowed member. A withheld member does not affect it.
    pub fn discriminator(&self, mut allowed: impl FnMut(ActionId) -> bool) -> &str {
        let mut contested = self.contested_discriminators.iter();
        let unused = contested.find(|(_, users)| !users.iter().any(|&id| allowed(id)));
        unused.map_or(&self.free_discriminator, |(name, _)| name)
    }

    pub fn header<'a>(&'a self, name: &'a str, allowed: impl FnMut(ActionId) -> bool) -> GroupHeader<'a> {
        GroupHeader {
            name,
            description: self.description.as_deref(),
            discriminator: self.discriminator(allowed),
        }
    }

    fn is_listed_in(&self, form: Form) -> bool {
        matches!(form, Form::Grouped | Form::Brief) || (form == Form::Authored && self.is_authored)
    }
}

impl GroupTool {
    pub fn find(&self, selector: &str) -> Option<ActionId> {
        self.by_selector.get(selector).copied()
    }
}

/// The actions that have a field of each name.
#[derive(Debug, Default)]
pub(super) struct FieldIndex {
    top_level: HashMap<Box<str>, Vec<ActionId>>,
    nested: HashMap<Box<str>, Vec<ActionId>>,
}

impl FieldIndex {
    fn new(members: &[ActionId], actions: &[NamedAction]) -> Self {
        let mut index = Self::default();
        for &id in members {
            let action = &actions[id.0].action;
            for parameter in action.parameters() {
                index.top_level.entry(parameter.name.clone()).or_default().push(id);
            }
            let (schema, mut nested) = (action.schema(), HashSet::default());
            walk(&schema, &mut |node| {
                if !std::ptr::eq(node, &schema) {
                    nested.extend(node.members("properties").map(|(name, _)| name.as_str()));
                }
            });
            nested.into_iter().for_each(|name| index.nested.entry(name.into()).or_default().push(id));
        }
        index
    }

    pub fn owners(&self, field: FieldPath<'_>) -> &[ActionId] {
        let names = if field.inside.is_some() { &self.nested } else { &self.top_level };
        names.get(field.name).map_or(&[], Vec::as_slice)
    }
}

/// The actions of each namespace. Without a slug, those that have none are in no group.
fn by_namespace<'a>(
    has_slug: bool,
    actions: &'a [NamedAction],
    options: &'a Options,
) -> IndexMap<&'a str, Vec<ActionId>> {
    let mut namespaces = IndexMap::<&str, Vec<ActionId>>::new();
    let mut selectors = HashSet::default();
    for (index, NamedAction { action, selector, .. }) in actions.iter().enumerate() {
        let by_pattern = || options.namespaces.iter().find(|rule| rule.matches(action.name()));
        let namespace = action.namespace().or_else(|| Some(&by_pattern()?.namespace));
        let inherited = || action.origin().map(|origin| namespace_of(origin, options));
        let namespace = namespace.or_else(inherited).or(action.default_namespace()).unwrap_or_default();
        if (has_slug || !namespace.is_empty()) && selectors.insert((namespace, selector)) {
            namespaces.entry(namespace).or_default().push(ActionId(index));
        }
    }
    namespaces
}

/// An upstream's group keeps the name that it would have as one tool.
fn namespace_of<'a>(origin: &'a Origin, options: &Options) -> &'a str {
    let stripped = options.strip_prefix.as_deref().and_then(|prefix| origin.tool.strip_prefix(prefix));
    stripped.filter(|rest| !rest.is_empty()).unwrap_or(&origin.tool)
}

/// A namespace as one group, or as two when it is split by safety.
fn split(namespace: &str, members: &[ActionId], actions: &[NamedAction], split: Split) -> Vec<Part> {
    let whole = Part::new(namespace, members.to_vec());
    if split == Split::None {
        return vec![whole];
    }
    let (read, write) = members.iter().partition(|id| actions[id.0].action.hints().is_read_only());
    let halves = [whole.named("read", read), whole.named("write", write)];
    halves.into_iter().filter(|half| !half.members.is_empty()).collect()
}

/// The names for a discriminator that some member has as a parameter, and the first that none has.
fn discriminators(
    preferred: &str,
    group: &Part,
    actions: &[NamedAction],
) -> (Vec<(String, Vec<ActionId>)>, String) {
    let mut users = HashMap::<&str, Vec<ActionId>>::default();
    for &id in &group.members {
        for parameter in actions[id.0].action.parameters() {
            users.entry(&parameter.name).or_default().push(id);
        }
    }
    let (mut contested, mut free) = (Vec::new(), preferred.to_owned());
    while let Some(users) = users.remove(free.as_str()) {
        let next = match contested.len() {
            0 if preferred != "operation" => "operation".to_owned(),
            tried => format!("{preferred}_{}", tried + 1),
        };
        contested.push((std::mem::replace(&mut free, next), users));
    }
    (contested, free)
}

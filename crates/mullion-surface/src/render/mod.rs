//! Writing a set of actions as tools.

mod brief;
mod fields;
mod flat;
mod grouped;
mod member;
mod text;

use indexmap::IndexMap;
use member::{Member, needs_own_tool};
use serde_json::value::RawValue;
pub(crate) use text::clip;

use crate::{
    ActionId, ActionSet, Catalog, Form,
    catalog::{Group, Joins},
    json::{Json, Object},
};

/// What a client's protocol revision accepts in a tool definition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// Up to 2025-11-25: `outputSchema` describes an object, and no top-level property is a boolean schema.
    Handshake,
    /// From 2026-07-28: any schema, but every `x-mcp-header` must be sound.
    #[default]
    Stateless,
}

/// What can differ from one request to the next, apart from the actions. Fit to be a cache key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct View {
    /// The form of the list.
    pub form: Form,
    /// Whether a full group's action table is written in TOON.
    pub toon: bool,
    /// What the client accepts.
    pub dialect: Dialect,
    /// The actions to show with their compact description, if they have one.
    pub compact: ActionSet,
}

impl View {
    /// A view of `form`, without TOON, for the newest revision.
    pub fn new(form: Form) -> Self {
        Self { form, ..Self::default() }
    }

    /// Sets [`toon`](Self::toon).
    #[must_use]
    pub fn with_toon(self, toon: bool) -> Self {
        Self { toon, ..self }
    }

    /// Sets [`dialect`](Self::dialect).
    #[must_use]
    pub fn with_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    /// Sets [`compact`](Self::compact).
    #[must_use]
    pub fn with_compact(self, compact: ActionSet) -> Self {
        Self { compact, ..self }
    }
}

/// One entry of `tools/list`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Tool {
    /// The wire name.
    pub name: String,
    /// The definition, on one line.
    pub json: Box<RawValue>,
    /// The actions that it carries.
    pub actions: Vec<ActionId>,
}

impl Tool {
    fn new(name: &str, fields: Object, actions: Vec<ActionId>) -> Self {
        Self { name: name.to_owned(), json: Json::Object(fields).to_raw(), actions }
    }
}

impl Catalog {
    /// The tools that carry exactly the actions in `set`, in the order of each one's first action.
    pub fn render(&self, set: &ActionSet, view: &View) -> Vec<Tool> {
        if view.form == Form::Search {
            return Vec::new();
        }
        let mut alone = Vec::new();
        let mut gathered = IndexMap::<usize, Vec<ActionId>>::new();
        for id in set.iter().take_while(|id| id.0 < self.entries.len()) {
            match self.entry(id).group.filter(|&index| self.groups[index].is_listed_in(view.form)) {
                Some(index) => gathered.entry(index).or_default().push(id),
                None => alone.push(id),
            }
        }
        let mut tools = Vec::new();
        for (index, mut ids) in gathered {
            let group = &self.groups[index];
            let discriminator = group.discriminator(self, |id| set.contains(id));
            let fields = if view.form == Form::Brief {
                alone.extend(ids.extract_if(.., |id| needs_own_tool(self.action(*id))));
                self.brief_group(group, discriminator, &ids)
            } else {
                let mut members = Vec::with_capacity(ids.len());
                alone.extend(
                    ids.extract_if(.., |id| Member::new(self, *id, view).map(|m| members.push(m)).is_none()),
                );
                grouped::render(group, discriminator, members, view)
            };
            if !ids.is_empty() {
                tools.push(Tool::new(&group.name, fields, ids));
            }
        }
        tools.extend(alone.into_iter().map(|id| {
            let fields =
                if view.form == Form::Brief { self.brief_alone(id, view) } else { self.flat(id, view) };
            Tool::new(self.flat_name(id), fields, vec![id])
        }));
        tools.sort_by_key(|tool| tool.actions.first().copied());
        tools
    }

    /// The action's full definition under its flat name.
    pub fn describe(&self, id: ActionId) -> Box<RawValue> {
        Json::Object(self.flat(id, &View::default())).to_raw()
    }

    /// One line for a search result: the flat name, the parameters, hints and a summary.
    pub fn hit(&self, id: ActionId) -> String {
        const OPTIONAL_SHOWN: usize = 6;
        text::line(self.flat_name(id), self.action(id), OPTIONAL_SHOWN)
    }

    /// The group that carries the action in `form`, unless it is listed alone.
    pub(crate) fn listed_group(&self, id: ActionId, form: Form) -> Option<&Group> {
        let group = self.groups.get(self.entry(id).group?).filter(|group| group.is_listed_in(form))?;
        let joins = self.entry(id).joins.get_or_init(|| Joins {
            brief_group: !needs_own_tool(self.action(id)),
            full_group: Member::new(self, id, &View::default()).is_some(),
        });
        (if form == Form::Brief { joins.brief_group } else { joins.full_group }).then_some(group)
    }

    /// The characters of a whole group's description and the bytes of its input schema.
    pub(crate) fn group_size(&self, group: &Group, toon: bool) -> (usize, usize) {
        let view = View::new(Form::Grouped).with_toon(toon);
        let members = group.members.iter().filter_map(|&id| Member::new(self, id, &view)).collect();
        let tool = Json::Object(grouped::render(group, group.discriminator(self, |_| true), members, &view));
        let description = tool.text("description").unwrap_or_default().encode_utf16().count();
        (description, tool.get("inputSchema").map_or(0, |schema| schema.to_raw().get().len()))
    }
}

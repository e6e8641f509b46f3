//! Choosing the tools that carry a set of actions.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{Catalog, groups::GroupTool};
use crate::{
    action::Origin,
    json::{Json, Object},
    names::compose_name,
    options::Form,
    render::{self, Member},
    set::{ActionId, ActionSet},
    view::{Dialect, View},
};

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
    /// The tools that carry exactly the actions in `set`, in the order of each one's first action. The entries
    /// that are [for pages](View::for_pages) follow.
    pub fn render(&self, set: &ActionSet, view: &View) -> Vec<Tool> {
        if view.form == Form::Search && !view.shows_pages {
            return Vec::new();
        }
        let ids = || set.iter().take_while(|id| id.0 < self.actions.len());
        let mut tools = Vec::new();
        let mut groups = IndexMap::<&str, (&GroupTool, Vec<ActionId>)>::new();
        for id in ids() {
            match self.group_tool(id, view.form) {
                Some(tool) if view.opens_groups => tools.push(self.render_with_origin(id, tool, set, view)),
                Some(tool) => groups.entry(&tool.name).or_insert_with(|| (tool, Vec::new())).1.push(id),
                None => tools.extend(self.render_alone(id, view)),
            }
        }
        tools.extend(groups.into_values().map(|(tool, ids)| self.render_group(tool, ids, set, view)));
        tools.sort_by_key(|tool| tool.actions.first().copied());
        tools.extend(ids().filter(|id| view.for_pages.contains(*id)).map(|id| {
            let named = self.named(id);
            Tool::new(named.action.name(), render::for_pages(named, view.dialect), vec![id])
        }));
        tools
    }

    /// The action's full definition under its flat name.
    pub fn describe(&self, id: ActionId) -> Box<RawValue> {
        Json::Object(render::flat(self.named(id), false, Dialect::default())).to_raw()
    }

    /// One line for a search result: the flat name, the typed parameters, hints and a summary.
    pub fn hit(&self, id: ActionId) -> String {
        const OPTIONAL_SHOWN: usize = 6;
        render::hit(self.flat_name(id), self.action(id), OPTIONAL_SHOWN)
    }

    /// Like a [`hit`](Self::hit), without the optional parameters.
    pub fn short_hit(&self, id: ActionId) -> String {
        render::hit(self.flat_name(id), self.action(id), 0)
    }

    /// The app's own description, which is that of the namespace with no name.
    pub fn description(&self) -> Option<&str> {
        self.namespaces.iter().find(|namespace| namespace.name.is_empty())?.description.as_deref()
    }

    /// The first sentence of the app's description.
    pub fn summary(&self) -> Option<String> {
        self.description().map(render::summarize).filter(|summary| !summary.is_empty())
    }

    fn render_alone(&self, id: ActionId, view: &View) -> Option<Tool> {
        let named = self.named(id);
        let mut fields = match view.form {
            // A host shows a page only for a tool that it has listed.
            Form::Search if named.action.page().is_none() || !named.action.is_visible_to_model() => {
                return None;
            }
            Form::Search | Form::Brief => render::brief_alone(named, view.dialect),
            Form::Authored | Form::Flat | Form::Grouped => {
                let mut fields = render::flat(named, view.compact.contains(id), view.dialect);
                if let Some((_, note)) = view.note.as_ref().filter(|(noted, _)| *noted == id)
                    && let Some(Json::String(description)) = fields.get_mut("description")
                {
                    description.extend([" ", note]);
                }
                fields
            }
        };
        if view.may_cut_results {
            fields.shift_remove("outputSchema");
        }
        Some(Tool::new(&named.flat_name, fields, vec![id]))
    }

    fn render_with_origin(&self, id: ActionId, tool: &GroupTool, allowed: &ActionSet, view: &View) -> Tool {
        let (named, whole) = (self.named(id), self.grouping().whole_of(tool));
        let header = self.grouping().group_of(tool).header(&whole.name, |id| allowed.contains(id));
        let local = named.action.name();
        let authored = self.slug.as_ref().map_or_else(|| local.to_owned(), |slug| compose_name(slug, local));
        let mut aliases = vec![authored, tool.name.clone(), whole.name.clone()];
        aliases.dedup();
        let origin = Origin {
            tool: whole.name.clone(),
            discriminator: header.discriminator.to_owned(),
            selector: named.selector.clone(),
            description: header.description.map(str::to_owned),
            aliases,
        };
        let mut fields = render::flat(named, view.compact.contains(id), view.dialect);
        if view.may_cut_results {
            fields.shift_remove("outputSchema");
        }
        origin.add_to(&mut fields);
        Tool::new(&named.flat_name, fields, vec![id])
    }

    fn render_group(&self, tool: &GroupTool, ids: Vec<ActionId>, allowed: &ActionSet, view: &View) -> Tool {
        let group = self.grouping().group_of(tool);
        let header = group.header(&tool.name, |id| allowed.contains(id));
        let fields = if view.form == Form::Brief {
            render::brief_group(&header, &ids.iter().map(|&id| self.named(id)).collect::<Vec<_>>())
        } else {
            let members = ids.iter().filter_map(|&id| Member::new(self.named(id), view.compact.contains(id)));
            let mut members: Vec<_> = members.collect();
            if view.may_cut_results {
                members.iter_mut().for_each(|member| drop(member.extras.shift_remove("outputSchema")));
            }
            render::full_group(&header, members, view.toon || group.toon, view.dialect)
        };
        Tool::new(&tool.name, fields, ids)
    }
}

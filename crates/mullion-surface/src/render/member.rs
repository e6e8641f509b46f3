//! An action prepared for merging, and the reasons why one cannot be.

use super::{View, text};
use crate::{
    Action, ActionId, Catalog, Hints,
    json::{Json, Object},
    schema::{HEADER_KEYWORD, Shape, take_invalid_headers},
};

pub(super) struct Member<'a> {
    pub selector: &'a str,
    pub hints: Hints,
    pub description: String,
    pub shape: Shape,
    /// The rest of the definition: its title, icons, `outputSchema`, `_meta` and unknown fields.
    pub extras: Object,
}

impl<'a> Member<'a> {
    /// `None` if a group could not say all that the action's own tool does.
    pub fn new(catalog: &'a Catalog, id: ActionId, view: &View) -> Option<Self> {
        let action = catalog.action(id);
        if needs_own_tool(action) {
            return None;
        }
        let mut extras = action.fields();
        let mut schema = extras.shift_remove("inputSchema")?.expand();
        if action.may_mention(HEADER_KEYWORD) {
            take_invalid_headers(&mut schema);
        }
        let mut shape = Shape::of(&schema)?;
        // `execution` can only hold the default here.
        extras.retain(|key, _| !matches!(key.as_str(), "name" | "description" | "execution"));
        let mut annotations = extras.shift_remove("annotations").unwrap_or_default().expand().into_object();
        annotations.retain(|key, _| !Hints::KEYS.contains(&key.as_str()));
        if !annotations.is_empty() {
            extras.insert("annotations".to_owned(), Json::Object(annotations));
        }

        let mut description = text::description(action, view.compact.contains(id)).trim().to_owned();
        let mut about_input = std::mem::take(&mut shape.annotations);
        if let Some(Json::String(more)) = about_input.shift_remove("description")
            && !description.contains(more.trim())
        {
            text::append(&mut description, more.trim());
        }
        if !about_input.is_empty() {
            text::append(&mut description, &format!("Input: {}", Json::Object(about_input)));
        }
        Some(Self {
            selector: &catalog.entry(id).selector,
            hints: action.hints(),
            description,
            shape,
            extras,
        })
    }
}

/// Whether clients act on something in the definition that they look up by tool: header bindings,
/// support for tasks, or a user interface.
pub(super) fn needs_own_tool(action: &Action) -> bool {
    const INTERFACE_KEYS: [&str; 3] = ["ui", "ui/resourceUri", "openai/outputTemplate"];
    if !action.header_bindings().is_empty() {
        return true;
    }
    if !action.may_mention("\"execution\"") && !action.may_mention("\"_meta\"") {
        return false;
    }
    let definition = Json::Object(action.parsed(3));
    let is_default = |key: &str, value: &Json| key == "taskSupport" && value.as_str() == Some("forbidden");
    definition.members("execution").any(|(key, value)| !is_default(key, value))
        || definition.members("_meta").any(|(key, _)| INTERFACE_KEYS.contains(&key.as_str()))
}

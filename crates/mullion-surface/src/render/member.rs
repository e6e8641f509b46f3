//! An action prepared for merging into a group.

use super::{flat::NamedAction, prose};
use crate::{
    action::Hints,
    json::{Json, Object},
    schema::{HEADER_KEYWORD, Shape, take_invalid_headers},
};

#[derive(Clone)]
pub(crate) struct Member<'a> {
    pub selector: &'a str,
    pub hints: Hints,
    pub description: String,
    pub shape: Shape,
    /// The rest of the definition: its title, icons, `outputSchema`, `_meta` and unknown fields.
    pub extras: Object,
}

impl<'a> Member<'a> {
    /// `None` if a group could not say all that the action's own tool does.
    pub fn new(named: &'a NamedAction, compact: bool) -> Option<Self> {
        let action = &named.action;
        if action.needs_own_tool() {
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

        let mut description = prose::description(action, compact).trim().to_owned();
        let mut about_input = std::mem::take(&mut shape.annotations);
        if let Some(Json::String(more)) = about_input.shift_remove("description")
            && !description.contains(more.trim())
        {
            prose::append(&mut description, more.trim());
        }
        if !about_input.is_empty() {
            prose::append(&mut description, &format!("Input: {}", Json::Object(about_input)));
        }
        Some(Self { selector: &named.selector, hints: action.hints(), description, shape, extras })
    }
}

//! What a tool says of its part in an MCP App: the page that shows its result, and who may call it.

use crate::json::Json;

#[derive(Debug)]
pub(super) struct Ui {
    /// The URI of the page.
    pub page: Option<Box<str>>,
    pub visible_to_model: bool,
    pub visible_to_page: bool,
}

impl Ui {
    /// Reads a definition's `_meta`. The older flat key and that of OpenAI's Apps SDK name a page too.
    pub fn from_meta(meta: &Json) -> Option<Self> {
        let ui = meta.get("ui");
        let page = ui.and_then(|ui| ui.text("resourceUri"));
        let page = page.or(meta.text("ui/resourceUri")).or(meta.text("openai/outputTemplate"));
        let is_visible_to = |audience: &str| match ui.and_then(|ui| ui.get("visibility")) {
            Some(Json::Array(all)) => all.iter().any(|one| one.clone().expand().as_str() == Some(audience)),
            _ => true,
        };
        (ui.is_some() || page.is_some()).then(|| Self {
            page: page.map(Into::into),
            visible_to_model: is_visible_to("model"),
            visible_to_page: is_visible_to("app"),
        })
    }
}

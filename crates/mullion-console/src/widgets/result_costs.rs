//! What each tool's results have cost.

use askama::Template;
use mullion::store::ResultSizes;

use super::pager::Paged;
use super::text;
use crate::page_url::PageUrl;

const TOOLS_PER_PAGE: usize = 10;

#[derive(Template)]
#[template(path = "result_costs.html")]
pub(crate) struct ResultCosts {
    /// The dearest first.
    tools: Paged<ResultSizes>,
}

impl askama::filters::HtmlSafe for ResultCosts {}

impl ResultCosts {
    pub fn new(tools: Vec<ResultSizes>, here: &PageUrl) -> Self {
        Self { tools: Paged::new(tools, TOOLS_PER_PAGE, "tool", here, "tools") }
    }
}

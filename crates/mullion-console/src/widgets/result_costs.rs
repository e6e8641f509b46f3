//! What each tool's results have cost.

use askama::Template;
use mullion::store::ResultSizes;

use super::text;

const TOOLS_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "result_costs.html")]
pub(crate) struct ResultCosts {
    /// The dearest first.
    tools: Vec<ResultSizes>,
}

impl askama::filters::HtmlSafe for ResultCosts {}

impl ResultCosts {
    pub fn new(mut tools: Vec<ResultSizes>) -> Self {
        tools.truncate(TOOLS_SHOWN);
        Self { tools }
    }
}

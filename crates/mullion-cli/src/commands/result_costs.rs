//! What tools' results have cost, as `mullion tokens` shows it.

use mullion::store::{AuditFilter, ResultSizes};

use crate::args::CallerArgs;
use crate::failure::Outcome;
use crate::gateway::Gateway;
use crate::output::{Table, thousands};

const TOOLS_SHOWN: usize = 10;

/// Of the calls that `user` made, or of everyone's. The dearest tool is first.
pub(super) async fn measure(
    gateway: &Gateway,
    user: Option<String>,
    arguments: &CallerArgs,
) -> Outcome<Vec<ResultSizes>> {
    let mut filter = AuditFilter::default();
    filter.who = user;
    Ok(gateway.admin(arguments.tenant.as_ref())?.result_sizes(filter).await?)
}

/// A paragraph to follow the rest of the report. It is empty if there has been no call.
pub(super) fn text(tools: &[ResultSizes]) -> String {
    if tools.is_empty() {
        return String::new();
    }
    let mut table = Table::new(["TOOL", ">CALLS", ">TOKENS", ">EACH", ">LARGEST", ">CUT"]);
    for sizes in tools.iter().take(TOOLS_SHOWN) {
        let numbers = [sizes.calls, sizes.tokens, sizes.mean_tokens(), sizes.largest_tokens, sizes.cut];
        table.row([sizes.tool.clone()].into_iter().chain(numbers.map(thousands)));
    }
    format!("\n\nThe dearest results in the audit log, at four bytes a token:\n\n{table}")
}

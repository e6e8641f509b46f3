//! What a tool list costs, in `o200k_base` tokens.

use std::sync::LazyLock;

use serde_json::value::RawValue;
use tiktoken::CoreBpe;

use crate::json::Json;

/// The tokenizer is slow on one endless word or endless white space, so such runs are cut.
const MAX_RUN_BYTES: usize = 2048;

static ENCODING: LazyLock<Option<&CoreBpe>> = LazyLock::new(|| tiktoken::get_encoding("o200k_base"));

/// The tokens in a text. The vocabulary is loaded at the first call.
pub fn count_tokens(text: &str) -> usize {
    // No token is shorter than a byte.
    let count =
        |chunk: Option<&str>| chunk.map_or(0, |it| ENCODING.map_or(it.len(), |encoding| encoding.count(it)));
    let (mut total, mut counted) = (0, 0);
    for end in (MAX_RUN_BYTES..text.len()).step_by(MAX_RUN_BYTES).map(|end| text.floor_char_boundary(end)) {
        let block = text.get(text.floor_char_boundary(end.saturating_sub(MAX_RUN_BYTES))..end);
        if block.is_some_and(is_one_run) {
            total += count(text.get(counted..end));
            counted = end;
        }
    }
    total + count(text.get(counted..))
}

fn is_one_run(text: &str) -> bool {
    let mut kinds = text.chars().map(char::is_alphanumeric);
    kinds.next().is_some_and(|first| kinds.all(|kind| kind == first))
}

/// The tokens that these definitions add to a `tools/list` result, with all their fields and a
/// comma each. The figures of several lists can be added up: this is what a budget counts.
pub fn listed_tokens<'a>(tools: impl IntoIterator<Item = &'a RawValue>) -> usize {
    tools.into_iter().map(|tool| count_tokens(tool.get()) + 1).sum()
}

/// The tokens of the compact JSON `[{name, description, inputSchema}]`, which is what a client
/// passes to its model. An empty list costs nothing.
pub fn prompt_tokens<'a>(tools: impl IntoIterator<Item = &'a RawValue>) -> usize {
    let for_model = |tool| {
        let mut fields = Json::parse_levels(tool, 1).unwrap_or_default().into_object();
        let kept = ["name", "description", "inputSchema"].map(|key| fields.swap_remove_entry(key));
        Json::Object(kept.into_iter().flatten().map(|(key, value)| (key, value.expand())).collect())
    };
    let tools: Vec<Json> = tools.into_iter().map(for_model).collect();
    if tools.is_empty() { 0 } else { count_tokens(Json::Array(tools).to_raw().get()) }
}

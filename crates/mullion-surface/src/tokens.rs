//! What a tool list costs, in `o200k_base` tokens.

use serde_json::value::RawValue;

use crate::json::Json;

/// The tokenizer is slow on one endless word and fails on endless white space, so such runs are cut.
const MAX_RUN_BYTES: usize = 2048;

/// The tokens in a text. The vocabulary is loaded at the first call.
pub fn count_tokens(text: &str) -> usize {
    let count =
        |chunk: Option<&str>| tiktoken_rs::o200k_base_singleton().count_ordinary(chunk.unwrap_or_default());
    let (mut total, mut chunk_start, mut run_start) = (0, 0, 0);
    let mut in_word = false;
    for (at, character) in text.char_indices() {
        if character.is_alphanumeric() != in_word {
            in_word = !in_word;
            run_start = at;
        } else if at - run_start >= MAX_RUN_BYTES {
            total += count(text.get(chunk_start..at));
            (chunk_start, run_start) = (at, at);
        }
    }
    total + count(text.get(chunk_start..))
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

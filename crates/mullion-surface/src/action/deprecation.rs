//! Telling that an action is deprecated. The protocol has no field for it, so servers say it in words.

use crate::json::Json;

const WORD: &str = "deprecated";

/// Whether a title says so, or a `deprecated` member of the definition, its annotations or its `_meta`.
pub(super) fn is_marked(definition: &Json) -> bool {
    let holders = [Some(definition), definition.get("annotations"), definition.get("_meta")];
    holders.into_iter().flatten().any(|holder| {
        holder.get(WORD).and_then(Json::as_bool) == Some(true) || holder.text("title").is_some_and(is_stated)
    })
}

/// Whether a text says so of its action, as opposed to "Lists deprecated APIs" or "`x` is deprecated".
pub(super) fn is_stated(text: &str) -> bool {
    let text = text.trim().to_ascii_lowercase();
    let is_statement = |clause: &str| {
        let mut words = clause.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        matches!(
            [(); 4].map(|()| words.next()),
            [Some(WORD), None | Some("use" | "since" | "in" | "please"), ..]
                | [Some("this"), Some("tool" | "action" | "operation" | "endpoint"), Some("is"), Some(WORD)]
        )
    };
    // Further down, a label after other words is a parameter's.
    let mut clauses = text.lines().enumerate().flat_map(|(number, line)| {
        line.split(['.', ':', '!', '(', ')', '[', ']']).take(if number == 0 { usize::MAX } else { 1 })
    });
    text.contains(WORD) && clauses.any(is_statement)
}

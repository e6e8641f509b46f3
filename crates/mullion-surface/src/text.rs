//! Small helpers for text.

/// At most `limit` characters and an ellipsis, cut between words where there are any.
pub(crate) fn clip(text: &str, limit: usize) -> String {
    let Some((kept, _)) = text.char_indices().nth(limit).and_then(|(at, _)| text.split_at_checked(at)) else {
        return text.to_owned();
    };
    let whole_words =
        kept.rsplit_once(' ').map(|(words, _)| words).filter(|words| words.len() > kept.len() / 2);
    format!("{}…", whole_words.unwrap_or(kept))
}

/// The letters and digits of a name, in lower case: the same for `dryRun`, `dry_run` and `Dry Run`.
pub(crate) fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

/// The length as JavaScript counts it, which is how clients measure a description.
pub(crate) fn utf16_length(text: &str) -> usize {
    text.encode_utf16().count()
}

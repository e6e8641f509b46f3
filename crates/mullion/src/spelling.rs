//! Finding the name that a misspelt one was meant to be.

/// Longer names are compared by their start, which bounds the cost.
const MAX_CHARS: usize = 128;

/// The candidate nearest to `given`, if it is near enough to be a typing mistake. Letter case does not count.
pub fn closest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut candidates = candidates.into_iter();
    closest_of(given, &mut || candidates.next())
}

/// Not generic, so that it is compiled once.
fn closest_of<'a>(given: &str, next: &mut dyn FnMut() -> Option<&'a str>) -> Option<&'a str> {
    let folded = |name: &str| name.chars().take(MAX_CHARS).flat_map(char::to_lowercase).collect::<String>();
    let given = folded(given);
    let most_edits = (given.len() / 3).max(1).min(given.len().saturating_sub(1));
    let distances = std::iter::from_fn(next).map(|name| (strsim::osa_distance(&given, &folded(name)), name));
    distances.filter(|(distance, _)| *distance <= most_edits).min().map(|(_, name)| name)
}

/// What follows a message about an unknown name: ``; did you mean `NAME`?``, or nothing if there is no such name.
pub fn did_you_mean(meant: Option<impl std::fmt::Display>) -> String {
    meant.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

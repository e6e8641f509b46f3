//! Makes slugs of free-form names.

use mullion::access::Slug;

const MAX_LENGTH: usize = 32;

/// The valid slug nearest to `name` for which `is_free` holds.
pub(crate) fn nearest(name: &str, reserved: &[Slug], is_free: impl Fn(&Slug) -> bool) -> Option<Slug> {
    let lower = name.to_lowercase();
    let words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let stem = match words.join("-") {
        stem if stem.is_empty() => "app".to_owned(),
        stem if stem.starts_with(|c: char| c.is_ascii_digit()) => format!("app-{stem}"),
        stem if reserved.iter().any(|slug| slug.as_str() == stem) => format!("{stem}-app"),
        stem => stem,
    };
    let suffixes = [String::new()].into_iter().chain((2..u32::MAX).map(|number| format!("-{number}")));
    suffixes
        .map_while(|suffix| {
            let cut: String = stem.chars().take(MAX_LENGTH - suffix.len()).collect();
            format!("{}{suffix}", cut.trim_end_matches('-')).parse().ok()
        })
        .find(|slug| !reserved.contains(slug) && is_free(slug))
}

//! Makes slugs of free-form names.

use std::collections::HashMap;

use mullion::access::Slug;
use mullion_store::Digest;

const MAX_LENGTH: usize = 32;

/// The valid slug nearest to `name`.
pub(crate) fn nearest(name: &str, reserved: &[Slug]) -> Option<Slug> {
    let lower = name.to_lowercase();
    let words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let stem = match words.join("-") {
        stem if stem.is_empty() => "app".to_owned(),
        stem if stem.starts_with(|c: char| c.is_ascii_digit()) => format!("app-{stem}"),
        stem if reserved.iter().any(|slug| slug.as_str() == stem) => format!("{stem}-app"),
        stem => stem,
    };
    with_suffix(&stem, "")
}

/// A slug for each name, whatever their order, since what is stored of an app goes by its slug.
///
/// A name that is a slug keeps it. One that clashes, or loses letters of another script, gets a hash of itself.
pub(crate) fn of_all(names: &[&str], reserved: &[Slug]) -> Vec<Option<Slug>> {
    let own = |name: &str| name.parse::<Slug>().ok().filter(|slug| !reserved.contains(slug));
    let wanted: Vec<_> = names.iter().map(|name| own(name).or_else(|| nearest(name, reserved))).collect();
    let mut claims = HashMap::<_, usize>::new();
    wanted.iter().for_each(|slug| *claims.entry(slug).or_default() += 1);
    let settle = |(name, slug): (&&str, &Option<Slug>)| {
        let loses_letters = name.chars().any(|c| !c.is_ascii() && c.is_alphanumeric());
        if own(name).is_some() || (claims.get(slug) == Some(&1) && !loses_letters) {
            return slug.clone();
        }
        let [first, second, third, ..] = Digest::of(name).0;
        with_suffix(slug.as_ref()?.as_str(), &format!("-{}", hex::encode([first, second, third])))
    };
    names.iter().zip(&wanted).map(settle).collect()
}

fn with_suffix(stem: &str, suffix: &str) -> Option<Slug> {
    let cut: String = stem.chars().take(MAX_LENGTH - suffix.len()).collect();
    format!("{}{suffix}", cut.trim_end_matches('-')).parse().ok()
}

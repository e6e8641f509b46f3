//! Local names, and the wire names made from them.

use foldhash::{HashMap, HashSet};
use sha2::{Digest, Sha256};

use crate::options::{Names, Options};

/// The longest name that any known client takes.
pub(crate) const MAX_NAME: usize = 64;
/// VS Code puts up to 18 characters before a name, and cuts the result at 64.
pub(crate) const SHORT_NAME: usize = 46;

/// Why a dotted name cannot name an action.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    /// The name is empty, or has nothing on one side of a dot.
    #[error("the name `{0}` has an empty part")]
    EmptyPart(String),
    /// The name has more than two dots.
    #[error("the name `{0}` is too deep: a namespace has at most one dot, as in `support.tickets.search`")]
    TooDeep(String),
}

/// Splits a dotted name into namespace and action at its last dot.
pub fn split_name(dotted: &str) -> Result<(Option<&str>, &str), NameError> {
    if dotted.split('.').any(str::is_empty) {
        return Err(NameError::EmptyPart(dotted.to_owned()));
    }
    if dotted.split('.').count() > 3 {
        return Err(NameError::TooDeep(dotted.to_owned()));
    }
    Ok(dotted.rsplit_once('.').map_or((None, dotted), |(namespace, action)| (Some(namespace), action)))
}

/// The name under which an app's tool is advertised. The empty tool is the one named by the slug alone.
pub fn compose_name(slug: &str, tool: &str) -> String {
    if tool.is_empty() { slug.to_owned() } else { format!("{slug}_{tool}") }
}

/// The slug and the tool in an advertised name: the inverse of [`compose_name`], as slugs have no `_`.
pub fn parse_name(name: &str) -> (&str, &str) {
    name.split_once('_').unwrap_or((name, ""))
}

/// Distinct wire names for an app's prompts, in the order given, by the rules that name its tools.
pub fn wire_names(slug: Option<&str>, names: &[impl AsRef<str>], options: &Options) -> Vec<String> {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    let stems = strip_prefix(&names, options);
    let requests: Vec<_> = names
        .iter()
        .zip(stems)
        .map(|(name, stem)| NameRequest { stem: stem.to_owned(), identity: name })
        .collect();
    Namer::new(slug, options).assign(&requests)
}

/// Each name without the configured prefix, unless that would leave nothing or another's name.
pub(crate) fn strip_prefix<'a>(names: &[&'a str], options: &Options) -> Vec<&'a str> {
    let Some(prefix) = &options.strip_prefix else { return names.to_vec() };
    let declared: HashSet<&str> = names.iter().copied().collect();
    let stripped = |name: &'a str| {
        name.strip_prefix(prefix.as_str()).filter(|rest| !rest.is_empty() && !declared.contains(rest))
    };
    names.iter().map(|&name| stripped(name).unwrap_or(name)).collect()
}

/// A request for a wire name.
pub(crate) struct NameRequest<'a> {
    /// The name as it would ideally be, without the slug.
    pub stem: String,
    /// What the hash is made from, when the name needs one.
    pub identity: &'a str,
}

/// Hands out one app's wire names, each once.
pub(crate) struct Namer<'a> {
    slug: Option<&'a str>,
    options: &'a Options,
    max_length: usize,
    taken: HashSet<String>,
}

const HASH_LENGTH: usize = 6;

impl<'a> Namer<'a> {
    pub fn new(slug: Option<&'a str>, options: &'a Options) -> Self {
        Self { slug, options, max_length: options.max_name_length, taken: HashSet::default() }
    }

    /// Marks names as taken.
    pub fn reserve(&mut self, names: impl IntoIterator<Item = String>) {
        self.taken.extend(names);
    }

    /// From now on, gives only names that no known client cuts.
    pub fn keep_short(&mut self) {
        self.max_length = self.shortened_length();
    }

    /// The length of a name that has to be shortened. A limit above the default opts out of fitting VS Code.
    fn shortened_length(&self) -> usize {
        if self.max_length > MAX_NAME { self.max_length } else { self.max_length.min(SHORT_NAME) }
    }

    /// Names for all of `requests`. The outcome does not depend on their order.
    pub fn assign(&mut self, requests: &[NameRequest<'_>]) -> Vec<String> {
        let mut queue: Vec<_> =
            requests.iter().enumerate().map(|(index, one)| (index, one, self.clean(&one.stem))).collect();
        // If several ask for one name, it goes to the one that was written exactly so. In a tie, and for a name
        // that is not ASCII, each gets a hash: otherwise the name could pass to an action that is added later.
        let claim = |one: &NameRequest<'_>, clean: &str| (clean != one.stem, clean != one.identity);
        queue.sort_unstable_by_key(|(index, one, clean)| (claim(one, clean), one.identity, *index));
        let mut claims = HashMap::<_, usize>::default();
        for (_, one, clean) in &queue {
            *claims.entry((clean.clone(), claim(one, clean))).or_default() += 1;
        }
        // Names that a client would cut to the same text are shortened, so that they stay distinct there.
        let cut_at = self.shortened_length();
        let mut cut_names = HashMap::<String, usize>::default();
        for (_, _, clean) in &queue {
            let name = self.qualify(clean);
            if let Some(cut) = name.get(..cut_at).filter(|_| name.len() <= self.max_length) {
                *cut_names.entry(cut.to_owned()).or_default() += 1;
            }
        }
        let clashes_when_cut = |name: &str| {
            name.len() > cut_at
                && name.get(..cut_at).and_then(|cut| cut_names.get(cut)).is_some_and(|n| *n > 1)
        };
        let mut named = vec![String::new(); queue.len()];
        queue.retain(|(index, one, clean)| {
            let name = self.qualify(clean);
            let fits = !name.is_empty()
                && (clean.is_empty() || (name.len() <= self.max_length && !clashes_when_cut(&name)));
            let is_alone = claims.get(&(clean.clone(), claim(one, clean))) == Some(&1);
            let granted = fits && one.stem.is_ascii() && self.taken.insert(name.clone()) && is_alone;
            if granted {
                named[*index] = name;
            }
            !granted
        });
        let mut attempts = HashMap::<&str, u64>::default();
        for (index, one, clean) in queue {
            let attempt = attempts.entry(one.identity).or_default();
            let name = loop {
                let name = self.hashed(&clean, one.identity, *attempt);
                *attempt += 1;
                if self.taken.insert(name.clone()) {
                    break name;
                }
            };
            named[index] = name;
        }
        named
    }

    fn clean(&self, stem: &str) -> String {
        let dots = self.options.names == Names::Exact;
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || (dots && c == '.');
        stem.chars().map(|c| if allowed(c) { c } else { '_' }).collect()
    }

    fn qualify(&self, tool: &str) -> String {
        self.slug.map_or_else(|| tool.to_owned(), |slug| compose_name(slug, tool))
    }

    fn hashed(&self, clean: &str, identity: &str, attempt: u64) -> String {
        let hash = format!("{:0HASH_LENGTH$x}", stable_hash(identity, attempt) >> (64 - 4 * HASH_LENGTH));
        let fixed = self.slug.map_or(0, |slug| slug.len() + 1) + 1 + HASH_LENGTH;
        let kept: String = clean.chars().take(self.shortened_length().saturating_sub(fixed)).collect();
        self.qualify(&if kept.is_empty() { hash } else { format!("{kept}_{hash}") })
    }
}

/// A hash that is the same in every build and on every machine, since names are made from it.
pub(crate) fn stable_hash(text: &str, salt: u64) -> u64 {
    let digest = Sha256::new().chain_update(salt.to_be_bytes()).chain_update(text).finalize();
    digest.iter().take(8).fold(0, |hash, &byte| hash << 8 | u64::from(byte))
}

//! The manifest of an upstream that brings none.

use std::collections::BTreeSet;

use crate::{Keys, Manifest, Pattern, Role, Slug, Tool};

/// The derived role of tools that declare themselves read-only.
pub const READER: &str = "reader";
/// The derived role of all other tools.
pub const WRITER: &str = "writer";

impl Manifest {
    /// Derives a manifest from an upstream's `tools`: each one's name, and whether it claims to be read-only.
    ///
    /// `by_name` pairs roles with patterns, and beats the claims. The narrowest matching pattern decides,
    /// and [`READER`] loses a tie. If `first_seen_read_only` is given, only those names are believed to be
    /// read-only. [`READER`], [`WRITER`] and each role in `by_name` are declared even if they have no tool.
    pub fn derived<'a>(
        slug: Slug,
        tools: impl IntoIterator<Item = (&'a str, bool)>,
        by_name: &[(String, Pattern)],
        first_seen_read_only: Option<&BTreeSet<String>>,
    ) -> Self {
        let tools = tools.into_iter().map(|(name, read_only)| (name, &[][..], read_only));
        Self::derived_with_aliases(slug, tools, by_name, first_seen_read_only)
    }

    /// The same for tools that have other names too, narrowest first, such as that of their group.
    #[doc(hidden)]
    pub fn derived_with_aliases<'a>(
        slug: Slug,
        tools: impl IntoIterator<Item = (&'a str, &'a [String], bool)>,
        by_name: &[(String, Pattern)],
        first_seen_read_only: Option<&BTreeSet<String>>,
    ) -> Self {
        let role_of = |name: &str, aliases, read_only: bool| match named_role(name, aliases, by_name) {
            Some(role) => role,
            None if read_only && first_seen_read_only.is_none_or(|seen| seen.contains(name)) => READER,
            None => WRITER,
        };
        let mut roles = BTreeSet::new();
        roles.extend(by_name.iter().map(|(role, _)| role.as_str()).chain([READER, WRITER]));
        Self {
            roles: roles.into_iter().map(Role::tools_only).collect(),
            tools: tools
                .into_iter()
                .map(|(name, aliases, hint)| Tool::new(name, role_of(name, aliases, hint)))
                .collect(),
            ..Self::new(slug)
        }
    }
}

/// A whole name beats a prefix, so a role that was given to a group stays with its actions. Only [`READER`] yields
/// to a narrower prefix, since that restricts them.
fn named_role<'r>(name: &str, aliases: &[String], by_name: &'r [(String, Pattern)]) -> Option<&'r str> {
    let names = || std::iter::once(name).chain(aliases.iter().map(String::as_str));
    let narrowest = |is_candidate: &dyn Fn(&Pattern) -> bool| {
        let candidates = by_name.iter().filter(|(_, pattern)| is_candidate(pattern));
        candidates.max_by_key(|(role, pattern)| (pattern.specificity(), role != READER, role))
    };
    let is_whole = |pattern: &Pattern| matches!(pattern.as_keys(), Keys::Key(_));
    let whole = names().find_map(|name| narrowest(&|pattern| is_whole(pattern) && pattern.matches(name)));
    let prefix = narrowest(&|pattern| !is_whole(pattern) && names().any(|name| pattern.matches(name)));
    let named = match (whole, prefix) {
        (Some((role, whole)), Some(prefix))
            if role == READER && prefix.1.specificity() > whole.specificity() =>
        {
            Some(prefix)
        }
        _ => whole.or(prefix),
    };
    named.map(|(role, _)| role.as_str())
}

//! The manifest of an upstream that brings none.

use std::collections::BTreeSet;

use crate::{Manifest, Pattern, Role, Slug, Tool};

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
        let role_of = |name: &str, read_only: bool| {
            let named = by_name
                .iter()
                .filter(|(_, pattern)| pattern.matches(name))
                .max_by_key(|(role, pattern)| (pattern.specificity(), role != READER, role));
            match named {
                Some((role, _)) => role.as_str(),
                None if read_only && first_seen_read_only.is_none_or(|seen| seen.contains(name)) => READER,
                None => WRITER,
            }
        };
        let roles: BTreeSet<&str> =
            by_name.iter().map(|(role, _)| role.as_str()).chain([READER, WRITER]).collect();
        Self {
            roles: roles.into_iter().map(Role::tools_only).collect(),
            tools: tools.into_iter().map(|(name, hint)| Tool::new(name, role_of(name, hint))).collect(),
            ..Self::new(slug)
        }
    }
}

//! The apps that are compiled into the program.

use mullion::access::Slug;
use mullion::{App, Settings};

/// What a [`Cli`](crate::Cli) has been given.
#[derive(Clone, Default)]
pub(crate) struct BuiltInApps {
    pub apps: Vec<App>,
    /// The name and version that clients are told, in place of Mullion's.
    pub name: Option<(String, String)>,
}

impl BuiltInApps {
    pub fn app(&self, slug: &str) -> Option<&App> {
        self.apps.iter().find(|app| app.slug().as_str() == slug)
    }

    /// The slugs that lead built-in tools.
    pub fn reserved(&self) -> Vec<Slug> {
        Settings::RESERVED_BY_DEFAULT
            .iter()
            .chain(&["mullion"])
            .filter_map(|slug| slug.parse().ok())
            .collect()
    }
}

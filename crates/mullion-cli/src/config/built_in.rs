//! The apps that are compiled into the program.

use mullion::access::Slug;
use mullion::{App, Settings};

/// What [`Cli::app`](crate::Cli::app) has added.
#[derive(Clone, Default)]
pub(crate) struct BuiltInApps {
    pub apps: Vec<App>,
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

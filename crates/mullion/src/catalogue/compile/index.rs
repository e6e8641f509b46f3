//! An app's search index.

use mullion_access::Slug;
use mullion_search::{Document, Index};
use mullion_surface::Action;
use mullion_wire::Object;

use super::app::CompiledApp;

impl CompiledApp {
    #[cfg(feature = "embeddings")]
    pub fn is_embedded(&self) -> bool {
        self.index.get().is_some_and(Index::is_embedded)
    }

    /// Built at the first search, since most endpoints never have one.
    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let titles: Vec<_> = self.catalog.actions().map(|(_, action)| title(action)).collect();
            Index::new(self.catalog.actions().zip(&titles).map(|((_, action), title)| Document {
                app: self.slug.as_ref().map_or("", Slug::as_str),
                name: action.name(),
                title,
                description: action.description(),
                parameters: action.parameters().iter().map(|it| (&*it.name, &*it.description)).collect(),
                is_deprecated: action.is_deprecated(),
            }))
        })
    }
}

fn title(action: &Action) -> String {
    let definition = Object::parse(action.definition()).unwrap_or_default();
    definition
        .read("title")
        .or_else(|| definition.read::<Object>("annotations")?.read("title"))
        .unwrap_or_default()
}

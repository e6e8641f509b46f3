//! An app's prompts, resources, templates and instructions.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use mullion_access::Slug;
use mullion_surface::{Options, wire_names};
use mullion_wire::{Json, List, Object, to_json};

use crate::provider::{Offer, Provider};
use crate::uri_template::UriTemplate;

pub(crate) type Source<'a> = (&'a Arc<dyn Provider>, &'a Offer);

#[derive(Default)]
pub(crate) struct Content {
    /// By wire name.
    pub prompts: IndexMap<String, ContentItem>,
    /// By URI.
    pub resources: IndexMap<String, ContentItem>,
    /// By URI template.
    pub templates: IndexMap<String, ContentItem>,
    matchers: Vec<UriTemplate>,
    /// The providers that may have resources that they do not list.
    pub unlisted: Vec<Arc<dyn Provider>>,
    schemes: HashSet<String>,
    pub instructions: Option<String>,
}

pub(crate) struct ContentItem {
    /// The name or URI that its provider knows it by.
    pub local: String,
    /// Its definition, on one line.
    pub listed: String,
    pub provider: Arc<dyn Provider>,
}

impl Content {
    pub fn new(
        slug: Option<&Slug>,
        options: &Options,
        sources: &[Source<'_>],
        warnings: &mut Vec<String>,
    ) -> Self {
        let mut gather = |key, definitions: fn(&Offer) -> &[Json]| {
            let mut items = IndexMap::new();
            for (provider, offer) in sources {
                for definition in definitions(offer) {
                    match read(definition, key) {
                        Some((local, definition)) => {
                            _ = items.entry(local).or_insert((definition, *provider))
                        }
                        None => warnings
                            .push(format!("a prompt, resource or template with no `{key}` is left out")),
                    }
                }
            }
            items
        };
        let item = |local: String, (definition, provider): (Object, &Arc<dyn Provider>)| ContentItem {
            local,
            // In JSON text a raw line break can only be white space.
            listed: to_json(&definition).get().replace(['\n', '\r'], " "),
            provider: provider.clone(),
        };
        let by_uri = |found: IndexMap<String, _>| -> IndexMap<_, _> {
            found.into_iter().map(|(uri, found)| (uri.clone(), item(uri, found))).collect()
        };
        let resources = by_uri(gather("uri", |offer| &offer.resources));
        let templates = by_uri(gather("uriTemplate", |offer| &offer.templates));
        let prompts = gather("name", |offer| &offer.prompts);
        let names = wire_names(slug.map(Slug::as_str), &prompts.keys().collect::<Vec<_>>(), options);
        let prompts = names.into_iter().zip(prompts).map(|(name, (local, (mut definition, provider)))| {
            definition.set("name", to_json(&name));
            (name, item(local, (definition, provider)))
        });
        let instructions = sources.iter().filter_map(|(_, offer)| offer.instructions.clone());
        Self {
            prompts: prompts.collect(),
            matchers: templates.keys().map(|template| UriTemplate::new(template)).collect(),
            schemes: resources.keys().chain(templates.keys()).map(|uri| scheme(uri).to_owned()).collect(),
            unlisted: sources
                .iter()
                .filter(|(_, it)| it.unlisted_resources)
                .map(|(it, _)| Arc::clone(it))
                .collect(),
            instructions: instructions
                .filter(|text| !text.trim().is_empty())
                .reduce(|all, text| all + "\n\n" + &text),
            resources,
            templates,
        }
    }

    pub fn items(&self, list: List) -> Option<&IndexMap<String, ContentItem>> {
        match list {
            List::Prompts => Some(&self.prompts),
            List::Resources => Some(&self.resources),
            List::Templates => Some(&self.templates),
            _ => None,
        }
    }

    /// The first template of which `uri` is an expansion.
    pub fn template_for(&self, uri: &str) -> Option<&ContentItem> {
        let position = self.matchers.iter().position(|template| template.matches(uri).is_some())?;
        self.templates.get_index(position).map(|(_, item)| item)
    }

    pub fn declares(&self, uri: &str) -> bool {
        self.resources.contains_key(uri) || self.template_for(uri).is_some()
    }

    pub fn lists_scheme_of(&self, uri: &str) -> bool {
        self.schemes.contains(scheme(uri))
    }

    pub fn lists_nothing(&self) -> bool {
        self.schemes.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.prompts.is_empty() && self.lists_nothing() && self.unlisted.is_empty()
    }
}

/// A definition with what identifies it, less the nulls and with the name that a strict client insists on.
fn read(definition: &Json, key: &str) -> Option<(String, Object)> {
    let mut definition = without_nulls(&Object::parse(definition).ok()?);
    let identity = definition.read::<String>(key).filter(|identity| !identity.is_empty())?;
    if definition.read::<String>("name").is_none() {
        definition.set("name", to_json(&identity));
    }
    if let Some(arguments) = definition.read::<Vec<Object>>("arguments") {
        definition.set("arguments", to_json(&arguments.iter().map(without_nulls).collect::<Vec<_>>()));
    }
    Some((identity, definition))
}

fn without_nulls(object: &Object) -> Object {
    let members = object.iter().filter(|(_, value)| value.get() != "null");
    members.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn scheme(uri: &str) -> &str {
    uri.split_once(':').map_or("", |(scheme, _)| scheme)
}

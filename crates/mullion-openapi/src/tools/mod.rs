//! From a document to the tools that are offered, and the operation behind each.

mod definition;

use foldhash::HashMap;
use indexmap::IndexSet;
use mullion::provider::{Json, Offer, ToolSelection};
use mullion_upstream::ConfiguredNames;
use serde_json::value::RawValue;

use self::definition::Draft;
use crate::document::{Document, Endpoint, Node};
use crate::operation::parameter::ReservedNames;
use crate::operation::routes::Routes;
use crate::operation::{self, Operation, Reader};
use crate::selection::{Selection, withhold};

/// The definitions that one tool may carry. With the rest of it, that is within the endpoint's default limit.
const MAX_DEFINITION_BYTES: usize = 640 << 10;
/// The definitions that all tools may carry between them. Where each reaches the whole model, each gets less.
const MAX_CARRIED_BYTES: usize = 24 << 20;
/// Of all tools without those definitions.
const MAX_OWN_BYTES: usize = 96 << 20;
/// How much of a document's text on itself or on a tag is shown. Some hold a whole manual.
const MAX_SUMMARY_CHARS: usize = 300;

/// What the operator has said about the tools.
#[derive(Clone, Default)]
pub(crate) struct Options {
    pub by_name: ToolSelection,
    pub selection: Selection,
    pub lists_output_schemas: bool,
    pub configured_names: ConfiguredNames,
}

/// One version of a document, as calls need it.
pub(crate) struct Tools {
    by_name: HashMap<String, Tool>,
    pub routes: Routes,
    pub reserved: ReservedNames,
}

pub(crate) struct Tool {
    pub operation: Operation,
    pub has_output_schema: bool,
    meta: Json,
}

impl Tool {
    /// Whether `definition` stands for this request, and not for one that an earlier version gave the name to.
    pub fn is_defined_by(&self, definition: &RawValue) -> bool {
        definition.get().strip_suffix('}').is_some_and(|members| members.ends_with(self.meta.get()))
    }
}

impl Tools {
    pub fn new(document: &Document, options: &Options) -> Result<(Self, Offer), String> {
        let mut offer = describe(document);
        offer.selection.clone_from(&options.by_name);
        let endpoints = document.endpoints(&mut offer.warnings)?;
        let names = definition::names(&endpoints, &mut offer);
        let reserved = ReservedNames::new(document, &options.configured_names);
        let mut tools = Self { by_name: HashMap::default(), routes: Routes::new(&endpoints), reserved };
        let (mut reader, mut drafts, mut own_bytes) = (Reader::new(document), Vec::new(), 0);
        for (endpoint, name) in endpoints.iter().zip(names) {
            let tags = definition::tags(endpoint);
            let is_served = options.selection.includes(&endpoint.method, &tags);
            let meta = definition::meta(endpoint, &tags, offer.restricted_as.get(&name));
            match tools.add(endpoint, name.clone(), meta, &mut reader, options) {
                Ok(draft) => {
                    own_bytes += draft.bytes();
                    drafts.push((draft, endpoint, is_served));
                }
                Err(why) => offer.warnings.extend(is_served.then(|| left_out(&name, endpoint, &why))),
            }
            if own_bytes > MAX_OWN_BYTES {
                return Err(format!("its references expand to more than {MAX_OWN_BYTES} bytes"));
            }
            offer.tool_tags.insert(name, tags);
        }
        let known_tags: IndexSet<_> = offer.tool_tags.values().flatten().cloned().collect();
        offer.warnings.extend(options.selection.check(&Vec::from_iter(known_tags))?);

        let finished =
            finish(&drafts.iter().map(|(draft, ..)| draft).collect::<Vec<_>>(), &mut reader, own_bytes);
        let mut cut = Vec::new();
        for ((Draft { name, .. }, endpoint, is_served), finished) in drafts.into_iter().zip(finished) {
            match finished {
                Err(why) => offer.warnings.extend(is_served.then(|| left_out(&name, endpoint, &why))),
                Ok((definition, is_cut)) => {
                    offer.tools.push(definition);
                    if !is_served {
                        withhold(&mut offer, &name);
                    }
                    cut.extend((is_served && is_cut).then_some(name));
                }
            }
        }
        if let Some(first) = cut.first() {
            offer.warnings.push(format!(
                "the schemas of {} tools, such as {first:?}, are too large: their farthest parts take any value",
                cut.len()
            ));
        }
        if offer.tools.is_empty() {
            let why = offer.warnings.first().map(|first| format!(" that can be used: {first}"));
            return Err(format!("it has no operation{}", why.unwrap_or_default()));
        }
        Ok((tools, offer))
    }

    fn add<'d>(
        &mut self,
        endpoint: &Endpoint<'d>,
        name: String,
        meta: Json,
        reader: &mut Reader<'d>,
        options: &Options,
    ) -> Result<Draft, String> {
        let (operation, input) = reader.read(endpoint, &self.reserved)?;
        let draft = Draft {
            name: name.clone(),
            description: definition::description(endpoint),
            input: (input, operation::usage(operation.body.as_ref())),
            output: options.lists_output_schemas.then(|| reader.output_schema(endpoint)).flatten(),
            method: endpoint.method.clone(),
            meta,
        };
        let tool = Tool { operation, has_output_schema: draft.output.is_some(), meta: draft.meta.clone() };
        self.by_name.insert(name, tool);
        Ok(draft)
    }

    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.by_name.get(name)
    }
}

/// Finishes every definition, with as many of the definitions that it reaches as all can have.
fn finish(drafts: &[&Draft], reader: &mut Reader<'_>, own_bytes: usize) -> Vec<Result<(Json, bool), String>> {
    let mut max_bytes = MAX_DEFINITION_BYTES;
    loop {
        let mut bytes = 0;
        let finished = drafts.iter().map(|draft| {
            let finished = draft.finish(reader, max_bytes);
            bytes += finished.as_ref().map_or(0, |(definition, _)| definition.get().len());
            (bytes <= own_bytes + MAX_CARRIED_BYTES || max_bytes == 0).then_some(finished)
        });
        match finished.collect() {
            Some(finished) => return finished,
            None => max_bytes /= 2,
        }
    }
}

/// An offer with what the document says of itself and its tags, and no tools yet.
fn describe(document: &Document) -> Offer {
    let (mut offer, info) = (Offer::default(), document.member(document.root(), "info"));
    offer.has_valid_schemas = true;
    offer.description = summary(info.get("description")).or_else(|| summary(info.get("title")));
    let tags = document.member(document.root(), "tags").items().iter();
    let described =
        tags.filter_map(|tag| Some((tag.get("name").to_text()?, summary(tag.get("description"))?)));
    offer.tag_descriptions = described.collect();
    offer
}

/// The first paragraph that is not a heading, if it is short.
fn summary(text: &Node) -> Option<String> {
    let text = text.to_text()?.replace("\r\n", "\n");
    let first = text.split("\n\n").find(|paragraph| !paragraph.starts_with(['#', '<']))?;
    (first.chars().count() <= MAX_SUMMARY_CHARS)
        .then(|| first.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn left_out(name: &str, Endpoint { method, path, .. }: &Endpoint<'_>, why: &str) -> String {
    format!("tool {name:?} ({method} {path}) is left out: {why}")
}

//! From what providers offer to what is served: parsing, pairing and naming.

mod app;
mod content;
#[cfg(feature = "search")]
mod index;

use std::collections::{HashMap, HashSet};

use mullion_access::{Manifest, Slug, pair};
use mullion_surface::{Action, DefinitionError, Limits, Namespace, Options, Validation};
use mullion_wire::{Json, Object};

use self::app::BoundAction;
pub(crate) use self::app::{AccessModel, CompiledApp};
use self::content::Source;
pub(crate) use self::content::{Content, ContentItem};
use crate::provider::{Offer, ToolSelection};
use crate::settings::{Builtins, Declaration, HostSettings};

/// Compiles an app or, with no declaration, a registry that is served alone. An error holds every cause.
pub(super) fn app(
    declared: Option<&Declaration>,
    host: &HostSettings,
    sources: &[Source<'_>],
) -> Result<CompiledApp, Vec<String>> {
    let manifest = declared.and_then(|declared| declared.manifest.as_deref());
    let validation =
        if declared.is_none_or(|it| it.validate) { Validation::Forgiving } else { Validation::Off };
    let selection = declared.map(|declared| declared.selection.clone()).unwrap_or_default();
    let mut parsed: Vec<_> = sources
        .iter()
        .map(|source| ParsedTools::new(*source, &selection, &host.schema_limits, validation))
        .collect();
    let mut warnings = parsed.iter_mut().flat_map(|each| each.warnings.drain(..)).collect();
    let unselected = parsed.iter_mut().flat_map(|each| each.unselected.drain(..)).collect();
    let mut implemented = match manifest {
        Some(manifest) => paired(manifest, parsed)?,
        None => derived(parsed, &mut warnings)?,
    };
    let tags = declared.map(|declared| declared.tags.clone()).unwrap_or_default();
    if !tags.is_empty() {
        implemented.iter_mut().for_each(|each| each.action = each.action.clone().with_tags(&tags));
    }

    let mut namespaces = namespaces(sources)?;
    let description =
        declared.and_then(|it| it.description.clone()).or_else(|| manifest?.description.clone());
    let description = description.or_else(|| sources.iter().find_map(|(_, offer)| offer.description.clone()));
    let mut unnamed = Namespace::new("");
    unnamed.description = description;
    namespaces.push(unnamed);

    let slug = declared.map(|declared| declared.slug.clone());
    let access_model = declared.map_or(AccessModel::Open, |declared| AccessModel::Roles {
        content_role: declared.content_role.clone(),
    });
    let options = declared.and_then(|declared| declared.options.as_ref()).unwrap_or(&host.options);
    let mut compiled = CompiledApp::new(slug, access_model, implemented, namespaces, options.clone());
    compiled.warnings = warnings;
    let (private, shared): (Vec<Source<'_>>, Vec<_>) =
        sources.iter().partition(|(_, offer)| offer.private_content);
    compiled.content = Content::new(compiled.slug.as_ref(), options, &shared, &mut compiled.warnings).into();
    compiled.reference_content = match private.is_empty() {
        true => compiled.content.clone(),
        false => Content::new(compiled.slug.as_ref(), options, sources, &mut Vec::new()).into(),
    };
    compiled.private_content = private.into_iter().map(|(provider, _)| provider.clone()).collect();
    compiled.unselected = unselected;
    compiled.selections =
        sources.iter().map(|(_, offer)| offer.selection.clone()).chain([selection]).collect();
    compiled.has_tasks = sources.iter().any(|(_, offer)| offer.tasks);
    compiled.tags = tags;
    Ok(compiled)
}

/// Compiles the built-in groups that share a slug. Of two actions with one name, the first stays.
pub(super) fn builtins(slug: &Slug, groups: &[&Builtins]) -> CompiledApp {
    let (mut implemented, mut requirements, mut namespaces) = (Vec::new(), Vec::new(), Vec::new());
    let mut names = HashSet::new();
    for group in groups {
        for (action, workflow_binding) in &group.offer.authored.actions {
            if names.insert(action.name()) {
                let provider = group.provider.clone();
                implemented.push(BoundAction {
                    action: action.clone(),
                    workflow_binding: workflow_binding.clone(),
                    provider,
                });
                requirements.push(group.requirement);
            } else {
                crate::log::warning!(%slug, action = action.name(), "skipped a built-in whose name is taken");
            }
        }
        namespaces.extend(group.offer.authored.namespaces.iter().cloned());
    }
    CompiledApp::new(
        Some(slug.clone()),
        AccessModel::Builtins(requirements),
        implemented,
        namespaces,
        Options::default(),
    )
}

/// One provider's tools: those that can be served, and the name and fault of each other one.
struct ParsedTools {
    usable: Vec<BoundAction>,
    unusable: Vec<(String, DefinitionError)>,
    /// Those that the operator has left out.
    unselected: Vec<Action>,
    warnings: Vec<String>,
}

impl ParsedTools {
    fn new(
        (provider, offer): Source<'_>,
        selection: &ToolSelection,
        limits: &Limits,
        validation: Validation,
    ) -> Self {
        let implemented =
            |action, workflow_binding| BoundAction { action, workflow_binding, provider: provider.clone() };
        let authored = offer
            .authored
            .actions
            .iter()
            .map(|(action, workflow_binding)| implemented(action.clone(), workflow_binding.clone()));
        let mut parsed = Self {
            usable: authored.collect(),
            unusable: Vec::new(),
            unselected: Vec::new(),
            warnings: offer.warnings.clone(),
        };
        for definition in &offer.tools {
            let action =
                Action::parse(definition, limits).map(|it| tagged(it, offer).with_validation(validation));
            let leaves_out = |selection: &ToolSelection| match &action {
                Ok(action) => !selection.includes_action(action),
                Err(_) => !selection.includes(&name_of(definition)),
            };
            if leaves_out(selection) || leaves_out(&offer.selection) {
                parsed.unselected.extend(action);
                continue;
            }
            let check =
                |action: &Action| if offer.has_valid_schemas { Ok(Vec::new()) } else { action.check() };
            match action.and_then(|action| Ok((check(&action)?, action))) {
                Ok((unread, action)) => {
                    let warning = |pattern| {
                        format!(
                            "tool {:?}: the pattern {pattern:?} cannot be read, and is not checked",
                            action.name()
                        )
                    };
                    parsed.warnings.extend(unread.iter().map(warning));
                    parsed.usable.push(implemented(action, None));
                }
                Err(error) => parsed.unusable.push((name_of(definition), error)),
            }
        }
        parsed
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        let usable = self.usable.iter().map(|each| each.action.name());
        usable.chain(self.unusable.iter().map(|(name, _)| name.as_str()))
    }
}

fn tagged(mut action: Action, offer: &Offer) -> Action {
    if let Some(other) = offer.restricted_as.get(action.name()) {
        action = action.restricted_as(other);
    }
    match offer.tool_tags.get(action.name()).map(Vec::as_slice) {
        Some(tags @ [first, ..]) => action.with_default_namespace(first).with_tags(tags),
        _ => action,
    }
}

pub(super) fn name_of(definition: &Json) -> String {
    Object::parse(definition).ok().and_then(|definition| definition.read("name")).unwrap_or_default()
}

/// The manifest's tools in its order, if the providers implement exactly those.
fn paired(manifest: &Manifest, parsed: Vec<ParsedTools>) -> Result<Vec<BoundAction>, Vec<String>> {
    let mut causes: Vec<_> =
        pair(manifest, parsed.iter().map(ParsedTools::names)).iter().map(ToString::to_string).collect();
    let unusable = parsed.iter().flat_map(|each| &each.unusable).filter(|(name, _)| !name.trim().is_empty());
    causes.extend(unusable.map(|(name, error)| format!("tool {name:?} cannot be used: {error}")));
    if !causes.is_empty() {
        return Err(causes);
    }
    let usable = parsed.into_iter().flat_map(|each| each.usable);
    let mut by_name: HashMap<_, _> = usable.map(|each| (each.action.name().to_owned(), each)).collect();
    let in_order = manifest.tools.iter().filter_map(|tool| {
        let mut implemented = by_name.remove(&tool.name)?;
        if let Some(description) = &tool.description {
            implemented.action = implemented.action.with_description(description);
        }
        Some(implemented)
    });
    Ok(in_order.collect())
}

/// The tools of a derived manifest, with a warning for each that is left out.
fn derived(parsed: Vec<ParsedTools>, warnings: &mut Vec<String>) -> Result<Vec<BoundAction>, Vec<String>> {
    let (mut implemented, mut causes) = (Vec::new(), Vec::new());
    let mut owners = HashMap::new();
    for (provider, ParsedTools { usable, unusable, .. }) in parsed.into_iter().enumerate() {
        warnings.extend(unusable.iter().map(|(name, error)| format!("tool {name:?} is left out: {error}")));
        for each in usable {
            let name = each.action.name();
            match owners.insert(name.to_owned(), provider) {
                None => implemented.push(each),
                Some(owner) if owner == provider => {
                    warnings.push(format!("tool {name:?} is listed twice; the first is kept"))
                }
                Some(_) => {
                    causes.push(mullion_access::PairingFailure::ImplementedTwice(name.to_owned()).to_string())
                }
            }
        }
    }
    if causes.is_empty() { Ok(implemented) } else { Err(causes) }
}

fn namespaces(sources: &[Source<'_>]) -> Result<Vec<Namespace>, Vec<String>> {
    let mut merged = indexmap::IndexMap::<&str, Namespace>::new();
    for added in sources.iter().flat_map(|(_, offer)| &offer.authored.namespaces) {
        let known = merged.entry(&added.name).or_insert_with(|| added.clone());
        if let (Some(first), Some(second)) = (&known.discriminator, &added.discriminator)
            && first != second
        {
            return Err(vec![format!(
                "the namespace `{}` has two discriminators: `{first}` and `{second}`",
                added.name
            )]);
        }
        known.discriminator = known.discriminator.take().or_else(|| added.discriminator.clone());
        known.description = known.description.take().or_else(|| added.description.clone());
        known.toon |= added.toon;
    }
    for (tag, text) in sources.iter().flat_map(|(_, offer)| &offer.tag_descriptions) {
        merged
            .entry(tag)
            .or_insert_with(|| Namespace::new(tag))
            .description
            .get_or_insert_with(|| text.clone());
    }
    Ok(merged.into_values().collect())
}

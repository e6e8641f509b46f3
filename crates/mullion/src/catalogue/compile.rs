//! From what providers offer to what is served: parsing, pairing and naming.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use mullion_access::{Manifest, Slug, pair};
use mullion_surface::{Action, DefinitionError, Limits, Namespace, Options};
use mullion_wire::{Json, Object};

use super::served::Implemented;
use super::{Content, Gate, Served};
use crate::app::Declared;
use crate::builtins::Builtins;
use crate::provider::{Offer, Provider};
use crate::settings::Host;

pub(super) type Source<'a> = (&'a Arc<dyn Provider>, &'a Offer);

/// Compiles an app or, with no declaration, a registry that is served alone. An error holds every cause.
pub(super) fn app(
    declared: Option<&Declared>,
    host: &Host,
    sources: &[Source<'_>],
) -> Result<Served, Vec<String>> {
    let manifest = declared.and_then(|declared| declared.manifest.as_deref());
    let mut gathered: Vec<_> =
        sources.iter().map(|source| Gathered::new(*source, &host.schema_limits)).collect();
    let mut warnings = gathered.iter_mut().flat_map(|each| each.warnings.drain(..)).collect();
    let mut implemented = match manifest {
        Some(manifest) => paired(manifest, gathered)?,
        None => followed(gathered, &mut warnings)?,
    };
    let tags = declared.map(|declared| declared.tags.clone()).unwrap_or_default();
    if !tags.is_empty() {
        implemented.iter_mut().for_each(|each| each.action = each.action.clone().with_tags(&tags));
    }

    let mut namespaces = namespaces(sources)?;
    let description =
        declared.and_then(|it| it.description.clone()).or_else(|| manifest?.description.clone());
    let mut unnamed = Namespace::new("");
    unnamed.description = description;
    namespaces.push(unnamed);

    let slug = declared.map(|declared| declared.slug.clone());
    let gate =
        declared.map_or(Gate::Open, |declared| Gate::Roles { content_role: declared.content_role.clone() });
    let options = declared.and_then(|declared| declared.options.as_ref()).unwrap_or(&host.options);
    let mut served = Served::new(slug, gate, implemented, namespaces, options.clone());
    served.warnings = warnings;
    served.content = Content::new(served.slug.as_ref(), options, sources, &mut served.warnings);
    served.has_tasks = sources.iter().any(|(_, offer)| offer.tasks);
    served.tags = tags;
    Ok(served)
}

/// Compiles the built-in groups that share a slug. Of two actions with one name, the first stays.
pub(super) fn builtins(slug: &Slug, groups: &[&Builtins]) -> Served {
    let (mut implemented, mut needs, mut namespaces) = (Vec::new(), Vec::new(), Vec::new());
    let mut names = HashSet::new();
    for group in groups {
        for (action, step) in &group.offer.authored.actions {
            if names.insert(action.name()) {
                let provider = group.provider.clone();
                implemented.push(Implemented { action: action.clone(), step: step.clone(), provider });
                needs.push(group.need);
            } else {
                tracing::warn!(%slug, action = action.name(), "skipped a built-in whose name is taken");
            }
        }
        namespaces.extend(group.offer.authored.namespaces.iter().cloned());
    }
    Served::new(Some(slug.clone()), Gate::Needs(needs), implemented, namespaces, Options::default())
}

/// One provider's tools: those that can be served, and the name and fault of each other one.
struct Gathered {
    usable: Vec<Implemented>,
    unusable: Vec<(String, DefinitionError)>,
    warnings: Vec<String>,
}

impl Gathered {
    fn new((provider, offer): Source<'_>, limits: &Limits) -> Self {
        let implemented = |action, step| Implemented { action, step, provider: provider.clone() };
        let authored =
            offer.authored.actions.iter().map(|(action, step)| implemented(action.clone(), step.clone()));
        let mut gathered = Self { usable: authored.collect(), unusable: Vec::new(), warnings: Vec::new() };
        for definition in &offer.tools {
            match Action::parse(definition, limits).and_then(|action| Ok((action.check()?, action))) {
                Ok((unread, action)) => {
                    let warning = |pattern| {
                        format!(
                            "tool {:?}: the pattern {pattern:?} cannot be read, and is not checked",
                            action.name()
                        )
                    };
                    gathered.warnings.extend(unread.iter().map(warning));
                    gathered.usable.push(implemented(action, None));
                }
                Err(error) => gathered.unusable.push((name_of(definition), error)),
            }
        }
        gathered
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        let usable = self.usable.iter().map(|each| each.action.name());
        usable.chain(self.unusable.iter().map(|(name, _)| name.as_str()))
    }
}

fn name_of(definition: &Json) -> String {
    Object::parse(definition).ok().and_then(|definition| definition.read("name")).unwrap_or_default()
}

/// The manifest's tools in its order, if the providers implement exactly those.
fn paired(manifest: &Manifest, gathered: Vec<Gathered>) -> Result<Vec<Implemented>, Vec<String>> {
    let mut causes: Vec<_> =
        pair(manifest, gathered.iter().map(Gathered::names)).iter().map(ToString::to_string).collect();
    let unusable =
        gathered.iter().flat_map(|each| &each.unusable).filter(|(name, _)| !name.trim().is_empty());
    causes.extend(unusable.map(|(name, error)| format!("tool {name:?} cannot be used: {error}")));
    if !causes.is_empty() {
        return Err(causes);
    }
    let usable = gathered.into_iter().flat_map(|each| each.usable);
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
fn followed(gathered: Vec<Gathered>, warnings: &mut Vec<String>) -> Result<Vec<Implemented>, Vec<String>> {
    let (mut implemented, mut causes) = (Vec::new(), Vec::new());
    let mut owners = HashMap::new();
    for (provider, Gathered { usable, unusable, .. }) in gathered.into_iter().enumerate() {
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
    Ok(merged.into_values().collect())
}

//! `mullion_search`: finding actions, browsing an app, and listing the apps.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use mullion_access::Slug;
use mullion_surface::ActionId;
use serde::Deserialize;

use crate::catalogue::CompiledApp;
use crate::content;
use crate::decision::{AccessContext, Unavailable};
use crate::spelling::closest;
use crate::tool_list::directory::Purpose;

pub(super) const DEFAULT_HITS: usize = 5;
/// The most lines of one answer, and the default where there is no query.
const MAX_LINES: usize = 50;
/// The most apps that one answer names as starting or down.
const MAX_UNAVAILABLE: usize = 10;

/// An app, with the actions that the caller has there.
type Scope = (Arc<CompiledApp>, FixedBitSet);

/// The numbers are not of an integer type, since JSON Schema takes `5.0` for one.
#[derive(Deserialize)]
pub(super) struct Search {
    query: Option<String>,
    app: Option<String>,
    limit: Option<f64>,
    offset: Option<f64>,
}

/// The part of a list that is asked for.
#[derive(Clone, Copy)]
struct Page {
    offset: usize,
    limit: usize,
}

/// One page of a list.
#[derive(Default)]
struct Answer<'a> {
    lines: Vec<String>,
    /// The length of the whole list.
    total: usize,
    /// The apps whose actions the lines are.
    apps: Vec<&'a CompiledApp>,
    is_poor_fit: bool,
}

/// The lines and then the notes, or a tool error. This blocks.
///
/// No answer repeats the query, so one for a withheld action's name does not hold that name.
pub(super) fn answer(access: &AccessContext, search: &Search) -> Result<String, String> {
    let (query, slug) = (given(&search.query), given(&search.app));
    let default_limit = if query.is_some() { DEFAULT_HITS } else { MAX_LINES };
    let page = Page {
        offset: search.offset.map_or(0, |offset| offset as usize),
        limit: search.limit.map_or(default_limit, |limit| limit as usize).min(MAX_LINES),
    };
    let allowed = access.all_allowed();
    let mut scopes: Vec<_> = allowed.iter().filter(|(_, actions)| !actions.is_clear()).collect();
    if let Some(slug) = slug {
        if let Some(app) = access.unavailable_app(&slug.to_ascii_lowercase()) {
            return Err(format!("{app}. Try again later."));
        }
        scopes = vec![find_app(&scopes, slug)?];
    }
    let answer = match (query, scopes.as_slice()) {
        (Some(query), _) => hits(access, &scopes, query, page)?,
        (None, [scope]) if slug.is_some() || scope.0.slug.is_none() => actions(access, scope, page),
        (None, _) => apps(&scopes, page),
    };
    let unavailable = access.unavailable_apps();
    let searched =
        unavailable.filter(|app| slug.is_none_or(|slug| slug.eq_ignore_ascii_case(app.slug.as_str())));
    let mut lines = write(access, answer, page);
    lines.extend(unavailable_notes(searched));
    Ok(lines.join("\n"))
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn find_app<'a>(scopes: &[&'a Scope], slug: &str) -> Result<&'a Scope, String> {
    let slug_of = |scope: &&'a Scope| scope.0.slug.as_ref().map(Slug::as_str);
    let found = scopes.iter().find(|scope| slug_of(scope).is_some_and(|own| own.eq_ignore_ascii_case(slug)));
    found.copied().ok_or_else(|| match closest(slug, scopes.iter().filter_map(slug_of)) {
        Some(meant) => format!("Unknown app: {slug}\nDid you mean: {meant}"),
        None => format!("Unknown app: {slug}\nPass no arguments to list the apps."),
    })
}

#[cfg(not(feature = "search"))]
fn hits<'a>(_: &AccessContext, _: &[&'a Scope], _: &str, _: Page) -> Result<Answer<'a>, String> {
    Err("This server was built without the feature `search`. Pass no query, to list the actions.".to_owned())
}

#[cfg(feature = "search")]
fn hits<'a>(
    access: &AccessContext,
    scopes: &[&'a Scope],
    query: &str,
    page: Page,
) -> Result<Answer<'a>, String> {
    let query = mullion_search::Query::new(query).map_err(|error| error.to_string())?;
    #[cfg(feature = "embeddings")]
    let query = access.runtime.semantic_search.embed(query);
    let indexes: Vec<_> = scopes.iter().map(|(app, actions)| (app.index(), actions)).collect();
    let ranking = mullion_search::search(&query, &indexes, page.offset.saturating_add(page.limit));
    let mut answer = Answer { total: ranking.total, is_poor_fit: !ranking.fits, ..Answer::default() };
    for hit in ranking.hits.iter().skip(page.offset) {
        let Some((app, _)) = scopes.get(hit.scope) else { continue };
        answer.lines.push(access.shown(app).catalog.hit(ActionId::new(hit.document)));
        answer.apps.push(app);
    }
    Ok(answer)
}

fn actions<'a>(access: &AccessContext, (app, actions): &'a Scope, page: Page) -> Answer<'a> {
    let (shown, listed) = (access.shown(app), actions.ones().skip(page.offset).take(page.limit));
    let lines = listed.map(|action| shown.catalog.short_hit(ActionId::new(action))).collect();
    Answer { lines, total: actions.count_ones(..), apps: vec![app], is_poor_fit: false }
}

fn apps<'a>(scopes: &[&Scope], page: Page) -> Answer<'a> {
    let lines = scopes.iter().skip(page.offset).take(page.limit).filter_map(|(app, actions)| {
        let purpose = Purpose::of(app, &actions.ones().map(ActionId::new).collect());
        let count = actions.count_ones(..);
        let noun = if count == 1 { "action" } else { "actions" };
        Some(format!("{} ({count} {noun})", purpose.line(app.slug.as_ref()?, usize::MAX)))
    });
    Answer { lines: lines.collect(), total: scopes.len(), ..Answer::default() }
}

fn write(access: &AccessContext, answer: Answer<'_>, page: Page) -> Vec<String> {
    let Answer { mut lines, total, apps, is_poor_fit } = answer;
    let next = page.offset.saturating_add(page.limit);
    if total == 0 {
        lines.push("No action matches. Try other words, or browse an app.".to_owned());
    } else if lines.is_empty() {
        lines.push(format!("There are only {total}: pass a lower offset."));
    } else if is_poor_fit {
        lines.push(
            "Note: no action fits well; these are only the nearest. Try other words, or browse an app."
                .to_owned(),
        );
    }
    if next < total {
        lines.push(format!("Note: {} more; pass offset {next} for the next.", total - next));
    }
    let instructed =
        apps.iter().filter(|app| !is_poor_fit && content::has_instructions_on_demand(access, app));
    let slugs: indexmap::IndexSet<_> = instructed.filter_map(|app| app.slug.as_ref()).collect();
    lines.extend(slugs.iter().map(|slug| {
        format!("Note: before you first use {slug}, read its instructions: mullion_describe {{\"name\":\"{slug}\"}}")
    }));
    lines
}

/// Without these, a model would take the hits for all that there is.
fn unavailable_notes<'a>(mut apps: impl Iterator<Item = Unavailable<'a>>) -> Vec<String> {
    let note = |app| format!("Note: {app}. Its actions may be missing here; try it again later.");
    let mut notes: Vec<_> = apps.by_ref().take(MAX_UNAVAILABLE).map(note).collect();
    let more = apps.count();
    notes.extend((more > 0).then(|| format!("Note: {more} more apps are not available.")));
    notes
}

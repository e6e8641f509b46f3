//! Tells a caller which apps it has to search for, and what each is for, in a fixed number of tokens.

use std::sync::Arc;

use mullion_access::Slug;
use mullion_surface::{ActionSet, Form, estimate_tokens};

use super::visible::VisibleApp;
use crate::catalogue::CompiledApp;
use crate::decision::AccessContext;

/// The built-in whose description has the directory. It is not in the instructions, which many clients drop.
pub(crate) const SEARCH_BUILTIN: &str = "search";

/// What the directory and its apps' instructions may cost together. With the built-ins it is under 600 tokens.
pub(super) const TOKENS: usize = 150;
/// How many words say what an app is for, from the fullest to none.
const LENGTHS: [usize; 10] = [24, 16, 12, 8, 6, 5, 4, 3, 2, 1];

/// What an app is for.
pub(crate) struct Purpose {
    words: Vec<String>,
    /// Whether they are a sentence of its description, and not the topics of the caller's actions.
    is_sentence: bool,
}

impl Purpose {
    pub fn of(app: &CompiledApp, actions: &ActionSet) -> Self {
        if let Some(summary) = app.catalog.summary() {
            return Self {
                words: summary.split_whitespace().map(str::to_owned).collect(),
                is_sentence: true,
            };
        }
        Self { words: topics(app, actions), is_sentence: false }
    }

    /// `slug: purpose`, with at most `length` topics, or twice as many words of a sentence, since they say less.
    pub fn line(&self, slug: &Slug, length: usize) -> String {
        let length = if self.is_sentence { length.saturating_mul(2) } else { length };
        match self.words.split_at_checked(length).unwrap_or((&self.words, &[])) {
            ([], _) => slug.to_string(),
            (shown, [_, ..]) if self.is_sentence => format!("{slug}: {}…", shown.join(" ")),
            (shown, _) => format!("{slug}: {}", shown.join(" ")),
        }
    }
}

#[cfg(feature = "search")]
fn topics(app: &CompiledApp, actions: &ActionSet) -> Vec<String> {
    /// Further words of an app's actions say little.
    const MAX_TOPICS: usize = 8;
    let actions = actions.iter().map(|action| app.catalog.action(action));
    let names = actions.filter(|action| action.is_visible_to_model()).map(|action| action.name());
    let mut words =
        mullion_search::topics(app.slug.as_ref().map_or("", Slug::as_str), &names.collect::<Vec<_>>());
    words.truncate(MAX_TOPICS);
    words
}

#[cfg(not(feature = "search"))]
fn topics(_: &CompiledApp, _: &ActionSet) -> Vec<String> {
    Vec::new()
}

/// The directory of those of `apps` that are left to search, within `tokens`.
pub(super) fn of(access: &AccessContext, apps: &[VisibleApp], tokens: usize) -> Option<Arc<str>> {
    let searched = apps.iter().filter(|it| it.view.form == Form::Search && is_for_model(it));
    let named: Vec<_> = searched.filter_map(|it| Some((it.app.slug.as_ref()?, it))).collect();
    // No more can be named, and of the rest only the number matters.
    let first = named.get(..tokens / 2).unwrap_or(&named);
    let key: Vec<_> = first.iter().map(|(_, it)| (it.app.id, &it.actions)).collect();
    let write = || with_purposes(&named, tokens).or_else(|| names_alone(first, named.len(), tokens));
    (!named.is_empty()).then(|| access.runtime.lists.directory((key, named.len(), tokens), write))?
}

/// Has the description of `mullion_search`, if that is among `builtins`, end with `directory`.
pub(super) fn add_to(builtins: &mut VisibleApp, directory: Option<&Arc<str>>) {
    let Some(directory) = directory.filter(|_| builtins.app.slug == Some(Slug::mullion())) else { return };
    let search = builtins.app.catalog.actions().find(|(_, action)| action.name() == SEARCH_BUILTIN);
    builtins.view.note = search.map(|(id, _)| (id, directory.clone()));
}

fn is_for_model(VisibleApp { app, actions, .. }: &VisibleApp) -> bool {
    actions.iter().any(|action| app.catalog.action(action).is_visible_to_model())
}

fn with_purposes(apps: &[(&Slug, &VisibleApp)], tokens: usize) -> Option<String> {
    // A slug, a word and their punctuation.
    const MIN_APP_TOKENS: usize = 4;
    if apps.len() * MIN_APP_TOKENS > tokens {
        return None;
    }
    let purposes: Vec<_> = apps.iter().map(|(slug, it)| (slug, Purpose::of(&it.app, &it.actions))).collect();
    let write = |length| {
        let lines: Vec<_> = purposes.iter().map(|(slug, purpose)| purpose.line(slug, length)).collect();
        format!("Apps: {}.", lines.join("; "))
    };
    LENGTHS.into_iter().map(write).find(|text| estimate_tokens(text) <= tokens)
}

fn names_alone(first: &[(&Slug, &VisibleApp)], total: usize, tokens: usize) -> Option<String> {
    let slugs: Vec<_> = first.iter().map(|(slug, _)| slug.as_str()).collect();
    let write = |count: usize| {
        let more = if count < total { format!(" and {} more", total - count) } else { String::new() };
        Some(format!("Apps: {}{more}.", slugs.get(..count)?.join(", ")))
    };
    (1..=slugs.len()).rev().filter_map(write).find(|text| estimate_tokens(text) <= tokens)
}

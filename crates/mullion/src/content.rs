//! The prompts, resources, templates and instructions that one caller has.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use mullion_surface::{Form, estimate_tokens};
use mullion_wire::{Introduction, List};

use crate::catalogue::{CompiledApp, Content, ContentItem, Readiness};
use crate::decision::{AccessContext, Item, Target};
use crate::grant::Grant;
use crate::provider::{ContentKind, Permit, Provider};
use crate::runtime::list_cache::{Fragment, join};

/// Content of one app: what all its callers share, or what the caller's own instance lists.
pub(crate) struct AppContent {
    pub app: Arc<CompiledApp>,
    pub content: Arc<Content>,
}

/// An app that may have a resource, and its provider that would.
pub(crate) struct Owner {
    pub app: Arc<CompiledApp>,
    pub provider: Arc<dyn Provider>,
}

impl AppContent {
    pub fn owner(&self, provider: &Arc<dyn Provider>) -> Owner {
        Owner { app: self.app.clone(), provider: provider.clone() }
    }
}

/// The apps whose content role the caller holds.
pub(crate) fn apps(access: &AccessContext) -> impl Iterator<Item = &Arc<CompiledApp>> {
    access.apps().filter(|app| access.decide_content(app, &Item::Lists).is_offered())
}

/// Each provider of `app` that lists for each caller separately, with the permit to ask it.
pub(crate) fn private_sources<'a>(
    access: &'a AccessContext,
    app: &'a Arc<CompiledApp>,
) -> impl Iterator<Item = (&'a Arc<dyn Provider>, Permit)> {
    let permit = || Grant::decide(access, Target { app: app.clone(), item: Item::Lists });
    app.private_content.iter().filter_map(move |provider| Some((provider, permit()?)))
}

/// The content of one kind that `apps` have for the caller, in their order.
pub(crate) async fn gather(
    access: &AccessContext,
    apps: Vec<&Arc<CompiledApp>>,
    kind: ContentKind,
) -> Vec<AppContent> {
    let of_each = apps.into_iter().map(|app| of_app(access, app, kind));
    join_all(of_each.collect::<Vec<_>>()).await.into_iter().flatten().collect()
}

async fn of_app(access: &AccessContext, app: &Arc<CompiledApp>, kind: ContentKind) -> Vec<AppContent> {
    let mut contents = vec![app.content.clone()];
    for (provider, permit) in private_sources(access, app).collect::<Vec<_>>() {
        // One slow instance must not hold up the others' lists for long.
        let listed =
            tokio::time::timeout(access.snapshot.host.first_list_wait, provider.content(permit, kind));
        if let Ok(Some(offer)) = listed.await {
            contents.push(access.runtime.contents.get(app, provider, offer));
        }
    }
    contents.into_iter().map(|content| AppContent { app: app.clone(), content }).collect()
}

/// The caller's list of prompts, resources or templates.
pub(crate) async fn list(access: &AccessContext, list: List) -> Fragment {
    let kind = if list == List::Prompts { ContentKind::Prompts } else { ContentKind::Resources };
    render(access, &gather(access, apps(access).collect(), kind).await, list)
}

/// A number that changes when the caller gains or loses an entry of `list`, but for those that its own instances
/// announce. It starts no instance.
pub(crate) fn digest(access: &AccessContext, list: List) -> u64 {
    let shared = apps(access).map(|app| AppContent { app: app.clone(), content: app.content.clone() });
    let shared: Vec<_> = shared.collect();
    let private = shared.iter().filter(|it| !it.app.private_content.is_empty()).map(|it| &it.app.slug);
    access.runtime.lists.hash((render(access, &shared, list), private.collect::<Vec<_>>()))
}

fn render(access: &AccessContext, contents: &[AppContent], list: List) -> Fragment {
    // Of two apps that list one URI, the first has it.
    let mut seen = HashSet::new();
    let offered = contents.iter().flat_map(|AppContent { app, content }| {
        let item = move |entry: &ContentItem| match list {
            List::Prompts => Item::Prompt(entry.local.clone()),
            _ => Item::Resource(entry.local.clone()),
        };
        let entries = content.items(list).into_iter().flatten();
        entries.filter(move |(_, entry)| access.decide_content(app, &item(entry)).is_offered())
    });
    join(offered.filter(|(key, _)| seen.insert(*key)).map(|(_, entry)| entry.listed.as_str()))
}

/// Whether the caller has to search for `app`, and is then told where its instructions are.
pub(crate) fn is_searched(access: &AccessContext, app: &CompiledApp) -> bool {
    app.slug.is_some() && access.form_of(app) == Form::Search
}

/// Whether the app has instructions for the caller that it may not have been given when it connected.
pub(crate) fn has_instructions_on_demand(access: &AccessContext, app: &CompiledApp) -> bool {
    app.reference_content.instructions.is_some()
        && is_searched(access, app)
        && access.decide_content(app, &Item::Lists).is_offered()
}

/// What the caller is told when it connects. The instructions of the apps that it has to search for are there as
/// far as they fit in `spare_tokens`.
pub(crate) async fn introduce(access: &AccessContext, spare_tokens: usize) -> Introduction {
    // No instance is started for instructions that would be left out.
    let may_fit = |app: &&Arc<CompiledApp>| {
        let known = app.reference_content.instructions.as_deref();
        !is_searched(access, app) || known.is_some_and(|text| estimate_tokens(text) <= spare_tokens)
    };
    let contents = gather(access, apps(access).filter(may_fit).collect(), ContentKind::Instructions).await;
    let alone = access.snapshot.alone.as_ref().and_then(Readiness::ready);
    let mut introduction = Introduction::default();
    introduction.instructions = join_instructions(access, &contents, spare_tokens);
    // An app with prompts can be installed at any time, and a handshake happens once.
    introduction.beyond_tools = !access.snapshot.apps.is_empty()
        || alone.is_none_or(|app| !app.content.is_empty() || !app.private_content.is_empty());
    introduction.tasks = access.apps().any(|app| app.has_tasks);
    introduction
}

/// The instructions of [`introduce`] as each app first listed them, so that no caller's instance is started or asked.
#[cfg(feature = "tokens")]
pub(crate) fn reference_instructions(access: &AccessContext, spare_tokens: usize) -> Option<String> {
    let contents =
        apps(access).map(|app| AppContent { app: app.clone(), content: app.reference_content.clone() });
    join_instructions(access, &contents.collect::<Vec<_>>(), spare_tokens)
}

fn join_instructions(
    access: &AccessContext,
    contents: &[AppContent],
    mut spare_tokens: usize,
) -> Option<String> {
    let instructions = contents.iter().filter_map(|AppContent { app, content }| {
        let text = content.instructions.as_ref()?;
        let text = match &app.slug {
            Some(slug) => format!("# {slug}\n{text}"),
            None => text.clone(),
        };
        if is_searched(access, app) {
            spare_tokens = spare_tokens.checked_sub(estimate_tokens(&text) + 1)?;
        }
        Some(text)
    });
    instructions.reduce(|all, text| all + "\n\n" + &text)
}

/// The app that declares `uri`. A listed resource beats a template, and of two apps the first by slug has it.
pub(crate) fn declared_owner(contents: &[AppContent], uri: &str) -> Option<Owner> {
    let listed = contents.iter().find_map(|it| Some(it.owner(&it.content.resources.get(uri)?.provider)));
    listed.or_else(|| contents.iter().find_map(|it| Some(it.owner(&it.content.template_for(uri)?.provider))))
}

/// The app in which one of the caller's actions has the MCP Apps page `uri`. A server need not list its pages.
pub(crate) fn page_owner(access: &AccessContext, uri: &str) -> Option<Owner> {
    access.apps().find_map(|app| {
        let provider = app.provider(access.action_with_page(app, uri)?)?;
        Some(Owner { app: app.clone(), provider: provider.clone() })
    })
}

/// The apps to ask for a URI that nobody declares, such as a link in a tool's result.
///
/// It goes only to the apps that use its scheme or, failing those, that declare no resource at all: one app's
/// URIs are not shown to every other.
pub(crate) fn likely_owners(contents: &[AppContent], uri: &str) -> Vec<Owner> {
    let open: Vec<_> = contents.iter().filter(|it| !it.content.unlisted.is_empty()).collect();
    let is_scheme_known = open.iter().any(|it| it.content.lists_scheme_of(uri));
    let is_likely = |content: &Content| match is_scheme_known {
        true => content.lists_scheme_of(uri),
        false => open.len() == 1 || content.lists_nothing(),
    };
    let likely = open.iter().filter(|it| is_likely(&it.content));
    likely.flat_map(|it| it.content.unlisted.iter().map(|provider| it.owner(provider))).collect()
}

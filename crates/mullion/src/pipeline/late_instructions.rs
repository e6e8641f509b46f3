//! The instructions of an app that was still starting when its caller connected.
//!
//! The protocol sends instructions once, and has no notice that they changed. So the caller is told where to get
//! them, and is given them with the app's first result in any case.

use mullion_access::Slug;
use mullion_surface::Form;
use mullion_wire::{Introduction, Reply};

use super::append_text::append_text;
use super::invocation::Invocation;
use crate::catalogue::Readiness;
use crate::content;
use crate::decision::AccessContext;
use crate::provider::ContentKind;

/// It names no app, since a deny may yet withhold all of one from the caller.
const NOTICE: &str = "Some apps are still starting. Before you first use an app that has no instructions here, call \
                      mullion_capabilities: it gives the instructions of those that have started since.";

/// Notes which apps `introduction` lacks, and says so in it.
pub(crate) fn announce(access: &AccessContext, introduction: &mut Introduction) {
    let (missed, mut is_any_late) = (&access.runtime.missed_instructions, false);
    for app in access.snapshot.policy.apps_bound_to(&access.subject) {
        // Search itself says which of its apps are starting, and where their instructions are.
        let record = access.snapshot.apps.get(app.slug());
        let own_form = record.and_then(|record| record.app.own_options()).map(|own| own.form);
        let is_searched = access.form_given(own_form) == Form::Search;
        match record.filter(|_| !is_searched).map(|record| &record.readiness) {
            Some(Readiness::Starting) => {
                missed.insert(app.slug(), access.caller());
                is_any_late = true;
            }
            Some(Readiness::Ready(_)) => _ = missed.remove(app.slug(), access.caller()),
            _ => {}
        }
    }
    if is_any_late {
        // First, since clients cut long instructions.
        let texts = [NOTICE].into_iter().chain(introduction.instructions.as_deref());
        introduction.instructions = Some(texts.collect::<Vec<_>>().join("\n\n"));
    }
}

/// The instructions of those of the caller's apps that `is_wanted` picks.
pub(crate) async fn gather(access: &AccessContext, is_wanted: impl Fn(&Slug) -> bool) -> Option<String> {
    let apps = content::apps(access).filter(|app| app.slug.as_ref().is_some_and(&is_wanted)).collect();
    let contents = content::gather(access, apps, ContentKind::Instructions).await;
    let texts = contents.iter().filter_map(|it| {
        Some(format!(
            "Instructions of the app `{}`:\n{}",
            it.app.slug.as_ref()?,
            it.content.instructions.as_ref()?
        ))
    });
    texts.reduce(|all, text| all + "\n\n" + &text)
}

/// Adds them to a tool's result as its last block, if the caller still lacks them.
pub(super) async fn append(invocation: &Invocation, reply: &mut Reply) {
    let (access, target) = (&invocation.grant.access, &invocation.grant.target);
    let (Reply::Complete(result), Some(slug), Some(_)) = (reply, &target.app.slug, target.action()) else {
        return;
    };
    if !access.runtime.missed_instructions.remove(slug, access.caller()) {
        return;
    }
    if let Some(text) = Box::pin(gather(access, |app| app == slug)).await {
        append_text(result, &text);
    }
}

//! What the lock file leaves out, or has in vain.

use mullion::{AppState, AppStatus};

use crate::config::{AppKind, Config};

pub(super) fn warnings(config: &Config, apps: &[AppStatus]) -> Vec<String> {
    let is_upstream =
        |app: &AppStatus| config.apps.get(app.slug.as_str()).is_some_and(|it| it.kind != AppKind::BuiltIn);
    let is_on = |app: &AppStatus| !matches!(app.state, AppState::Disabled | AppState::NotInstalled);
    let unlocked =
        apps.iter().filter(|app| config.lock.exists && !app.locked && is_upstream(app) && is_on(app));
    let unlocked = unlocked.map(|AppStatus { slug, .. }| {
        format!(
            "the lock file lacks `{slug}`, so its tools and their roles can differ from store to store\n  \
             help: review them with `mullion app diff {slug}`, and add them with `mullion app pin {slug}`"
        )
    });
    let gone = config.lock.apps.keys().filter(|slug| apps.iter().all(|app| app.slug != **slug));
    let gone = gone.map(|slug| {
        format!(
            "the lock file has `{slug}`, and there is no such app\n  help: run `mullion app unpin {slug}`"
        )
    });
    unlocked.chain(gone).collect()
}

//! Apps that are handed the folder of the config or the store. Whoever can use one could give itself any right.

use std::path::{Path, PathBuf};

use mullion::store::Location;

use crate::config::AppConfig;
use crate::loader::LoadedConfig;

pub(super) fn warnings(LoadedConfig { config, source, .. }: &LoadedConfig) -> Vec<String> {
    let store = match &config.server.store.0 {
        Location::Sqlite(path) => Some(("store", path)),
        _ => None,
    };
    let files = [("config", &source.path)].into_iter().chain(store);
    let files: Vec<_> = files.filter_map(|(kind, path)| Some((kind, path.canonicalize().ok()?))).collect();

    let mut warnings = Vec::new();
    for (slug, app) in &config.apps {
        let given = paths_given(app);
        let reaching = |file: &Path| given.iter().find(|path| file.starts_with(path));
        let reached: Vec<_> =
            files.iter().filter_map(|(kind, file)| Some((*kind, reaching(file)?))).collect();
        if let Some((_, path)) = reached.first() {
            let what =
                reached.iter().map(|(kind, _)| format!("the {kind}")).collect::<Vec<_>>().join(" and ");
            warnings.push(format!(
                "`{slug}` is pointed at {}, which holds {what}: its users could change who may do what\n  \
                 help: give it a folder of its own",
                path.display()
            ));
        }
    }
    warnings
}

/// The files and folders that an app's arguments and variables name, whole or after a `=`.
fn paths_given(app: &AppConfig) -> Vec<PathBuf> {
    let Some(process) = app.process() else { return Vec::new() };
    let cwd = process.cwd.clone().unwrap_or_default();
    let texts = process.args.iter().chain(process.env.values()).map(|text| text.0.expose());
    let words = texts
        .flat_map(|text| [text].into_iter().chain(text.split(['=', ',']).filter(move |word| *word != text)));
    let resolve = |word: &str| match word.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            Some(std::env::home_dir()?.join(rest.trim_start_matches('/')))
        }
        _ => Some(cwd.join(word.strip_prefix("file://").unwrap_or(word))),
    };
    words.filter(|word| !word.is_empty()).filter_map(|word| resolve(word)?.canonicalize().ok()).collect()
}

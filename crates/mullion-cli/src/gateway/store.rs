//! Opening a config's store. A new one is not made in place of one that is known to have existed, since it would
//! have none of that one's denies, pins and keys.

use std::path::{Path, PathBuf};

use mullion::store::{self, Location, Store};
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Outcome};
use crate::loader::LoadedConfig;
use crate::output::tell;

const DEFAULT_STORE: &str = "mullion.db";
const LAST_USE_EXTENSION: &str = "store";

/// A sign that a store was in use before.
enum Trace {
    /// That store or a part of it is still there, or may be.
    Remains(String),
    /// That store is gone, or may be another config's.
    Hint(String),
}

/// What `.CONFIG.store` holds. It names no host or password.
#[derive(PartialEq, Serialize, Deserialize)]
struct LastUse {
    /// So that a copy of the file, as in a clone of a repository, counts for nothing.
    config: PathBuf,
    /// `None` for PostgreSQL.
    sqlite: Option<PathBuf>,
}

/// Without `is_noted`, no earlier store is looked for, and this use leaves no trace beside the config.
pub(super) async fn open(loaded: &LoadedConfig, is_noted: bool) -> Outcome<Store> {
    let location = &loaded.config.server.store.0;
    let cannot_open = |error| Failure::failed(format!("cannot open {location}: {error}"));
    if loaded.is_partial {
        return Store::open_existing(location.clone()).await.map_err(cannot_open);
    }
    let Some(this_use) = LastUse::of(loaded).filter(|_| is_noted) else {
        return Store::open_at(location.clone()).await.map_err(cannot_open);
    };
    // Looked for first, since another process that makes the store meanwhile leaves the same traces.
    let traces = traces(&this_use, loaded);
    let store = match Store::open_existing(location.clone()).await {
        Err(store::Error::NoStore) => {
            judge(location, &traces)?;
            Store::open_at(location.clone()).await
        }
        opened => opened,
    };
    store.inspect(|_| this_use.save()).map_err(cannot_open)
}

/// Whether a partial config names the store that was in use. A fault can hide `store`, and leave the default.
pub(super) fn is_the_one_in_use(loaded: &LoadedConfig) -> bool {
    LastUse::of(loaded).is_some_and(|this_use| match this_use.earlier() {
        Some(earlier) => earlier == this_use,
        None => this_use.sqlite != Some(this_use.config.with_file_name(DEFAULT_STORE)),
    })
}

/// Notes that the config's store exists now.
pub(crate) fn note_use(loaded: &LoadedConfig) {
    LastUse::of(loaded).iter().for_each(LastUse::save);
}

fn judge(location: &Location, traces: &[Trace]) -> Outcome {
    if let Some(Trace::Remains(why)) = traces.iter().find(|trace| matches!(trace, Trace::Remains(_))) {
        return Err(Failure::failed(format!(
            "there is no store at {location}, but {why}. A new store would have none of the old one's denies, pins and \
             keys, so none was made\n\
             help: put the old store back, or move it here with `mullion store export FILE` under the old `store` and \
             `mullion store import FILE` under this one\n\
             help: to start with an empty store, run `mullion store init`"
        )));
    }
    if let Some(Trace::Hint(why)) = traces.first() {
        let warning = format!("a new, empty store is made at {location}, although {why}");
        match tracing::enabled!(tracing::Level::WARN) {
            true => tracing::warn!("{warning}"),
            false => tell(format!("warning: {warning}")),
        }
    }
    Ok(())
}

fn traces(this_use: &LastUse, loaded: &LoadedConfig) -> Vec<Trace> {
    let remains = |file: &Path| Trace::Remains(format!("{} is left from an earlier store", file.display()));
    let is_other_store = |file: &Path| {
        Some(file) != this_use.sqlite.as_deref() && file.metadata().is_ok_and(|file| file.len() > 0)
    };
    let mut traces = Vec::new();
    if let Some(file) = &this_use.sqlite {
        let (secret, mut log) = (file.with_added_extension("secret"), file.clone());
        log.as_mut_os_string().push("-wal");
        traces.extend(secret.exists().then(|| remains(&secret)));
        traces.extend((log.exists() && !file.exists()).then(|| remains(&log)));
    }
    let default = this_use.config.with_file_name(DEFAULT_STORE);
    match this_use.earlier().map(|earlier| earlier.sqlite) {
        Some(None) => {
            traces.push(Trace::Remains("this config was last used with a PostgreSQL store".to_owned()))
        }
        Some(Some(file)) => {
            let why = format!("this config was last used with sqlite:{}", file.display());
            traces.push(if is_other_store(&file) { Trace::Remains(why) } else { Trace::Hint(why) });
        }
        None if is_other_store(&default) => {
            let why = format!("there is one beside the config, {}", default.display());
            traces.push(if this_use.shares_folder() { Trace::Hint(why) } else { Trace::Remains(why) });
        }
        None => {}
    }
    let has_files = |folder: &PathBuf| folder.read_dir().is_ok_and(|mut files| files.next().is_some());
    let data = loaded.config.data_root().filter(has_files);
    traces.extend(data.map(|folder| Trace::Hint(format!("apps have data in {}", folder.display()))));
    traces
}

impl LastUse {
    /// `None` for a store in memory.
    fn of(loaded: &LoadedConfig) -> Option<Self> {
        let sqlite = match &loaded.config.server.store.0 {
            Location::Sqlite(file) => Some(file.components().collect()),
            Location::Postgres(_) => None,
            _ => return None,
        };
        Some(Self { config: loaded.source.folder().ok()?.join(loaded.source.path.file_name()?), sqlite })
    }

    fn file(&self) -> PathBuf {
        let name = self.config.file_name().unwrap_or_default();
        self.config.with_file_name(format!(".{}.{LAST_USE_EXTENSION}", name.display()))
    }

    fn earlier(&self) -> Option<Self> {
        let earlier: Self = serde_json::from_slice(&std::fs::read(self.file()).ok()?).ok()?;
        (earlier.config == self.config).then_some(earlier)
    }

    /// Whether another config in the same folder has been used.
    fn shares_folder(&self) -> bool {
        let files =
            self.config.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        files
            .map(|file| file.path())
            .any(|file| file != self.file() && file.extension().is_some_and(|it| it == LAST_USE_EXTENSION))
    }

    /// A config's folder may well be read-only.
    fn save(&self) {
        if self.earlier().as_ref() != Some(self)
            && let Ok(text) = serde_json::to_vec(self)
        {
            let _ = std::fs::write(self.file(), text);
        }
    }
}

//! Loads the config, from its own file or from a client's list of servers.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use mullion::store::Location;
use mullion_upstream::secrets::is_secret;

use crate::args::GlobalArgs;
use crate::config::template::process_environment;
use crate::config::{AppKind, BuiltInApps, Config, Scalar, Secret, Sha256, StoreAddress, UsedBy};
use crate::failure::{Failure, Outcome};
use crate::lists::{ListContext, ServerList};
use crate::source::{Inputs, Source, Syntax};

/// Tells a child which lists are served above it, so that one which starts Mullion on the same list ends there.
const SERVED_LISTS: &str = "MULLION_SERVED_LISTS";

#[derive(Debug, Clone)]
pub(crate) enum ConfigLoader {
    File(PathBuf),
    List(PathBuf),
}

pub(crate) struct LoadedConfig {
    pub config: Config,
    pub source: Source,
    /// The other files that it was read from.
    pub inputs: Inputs,
    /// What was renamed or left out of a list.
    pub notes: Vec<String>,
    /// Whether the file is invalid, so that `config` is only its `[server]` table.
    pub is_partial: bool,
}

impl LoadedConfig {
    /// Fails, with their lines, if values that `is_used` picks could not be filled in.
    pub fn require(&self, is_used: impl Fn(&UsedBy) -> bool) -> Outcome {
        self.config.require(&self.source, is_used)
    }

    /// The same problems, each on one line.
    pub fn unresolved(&self, is_used: impl Fn(&UsedBy) -> bool) -> Vec<String> {
        self.config.unresolved_problems(is_used).map(|problem| self.source.describe(problem)).collect()
    }

    pub fn log_notes(&self) {
        self.notes.iter().for_each(|note| tracing::warn!("{note}"));
    }
}

impl ConfigLoader {
    pub fn of(global: &GlobalArgs) -> Self {
        global.servers.clone().map_or_else(|| Self::File(global.config.clone()), Self::List)
    }

    pub fn path(&self) -> &Path {
        let (Self::File(path) | Self::List(path)) = self;
        path
    }

    /// `inputs` gains each file that is tried, also if this fails: mending any of them may help.
    pub fn load(&self, built_in: &BuiltInApps, inputs: &mut Inputs) -> Outcome<LoadedConfig> {
        let filled_in = RefCell::new(Vec::new());
        let environment = |name: &str| {
            let value = process_environment(name)?;
            if is_secret(name, &value) {
                filled_in.borrow_mut().push(Secret::from(value.clone()));
            }
            Some(value)
        };
        let mut loaded = match self {
            Self::File(path) => {
                let mut source = read_config(path)?;
                let config = Config::load(&mut source, &environment, built_in, inputs)?;
                LoadedConfig { notes: Vec::new(), config, source, inputs: inputs.clone(), is_partial: false }
            }
            Self::List(path) => {
                let list = read_list(path, built_in)?;
                inputs.note_policy(path, &list.source.text);
                let mut config = list.to_config(&environment)?;
                assign_store(&mut config, path)?;
                let env_files = config.apps.values().filter_map(|app| app.process()?.env_file.as_ref());
                env_files.for_each(|file| inputs.add(file));
                let (source, notes) = (list.source, list.notes);
                LoadedConfig { config, source, inputs: inputs.clone(), notes, is_partial: false }
            }
        };
        loaded.config.filled_in.extend(filled_in.into_inner());
        Ok(loaded)
    }

    /// The `[server]` table of a config that cannot be loaded whole.
    pub fn load_partial(&self) -> Option<LoadedConfig> {
        let Self::File(path) = self else { return None };
        let mut source = read_config(path).ok()?;
        // It declares no user, so it must not pass for a newer version of the config.
        source.modified = None;
        let config = Config::load_server(&source, &process_environment)?;
        let note =
            format!("{} is invalid, so only its store is used; `mullion check` says why", path.display());
        Some(LoadedConfig { config, source, inputs: Inputs::default(), notes: vec![note], is_partial: true })
    }
}

fn read_config(path: &Path) -> Outcome<Source> {
    let name = path.display();
    let source = Source::read(path, Syntax::Toml).map_err(|failure| match failure {
        Failure::Usage(why) if !path.exists() => Failure::Usage(format!(
            "{why}\nhelp: name a config with -c, write one with `mullion init --from LIST`, or use `--servers LIST`"
        )),
        failure => failure,
    })?;
    if source.text.trim_start().starts_with('{') {
        return Err(Failure::usage(format!(
            "{name} is JSON, and a config is TOML\nhelp: for a client's server list, write `--servers {name}`"
        )));
    }
    Ok(source)
}

pub(crate) fn read_list(path: &Path, built_in: &BuiltInApps) -> Outcome<ServerList> {
    let mut reserved = built_in.reserved();
    reserved.extend(built_in.apps.iter().map(|app| app.slug().clone()));
    let context = ListContext {
        home: std::env::home_dir(),
        current_folder: std::env::current_dir()?,
        environment: &process_environment,
        reserved: &reserved,
    };
    ServerList::read(path, &context)
}

/// Gives a list a store of its own, since one slug can be another server in another list.
fn assign_store(config: &mut Config, list: &Path) -> Outcome {
    let path = list.canonicalize().or_else(|_| std::path::absolute(list))?;
    let id: String = hex::encode(Sha256::of(&path.to_string_lossy()).0).chars().take(12).collect();
    let above = process_environment(SERVED_LISTS).unwrap_or_default();
    if above.contains(&id) {
        return Err(Failure::usage(format!(
            "{} starts Mullion on itself: take that entry out",
            list.display()
        )));
    }
    for app in config.apps.values_mut() {
        if let AppKind::Process(process, _) = &mut app.kind {
            process.env.insert(SERVED_LISTS.into(), Scalar(format!("{above}/{id}").into()));
        }
    }

    let folder = data_folder()?;
    std::fs::create_dir_all(&folder).map_err(|error| {
        Failure::failed(format!(
            "cannot make {}: {error}\nhelp: name another folder in MULLION_DATA_DIR",
            folder.display()
        ))
    })?;
    config.server.store = StoreAddress(Location::Sqlite(folder.join(format!("list-{id}.db"))));
    Ok(())
}

/// Where the OS user's own state is kept. It may not exist yet.
pub(crate) fn data_folder() -> Outcome<PathBuf> {
    Ok(match std::env::var_os("MULLION_DATA_DIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => std::path::absolute(folder)?,
        None => etcetera::choose_base_strategy()?.data_dir().join("mullion"),
    })
}

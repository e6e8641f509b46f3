//! What a config's children are kept from.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use mullion::store::Location;
use mullion_upstream::sandbox::{Confinement, Protected};
use parking_lot::Mutex;

use crate::config::{AppConfig, Config};
use crate::loader::LoadedConfig;
use crate::source::Inputs;

/// Confines the children of one config file. Clones share the protected files.
#[derive(Clone)]
pub(crate) struct Confiner {
    protected: Protected,
    /// The store and the TLS key that were opened at the start. They stay in use when an edit names others.
    open_files: Vec<PathBuf>,
    /// The data root at the start. What it holds stays there when an edit names another.
    first_data_root: Option<PathBuf>,
    /// The files of earlier versions of the config. An upstream may still use their secrets.
    earlier_files: Arc<Mutex<BTreeSet<PathBuf>>>,
}

impl Confiner {
    pub fn new(loaded: &LoadedConfig) -> Self {
        let confiner = Self {
            protected: Protected::default(),
            open_files: server_files(&loaded.config),
            first_data_root: loaded.config.data_root(),
            earlier_files: Arc::default(),
        };
        confiner.follow(loaded, &Inputs::default());
        confiner
    }

    /// Protects the files of this version of the config, and those that a `rejected` edit of it names, also from running children.
    pub fn follow(&self, LoadedConfig { config, source, inputs, .. }: &LoadedConfig, rejected: &Inputs) {
        let mut files = self.earlier_files.lock();
        files.retain(|file| file.exists());
        files.extend(inputs.paths());
        // No child can reach what this process cannot, and trying to protect it would stop them all.
        let named = rejected.paths().filter(|path| path.try_exists().is_ok());
        let read_from = [source.path.clone()].into_iter().chain(files.iter().cloned()).chain(named);
        let folders = self.first_data_root.clone().into_iter().chain(config.data_root());
        self.protected.set(read_from.chain(self.open_files.clone()).chain(server_files(config)), folders);
    }

    pub fn of(&self, app: &AppConfig) -> Confinement {
        let confinement = Confinement::new(self.protected.clone());
        match app.process().and_then(|process| process.sandbox.as_ref()) {
            Some(sandbox) => confinement.sandbox(sandbox.into()),
            None => confinement,
        }
    }
}

/// SQLite's own side files are named after the database, and so are protected with it. The secret may be a link.
/// The audit log's file has part of what the store has.
fn server_files(config: &Config) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(config.server.tls_key.clone());
    if let Location::Sqlite(path) = &config.server.store.0 {
        files.extend([path.clone(), path.with_added_extension("secret")]);
    }
    files.extend(config.audit.file.clone().filter(|file| !file.starts_with("/dev")));
    files
}

//! An app's last list, on disk, so that the next run can serve it before the server starts.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{env, fs};

use mullion::provider::{Json, Offer};
use mullion_wire::client::{CallerCapabilities, Era, EraCache};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::data_folder::DataFolder;
use crate::isolation::InstanceKey;
use crate::listing::Declared;
use crate::settings::{Settings, Source};

/// An argument with such an ending is the server's code.
const SCRIPT_EXTENSIONS: &[&str] = &["cjs", "dll", "jar", "js", "mjs", "mts", "php", "py", "rb", "sh", "ts"];

#[derive(Clone)]
pub(crate) struct KeptList {
    folder: DataFolder,
    file: PathBuf,
    /// Of all that decides which server runs, and how.
    fingerprint: String,
    era: EraCache,
    callers: CallerCapabilities,
}

/// What the primary instance listed, masked.
#[derive(Clone)]
pub(crate) struct Listed {
    /// The instance that the prompts, resources, templates and instructions are of.
    pub instance: InstanceKey,
    pub declared: Declared,
    pub offer: Arc<Offer>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    fingerprint: String,
    era: Option<Era>,
    /// The capabilities of the one client that it was listed for, if there was one.
    callers: Option<String>,
    instance: InstanceKey,
    declared: Declared,
    tools: Vec<Json>,
    prompts: Vec<Json>,
    resources: Vec<Json>,
    templates: Vec<Json>,
    instructions: Option<String>,
    unlisted_resources: bool,
    tasks: bool,
}

impl KeptList {
    pub fn of(settings: &Settings) -> Option<Self> {
        let folder = settings.data_folder()?;
        // One list of servers is used from many projects, and each keeps a list of its own.
        let name = hex::encode(&Sha256::digest(format!("{:?}", settings.cwd))[..8]);
        let file = folder.lists().join(name).with_extension("json");
        let (era, callers) = (settings.client.era.clone(), settings.client.callers.clone());
        Some(Self { folder, file, fingerprint: fingerprint(settings)?, era, callers })
    }

    fn callers(&self) -> Option<String> {
        self.callers.get().map(|callers| format!("{callers:?}"))
    }

    pub fn exists(&self) -> bool {
        self.file.exists()
    }

    /// Restores the era too. `None` if there is no list for these settings. A damaged one is as good as none.
    pub fn load(&self) -> Option<Listed> {
        let stored: Stored = serde_json::from_slice(&fs::read(&self.file).ok()?).ok()?;
        if stored.fingerprint != self.fingerprint {
            return None;
        }
        if let Some(era) = stored.era {
            self.era.set(era);
        }
        // A server may list other tools for a client with other capabilities.
        if stored.callers.zip(self.callers()).is_some_and(|(then, now)| then != now) {
            return None;
        }
        let mut offer = Offer::default();
        (offer.tools, offer.prompts) = (stored.tools, stored.prompts);
        (offer.resources, offer.templates) = (stored.resources, stored.templates);
        offer.instructions = stored.instructions;
        (offer.unlisted_resources, offer.tasks) = (stored.unlisted_resources, stored.tasks);
        Some(Listed { instance: stored.instance, declared: stored.declared, offer: offer.into() })
    }

    /// Replaces the file in one step, since several gateways may share it.
    pub fn save(&self, Listed { instance, declared, offer }: Listed) -> io::Result<()> {
        let Offer { tools, prompts, resources, templates, instructions, unlisted_resources, tasks, .. } =
            Arc::unwrap_or_clone(offer);
        let (fingerprint, era) = (self.fingerprint.clone(), self.era.get());
        let stored = Stored {
            fingerprint,
            era,
            callers: self.callers(),
            instance,
            declared,
            tools,
            prompts,
            resources,
            templates,
            instructions,
            unlisted_resources,
            tasks,
        };
        self.folder.create(&self.folder.lists())?;
        let mut file = NamedTempFile::new_in(self.folder.lists())?;
        file.write_all(&serde_json::to_vec(&stored)?)?;
        file.persist(&self.file)?;
        Ok(())
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.file);
    }
}

/// `None` for a server in this process, which starts at no cost.
fn fingerprint(settings: &Settings) -> Option<String> {
    let Settings { args, env, cwd, headers, secrets, sse_only, relay_roots, isolation, client, .. } =
        settings;
    let server = match &settings.source {
        Source::Url(url) => url.clone(),
        Source::Command(program) => format!("{:?}", (program, versions(program, settings))),
        #[cfg(feature = "rmcp")]
        Source::Embedded(_) => return None,
    };
    let launch = (server, args, env, cwd, headers, &settings.headers_command, secrets, &settings.templates);
    let options =
        (sse_only, relay_roots, isolation, settings.keyring.is_some(), client.max_entries, client.max_pages);
    // Debug text is not stable between releases, so each release starts its apps once.
    Some(hex::encode(Sha256::digest(format!("{:?}", (env!("CARGO_PKG_VERSION"), launch, options)))))
}

/// The size and time of the program and of its scripts, which change when the server is upgraded.
fn versions(program: &OsStr, settings: &Settings) -> Vec<(u64, Option<SystemTime>)> {
    let folder = settings.cwd.clone().unwrap_or_default();
    let configured = settings.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
    let path = configured.or_else(|| env::var_os("PATH")).unwrap_or_default();
    let program =
        env::split_paths(&path).chain([folder.clone()]).map(|it| it.join(program)).find(|it| it.is_file());
    let is_script =
        |path: &&Path| path.extension().is_some_and(|it| SCRIPT_EXTENSIONS.iter().any(|known| it == *known));
    let scripts = settings.args.iter().map(Path::new).filter(is_script).map(|script| folder.join(script));
    let files = program.into_iter().chain(scripts).filter_map(|file| fs::metadata(file).ok());
    files.map(|file| (file.len(), file.modified().ok())).collect()
}

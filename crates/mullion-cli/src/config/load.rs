//! From the file's text to a config that is known to be valid.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::placeholders::Expander;
use super::table::TableReader;
use super::template::Environment;
use super::unresolved::{Unresolved, UsedBy};
use super::variables::{self, Variables};
use super::{AppConfig, AppKind, BuiltInApps, Config, LockFile, SurfaceConfig, include, validate};
use crate::failure::Outcome;
use crate::source::{Document, Inputs, KeyPath, Problem, Source};

impl Config {
    /// Variables are filled in or [`unresolved`](Self::unresolved), and every path is absolute.
    ///
    /// `source` gains the files that it includes. `inputs` gains every other file that is tried, also if this fails.
    pub fn load(
        source: &mut Source,
        environment: Environment<'_>,
        built_in: &BuiltInApps,
        inputs: &mut Inputs,
    ) -> Outcome<Self> {
        inputs.note_policy(&source.path, &source.text);
        let (folder, own) = (source.folder()?, include::parse(source)?.into_inner());
        let variables = Variables::read(&own, &folder, environment, inputs)
            .map_err(|problem| source.refuse([problem]))?;
        let environment: Environment<'_> = &|name| variables.get(name, environment);
        let entries = include::entries(&own, environment);
        drop(own);
        include::append_files(source, &entries, inputs)?;

        let Document { table: mut document, repeated } = source.document();
        let mut problems = Vec::new();
        for (key, first) in repeated {
            let why = format!("`{}` is declared at {} too", key.get_ref(), source.position_at(first.start));
            problems.push(Problem::at_span(Some(key.span()), why).help("each is declared in one file alone"));
        }
        let apps = document.get_ref().get("apps").and_then(|apps| apps.get_ref().as_table());
        let app_folders: HashMap<_, _> = (apps.into_iter().flat_map(|apps| apps.keys()))
            .filter_map(|slug| Some((slug.get_ref().to_string(), source.included_folder(slug.span().start)?)))
            .collect();
        let expander =
            Expander::run(document.get_mut(), environment, (source, &folder), inputs).map_err(|all| {
                source.refuse(all.into_iter().chain(variables::missing_file(variables.path.as_deref())))
            })?;

        let read = Self::read(TableReader::root(document), built_in, &mut problems);
        let mut config = read.map_err(|problem| source.refuse([problem]))?;
        expander.complete(&mut config);
        problems.extend(validate::problems(&config, source, built_in));
        config.resolve_server(&folder);
        config.resolve_apps(|slug| app_folders.get(slug).copied().unwrap_or(&folder), environment, inputs);
        let lock_file = std::path::absolute(LockFile::path(&source.path))?;
        config.lock = LockFile::read(&lock_file, inputs)?;
        config.filled_in.extend(variables.secrets());
        config.env_file.clone_from(&variables.path);
        if problems.is_empty() { Ok(config) } else { Err(source.refuse(problems)) }
    }

    /// The `[server]` table alone, of a file that has a fault somewhere else.
    pub fn load_server(source: &Source, environment: Environment<'_>) -> Option<Self> {
        let source = Source::new(&source.path, without_other_tables(&source.text), source.syntax);
        let (folder, mut inputs) = (source.folder().ok()?, Inputs::default());
        let mut document = include::parse(&source).ok()?;
        let variables = Variables::read(document.get_ref(), &folder, environment, &mut inputs).ok()?;
        let environment: Environment<'_> = &|name| variables.get(name, environment);
        let expander =
            Expander::run(document.get_mut(), environment, (&source, &folder), &mut inputs).ok()?;
        let read = Self::read(TableReader::root(document), &BuiltInApps::default(), &mut Vec::new()).ok()?;
        let mut config = Self { server: read.server, ..Self::default() };
        expander.complete(&mut config);
        config.resolve_server(&folder);
        Some(config)
    }

    /// Loads it as a server does, which uses every variable.
    #[cfg(test)]
    pub fn parse(source: &Source, environment: Environment<'_>, built_in: &BuiltInApps) -> Outcome<Self> {
        let mut source = Source::new(&source.path, &source.text, source.syntax);
        let config = Self::load(&mut source, environment, built_in, &mut Inputs::default())?;
        config.require(&source, |_| true).map(|()| config)
    }

    /// Fails on a key or value that cannot be read. What leaves the rest meaningful goes to `problems`.
    fn read(
        mut root: TableReader<'_>,
        built_in: &BuiltInApps,
        problems: &mut Vec<Problem>,
    ) -> Result<Self, Problem> {
        let (surface, apps) = (root.table("surface")?, root.table("apps")?);
        let mut config: Self = root.take()?;
        root.finish()?;
        config.surface = SurfaceConfig::read(surface)?;
        for (slug, table) in apps.into_tables()? {
            let app = AppConfig::read(table, built_in.app(&slug).is_some(), problems)?;
            config.apps.insert(slug, app);
        }
        Ok(config)
    }

    /// Makes the server's paths absolute.
    fn resolve_server(&mut self, folder: &Path) {
        self.server.store.0 = self.server.store.0.clone().relative_to(folder);
        for file in self.server.tls_cert.iter_mut().chain(&mut self.server.tls_key) {
            *file = folder.join(&file);
        }
        let data_dir = self.data_root().unwrap_or_else(|| "mullion-data".into());
        self.server.data_dir = Some(folder.join(data_dir).components().collect());
        self.audit.file = self.audit.file.take().map(|file| folder.join(file));
        if let Some(model) = &mut self.search.model
            && (model.starts_with(".") || model.starts_with("..") || folder.join(&model).is_dir())
        {
            *model = folder.join(&model);
        }
    }

    /// Makes each app's paths absolute, from the folder of the file that declares it, and reads its file of variables.
    fn resolve_apps<'f>(
        &mut self,
        folder_of: impl Fn(&str) -> &'f Path,
        environment: Environment<'_>,
        inputs: &mut Inputs,
    ) {
        for (slug, app) in &mut self.apps {
            let folder = folder_of(slug);
            let used_by = UsedBy::App(slug.clone());
            if let AppKind::Remote(remote, keys) = &mut app.kind {
                match remote.resolve_document(folder, keys, |file| inputs.add(file)) {
                    Err(why) if !self.unresolved.iter().any(|known| known.used_by == used_by) => {
                        let problem = Problem::at_value(&KeyPath::of("apps").join(slug).join("openapi"), why);
                        self.unresolved.push(Unresolved { used_by: used_by.clone(), problem });
                    }
                    _ => {}
                }
                folder.clone_into(&mut remote.headers_command_folder);
            }
            let AppKind::Process(process, _) = &mut app.kind else { continue };
            if let Some(file) = &process.env_file {
                inputs.add(&folder.join(file).components().collect::<PathBuf>());
            }
            // The file's name may be a stand-in.
            if let Err(why) = process.resolve(folder, environment)
                && !self.unresolved.iter().any(|known| known.used_by == used_by)
            {
                let problem = Problem::at_value(&KeyPath::of("apps").join(slug).join("env_file"), why);
                self.unresolved.push(Unresolved { used_by, problem });
            }
        }
    }
}

/// Blanks out each table but the top level and `[server]`. What is left keeps its offsets.
fn without_other_tables(text: &str) -> String {
    let mut is_kept = true;
    let kept_or_blank = |line: &str| {
        if line.trim_start().starts_with('[') {
            is_kept = line.trim_start().starts_with("[server]");
        }
        if is_kept { line.to_owned() } else { " ".repeat(line.len() - 1) + "\n" }
    };
    text.split_inclusive('\n').map(kept_or_blank).collect()
}

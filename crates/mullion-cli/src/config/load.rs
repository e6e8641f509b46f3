//! From the file's text to a config that is known to be valid.

use std::path::{Path, PathBuf};

use toml::de::DeTable;

use super::placeholders::Expander;
use super::table::TableReader;
use super::template::Environment;
use super::variables::Variables;
use super::{AppConfig, AppKind, BuiltInApps, Config, SurfaceConfig, validate};
use crate::failure::Outcome;
use crate::source::{KeyPath, Problem, Source};

impl Config {
    /// Variables are filled in, and every path is absolute.
    pub fn parse(source: &Source, environment: Environment<'_>, built_in: &BuiltInApps) -> Outcome<Self> {
        let refuse =
            |error: toml::de::Error| source.refuse([Problem::from_serde(error.span(), error.message())]);
        let mut document = DeTable::parse(&source.text).map_err(refuse)?;

        let folder = source.folder()?;
        let variables =
            Variables::read(&document, &folder, environment).map_err(|problem| source.refuse([problem]))?;
        let environment: Environment<'_> = &|name| variables.get(name, environment);
        let expander = Expander::run(document.get_mut(), environment, &folder)
            .map_err(|problems| source.refuse(problems.into_iter().chain(variables.missing_file())))?;

        let mut problems = Vec::new();
        let read = Self::read(TableReader::root(document), built_in, &mut problems);
        let mut config = read.map_err(|problem| source.refuse([problem]))?;
        expander.complete(&mut config);
        problems.extend(validate::problems(&config, source, built_in));
        problems.extend(config.resolve(&folder, environment));
        config.filled_in.extend(variables.secrets());
        config.env_file = variables.path;
        if problems.is_empty() { Ok(config) } else { Err(source.refuse(problems)) }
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

    /// The other files that the config was read from.
    pub fn env_files(&self) -> impl Iterator<Item = PathBuf> {
        self.apps
            .values()
            .filter_map(|app| app.process()?.env_file.clone())
            .chain(self.env_file.clone())
            .chain(self.included_files.clone())
    }

    /// Makes paths absolute, and reads the files of variables.
    fn resolve(&mut self, folder: &Path, environment: Environment<'_>) -> Vec<Problem> {
        self.server.store.0 = self.server.store.0.clone().relative_to(folder);
        let data_dir = self.data_root().unwrap_or_else(|| "mullion-data".into());
        self.server.data_dir = Some(folder.join(data_dir).components().collect());
        if let Some(model) = &mut self.search.model
            && (model.starts_with(".") || model.starts_with("..") || folder.join(&model).is_dir())
        {
            *model = folder.join(&model);
        }
        let mut problems = Vec::new();
        for (slug, app) in &mut self.apps {
            if let AppKind::Remote(remote, _) = &mut app.kind {
                folder.clone_into(&mut remote.headers_command_folder);
            }
            if let AppKind::Process(process, _) = &mut app.kind
                && let Err(why) = process.resolve(folder, environment)
            {
                problems.push(Problem::at_value(&KeyPath::of("apps").join(slug).join("env_file"), why));
            }
        }
        problems
    }
}

//! From the file's text to a config that is known to be sound.

use std::path::{Path, PathBuf};

use mullion::access::Slug;
use mullion::{App, Settings};
use serde_path_to_error::Segment;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Config, validate};
use crate::failure::Outcome;
use crate::source::{KeyPath, Problem, Source};
use crate::template::{Environment, Template};

/// What the program brings to the config file.
#[derive(Clone, Default)]
pub(crate) struct Host {
    pub apps: Vec<App>,
}

impl Host {
    pub fn app(&self, slug: &str) -> Option<&App> {
        self.apps.iter().find(|app| app.slug().as_str() == slug)
    }

    /// The slugs that lead built-in tools.
    pub fn reserved(&self) -> Vec<Slug> {
        Settings::RESERVED_BY_DEFAULT
            .iter()
            .chain(&["mullion"])
            .filter_map(|slug| slug.parse().ok())
            .collect()
    }
}

impl Config {
    /// Variables are filled in, and every path is absolute.
    pub fn parse(source: &Source, environment: Environment<'_>, host: &Host) -> Outcome<Self> {
        let refuse =
            |error: toml::de::Error| source.refuse([Problem::from_serde(error.span(), error.message())]);
        let mut document = DeTable::parse(&source.text).map_err(refuse)?;

        let mut problems = Vec::new();
        document.get_mut().iter_mut().for_each(|(_, value)| expand(value, environment, &mut problems));
        if !problems.is_empty() {
            return Err(source.refuse(problems));
        }

        let read = serde_path_to_error::deserialize(toml::de::Deserializer::from(document));
        let mut config: Self = read.map_err(|error| source.refuse([misread(&error)]))?;
        let mut problems = validate::problems(&config, source, host);
        problems.extend(config.anchor(&source.folder()?));
        if problems.is_empty() { Ok(config) } else { Err(source.refuse(problems)) }
    }

    /// The other files that the config was read from.
    pub fn env_files(&self) -> impl Iterator<Item = PathBuf> {
        self.apps.values().filter_map(|app| app.env_file.clone())
    }

    /// Makes paths absolute, and reads the files of variables.
    fn anchor(&mut self, folder: &Path) -> Vec<Problem> {
        self.server.store.0 = self.server.store.0.clone().relative_to(folder);
        if let Some(model) = &mut self.search.model
            && (model.starts_with(".") || model.starts_with("..") || folder.join(&model).is_dir())
        {
            *model = folder.join(&model);
        }
        let at = |slug: &str| KeyPath::of("apps").join(slug).join("env_file");
        let failures = self.apps.iter_mut().filter_map(|(slug, app)| Some((slug, app.anchor(folder).err()?)));
        failures.map(|(slug, why)| Problem::at_value(&at(slug), why)).collect()
    }
}

fn misread(error: &serde_path_to_error::Error<toml::de::Error>) -> Problem {
    let problem = Problem::from_serde(error.inner().span(), error.inner().message());
    let path = error.path().iter().fold(KeyPath::ROOT, |path, step| match step {
        Segment::Seq { index } => path.join(index),
        step => path.join(step),
    });
    // For a bad item, the parser gives the place of the whole list.
    if matches!(error.path().iter().next_back(), Some(Segment::Seq { .. })) {
        problem.moved_to(&path)
    } else {
        problem
    }
}

/// The parser bounds nesting, and so this recursion.
fn expand(value: &mut Spanned<DeValue<'_>>, environment: Environment<'_>, problems: &mut Vec<Problem>) {
    let span = value.span();
    match value.get_mut() {
        DeValue::String(text) if text.contains("${") => {
            match Template::parse(text).and_then(|template| template.expand(environment)) {
                Ok(expanded) => *text = expanded.into(),
                Err(error) => problems.push(Problem::at_span(Some(span), &error).help(error.help())),
            }
        }
        DeValue::Array(items) => items.iter_mut().for_each(|item| expand(item, environment, problems)),
        DeValue::Table(table) => table.iter_mut().for_each(|(_, value)| expand(value, environment, problems)),
        _ => {}
    }
}

//! Fills in `${…}` in the config's strings: variables and files now, and the rest for each instance.

use std::path::{Path, PathBuf};

use mullion_upstream::secrets::is_secret;
use mullion_upstream::{Field, Placeholder, Template};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::template::{Environment, Segment, TemplateError, Token, tokens};
use super::{AppKind, Config};
use crate::source::{Problem, read_text};

/// One step from a table or a list to a value in it.
enum Step {
    Key(String),
    Index(usize),
}

pub(super) struct Expander<'a> {
    environment: Environment<'a>,
    folder: &'a Path,
    /// What each instance is left to fill in, by app.
    templates: Vec<(String, Field, Template)>,
    /// The files that were read, each with its text.
    files: Vec<(PathBuf, String)>,
    problems: Vec<Problem>,
}

impl<'a> Expander<'a> {
    /// Expands every string of `document`. One that has a placeholder is left holding a sample.
    pub fn run(
        document: &mut DeTable<'_>,
        environment: Environment<'a>,
        folder: &'a Path,
    ) -> Result<Self, Vec<Problem>> {
        let (templates, files, problems) = Default::default();
        let mut expander = Self { environment, folder, templates, files, problems };
        expander.table(document, &mut Vec::new());
        if expander.problems.is_empty() { Ok(expander) } else { Err(expander.problems) }
    }

    /// Adds to `config` what its strings cannot say.
    pub fn complete(self, config: &mut Config) {
        for (slug, field, template) in self.templates {
            if let Some(AppKind::Process(_, upstream) | AppKind::Remote(_, upstream)) =
                config.apps.get_mut(&slug).map(|app| &mut app.kind)
            {
                let template =
                    if field == Field::Folder { template.relative_to(self.folder) } else { template };
                upstream.templates.push((field, template));
            }
        }
        for (file, text) in self.files {
            if is_secret(&file.file_stem().unwrap_or_default().to_string_lossy(), &text) {
                config.filled_in.push(text.into());
            }
            config.included_files.push(file);
        }
    }

    fn table(&mut self, table: &mut DeTable<'_>, path: &mut Vec<Step>) {
        for (key, value) in table.iter_mut() {
            self.value(value, path, Step::Key(key.get_ref().to_string()));
        }
    }

    /// The parser bounds nesting, and so this recursion.
    fn value(&mut self, value: &mut Spanned<DeValue<'_>>, path: &mut Vec<Step>, step: Step) {
        path.push(step);
        let span = value.span();
        match value.get_mut() {
            DeValue::String(text) if text.contains("${") => match self.string(text, path) {
                Ok(expanded) => *text = expanded.into(),
                Err(error) => self.problems.push(Problem::at_span(Some(span), &error).help(error.help())),
            },
            DeValue::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.value(item, path, Step::Index(index));
                }
            }
            DeValue::Table(table) => self.table(table, path),
            _ => {}
        }
        path.pop();
    }

    fn string(&mut self, text: &str, path: &[Step]) -> Result<String, TemplateError> {
        let (mut template, mut first_placeholder) = (Template::default(), None);
        for token in tokens(text)? {
            template = match token {
                Token::Text(text) => template.text(&text),
                Token::Reference(reference) => match placeholder(reference) {
                    Some(placeholder) => {
                        first_placeholder.get_or_insert(reference);
                        template.placeholder(placeholder)
                    }
                    None => template.text(&self.resolve(reference)?),
                },
            };
        }
        let Some(name) = first_placeholder else { return Ok(template.sample(&Field::Folder)) };
        let (slug, field) = field_at(path).ok_or_else(|| TemplateError::Misplaced(name.to_owned()))?;
        let sample = template.sample(&field);
        self.templates.push((slug.to_owned(), field, template));
        Ok(sample)
    }

    /// The value of a variable, or the text of a file.
    fn resolve(&mut self, reference: &str) -> Result<String, TemplateError> {
        // `${file:-x}` is the variable `file`, with a default.
        let Some(name) = reference.strip_prefix("file:").filter(|name| !name.starts_with('-')) else {
            return Segment::variable(reference).ok_or(TemplateError::Malformed)?.expand(self.environment);
        };
        if name.is_empty() || name.contains("${") {
            return Err(TemplateError::Malformed);
        }
        let file: PathBuf = self.folder.join(name).components().collect();
        let text =
            read_text(&file).map_err(|error| TemplateError::Unreadable(file.clone(), error.to_string()))?;
        let text = text.trim_end_matches(['\r', '\n']).to_owned();
        self.files.push((file, text.clone()));
        Ok(text)
    }
}

fn placeholder(reference: &str) -> Option<Placeholder> {
    match reference {
        "tenant" => Some(Placeholder::Tenant),
        "user" => Some(Placeholder::User),
        "data" => Some(Placeholder::Data),
        _ => None,
    }
}

/// The app, and its setting, that `path` leads to.
fn field_at(path: &[Step]) -> Option<(&str, Field)> {
    let [Step::Key(table), Step::Key(slug), Step::Key(key), rest @ ..] = path else { return None };
    let field = match (table.as_str(), key.as_str(), rest) {
        ("apps", "args", [Step::Index(index)]) => Field::Argument(*index),
        ("apps", "env", [Step::Key(name)]) => Field::Variable(name.clone()),
        ("apps", "cwd", []) => Field::Folder,
        ("apps", "url", []) => Field::Url,
        ("apps", "headers", [Step::Key(name)]) => Field::Header(name.clone()),
        _ => return None,
    };
    Some((slug, field))
}

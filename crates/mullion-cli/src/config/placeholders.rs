//! Fills in `${…}` in the config's strings: variables and files now, and the rest for each instance.

use std::ops::Range;
use std::path::{Path, PathBuf};

use mullion_upstream::secrets::is_secret;
use mullion_upstream::{Field, Placeholder, Template};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::template::{Environment, Segment, TemplateError, Token, tokens};
use super::unresolved::{Unresolved, UsedBy, stand_in};
use super::{AppKind, Config, Secret};
use crate::source::{Inputs, Problem, Source, read_text};

/// One step from a table or a list to a value in it.
enum Step {
    Key(String),
    Index(usize),
}

pub(super) struct Expander<'a> {
    environment: Environment<'a>,
    source: &'a Source,
    folder: &'a Path,
    inputs: &'a mut Inputs,
    /// What each instance is left to fill in, by app.
    templates: Vec<(String, Field, Template)>,
    /// The text of each file that may hold a secret.
    secrets: Vec<Secret>,
    unresolved: Vec<Unresolved>,
    problems: Vec<Problem>,
}

impl<'a> Expander<'a> {
    /// Expands every string of `document`. One that has a placeholder is left holding a sample.
    pub fn run(
        document: &mut DeTable<'_>,
        environment: Environment<'a>,
        (source, folder): (&'a Source, &'a Path),
        inputs: &'a mut Inputs,
    ) -> Result<Self, Vec<Problem>> {
        let (templates, secrets, unresolved, problems) = Default::default();
        let mut expander =
            Self { environment, source, folder, inputs, templates, secrets, unresolved, problems };
        expander.table(document, &mut Vec::new());
        if expander.problems.is_empty() {
            return Ok(expander);
        }
        Err(expander
            .problems
            .into_iter()
            .chain(expander.unresolved.into_iter().map(|it| it.problem))
            .collect())
    }

    /// Adds to `config` what its strings cannot say.
    pub fn complete(self, config: &mut Config) {
        for (slug, field, template) in self.templates {
            if let Some(AppKind::Process(_, upstream) | AppKind::Remote(_, upstream)) =
                config.apps.get_mut(&slug).map(|app| &mut app.kind)
            {
                upstream.templates.push((field, template));
            }
        }
        config.filled_in.extend(self.secrets);
        config.unresolved = self.unresolved;
    }

    fn table(&mut self, table: &mut DeTable<'_>, path: &mut Vec<Step>) {
        let expanded = std::mem::take(table).into_iter().filter_map(|(key, mut value)| {
            let before = self.unresolved.len();
            path.push(Step::Key(key.get_ref().to_string()));
            self.value(&mut value, path);
            let is_left_out = self.unresolved.len() > before && {
                let keys = keys(path);
                UsedBy::of(&keys).is_some() && stand_in(&keys).is_none()
            };
            path.pop();
            (!is_left_out).then_some((key, value))
        });
        *table = expanded.collect();
    }

    /// The parser bounds nesting, and so this recursion.
    fn value(&mut self, value: &mut Spanned<DeValue<'_>>, path: &mut Vec<Step>) {
        let span = value.span();
        match value.get_mut() {
            DeValue::String(text) if text.contains("${") => match self.string(text, &span, path) {
                Ok(expanded) => *text = expanded.into(),
                Err(error) => self.problems.push(problem(&span, &error)),
            },
            DeValue::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    path.push(Step::Index(index));
                    self.value(item, path);
                    path.pop();
                }
            }
            DeValue::Table(table) => self.table(table, path),
            _ => {}
        }
    }

    fn string(&mut self, text: &str, span: &Range<usize>, path: &[Step]) -> Result<String, TemplateError> {
        let folder = self.source.included_folder(span.start).unwrap_or(self.folder);
        let (mut template, mut first_placeholder, mut missing) = (Template::default(), None, None);
        for token in tokens(text)? {
            template = match token {
                Token::Text(text) => template.text(&text),
                Token::Reference(reference) => match placeholder(reference) {
                    Some(placeholder) => {
                        first_placeholder.get_or_insert(reference);
                        template.placeholder(placeholder)
                    }
                    None => match self.resolve(reference, folder) {
                        Ok(value) => template.text(&value),
                        Err(error @ (TemplateError::Unset(_) | TemplateError::Unreadable(..))) => {
                            missing.get_or_insert(error);
                            template
                        }
                        Err(error) => return Err(error),
                    },
                },
            };
        }
        let mut expanded = template.sample(&Field::Folder);
        if let Some(name) = first_placeholder {
            let (slug, field) = field_at(path).ok_or_else(|| TemplateError::Misplaced(name.to_owned()))?;
            expanded = template.sample(&field);
            let template = if field == Field::Folder { template.relative_to(folder) } else { template };
            self.templates.push((slug.to_owned(), field, template));
        }
        let Some(error) = missing else { return Ok(expanded) };
        let Some(used_by) = UsedBy::of(&keys(path)) else { return Err(error) };
        self.unresolved.push(Unresolved { used_by, problem: problem(span, &error) });
        Ok(stand_in(&keys(path)).unwrap_or_default())
    }

    /// The value of a variable, or the text of a file.
    fn resolve(&mut self, reference: &str, folder: &Path) -> Result<String, TemplateError> {
        // `${file:-x}` is the variable `file`, with a default.
        let Some(name) = reference.strip_prefix("file:").filter(|name| !name.starts_with('-')) else {
            return Segment::variable(reference).ok_or(TemplateError::Malformed)?.expand(self.environment);
        };
        if name.is_empty() || name.contains("${") {
            return Err(TemplateError::Malformed);
        }
        let file: PathBuf = folder.join(name).components().collect();
        self.inputs.add(&file);
        let text =
            read_text(&file).map_err(|error| TemplateError::Unreadable(file.clone(), error.to_string()))?;
        let text = text.trim_end_matches(['\r', '\n']).to_owned();
        if is_secret(&file.file_stem().unwrap_or_default().to_string_lossy(), &text) {
            self.secrets.push(text.clone().into());
        }
        Ok(text)
    }
}

fn problem(span: &Range<usize>, error: &TemplateError) -> Problem {
    Problem::at_span(Some(span.clone()), error).help(error.help())
}

/// The keys on the way, without the positions in lists.
fn keys(path: &[Step]) -> Vec<&str> {
    path.iter().filter_map(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None }).collect()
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

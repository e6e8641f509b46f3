//! Moves a list's values to an env file, and leaves variables in their place.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde::Serialize;

use super::list::ServerList;
use super::server::{ListString, Server};
use crate::config::secret_detection::{self, SCHEMES, variable_name};
use crate::config::template::{Segment, Template};

/// A variable that the list itself needs from the environment.
#[derive(Serialize)]
pub(crate) struct NeededVariable {
    pub name: String,
    /// Where the list uses it.
    pub position: String,
}

/// How much of a string is kept out of the config.
#[derive(Clone, Copy)]
pub(super) enum Privacy<'a> {
    /// All of it, under a variable that is named after this.
    Whole(&'a str),
    /// What looks secret in an argument or URL.
    Guessed,
    /// What looks secret in a shell's command line.
    GuessedInCommand,
}

pub(super) struct PrivateValues<'a> {
    list: &'a ServerList,
    /// The env file's variables.
    pub stored: IndexMap<String, String>,
    pub needed: IndexMap<String, NeededVariable>,
    /// The list's own variables, each with every default that it is used with.
    defaults: HashMap<&'a str, HashSet<Option<&'a str>>>,
    pub notes: Vec<String>,
}

impl<'a> PrivateValues<'a> {
    pub fn new(list: &'a ServerList) -> Self {
        let mut defaults = HashMap::<_, HashSet<_>>::new();
        let strings =
            list.servers.iter().flat_map(|server| &server.settings).flat_map(|it| it.launch.strings());
        for segment in strings.flat_map(|string| string.template.segments()) {
            if let Segment::Variable { name, default } = segment {
                defaults.entry(name.as_str()).or_default().insert(default.as_deref());
            }
        }
        Self { list, stored: IndexMap::new(), needed: IndexMap::new(), defaults, notes: Vec::new() }
    }

    /// `string` as the config is to have it.
    pub fn extract(&mut self, server: &Server, string: &ListString, privacy: Privacy<'_>) -> Template {
        let mut template = Template::default();
        let has_variables = string.template.as_text().is_none();
        for segment in string.template.segments() {
            match (segment, privacy) {
                (Segment::Text(text), Privacy::Whole(_))
                    if text.is_empty() || (has_variables && is_glue(text)) =>
                {
                    template.push_text(text);
                }
                (Segment::Text(text), Privacy::Whole(name)) => template.push(self.store(server, name, text)),
                (Segment::Text(text), Privacy::Guessed) => {
                    self.push_guessed(&mut template, server, text, secret_detection::find(text));
                }
                (Segment::Text(text), Privacy::GuessedInCommand) => {
                    self.push_guessed(&mut template, server, text, secret_detection::find_in_command(text));
                }
                (Segment::Variable { name, default: None }, _) => {
                    template.push(self.need(server, name, string))
                }
                (Segment::Variable { name, default: Some(default) }, _) => {
                    let is_private = matches!(privacy, Privacy::Whole(_))
                        || secret_detection::is_secret_variable(name, default)
                        || !secret_detection::find(default).is_empty();
                    if is_private && !default.is_empty() {
                        template.push(self.store_default(server, name, default));
                    } else {
                        template.push(segment.clone());
                    }
                }
            }
        }
        template
    }

    fn push_guessed(
        &mut self,
        template: &mut Template,
        server: &Server,
        text: &str,
        secrets: Vec<secret_detection::Found<'_>>,
    ) {
        let mut done = 0;
        for found in secrets {
            template.push_text(text.get(done..found.range.start).unwrap_or_default());
            done = found.range.end;
            template.push(self.store(server, found.name, text.get(found.range).unwrap_or_default()));
        }
        template.push_text(text.get(done..).unwrap_or_default());
    }

    /// The environment beats the env file, so the name has two underscores, which a shell's variables seldom do.
    fn store(&mut self, server: &Server, name: &str, value: &str) -> Segment {
        let stem = format!("{}__{}", variable_name(server.slug.as_str()), variable_name(name));
        let mut names =
            [stem.clone()].into_iter().chain((2..u32::MAX).map(|number| format!("{stem}_{number}")));
        let is_free = |name: &String| {
            !self.defaults.contains_key(name.as_str())
                && self.stored.get(name).is_none_or(|held| held == value)
        };
        let name = names.find(is_free).unwrap_or_default();
        self.stored.insert(name.clone(), value.to_owned());
        Segment::Variable { name, default: None }
    }

    /// In the env file under the variable's own name, a default works as before. That needs every use to share it.
    fn store_default(&mut self, server: &Server, name: &str, default: &str) -> Segment {
        if self.defaults.get(name).is_some_and(|defaults| defaults.len() > 1) {
            let slug = &server.slug;
            self.notes.push(format!("the list gives `{name}` several defaults, so `{slug}` gets its own and no longer reads `{name}`"));
            return self.store(server, name, default);
        }
        self.stored.insert(name.to_owned(), default.to_owned());
        Segment::Variable { name: name.to_owned(), default: None }
    }

    fn need(&mut self, server: &Server, name: &str, string: &ListString) -> Segment {
        if server.enabled {
            let position = self.list.source.position(&string.at);
            self.needed.entry(name.to_owned()).or_insert(NeededVariable { name: name.to_owned(), position });
        }
        // The config must load without the variables of an app that is switched off.
        Segment::Variable { name: name.to_owned(), default: (!server.enabled).then(String::new) }
    }
}

/// Whether `text` only joins or introduces variables, as `:` and `Bearer ` do.
fn is_glue(text: &str) -> bool {
    SCHEMES.contains(&text) || (text.len() <= 3 && !text.contains(char::is_alphanumeric))
}

//! Reads the variables in a list's strings, as its client would.

use serde_json::Value;

use super::ListContext;
use super::file::{Dialect, ListFile};
use crate::config::template::{Segment, Template, variable_name};

pub(super) struct Variables<'a> {
    pub list_file: &'a ListFile,
    pub context: &'a ListContext<'a>,
}

impl Variables<'_> {
    /// Fails with the reason if `text` has a variable that only its editor can fill in.
    pub fn template(&self, text: &str) -> Result<Template, String> {
        if self.list_file.dialect == Dialect::Codex {
            return Ok(Template::text(text));
        }
        let mut template = Template::default();
        let mut rest = text;
        while let Some((plain, after)) = rest.split_once('$') {
            template.push_text(plain);
            let found = match after.strip_prefix('{').and_then(|inside| split_reference(inside)) {
                Some((reference, beyond)) => self.braced(reference)?.map(|segment| (segment, beyond)),
                None => self.bare(text.get(..text.len() - after.len() - 1).unwrap_or_default(), after),
            };
            let (segment, beyond) = found.unwrap_or((Segment::Text("$".into()), after));
            template.push(segment);
            rest = beyond;
        }
        template.push_text(rest);
        Ok(template)
    }

    /// `path` with the home folder for a `~` at its start, as a shell would have it.
    pub fn at_home(&self, path: Template) -> Template {
        let (Some(home), [Segment::Text(first), rest @ ..]) = (&self.context.home, path.segments()) else {
            return path;
        };
        let is_below = |below: &&str| below.starts_with(['/', '\\']) || (below.is_empty() && rest.is_empty());
        let Some(below) = first.strip_prefix('~').filter(is_below) else { return path };
        [Segment::Text(format!("{}{below}", home.display()))]
            .into_iter()
            .chain(rest.iter().cloned())
            .collect()
    }

    fn braced(&self, reference: &str) -> Result<Option<Segment>, String> {
        let workspace = &self.list_file.workspace;
        let text = match reference.split_once(':').unwrap_or((reference, "")) {
            ("userHome", "") => match &self.context.home {
                Some(home) => home.display().to_string(),
                None => return Err("`${userHome}` is used, and this user has no home folder".into()),
            },
            ("workspaceFolder" | "workspaceRoot" | "cwd", "") => workspace.display().to_string(),
            ("workspaceFolderBasename", "") => {
                workspace.file_name().unwrap_or_default().display().to_string()
            }
            ("pathSeparator" | "/", "") => std::path::MAIN_SEPARATOR.to_string(),
            ("input", id) if !id.is_empty() && !id.starts_with('-') => return Ok(Some(self.input(id))),
            (kind @ ("command" | "config" | "workspaceFolder"), _) => {
                return Err(format!("only the editor can fill in `${{{kind}:...}}`"));
            }
            _ => return Ok(Segment::variable(reference)),
        };
        Ok(Some(Segment::Text(text)))
    }

    /// Nobody is there to be asked, so an input is read from a variable of its name.
    fn input(&self, id: &str) -> Segment {
        let declared =
            self.list_file.inputs.iter().find(|input| input.get("id").and_then(Value::as_str) == Some(id));
        let default = declared.and_then(|input| input.get("default")?.as_str());
        let default = default.filter(|text| !text.contains('}') && !text.contains("${")).map(str::to_owned);
        Segment::Variable { name: variable_name(id), default }
    }

    /// `$NAME`. Outside a list known to be Gemini's it must stand alone, as no password or script would.
    fn bare<'t>(&self, before: &str, after: &'t str) -> Option<(Segment, &'t str)> {
        let beyond = after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let name = after.strip_suffix(beyond)?;
        let is_upper_case = !name.contains(|c: char| c.is_ascii_lowercase());
        let is_variable = if self.list_file.dialect == Dialect::Gemini {
            !before.ends_with('$') && (is_upper_case || (self.context.environment)(name).is_some())
        } else {
            let starts = matches!(before, "" | "Bearer ") || (before.ends_with('=') && !before.contains(' '));
            is_upper_case && starts && (beyond.is_empty() || beyond.starts_with('/'))
        };
        Some((Segment::variable(name).filter(|_| is_variable)?, beyond))
    }
}

/// Splits at the `}` that ends a reference. It looks no further than the next `${`, to stay linear.
fn split_reference(inside: &str) -> Option<(&str, &str)> {
    let end = inside.find(['}', '{'])?;
    let (reference, rest) = inside.split_at_checked(end)?;
    Some((reference, rest.strip_prefix('}')?))
}

//! Reads the variables in a list's strings, as its client would.

use serde_json::Value;

use super::context::ListContext;
use super::dialect::Dialect;
use super::file::ListFile;
use crate::config::secret_detection::variable_name;
use crate::config::template::{Segment, Template, is_variable_name};
use crate::source::read_text;

pub(super) struct Variables<'a> {
    pub file: &'a ListFile<'a>,
    pub context: &'a ListContext<'a>,
}

impl Variables<'_> {
    /// Fails with the reason if `text` has a variable that Mullion cannot fill in.
    pub fn template(&self, text: &str) -> Result<Template, String> {
        match self.file.dialect {
            Dialect::Codex | Dialect::Goose => Ok(Template::text(text)),
            Dialect::OpenCode => self.in_braces(text),
            _ => self.after_dollars(text),
        }
    }

    fn after_dollars(&self, text: &str) -> Result<Template, String> {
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

    /// OpenCode's `{env:NAME}`, which is empty if it is not set, and `{file:PATH}`.
    fn in_braces(&self, mut text: &str) -> Result<Template, String> {
        let mut template = Template::default();
        while let Some((plain, after)) = text.split_once('{') {
            template.push_text(plain);
            let reference =
                split_reference(after).and_then(|(inside, beyond)| Some((inside.split_once(':')?, beyond)));
            let (segment, beyond) = match reference {
                Some((("env", name), beyond)) if is_variable_name(name) => {
                    (Segment::Variable { name: name.to_owned(), default: Some(String::new()) }, beyond)
                }
                Some((("file", path), beyond)) => {
                    let path =
                        self.file.folder.join(self.at_home(Template::text(path)).as_text().unwrap_or(path));
                    let content = read_text(&path)
                        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
                    (Segment::Text(content.trim().to_owned()), beyond)
                }
                _ => (Segment::Text("{".into()), after),
            };
            template.push(segment);
            text = beyond;
        }
        template.push_text(text);
        Ok(template)
    }

    /// `text` with the folders that Claude Code fills in, and no other variable.
    pub fn with_claude_folders(&self, text: &str) -> Template {
        with_known(text, |name| self.claude_folder(name).map(Segment::Text))
    }

    fn claude_folder(&self, name: &str) -> Option<String> {
        let ListFile { folder, workspace, .. } = self.file;
        let folder = match name {
            "CLAUDE_PLUGIN_ROOT" if folder.ends_with(".claude-plugin") => folder.parent()?,
            "CLAUDE_PLUGIN_ROOT" => folder,
            "CLAUDE_PROJECT_DIR" => workspace,
            _ => return None,
        };
        Some((self.context.environment)(name).unwrap_or_else(|| folder.display().to_string()))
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
        let workspace = &self.file.workspace;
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
            _ => match self.claude_folder(reference) {
                Some(folder) => folder,
                None => return Ok(Segment::variable(reference)),
            },
        };
        Ok(Some(Segment::Text(text)))
    }

    /// Nobody is there to be asked, so an input is read from a variable of its name.
    fn input(&self, id: &str) -> Segment {
        let inputs =
            self.file.root["mcp"].get("inputs").or(self.file.root.get("inputs")).and_then(Value::as_array);
        let declared = inputs.into_iter().flatten().find(|input| input["id"] == id);
        let default = declared.and_then(|input| input.get("default")?.as_str());
        let default = default.filter(|text| !text.contains('}') && !text.contains("${")).map(str::to_owned);
        Segment::Variable { name: variable_name(id), default }
    }

    /// `$NAME`. Outside a list known to be Gemini's it must stand alone, as no password or script would.
    fn bare<'t>(&self, before: &str, after: &'t str) -> Option<(Segment, &'t str)> {
        let beyond = after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let name = after.strip_suffix(beyond)?;
        let is_upper_case = !name.contains(|c: char| c.is_ascii_lowercase());
        let is_variable = if self.file.dialect == Dialect::Gemini {
            !before.ends_with('$') && (is_upper_case || (self.context.environment)(name).is_some())
        } else {
            let starts = matches!(before, "" | "Bearer ") || (before.ends_with('=') && !before.contains(' '));
            is_upper_case && starts && (beyond.is_empty() || beyond.starts_with('/'))
        };
        Some((Segment::variable(name).filter(|_| is_variable)?, beyond))
    }
}

/// `text` with each `$NAME` and `${NAME}` replaced, if `value_of` knows the name.
pub(super) fn with_known(mut text: &str, value_of: impl Fn(&str) -> Option<Segment>) -> Template {
    let mut template = Template::default();
    while let Some((plain, after)) = text.split_once('$') {
        template.push_text(plain);
        let length = after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len());
        let reference = after.strip_prefix('{').and_then(split_reference).or(after.split_at_checked(length));
        let known = reference.and_then(|(name, beyond)| Some((value_of(name.trim())?, beyond)));
        let (segment, beyond) = known.unwrap_or((Segment::Text("$".into()), after));
        template.push(segment);
        text = beyond;
    }
    template.push_text(text);
    template
}

/// Splits at the `}` that ends a reference. It looks no further than the next `${`, to stay linear.
fn split_reference(inside: &str) -> Option<(&str, &str)> {
    let end = inside.find(['}', '{'])?;
    let (reference, rest) = inside.split_at_checked(end)?;
    Some((reference, rest.strip_prefix('}')?))
}

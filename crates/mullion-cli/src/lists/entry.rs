//! Reads one server's entry, under any client's spelling.

use std::path::Path;
use std::time::Duration;

use mullion::access::Pattern;
use serde_json::{Map, Value};

use super::file::Dialect;
use super::variables::Variables;
use super::{Launch, ListString, ServerSettings};
use crate::config::Transport;
use crate::config::template::{Segment, Template, is_variable_name};
use crate::source::{KeyPath, Problem};

pub(super) enum ParsedEntry {
    Server(Box<ServerSettings>),
    Skipped(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Stdio,
    Http,
    Sse,
    Other,
}

pub(super) fn read(
    at: &KeyPath,
    value: &Value,
    enabled: bool,
    variables: &Variables<'_>,
) -> Result<ParsedEntry, Problem> {
    let members = match value {
        Value::Object(members) => members,
        Value::String(_) | Value::Null => return Ok(ParsedEntry::Skipped("it is no server")),
        _ => return Err(Problem::at_value(at, "expected an object that describes a server")),
    };
    let fields = Fields { at: at.clone(), members, variables };
    let enabled = enabled && fields.flag("disabled")? != Some(true) && fields.flag("enabled")? != Some(false);
    match fields.settings(enabled) {
        Err(_) if !enabled => Ok(ParsedEntry::Skipped("it is disabled, and its entry is incomplete")),
        entry => entry,
    }
}

struct Fields<'a> {
    at: KeyPath,
    members: &'a Map<String, Value>,
    variables: &'a Variables<'a>,
}

/// Lower case without separators, so that `serverUrl`, `serverURL` and `server_url` are one.
fn folded(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

impl<'a> Fields<'a> {
    fn settings(&self, enabled: bool) -> Result<ParsedEntry, Problem> {
        // Some clients keep the way to reach a server in an object of its own.
        let nested = match self.get(&["transport"]) {
            Some((at, Value::Object(members))) => Some(Fields { at, members, variables: self.variables }),
            _ => None,
        };
        let reach = nested.as_ref().filter(|n| n.get(&["command", "url"]).is_some()).unwrap_or(self);
        let kind = nested.as_ref().and_then(Fields::kind).or(self.kind());
        let is_remote = reach.get(&["command"]).is_none() || matches!(kind, Some(Kind::Http | Kind::Sse));
        let launch = match kind {
            Some(Kind::Other) => return Ok(ParsedEntry::Skipped("its transport is not stdio, HTTP or SSE")),
            _ if reach.get(&["command", "httpurl", "url", "serverurl", "baseurl"]).is_none() => {
                return Ok(ParsedEntry::Skipped("it has neither `command` nor `url`"));
            }
            _ if is_remote => reach.remote(kind)?,
            _ => reach.local()?,
        };
        if runs_mullion(&launch) {
            return Ok(ParsedEntry::Skipped("it is Mullion itself"));
        }
        let gemini_timeout = if self.variables.list_file.dialect == Dialect::Gemini {
            self.duration("timeout", 0.001)?
        } else {
            None
        };
        Ok(ParsedEntry::Server(Box::new(ServerSettings {
            enabled,
            launch,
            description: self.get(&["description"]).and_then(|(_, text)| text.as_str()).map(str::to_owned),
            enabled_tools: self.patterns(&["enabledtools", "includetools", "allowedtools", "tools"])?,
            disabled_tools: [self.patterns(&["disabledtools"])?, self.patterns(&["excludetools"])?]
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
            start_timeout: self
                .duration("startuptimeoutsec", 1.0)?
                .or(self.duration("startuptimeoutms", 0.001)?),
            call_timeout: self.duration("tooltimeoutsec", 1.0)?.or(gemini_timeout),
        })))
    }

    fn kind(&self) -> Option<Kind> {
        let name =
            ["type", "transport", "transporttype"].iter().find_map(|key| self.get(&[key])?.1.as_str())?;
        Some(match folded(name).as_str() {
            "stdio" | "local" => Kind::Stdio,
            "http" | "https" | "streamablehttp" | "streamable" | "httpstream" | "remote" => Kind::Http,
            "sse" | "httpsse" => Kind::Sse,
            _ => Kind::Other,
        })
    }

    fn local(&self) -> Result<Launch, Problem> {
        let mut args = self.texts(&["args"])?;
        let mut words = match self.get(&["command"]) {
            Some((at, Value::String(line))) if args.is_empty() && self.is_command_line(line) => {
                let words =
                    shlex::split(line).ok_or_else(|| Problem::at_value(&at, "a quote is not closed"))?;
                words.into_iter().map(|word| self.text(at.clone(), &word.into())).collect::<Result<_, _>>()?
            }
            Some((at, Value::String(program))) => vec![self.text(at, &program.trim().into())?],
            _ => self.texts(&["command"])?,
        }
        .into_iter();
        let command =
            words.next().ok_or_else(|| Problem::at_key(&self.at, "this server's command is empty"))?;
        args.splice(..0, words);

        let mut env = Vec::new();
        for (at, value) in self.items(&["envvars"])? {
            let name = value.get("name").unwrap_or(value);
            let passed = (name.as_str().unwrap_or_default().to_owned(), variable(at, name, "")?);
            // These are passed on if they are set.
            env.extend(Some(passed).filter(|(name, _)| (self.variables.context.environment)(name).is_some()));
        }
        env.extend(self.table(&["env", "environment"])?);
        let (cwd, env_file) = (self.optional(&["cwd", "workingdirectory"])?, self.optional(&["envfile"])?);
        let path =
            |ListString { template, at }| ListString { template: self.variables.at_home(template), at };
        let (command, cwd, env_file) = (path(command), cwd.map(path), env_file.map(path));
        Ok(Launch::Command { command, args, env: last_of_each(env), cwd, env_file })
    }

    /// Whether `command` holds arguments too, as Cursor allows, rather than a path with a space in it.
    fn is_command_line(&self, command: &str) -> bool {
        command.trim().split_once(' ').is_some_and(|(first, _)| {
            let workspace = &self.variables.list_file.workspace;
            let program = self.variables.at_home(Template::text(first));
            !first.contains(['/', '\\', '$'])
                || program.as_text().is_some_and(|it| workspace.join(it).is_file())
        })
    }

    fn remote(&self, kind: Option<Kind>) -> Result<Launch, Problem> {
        let is_gemini = self.variables.list_file.dialect == Dialect::Gemini;
        let (url, is_sse) =
            match (self.optional(&["httpurl"])?, self.optional(&["url", "serverurl", "baseurl"])?) {
                (Some(url), _) => (url, false),
                (None, Some(url)) => (url, kind.map_or(is_gemini, |kind| kind == Kind::Sse)),
                (None, None) => return self.local(),
            };
        let mut headers = self.table(&["headers", "httpheaders"])?;
        for (header, at, name) in self.members(&["envhttpheaders"])? {
            headers.push((header.clone(), variable(at, name, "")?));
        }
        if let Some((at, Value::String(token))) = self.get(&["bearertoken"]) {
            headers.push((
                "Authorization".into(),
                ListString { template: Template::text(format!("Bearer {token}")), at },
            ));
        }
        if let Some((at, name)) = self.get(&["bearertokenenvvar"]) {
            headers.push(("Authorization".into(), variable(at, name, "Bearer ")?));
        }
        Ok(Launch::Url { url, headers: last_of_each(headers), transport: is_sse.then_some(Transport::Sse) })
    }

    /// The first of the [`folded`] `names` that has a value.
    fn get(&self, names: &[&str]) -> Option<(KeyPath, &'a Value)> {
        let set = || self.members.iter().filter(|(_, value)| !value.is_null() && value.as_str() != Some(""));
        let (key, value) = names.iter().find_map(|name| set().find(|(key, _)| folded(key) == *name))?;
        Some((self.at.join(key), value))
    }

    fn flag(&self, name: &str) -> Result<Option<bool>, Problem> {
        let read = |(at, value): (KeyPath, &Value)| {
            let flag = value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok());
            flag.ok_or_else(|| Problem::at_value(&at, "expected true or false"))
        };
        self.get(&[name]).map(read).transpose()
    }

    fn duration(&self, name: &str, unit_in_seconds: f64) -> Result<Option<Duration>, Problem> {
        let read = |(at, value): (KeyPath, &Value)| {
            let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
            let seconds = number.map(|number| number * unit_in_seconds);
            let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            duration.ok_or_else(|| Problem::at_value(&at, "expected a length of time, as a number"))
        };
        Ok(self.get(&[name]).map(read).transpose()?.filter(|duration| !duration.is_zero()))
    }

    fn text(&self, at: KeyPath, value: &Value) -> Result<ListString, Problem> {
        let template = match value {
            Value::String(text) => {
                self.variables.template(text).map_err(|why| Problem::at_value(&at, why))?
            }
            other => Template::text(other.to_string()),
        };
        Ok(ListString { template, at })
    }

    fn optional(&self, names: &[&str]) -> Result<Option<ListString>, Problem> {
        match self.get(names) {
            Some((at, text @ Value::String(_))) => self.text(at, text).map(Some),
            Some((at, _)) => Err(Problem::at_value(&at, "expected a string")),
            None => Ok(None),
        }
    }

    fn items(&self, names: &[&str]) -> Result<Vec<(KeyPath, &'a Value)>, Problem> {
        match self.get(names) {
            Some((at, Value::Array(items))) => {
                Ok(items.iter().zip(0..).map(|(item, i)| (at.join(i), item)).collect())
            }
            Some((at, _)) => Err(Problem::at_value(&at, "expected a list in square brackets")),
            None => Ok(Vec::new()),
        }
    }

    fn texts(&self, names: &[&str]) -> Result<Vec<ListString>, Problem> {
        self.items(names)?.into_iter().map(|(at, item)| self.text(at, item)).collect()
    }

    fn members(&self, names: &[&str]) -> Result<Vec<(&'a String, KeyPath, &'a Value)>, Problem> {
        match self.get(names) {
            Some((at, Value::Object(members))) => {
                let set = members.iter().filter(|(_, value)| !value.is_null());
                Ok(set.map(|(name, value)| (name, at.join(name), value)).collect())
            }
            Some((_, Value::Array(items))) if items.is_empty() => Ok(Vec::new()),
            Some((at, _)) => Err(Problem::at_value(&at, "expected an object of names and values")),
            None => Ok(Vec::new()),
        }
    }

    fn table(&self, names: &[&str]) -> Result<Vec<(String, ListString)>, Problem> {
        self.members(names)?
            .into_iter()
            .map(|(name, at, value)| Ok((name.clone(), self.text(at, value)?)))
            .collect()
    }

    fn patterns(&self, names: &[&str]) -> Result<Option<Vec<Pattern>>, Problem> {
        // Codex keeps a table of each tool's approval settings under `tools`.
        if self.get(names).is_none_or(|(at, value)| !value.is_array() && at.steps().last() == Some("tools")) {
            return Ok(None);
        }
        let read = |(at, name): (KeyPath, &Value)| {
            let pattern = name.as_str().and_then(|name| name.parse().ok());
            pattern.ok_or_else(|| Problem::at_value(&at, "expected a tool's name, whole or with a final `*`"))
        };
        self.items(names)?.into_iter().map(read).collect::<Result<_, _>>().map(Some)
    }
}

/// The value of the variable `name`, after `prefix`.
fn variable(at: KeyPath, name: &Value, prefix: &str) -> Result<ListString, Problem> {
    let Some(name) = name.as_str().filter(|name| is_variable_name(name)) else {
        return Err(Problem::at_value(&at, "expected the name of an environment variable"));
    };
    let segments = [Segment::Text(prefix.into()), Segment::Variable { name: name.into(), default: None }];
    Ok(ListString { template: segments.into_iter().collect(), at })
}

fn last_of_each(pairs: Vec<(String, ListString)>) -> Vec<(String, ListString)> {
    pairs.into_iter().collect::<indexmap::IndexMap<_, _>>().into_iter().collect()
}

/// Whether the entry starts Mullion, directly or through a shell or launcher.
fn runs_mullion(launch: &Launch) -> bool {
    let Launch::Command { command, args, .. } = launch else { return false };
    let is_mullion = |word: &str| {
        let name = word.trim_matches(['"', '\'']).rsplit(['/', '\\']).next().unwrap_or_default();
        Path::new(name).with_extension("").as_os_str().eq_ignore_ascii_case("mullion")
    };
    let line: Vec<String> = args.iter().map(|arg| arg.template.to_string()).collect();
    let words: Vec<&str> = line.iter().flat_map(|arg| arg.split_whitespace()).collect();
    is_mullion(&command.template.to_string())
        || words.windows(2).any(|pair| matches!(pair, [program, "stdio"] if is_mullion(program)))
        || (words.contains(&"stdio") && words.iter().any(|word| word.split('=').next() == Some("--servers")))
}

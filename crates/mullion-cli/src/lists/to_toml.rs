//! Writes a list as a config file, with variables for what looks secret.

use std::collections::HashMap;
use std::path::Path;

use mullion::access::Pattern;

use super::to_config::{LOCAL_GROUP, LOCAL_USER};
use super::{Launch, ListString, Server, ServerList};
use crate::config::secret_detection::{self, SCHEMES};
use crate::config::template::{Segment, Template, is_variable_name, variable_name};
use crate::source::KeyPath;

pub(crate) struct Written {
    pub text: String,
    /// The variables that must be set before the config can be used.
    pub needed: Vec<Needed>,
}

#[derive(serde::Serialize)]
pub(crate) struct Needed {
    pub name: String,
    /// Where the list uses the variable, or has its value.
    pub position: String,
    /// Whether the list has the value.
    pub value_is_there: bool,
}

impl ServerList {
    /// The config for a file in `folder`.
    pub fn to_toml(&self, folder: &Path) -> Written {
        let mut writer = Writer { list: self, lines: Vec::new(), needed: Vec::new(), values: HashMap::new() };
        for variable in self.servers.iter().flat_map(|server| server.settings.launch.texts()) {
            writer.values.extend(variable.template.segments().iter().filter_map(|segment| match segment {
                Segment::Variable { name, .. } => Some((name.clone(), None)),
                Segment::Text(_) => None,
            }));
        }
        writer.lines.push(format!(
            "# Check it with `mullion check`. Serve it with `mullion stdio --as {LOCAL_USER}`.\n\n\
             [users.{LOCAL_USER}]\n# key = \"${{MULLION_KEY}}\"  # lets this user in over HTTP\n\n\
             [groups]\n{LOCAL_GROUP} = [\"{LOCAL_USER}\"]"
        ));
        for server in &self.servers {
            writer.app(server, folder);
        }
        Written { text: writer.lines.join("\n") + "\n", needed: writer.needed }
    }
}

impl Launch {
    fn texts(&self) -> Vec<&ListString> {
        match self {
            Self::Command { command, args, env, cwd, env_file } => {
                let env = env.iter().map(|(_, value)| value);
                [command].into_iter().chain(args).chain(env).chain(cwd).chain(env_file).collect()
            }
            Self::Url { url, headers, .. } => {
                [url].into_iter().chain(headers.iter().map(|(_, v)| v)).collect()
            }
        }
    }
}

struct Writer<'a> {
    list: &'a ServerList,
    lines: Vec<String>,
    needed: Vec<Needed>,
    /// Each variable in use, with the secret that it stands for if it is one of ours.
    values: HashMap<String, Option<String>>,
}

/// How much of a string is secret.
#[derive(Clone, Copy)]
enum Secret<'a> {
    /// Whatever looks so.
    Parts,
    /// Likewise, in a shell's command line.
    PartsOfCommand,
    /// All of it. The variable is named after the app and this.
    Whole(&'a str),
    /// All of it, and the variable keeps this name.
    Variable(&'a str),
}

fn quoted(text: impl ToString) -> String {
    toml::Value::String(text.to_string()).to_string()
}

fn literal(text: impl ToString) -> String {
    quoted(Template::text(text.to_string()))
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { name.to_owned() } else { serde_json::Value::from(name).to_string() }
}

fn array(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", crate::output::listed(items))
}

impl Writer<'_> {
    fn set(&mut self, key: &str, value: impl std::fmt::Display) {
        self.lines.push(format!("{key} = {value}"));
    }

    fn app(&mut self, server: &Server, folder: &Path) {
        let Server { name, slug, settings } = server;
        let was = if slug.as_str() == name { String::new() } else { format!("  # {name:?} in the list") };
        self.lines.push(format!("\n[apps.{slug}]{was}"));
        if let Some(description) = &settings.description {
            self.set("description", literal(description));
        }
        match &settings.launch {
            Launch::Command { command, args, env, cwd, env_file } => {
                self.command(server, command, args, folder);
                match cwd {
                    Some(cwd) => self.path(server, "cwd", cwd, folder),
                    None if self.list.workspace != folder => {
                        self.set("cwd", literal(self.list.workspace.display()))
                    }
                    None => {}
                }
                if let Some(env_file) = env_file {
                    self.path(server, "env_file", env_file, folder);
                }
                for (name, value) in env {
                    let is_secret = match value.template.as_text() {
                        Some(text) => secret_detection::is_secret_variable(name, text),
                        None => secret_detection::is_secret_name(name),
                    };
                    let value = self.string(
                        server,
                        value,
                        if is_secret { Secret::Variable(name) } else { Secret::Parts },
                    );
                    self.set(&format!("env.{}", key(name)), value);
                }
            }
            Launch::Url { url, headers, transport } => {
                let url = self.string(server, url, Secret::Parts);
                self.set("url", url);
                if transport.is_some() {
                    self.set("transport", quoted("sse"));
                }
                for (name, value) in headers {
                    let secret = match name.to_lowercase().as_str() {
                        "authorization" => Secret::Whole("token"),
                        _ if secret_detection::is_plain_header(name) => Secret::Parts,
                        _ => Secret::Whole(name.trim_start_matches("X-").trim_start_matches("x-")),
                    };
                    let value = self.string(server, value, secret);
                    self.set(&format!("headers.{}", key(name)), value);
                }
            }
        }
        let patterns = |patterns: &[Pattern]| array(patterns.iter().map(literal));
        if let Some(tools) = &settings.enabled_tools {
            self.set("enabled_tools", patterns(tools));
        }
        if !settings.disabled_tools.is_empty() {
            self.set("disabled_tools", patterns(&settings.disabled_tools));
        }
        for (key, time) in
            [("start_timeout", settings.start_timeout), ("call_timeout", settings.call_timeout)]
        {
            if let Some(time) = time {
                self.set(key, time.as_secs_f64());
            }
        }
        if !settings.enabled {
            self.set("install", false);
        }
        self.set("bind", format!("{{ \"*\" = [\"{LOCAL_GROUP}\"] }}"));
    }

    fn command(&mut self, server: &Server, command: &ListString, args: &[ListString], folder: &Path) {
        match command.template.as_text() {
            Some(program) if crate::config::is_path(program) => {
                self.set(
                    "command",
                    literal(self.seen_from(folder, &server.runs_in().join(program)).display()),
                );
            }
            _ => {
                let command = self.string(server, command, Secret::Parts);
                self.set("command", command);
            }
        }
        let (mut flag, mut written) = ("", Vec::new());
        for arg in args {
            let text = arg.template.as_text().unwrap_or_default();
            let secret = if (secret_detection::is_secret_flag(flag) && !text.starts_with("--"))
                || secret_detection::is_login(flag, text)
            {
                Secret::Whole(flag)
            } else if secret_detection::is_shell_flag(flag) {
                Secret::PartsOfCommand
            } else {
                Secret::Parts
            };
            written.push(self.string(server, arg, secret));
            flag = text;
        }
        if !written.is_empty() {
            self.set("args", array(written));
        }
    }

    fn path(&mut self, server: &Server, key: &str, path: &ListString, folder: &Path) {
        let value = match path.template.as_text() {
            Some(path) => literal(self.seen_from(folder, Path::new(path)).display()),
            None => self.string(server, path, Secret::Parts),
        };
        self.set(key, value);
    }

    /// A path of the list, as a config in `folder` must write it.
    fn seen_from(&self, folder: &Path, path: &Path) -> std::path::PathBuf {
        if self.list.workspace == folder {
            path.to_owned()
        } else {
            self.list.workspace.join(path).components().collect()
        }
    }

    /// `text` as a TOML string, with variables for its secrets.
    fn string(&mut self, server: &Server, text: &ListString, secret: Secret<'_>) -> String {
        let named = |name: &str| variable_name(&format!("{}_{}", server.slug, name.trim_start_matches('-')));
        let find = if matches!(secret, Secret::PartsOfCommand) {
            secret_detection::find_in_command
        } else {
            secret_detection::find
        };
        let mut template = Template::default();
        match (text.template.as_text(), secret) {
            (Some(whole), Secret::Whole(name) | Secret::Variable(name))
                if !secret_detection::is_switch(whole) =>
            {
                let keeps_name = matches!(secret, Secret::Variable(_));
                let scheme =
                    SCHEMES.iter().find(|scheme| !keeps_name && whole.starts_with(*scheme)).unwrap_or(&"");
                let value = whole.strip_prefix(scheme).unwrap_or(whole);
                let own = Some(name.to_owned()).filter(|name| keeps_name && is_variable_name(name));
                template.push_text(scheme);
                template.push(self.hide(server, value, own, &named(name), &text.at));
            }
            _ => {
                for segment in text.template.segments() {
                    match segment {
                        Segment::Text(plain) => {
                            let mut done = 0;
                            for found in find(plain) {
                                template.push_text(plain.get(done..found.range.start).unwrap_or_default());
                                done = found.range.end;
                                let value = plain.get(found.range).unwrap_or_default();
                                template.push(self.hide(server, value, None, &named(found.name), &text.at));
                            }
                            template.push_text(plain.get(done..).unwrap_or_default());
                        }
                        Segment::Variable { name, default } => {
                            let is_secret = matches!(secret, Secret::Whole(_) | Secret::Variable(_))
                                || secret_detection::is_secret_name(name);
                            let is_plain = |text: &str| {
                                let is_location = secret_detection::is_location(text)
                                    && secret_detection::find(text).is_empty();
                                secret_detection::is_switch(text)
                                    || (!is_secret && (secret_detection::is_setting(text) || is_location))
                            };
                            template.push(match default {
                                Some(default) if is_plain(default) => segment.clone(),
                                _ => self.need(server, name.clone(), &text.at, default.is_some()),
                            });
                        }
                    }
                }
            }
        }
        quoted(template)
    }

    /// A variable for `value`: its `own` name if that is free, or else one that starts with `stem`.
    fn hide(
        &mut self,
        server: &Server,
        value: &str,
        own: Option<String>,
        stem: &str,
        at: &KeyPath,
    ) -> Segment {
        let names =
            own.into_iter().chain([stem.to_owned()]).chain((2..u32::MAX).map(|n| format!("{stem}_{n}")));
        let mut free =
            names.filter(|name| self.values.get(name).is_none_or(|held| held.as_deref() == Some(value)));
        let name = free.next().unwrap_or_default();
        self.values.insert(name.clone(), Some(value.to_owned()));
        self.need(server, name, at, true)
    }

    fn need(&mut self, server: &Server, name: String, at: &KeyPath, value_is_there: bool) -> Segment {
        // The config must load without the variables of an app that is switched off.
        let default = (!server.settings.enabled).then(String::new);
        if default.is_none() && !self.needed.iter().any(|needed| needed.name == name) {
            self.needed.push(Needed {
                name: name.clone(),
                position: self.list.source.position(at),
                value_is_there,
            });
        }
        Segment::Variable { name, default }
    }
}

impl Server {
    /// The entry's own `cwd`, from which its client would find a relative command.
    fn runs_in(&self) -> &Path {
        match &self.settings.launch {
            Launch::Command { cwd: Some(cwd), .. } => Path::new(cwd.template.as_text().unwrap_or_default()),
            _ => Path::new(""),
        }
    }
}

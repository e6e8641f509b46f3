//! Writes a list as a config that can be committed, and an env file that holds its values.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use mullion::access::Binding;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, value};

use super::list::{LOCAL_GROUP, LOCAL_USER, ServerList};
use super::private_values::{NeededVariable, Privacy, PrivateValues};
use super::server::{Launch, ListString, OAuthClient, Process, Remote, Server, ServerSettings};
use crate::config::template::{Segment, Template};
use crate::config::{HttpUrl, env_name_error, header_error, is_path, secret_detection};
use crate::source::Problem;

/// Lists write a huge number for "never", which a config would refuse.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub(crate) struct GeneratedConfig<'a> {
    pub text: String,
    /// The servers that it has an app for.
    pub servers: Vec<&'a Server>,
    /// The env file's variables. With none, the config names no env file.
    pub stored: IndexMap<String, String>,
    pub needed: Vec<NeededVariable>,
    pub notes: Vec<String>,
}

impl ServerList {
    /// The config for a file in `folder`, with its values in the file `env_file` beside it.
    pub fn to_toml(&self, folder: &Path, env_file: &str) -> GeneratedConfig<'_> {
        let mut values = PrivateValues::new(self);
        let (mut apps, mut servers, mut notes) = (parent_table(), Vec::new(), self.notes.clone());
        for server in &self.servers {
            match self.loadable(server) {
                Ok(settings) => {
                    let writer =
                        AppWriter { server, values: &mut values, workspace: &self.workspace, folder };
                    apps.insert(server.slug.as_str(), writer.app(settings).into());
                    servers.push(server);
                }
                Err(why) => notes.push(format!("{:?} is left out: {why}", server.name)),
            }
        }

        let mut document = DocumentMut::new();
        if !values.stored.is_empty() {
            document.insert("env_file", value(literal(env_file)));
        }
        let (mut users, mut groups) = (parent_table(), Table::new());
        users.insert(LOCAL_USER, Table::new().into());
        groups.insert(LOCAL_GROUP, value(Array::from_iter([LOCAL_USER])));
        groups.decor_mut().set_prefix("# key = \"${MULLION_KEY}\"  # lets this user in over HTTP\n\n");
        document.extend([("users", users), ("groups", groups), ("apps", apps)]);
        document.decor_mut().set_prefix(format!(
            "# Check it with `mullion check`. Serve it with `mullion stdio --as {LOCAL_USER}`.\n\n"
        ));
        notes.extend(values.notes);
        let needed = values.needed.into_values().collect();
        GeneratedConfig { text: document.to_string(), servers, stored: values.stored, needed, notes }
    }

    /// The server's settings, unless a config would refuse them: it then does not load at all.
    fn loadable<'a>(&self, server: &'a Server) -> Result<&'a ServerSettings, String> {
        let settings = server.settings.as_ref().map_err(|problem| self.source.describe(problem))?;
        let error = match &settings.launch {
            Launch::Process(Process { env, .. }) => {
                env.iter().find_map(|(name, value)| Some((value, env_name_error(name)?)))
            }
            Launch::Remote(Remote { url, headers, .. }) => {
                let of_url =
                    url.template.as_text().and_then(|text| Some((url, text.parse::<HttpUrl>().err()?)));
                of_url.or(headers.iter().find_map(|(name, value)| {
                    Some((value, header_error(name, value.template.as_text().unwrap_or_default())?))
                }))
            }
        };
        match error {
            Some((string, why)) => Err(self.source.describe(&Problem::at_value(&string.at, why))),
            None => Ok(settings),
        }
    }
}

/// A table that has no header of its own, as `[apps]` has none.
fn parent_table() -> Table {
    let mut table = Table::new();
    table.set_implicit(true);
    table
}

/// A table that is written as `env.NAME = …`.
fn dotted_table() -> Table {
    let mut table = Table::new();
    table.set_dotted(true);
    table
}

/// `text` in a form in which the config finds no variable.
fn literal(text: impl ToString) -> String {
    Template::text(text.to_string()).to_string()
}

fn literals(items: &[impl ToString]) -> Item {
    value(items.iter().map(|item| literal(item.to_string())).collect::<Array>())
}

struct AppWriter<'a, 'list> {
    server: &'a Server,
    values: &'a mut PrivateValues<'list>,
    workspace: &'a Path,
    /// The config's folder.
    folder: &'a Path,
}

impl AppWriter<'_, '_> {
    fn app(mut self, settings: &ServerSettings) -> Table {
        let mut app = Table::new();
        if self.server.slug.as_str() != self.server.name {
            app.decor_mut().set_suffix(format!("  # {:?} in the list", self.server.name));
        }
        if let Some(description) = &settings.description {
            app.insert("description", value(literal(description)));
        }
        match &settings.launch {
            Launch::Process(process) => self.process(&mut app, process),
            Launch::Remote(remote) => self.remote(&mut app, remote),
        }
        if let Some(tools) = &settings.tools.enabled {
            app.insert("enabled_tools", literals(tools));
        }
        if !settings.tools.disabled.is_empty() {
            app.insert("disabled_tools", literals(&settings.tools.disabled));
        }
        for (key, time) in
            [("start_timeout", settings.start_timeout), ("call_timeout", settings.call_timeout)]
        {
            if let Some(time) = time {
                app.insert(key, value(time.min(LONGEST_TIMEOUT).as_secs_f64()));
            }
        }
        if !self.server.enabled {
            app.insert("install", value(false));
        }
        app.insert(
            "bind",
            value(InlineTable::from_iter([(Binding::EVERY_ROLE, Array::from_iter([LOCAL_GROUP]))])),
        );
        app
    }

    fn process(&mut self, app: &mut Table, process: &Process) {
        let command = match process.command.template.as_text() {
            Some(program) if is_path(program) => {
                // The client finds a relative command from the entry's `cwd`.
                let cwd = process.cwd.as_ref().and_then(|cwd| cwd.template.as_text()).unwrap_or_default();
                literal(self.seen_from_config(&Path::new(cwd).join(program)).display())
            }
            _ => self.required(&process.command, "unset"),
        };
        app.insert("command", value(command));
        if !process.args.is_empty() {
            app.insert("args", value(self.args(&process.args)));
        }
        match &process.cwd {
            Some(cwd) => app["cwd"] = self.path(cwd),
            None if self.workspace != self.folder => app["cwd"] = value(literal(self.workspace.display())),
            None => {}
        }
        if let Some(env_file) = &process.env_file {
            app.insert("env_file", self.path(env_file));
        }
        if !process.pass_env.is_empty() {
            app.insert("pass_env", literals(&process.pass_env));
        }
        app.insert("env", self.private_table(&process.env));
    }

    fn args(&mut self, args: &[ListString]) -> Array {
        let (mut flag, mut written) = ("", Array::new());
        for arg in args {
            let text = arg.template.as_text().unwrap_or_default();
            let is_secret = secret_detection::is_secret_flag(flag)
                && !text.starts_with("--")
                && !secret_detection::is_switch(text);
            let privacy = if is_secret || secret_detection::is_login(flag, text) {
                Privacy::Whole(flag)
            } else if matches!(flag, "-e" | "--env" | "-H" | "--header")
                && let Some(pair) = self.private_pair(arg)
            {
                written.push(pair);
                flag = "";
                continue;
            } else if secret_detection::is_shell_flag(flag) {
                Privacy::GuessedInCommand
            } else {
                Privacy::Guessed
            };
            written.push(self.string(arg, privacy));
            flag = text;
        }
        written
    }

    /// `NAME=value` for a container or `Name: value` for a bridge, with the value kept private like any other.
    fn private_pair(&mut self, arg: &ListString) -> Option<String> {
        let text = arg.template.as_text()?;
        let (name, rest) =
            text.split_at_checked(text.find(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))?)?;
        let private = rest.strip_prefix(['=', ':']).filter(|rest| !rest.starts_with("//"))?.trim_start();
        let string = ListString { template: Template::text(private), at: arg.at.clone() };
        Some(format!("{}{}", text.strip_suffix(private)?, self.string(&string, Privacy::Whole(name))))
    }

    fn remote(&mut self, app: &mut Table, remote: &Remote) {
        app.insert("url", value(self.required(&remote.url, "http://unset.invalid")));
        if remote.transport.is_some() {
            app.insert("transport", value("sse"));
        }
        app.insert("headers", self.private_table(&remote.headers));
        if let Some(line) = &remote.headers_command {
            app.insert("headers_command", value(self.string(line, Privacy::GuessedInCommand)));
        }
        if let Some(client) = &remote.oauth {
            app.insert("oauth", self.oauth(client).into());
        }
    }

    fn oauth(&mut self, client: &OAuthClient) -> Table {
        let mut oauth = dotted_table();
        oauth.insert("per", value("app"));
        for (key, string) in [("client_id", &client.client_id), ("client_secret", &client.client_secret)] {
            if let Some(string) = string {
                oauth.insert(key, value(self.string(string, Privacy::Whole(key))));
            }
        }
        if !client.scopes.is_empty() {
            oauth.insert("scopes", literals(&client.scopes));
        }
        if let Some(uri) = &client.redirect_uri {
            oauth.insert("redirect_uri", value(literal(uri)));
        }
        oauth
    }

    fn private_table(&mut self, pairs: &IndexMap<String, ListString>) -> Item {
        let mut table = dotted_table();
        for (name, string) in pairs {
            table.insert(name, value(self.string(string, Privacy::Whole(name))));
        }
        table.into()
    }

    fn path(&mut self, path: &ListString) -> Item {
        value(match path.template.as_text() {
            Some(path) => literal(self.seen_from_config(Path::new(path)).display()),
            None => self.string(path, Privacy::Guessed),
        })
    }

    /// A path of the list, as the config must write it.
    fn seen_from_config(&self, path: &Path) -> PathBuf {
        if self.workspace == self.folder {
            path.to_owned()
        } else {
            self.workspace.join(path).components().collect()
        }
    }

    /// A command or URL. If it starts with a variable that may be unset, `placeholder` keeps the config valid.
    fn required(&mut self, string: &ListString, placeholder: &str) -> String {
        let mut segments = self.values.extract(self.server, string, Privacy::Guessed).segments().to_vec();
        if let Some(Segment::Variable { default: Some(default), .. }) = segments.first_mut()
            && default.is_empty()
        {
            placeholder.clone_into(default);
        }
        segments.into_iter().collect::<Template>().to_string()
    }

    fn string(&mut self, string: &ListString, privacy: Privacy<'_>) -> String {
        self.values.extract(self.server, string, privacy).to_string()
    }
}

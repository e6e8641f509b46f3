//! Reads one server's entry, as its client would.

use std::time::Duration;

use serde_json::Value;

use super::command_line;
use super::dialect::Dialect;
use super::fields::{Fields, folded, number};
use super::server::{Launch, ListString, OAuthClient, Process, Remote, ServerSettings, ToolFilter};
use super::variables;
use crate::config::Transport;
use crate::config::template::{Segment, is_variable_name};
use crate::source::{KeyPath, Problem};

const COMMAND: &[&str] = &["command", "cmd"];
const URL: &[&str] = &["httpurl", "url", "serverurl", "baseurl", "uri"];
const ENV: &[&str] = &["env", "environment", "envs"];
/// The default `start_timeout`. A `timeout` that is meant for calls too never shortens it.
const USUAL_START_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
enum DeclaredTransport {
    Stdio,
    Http,
    Sse,
    Other,
}

pub(super) fn is_enabled(entry: &Fields<'_>) -> Result<bool, Problem> {
    Ok(entry.flag("disabled")? != Some(true) && entry.flag("enabled")? != Some(false))
}

/// Why the entry is no server for Mullion, if it is none.
pub(super) fn reason_to_skip(entry: &Fields<'_>) -> Option<&'static str> {
    let connection = connection(entry);
    let strings =
        [&["command", "cmd", "path"][..], &["args"]].into_iter().filter_map(|names| connection.get(names));
    let strings =
        strings.flat_map(|(_, value)| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    if transport(entry) == Some(DeclaredTransport::Other) {
        Some("its transport is not stdio, HTTP or SSE")
    } else if entry.get(COMMAND).or(connection.get(COMMAND)).or(connection.get(URL)).is_none() {
        Some("it has neither `command` nor `url`")
    } else if command_line::runs_mullion(&strings.filter_map(Value::as_str).collect::<Vec<_>>()) {
        Some("it is Mullion itself")
    } else {
        None
    }
}

pub(super) fn settings(entry: &Fields<'_>) -> Result<ServerSettings, Problem> {
    let (connection, transport) = (connection(entry), transport(entry));
    let is_remote = connection.get(COMMAND).is_none()
        || matches!(transport, Some(DeclaredTransport::Http | DeclaredTransport::Sse));
    let url = if is_remote { connection.string(URL)? } else { None };
    let launch = match url {
        Some(url) => Launch::Remote(remote(&connection, url, transport)?),
        None => Launch::Process(process(&connection)?),
    };
    let (start_timeout, call_timeout) = timeouts(entry)?;
    let description = entry.get(&["description"]).and_then(|(_, text)| text.as_str()).map(str::to_owned);
    Ok(ServerSettings { description, launch, tools: tool_filter(entry)?, start_timeout, call_timeout })
}

/// The object that says how to reach the server. Some clients keep it apart, as older Zed does under `command`.
fn connection<'a>(entry: &Fields<'a>) -> Fields<'a> {
    let transport = entry.nested("transport").filter(|nested| nested.get(&["command", "url"]).is_some());
    transport.or_else(|| entry.nested("command")).unwrap_or_else(|| Fields { at: entry.at.clone(), ..*entry })
}

fn transport(entry: &Fields<'_>) -> Option<DeclaredTransport> {
    let named = |fields: &Fields<'_>| {
        ["type", "transport", "transporttype"]
            .iter()
            .find_map(|key| fields.get(&[key])?.1.as_str().map(folded))
    };
    let name = entry.nested("transport").as_ref().and_then(named).or_else(|| named(entry))?;
    Some(match name.as_str() {
        "stdio" | "local" => DeclaredTransport::Stdio,
        "http" | "https" | "streamablehttp" | "streamable" | "httpstream" | "remote" => {
            DeclaredTransport::Http
        }
        "sse" | "httpsse" => DeclaredTransport::Sse,
        _ => DeclaredTransport::Other,
    })
}

fn process(fields: &Fields<'_>) -> Result<Process, Problem> {
    let mut args = fields.strings(&["args"])?;
    let mut words = command_words(fields, args.is_empty())?.into_iter();
    let command =
        words.next().ok_or_else(|| Problem::at_key(&fields.at, "this server's command is empty"))?;
    args.splice(..0, words);

    let mut pass_env = Vec::new();
    for (at, value) in fields.items(&["envvars"])? {
        pass_env.push(variable_name(&at, value.get("name").unwrap_or(value))?);
    }
    let mut env = fields.table(ENV)?;
    // Goose takes these from the environment, or else from its keyring.
    for (at, name) in fields.items(&["envkeys"])? {
        let name = variable_name(&at, name)?;
        let template = [Segment::Variable { name: name.to_uppercase(), default: None }].into_iter().collect();
        env.entry(name).or_insert(ListString { template, at });
    }
    let unset = fields.pairs(ENV)?.into_iter().filter(|(_, _, value)| value.is_null());
    let path = |ListString { template, at }| ListString { template: fields.variables.at_home(template), at };
    Ok(Process {
        command: path(command),
        args,
        env,
        pass_env,
        unset_env: unset.map(|(name, ..)| name.clone()).collect(),
        cwd: fields.string(&["cwd", "workingdirectory"])?.map(path),
        env_file: fields.string(&["envfile"])?.map(path),
    })
}

/// The program, and any arguments that are written with it.
fn command_words(fields: &Fields<'_>, may_have_arguments: bool) -> Result<Vec<ListString>, Problem> {
    let is_file = |word: &str| {
        let path =
            fields.variables.template(word).map(|path| fields.variables.at_home(path)).unwrap_or_default();
        path.as_text().is_some_and(|path| fields.variables.file.workspace.join(path).is_file())
    };
    match fields.get(&["command", "cmd", "path"]) {
        Some((at, Value::String(line)))
            if may_have_arguments && command_line::has_arguments(line, is_file) =>
        {
            let words =
                command_line::split(line).ok_or_else(|| Problem::at_value(&at, "a quote is not closed"))?;
            words.into_iter().map(|word| fields.to_string(at.clone(), &word.into())).collect()
        }
        Some((at, Value::String(program))) => Ok(vec![fields.to_string(at, &program.trim().into())?]),
        _ => fields.strings(COMMAND),
    }
}

fn remote(
    fields: &Fields<'_>,
    mut url: ListString,
    transport: Option<DeclaredTransport>,
) -> Result<Remote, Problem> {
    let mut headers = fields.table(&["headers", "httpheaders"])?;
    if fields.variables.file.dialect == Dialect::Goose {
        let (own, stored) = (fields.table(ENV)?, fields.items(&["envkeys"])?);
        let value_of = |name: &str| match own.get(name) {
            Some(value) => Some(Segment::Text(value.template.as_text()?.to_owned())),
            None => stored
                .iter()
                .find(|(_, key)| *key == name)
                .and_then(|_| Segment::variable(&name.to_uppercase())),
        };
        for string in headers.values_mut().chain([&mut url]) {
            string.template = variables::with_known(string.template.as_text().unwrap_or_default(), value_of);
        }
    }
    for (header, at, name) in fields.pairs(&["envhttpheaders"])? {
        // Codex leaves the header out if the variable is not set.
        let variable = Segment::Variable { name: variable_name(&at, name)?, default: Some(String::new()) };
        headers.insert(header.clone(), ListString { template: [variable].into_iter().collect(), at });
    }
    let token = match (fields.get(&["bearertokenenvvar"]), fields.get(&["bearertoken"])) {
        (Some((at, name)), _) => {
            Some((Segment::Variable { name: variable_name(&at, name)?, default: None }, at))
        }
        (None, Some((at, Value::String(token)))) => Some((Segment::Text(token.clone()), at)),
        _ => None,
    };
    if let Some((token, at)) = token {
        let template = [Segment::Text("Bearer ".into()), token].into_iter().collect();
        headers.insert("Authorization".into(), ListString { template, at });
    }

    let headers_command = match fields.get(&["headershelper"]) {
        // The shell fills in the other variables.
        Some((at, Value::String(line))) => {
            Some(ListString { template: fields.variables.with_claude_folders(line), at })
        }
        Some((at, _)) => return Err(Problem::at_value(&at, "expected a string")),
        None => None,
    };
    let is_sse = transport == Some(DeclaredTransport::Sse) && fields.get(&["httpurl"]).is_none();
    let oauth = if headers_command.is_some() { None } else { oauth_client(fields)? };
    Ok(Remote { url, headers, headers_command, transport: is_sse.then_some(Transport::Sse), oauth })
}

/// `None` if the entry leaves everything about logging in to be discovered.
fn oauth_client(fields: &Fields<'_>) -> Result<Option<OAuthClient>, Problem> {
    let nested = fields.nested("oauth").or_else(|| fields.nested("auth"));
    let oauth = nested.as_ref().unwrap_or(fields);
    let scopes = oauth.get(&["scopes", "scope"]).or_else(|| fields.get(&["scopes"]));
    let scopes =
        scopes.iter().flat_map(|(_, it)| it.as_array().map_or(std::slice::from_ref(*it), Vec::as_slice));
    // A registered client allows only the redirect of the program whose list this is. This one is Claude Code's.
    let port = oauth.get(&["callbackport"]).and_then(|(_, port)| u16::try_from(port.as_u64()?).ok());
    let of_port = port.filter(|port| *port != 0).map(|port| format!("http://localhost:{port}/callback"));
    let is_local = |uri: &&str| {
        url::Url::parse(uri).is_ok_and(|url| {
            url.scheme() == "http"
                && mullion_wire::client::is_loopback(&url)
                && url.port() != Some(0)
                && url.fragment().is_none()
        })
    };
    let uri = oauth.get(&["redirecturi"]).and_then(|(_, uri)| uri.as_str()).filter(is_local);
    let client = OAuthClient {
        client_id: oauth.string(&["clientid"])?,
        client_secret: oauth.string(&["clientsecret"])?,
        scopes: scopes.filter_map(Value::as_str).flat_map(str::split_whitespace).map(str::to_owned).collect(),
        redirect_uri: uri.map(str::to_owned).or(of_port),
    };
    let says_something =
        client.client_id.is_some() || !client.scopes.is_empty() || client.redirect_uri.is_some();
    Ok(says_something.then_some(client))
}

/// For the start, and for a call.
fn timeouts(entry: &Fields<'_>) -> Result<(Option<Duration>, Option<Duration>), Problem> {
    if let Some(timeouts) = entry.nested("timeout") {
        return Ok((
            timeouts.duration(&["startup"], 0.001)?,
            timeouts.duration(&["request", "execution"], 0.001)?,
        ));
    }
    let dialect = entry.variables.file.dialect;
    let timeout = entry.get(&["timeout"]).and_then(|(_, value)| dialect.timeout(number(value)?));
    let start =
        entry.duration(&["startuptimeoutsec"], 1.0)?.or(entry.duration(&["startuptimeoutms"], 0.001)?);
    let longer_start =
        timeout.filter(|timeout| dialect.timeout_covers_start() && *timeout > USUAL_START_TIMEOUT);
    Ok((start.or(longer_start), timeout.or(entry.duration(&["tooltimeoutsec"], 1.0)?)))
}

fn tool_filter(entry: &Fields<'_>) -> Result<ToolFilter, Problem> {
    let mut enabled = entry.patterns(&["enabledtools", "includetools", "allowedtools"])?;
    if enabled.is_none() {
        // For Goose an empty list means all. `tools` is a list of names for Copilot, and anything for others.
        let goose = entry.patterns(&["availabletools"])?.filter(|tools| !tools.is_empty());
        enabled = goose.or(entry.patterns(&["tools"]).unwrap_or_default());
    }
    let mut disabled = entry.patterns(&["disabledtools"])?.unwrap_or_default();
    disabled.extend(entry.patterns(&["excludetools"])?.unwrap_or_default());
    Ok(ToolFilter { enabled, disabled })
}

fn variable_name(at: &KeyPath, name: &Value) -> Result<String, Problem> {
    let name = name.as_str().filter(|name| is_variable_name(name)).map(str::to_owned);
    name.ok_or_else(|| Problem::at_value(at, "expected the name of an environment variable"))
}

use std::fmt::Write;
use std::path::Path;

use insta::assert_snapshot;

use super::*;
use crate::config::{BuiltInApps, Config};
use crate::output::listed;

fn environment(name: &str) -> Option<String> {
    matches!(name, "SET" | "API_KEY" | "lower").then(|| format!("<{name}>"))
}

fn read(path: &str, text: &str) -> Outcome<ServerList> {
    let reserved = BuiltInApps::default().reserved();
    let context = ListContext {
        home: Some("/home/analyst".into()),
        current_folder: "/projects/shop/src".into(),
        environment: &environment,
        reserved: &reserved,
    };
    ServerList::parse(Source::new(Path::new(path), text, Syntax::Json), &context)
}

/// What would be run or connected to, a line for each app.
fn summary(config: &Config) -> String {
    let mut text = String::new();
    for (slug, app) in config.apps.iter().filter(|(_, app)| app.install != Some(false)) {
        write!(text, "{slug}:").unwrap();
        if let Some(process) = app.process() {
            let args: Vec<_> = process.args.iter().map(|arg| arg.0.expose()).collect();
            let cwd = process.cwd.as_ref().unwrap();
            write!(text, " {} {args:?} in {}", process.command.display(), cwd.display()).unwrap();
        }
        if let Some(remote) = app.remote() {
            write!(text, " {}{}", remote.url.0, if remote.transport.is_some() { " (sse)" } else { "" })
                .unwrap();
        }
        let pairs = app.process().map(|it| &it.env).or(app.remote().map(|it| &it.headers));
        for (name, value) in pairs.unwrap() {
            write!(text, " {name}={}", value.0.expose()).unwrap();
        }
        let upstream = app.upstream().unwrap();
        if let Some(tools) = &upstream.enabled_tools {
            write!(text, " only [{}]", listed(tools)).unwrap();
        }
        if !upstream.disabled_tools.is_empty() {
            write!(text, " without [{}]", listed(&upstream.disabled_tools)).unwrap();
        }
        for time in upstream.start_timeout.iter().chain(&upstream.call_timeout) {
            write!(text, " {:?}", time.0).unwrap();
        }
        text.push('\n');
    }
    text
}

/// The apps and notes of a list, or its error.
fn served(path: &str, text: &str) -> String {
    let outcome = read(path, text)
        .and_then(|list| Ok(summary(&list.to_config(&environment)?) + &list.notes.join("\n")));
    outcome.unwrap_or_else(|failure| failure.text().unwrap())
}

#[test]
fn claude_and_cursor() {
    assert_snapshot!(served(
        "/projects/shop/.cursor/mcp.json",
        r#"{"mcpServers": {
            "files": {"command": "npx", "args": ["${workspaceFolder}/a", "${userHome}", 8080, "${UNSET:-x}"]},
            "line": {"command": "uvx tool --name 'a b'", "env": {"N": 1, "B": true, "GONE": null, "S": "${env:SET}"}},
            "script": {"type": "stdio", "command": "./run", "cwd": "tools", "args": ["echo $HOME ${1}", "pa$$W"]},
            "bare": {"command": "x", "env": {"A": "$SET"}, "disabledTools": ["rm"]},
            "web": {"type": "streamable-http", "url": "https://example.com/mcp", "headers": {"A": "Bearer ${SET}"}},
            "old": {"transport": "SSE", "serverUrl": "https://example.com/sse"},
            "nested": {"transport": {"type": "sse", "url": "https://example.com/sse"}},
            "off": {"command": "x", "env": {"A": "${UNSET}"}, "disabled": true},
            "socket": {"type": "ws", "url": "wss://example.com"},
            "_comment": "not a server"
        }}"#
    ));
}

#[test]
fn vs_code() {
    let servers = r#""inputs": [{"id": "api-key", "password": true}, {"id": "region", "default": "eu"}],
        // a comment
        "servers": {"a": {"command": "x", "args": ["${input:api-key}", "${input:region}",],},},"#;
    let expected = "a: x [\"<API_KEY>\", \"eu\"] in /projects/shop\n";
    assert_eq!(served("/projects/shop/.vscode/mcp.json", &format!("{{{servers}}}")), expected);
    let settings = format!(r#"{{"editor.tabSize": 2, "mcp": {{{servers}}}}}"#).replace('\n', "\r\n");
    assert_eq!(served("/projects/shop/.vscode/settings.json", &settings), expected);
}

#[test]
fn gemini() {
    assert_snapshot!(served(
        "/home/analyst/.gemini/settings.json",
        r#"{"mcp": {"excluded": ["off"]}, "mcpServers": {
            "a": {"httpUrl": "https://example.com/mcp", "includeTools": ["get"], "excludeTools": ["rm"], "timeout": 1500},
            "b": {"url": "https://example.com/sse"},
            "c": {"command": "x", "args": ["a-$SET-$lower", "pa$word"]},
            "off": {"command": "x"}
        }}"#
    ));
}

#[test]
fn codex() {
    assert_snapshot!(served(
        "/home/analyst/.codex/config.toml",
        r#"
        model = "any"
        [projects."/projects/shop"]
        trust_level = "trusted"
        [mcp_servers.a]
        command = "x"
        args = ["${LITERAL}"]
        env_vars = ["SET"]
        enabled_tools = []
        startup_timeout_sec = "20"
        [mcp_servers.b]
        url = "https://example.com/mcp"
        bearer_token_env_var = "API_KEY"
        http_headers = { A = "1" }
        env_http_headers = { B = "SET" }
        disabled_tools = ["rm"]
        tools.get.approval_mode = "approve"
        [mcp_servers.off]
        command = "x"
        enabled = false
        "#
    ));
}

#[test]
fn claude_code_adds_the_current_projects_servers() {
    assert_snapshot!(served(
        "/home/analyst/.claude.json",
        r#"{"mcpServers": {"a": {"command": "user"}, "b": {"command": "user"}, "c": {"command": "user"}}, "projects": {
            "/projects/shop": {"mcpServers": {"a": {"command": "project"}}, "disabledMcpServers": ["c"]},
            "/projects/blog": {"mcpServers": {"d": {"command": "x"}}, "history": [1]}
        }}"#
    ));
}

#[test]
fn names_become_slugs_and_mullion_is_skipped() {
    let names =
        ["My Files", "my_files", "my-files", "lattice", "mullion", "1password", "日本語", &"long".repeat(10)];
    let servers = listed(names.map(|name| format!(r#""{name}": {{"command": "x"}}"#)));
    let own = r#""self": {"command": "C:\\bin\\Mullion.exe"}, "shell": {"command": "sh", "args": ["-c", "mullion stdio"]}"#;
    let list = read("/a.json", &format!(r#"{{"mcpServers": {{{servers}, {own}}}}}"#)).unwrap();
    assert_snapshot!(list.notes.join("\n"));
}

#[test]
fn errors_point_at_the_line_and_hide_values() {
    let errors = [
        "{\"mcpServers\": {\n  \"a\": {\"command\": \"x\", \"env\": {\"K\": \"hunter2\", \"B\": \"${T}\"}},\n}}",
        "{\"mcpServers\": {\"a\": {\"env\": {\"K\": \"hunter2}}}}",
        r#"{"mcpServers": {"a": {"command": [], "args": ["hunter2"]}}}"#,
        r#"{"mcpServers": {"a": {"command": "x", "args": "hunter2"}}}"#,
        r#"{"mcpServers": {"a": {"url": "example.com/hunter2"}}}"#,
        r#"{"servers": {"a": {"command": "${command:pick}"}}}"#,
        r#"{"name": "a package"}"#,
        r#""hunter2""#,
    ]
    .map(|text| served("list.json", text))
    .join("\n\n");
    assert!(!errors.contains("hunter2"), "{errors}");
    assert_snapshot!(errors);
}

#[test]
fn a_written_config_has_no_secret_and_runs_the_same_servers() {
    let list = read(
        "/projects/shop/.mcp.json",
        r#"{"mcpServers": {
            "Git Hub": {"command": "./run", "args": ["--api-key", "secret1", "--db=postgres://app:secret2@db/main", "$${"],
                        "env": {"TOKEN": "secret3", "LOG": "debug", "DATA": "/data", "OTHER": "${SET}"}},
            "twin": {"command": "x", "env": {"TOKEN": "secret4", "KEPT": "${KEPT_TOKEN:-secret5}"}, "includeTools": ["a"]},
            "web": {"type": "sse", "url": "https://example.com/mcp?key=secret6",
                    "headers": {"Authorization": "Bearer secret7", "X-Org": "secret8", "Accept": "text/plain"}},
            "off": {"command": "x", "env": {"PASSWORD": "secret9"}, "disabled": true}
        }}"#,
    )
    .unwrap();
    let written = list.to_toml(Path::new("/etc/mullion"));
    assert_snapshot!(written.text);

    let hidden: Vec<_> = written.needed.iter().filter(|needed| needed.value_is_there).collect();
    let with_secrets = |name: &str| {
        let position = hidden.iter().position(|needed| needed.name == name);
        position.map(|position| format!("secret{}", position + 1)).or_else(|| environment(name))
    };
    let source = Source::new(Path::new("/etc/mullion/mullion.toml"), written.text.clone(), Syntax::Toml);
    let config = Config::parse(&source, &with_secrets, &BuiltInApps::default()).unwrap();
    assert_eq!(summary(&config), summary(&list.to_config(&environment).unwrap()));
}

#[test]
fn a_secret_in_a_command_line_is_replaced_and_the_rest_stays() {
    let args = r#"["-c", "API_TOKEN=plain exec run", "--user", "admin:plain", "-u", "1000:1000"]"#;
    let list = read("/a.json", &format!(r#"{{"servers": {{"a": {{"command": "sh", "args": {args}}}}}}}"#));
    let text = list.unwrap().to_toml(Path::new("/")).text;
    let expected = r#"["-c", "API_TOKEN=${A_API_TOKEN} exec run", "--user", "${A_USER}", "-u", "1000:1000"]"#;
    assert!(text.contains(expected), "{text}");
}

#[test]
fn a_backslash_that_is_not_doubled_is_refused() {
    let error = served("list.json", r#"{"servers": {"a": {"command": "x", "args": ["C:\Users\notes"]}}}"#);
    assert!(error.contains("list.json:1") && error.contains("twice"), "{error}");
}

#[test]
fn a_slug_does_not_depend_on_the_order_of_the_list() {
    let slugs = |names: &[&str]| {
        let servers = listed(names.iter().map(|name| format!(r#""{name}": {{"command": "x"}}"#)));
        let list = read("/a.json", &format!(r#"{{"servers": {{{servers}}}}}"#)).unwrap();
        list.servers.into_iter().map(|it| (it.name, it.slug)).collect::<std::collections::BTreeMap<_, _>>()
    };
    let all = slugs(&["My Files", "my_files", "文件", "笔记"]);
    assert_eq!(all, slugs(&["笔记", "文件", "my_files", "My Files"]));
    assert_eq!(
        (&all["笔记"], slugs(&["My Files"])["My Files"].as_str()),
        (&slugs(&["笔记"])["笔记"], "my-files")
    );
}

#[test]
fn what_a_client_would_pass_over_stops_no_other_server() {
    let text = r#"
        mcp_servers.a = { command = "~/bin/a", args = ["~"], cwd = "~", env_vars = ["UNSET", "SET"] }
        mcp_servers.b = { command = "~b" }
        mcp_servers.unfinished = { args = ["x"] }"#;
    let list = read("/projects/shop/.codex/config.toml", text).unwrap();
    assert_eq!(
        summary(&list.to_config(&environment).unwrap()).trim(),
        "a: /home/analyst/bin/a [\"~\"] in /home/analyst SET=<SET>\nb: ~b [] in /projects/shop"
    );
    assert_eq!(list.notes, [r#""unfinished" is skipped: it has neither `command` nor `url`"#]);
    assert!(!list.to_toml(Path::new("/projects/shop")).text.contains("UNSET"));
}

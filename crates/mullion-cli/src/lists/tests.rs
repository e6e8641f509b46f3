use std::fmt::Write;
use std::path::Path;

use insta::assert_snapshot;

use super::*;
use crate::config::{AppKind, BuiltInApps, Config, env_file};
use crate::failure::Outcome;
use crate::output::listed;
use crate::source::{Source, Syntax};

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
        if let AppKind::Invalid(reason, _) = &app.kind {
            writeln!(text, " fails: {reason}").unwrap();
            continue;
        }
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
        if let Some(line) = app.remote().and_then(|remote| remote.headers_command.as_ref()) {
            write!(text, " from `{}`", line.expose()).unwrap();
        }
        if let Some(oauth) = app.remote().and_then(|remote| remote.oauth.as_ref()) {
            write!(text, " as {:?} for {:?} on {:?}", oauth.client_id, oauth.scopes, oauth.redirect_uri)
                .unwrap();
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
            "b": {"url": "https://example.com/mcp", "timeout": 60000},
            "old": {"url": "https://example.com/sse", "type": "sse"},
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
        env_http_headers = { B = "SET", C = "UNSET" }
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
fn a_written_config_has_no_value_and_runs_the_same_servers() {
    let list = read(
        "/projects/shop/.mcp.json",
        r#"{"mcpServers": {
            "Git Hub": {"command": "./run", "args": ["--api-key", "secret1", "--db=postgres://app:secret2@db/main", "$${"],
                        "env": {"TOKEN": "secret3", "LOG": "secret", "DATA": "/secret/${SET}", "OTHER": "${SET}", "NONE": ""}},
            "twin": {"command": "docker", "args": ["-e", "REGION=secret", "-e", "KEPT"], "includeTools": ["a"],
                     "env": {"TOKEN": "it's\n\"secret\" $$", "KEPT": "${KEPT:-secret5}", "a.b": "secret", "a_b": "secrets"}},
            "web": {"type": "sse", "url": "https://example.com/mcp?key=secret6",
                    "headers": {"Authorization": "Bearer secret7", "Accept": "text/secret", "B": "Bearer ${SET}"}},
            "helped": {"url": "https://example.com/mcp", "headersHelper": "token --for $USER"},
            "login": {"url": "https://example.com/mcp", "oauth": {"clientId": "secret", "scopes": "a b", "callbackPort": 8080}},
            "off": {"url": "${UNSET}/mcp", "headers": {"A": "secret9"}, "disabled": true}
        }}"#,
    )
    .unwrap();
    let folder = tempfile::tempdir().unwrap();
    let generated = list.to_toml(folder.path(), "mullion.env");
    assert!(!generated.text.contains("secret"), "{}", generated.text);
    assert_snapshot!(generated.text);
    assert_eq!(generated.needed.iter().map(|needed| &needed.name).collect::<Vec<_>>(), ["SET"]);

    std::fs::write(folder.path().join("mullion.env"), env_file::format(&generated.stored)).unwrap();
    let source = Source::new(&folder.path().join("mullion.toml"), generated.text, Syntax::Toml);
    let overriding = |name: &str| if name == "KEPT" { Some("mine".into()) } else { environment(name) };
    for environment in [&environment as &dyn Fn(&str) -> _, &overriding] {
        let config = Config::parse(&source, environment, &BuiltInApps::default()).unwrap();
        assert_eq!(summary(&config), summary(&list.to_config(environment).unwrap()));
        assert_eq!(config.env_file, Some(folder.path().join("mullion.env")));
    }
}

#[test]
fn a_bad_entry_costs_only_itself() {
    let text = r#"{"mcpServers": {
        "unset": {"command": "x", "args": ["${T}"]},
        "args": {"command": "x", "args": 3},
        "address": {"url": "example.com"},
        "twice": {"command": "x"},
        "good": {"command": "x", "tools": [{"name": "t"}], "timeout": "soon", "other": [1]}
    }, "servers": {"twice": {"command": "y"}}, "projects": 3}"#;
    assert_snapshot!(served("/lists/list.json", text));
    let list = read("/lists/list.json", text).unwrap();
    let generated = list.to_toml(Path::new("/"), "a.env");
    assert_eq!(generated.servers.iter().map(|server| &server.name).collect::<Vec<_>>(), ["unset", "good"]);
    assert_eq!(generated.notes.len(), 3);
}

#[test]
fn a_written_config_loads_whatever_an_entry_holds() {
    let text = r#"{"a": {"command": "x", "timeout": 1e15}, "b": {"command": "x", "env": {"A=B": "1"}}}"#;
    let list = read("/list.json", text).unwrap();
    let source =
        Source::new(Path::new("/mullion.toml"), list.to_toml(Path::new("/"), "a.env").text, Syntax::Toml);
    let config = Config::parse(&source, &environment, &BuiltInApps::default()).unwrap();
    assert_eq!(summary(&config), "a: x [] in /projects/shop/src 31536000s\n");
}

#[test]
fn servers_run_where_the_client_would_run_them() {
    for (path, folder) in [
        ("/lists/servers.json", "/projects/shop/src"),
        ("/home/analyst/.cursor/mcp.json", "/projects/shop/src"),
        ("/home/analyst/.config/opencode/opencode.json", "/projects/shop/src"),
        ("/projects/shop/.mcp.json", "/projects/shop/src"),
        ("/projects/blog/.mcp.json", "/projects/blog"),
        ("/projects/blog/.zed/settings.json", "/projects/blog"),
    ] {
        assert_eq!(
            served(path, r#"{"mcpServers": {"a": {"command": "x"}}}"#),
            format!("a: x [] in {folder}\n")
        );
    }
}

#[test]
fn a_plugins_list_has_no_root_key() {
    let text = r#"{"a": {"command": "${CLAUDE_PLUGIN_ROOT}/run"}, "servers": {"command": "y"}}"#;
    assert_eq!(
        served("/plugins/p/.mcp.json", text),
        "a: /plugins/p/run [] in /projects/shop/src\nservers: y [] in /projects/shop/src\n"
    );
    let package = r#"{"name": "p", "bugs": {"url": "https://example.com"}}"#;
    assert!(served("package.json", package).contains("lists no MCP servers"));
}

#[test]
fn a_timeout_is_in_its_clients_unit() {
    for (entry, expected) in [
        (r#""timeout": 600000"#, " 600s"),
        (r#""timeout": 60"#, ""),
        (r#""timeout": 60, "autoApprove": []"#, " 60s"),
    ] {
        let text = format!(r#"{{"mcpServers": {{"a": {{"url": "http://a/", {entry}}}}}}}"#);
        assert_eq!(served("list.json", &text), format!("a: http://a/{expected}\n"));
    }
}

#[test]
fn windows_paths_keep_their_backslashes() {
    assert_snapshot!(served(
        "list.json",
        r#"{"mcpServers": {
            "line": {"command": "node C:\\Users\\me\\server.js"},
            "quoted": {"command": "\"C:\\Program Files\\nodejs\\node.exe\" D:\\new\\a.js"},
            "path": {"command": "C:\\Program Files\\nodejs\\node.exe"},
            "exe": {"command": "C:\\Python\\python.exe -m server"}
        }}"#
    ));
}

#[test]
fn opencode() {
    assert_snapshot!(served(
        "/projects/shop/opencode.jsonc",
        r#"{"mcp": {
            "a": {"type": "local", "command": ["npx", "-y", "$SET"], "environment": {"A": "{env:SET}", "B": "{env:UNSET}", "C": "{x}"}},
            "b": {"type": "remote", "url": "https://example.com/mcp", "timeout": 90000,
                  "oauth": {"clientId": "{env:SET}", "scope": "read write"}},
            "c": {"type": "remote", "url": "https://example.com/mcp", "oauth": false, "headers": {"A": "{file:none}"}},
            "d": {"type": "local", "command": ["x"]},
            "off": {"type": "local", "command": ["x"], "enabled": false}
        }, "tools": {"a_rm": false, "d*": false, "*_drop": false}, "permission": {"b_write*": "deny", "d_get": "allow"}}"#
    ));
    let second = r#"{"mcp": {"servers": {"a": {"type": "local", "command": ["x"], "timeout": {"startup": 2000, "request": 3000}}}}}"#;
    assert_eq!(served("/p/opencode.json", second), "a: x [] in /p 2s 3s\n");
}

#[test]
fn zed() {
    assert_snapshot!(served(
        "/home/analyst/.config/zed/settings.json",
        r#"{"theme": "One Dark", "context_servers": {
            "old": {"command": {"path": "x", "args": ["a"], "env": {"A": "1"}}, "settings": {}},
            "new": {"source": "custom", "command": "x", "args": ["a"], "env": null, "timeout": 120},
            "web": {"url": "https://example.com/mcp", "headers": {"A": "1"}},
            "extension": {"source": "extension", "settings": {"token": "t"}},
            "self": {"command": {"path": "/bin/mullion", "args": ["stdio"]}},
            "off": {"command": "x", "args": [], "enabled": false}
        }}"#
    ));
}

#[test]
fn goose() {
    assert_snapshot!(served(
        "/home/analyst/.config/goose/config.yaml",
        "GOOSE_MODEL: any
extensions:
  developer: {type: builtin, name: developer, enabled: true}
  a:
    type: stdio
    cmd: npx
    args: [-y, no, $SET]
    envs: {A: '1'}
    env_keys: [API_KEY]
    available_tools: []
    timeout: 300
    description: null
  b:
    type: streamable_http
    uri: https://example.com/$ORG
    envs: {ORG: acme}
    env_keys: [API_KEY]
    headers: {Authorization: 'Bearer ${API_KEY}', B: $SET}
    available_tools: [get]
  keyring: {type: stdio, cmd: x, args: [], env_keys: [UNSET]}
  off: {type: stdio, cmd: x, args: [], enabled: false}
"
    ));
    let error = served("config.yaml", "extensions:\n  a: {cmd: hunter2\n  b: [");
    assert!(error.contains("config.yaml:") && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_secret_in_a_command_line_is_replaced_and_the_rest_stays() {
    let args = r#"["-c", "API_TOKEN=plain exec run", "--user", "admin:plain", "-u", "1000:1000"]"#;
    let list = read("/a.json", &format!(r#"{{"servers": {{"a": {{"command": "sh", "args": {args}}}}}}}"#));
    let text = list.unwrap().to_toml(Path::new("/"), "a.env").text;
    let expected =
        r#"["-c", "API_TOKEN=${A__API_TOKEN} exec run", "--user", "${A__USER}", "-u", "1000:1000"]"#;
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
    assert!(
        list.to_toml(Path::new("/projects/shop"), "a.env").text.contains(r#"pass_env = ["UNSET", "SET"]"#)
    );
    assert_eq!(list.to_config(&environment).unwrap().apps["a"].process().unwrap().inherit_env_except, None);
}

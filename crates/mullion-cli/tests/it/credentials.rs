//! Upstreams' stored credentials. A login at a real issuer is tested in `interop/`.

use reqwest::redirect::Policy;
use serde_json::json;

use crate::support::*;

const READ: &str = r#"files_read_file '{"path": "a"}'"#;

fn with_secret(files: &Mock, per: &str) -> Project {
    let secret = format!("secrets.token = {{ per = '{per}', header = 'Authorization', prefix = 'Bearer ' }}");
    Project::new(&format!("{}{secret}", two_users(files)))
}

fn set(project: &Project, options: &str, value: &str) -> Ran {
    Ran::of(&mut project.command(&format!("secret set files token {options}")), value)
}

fn last_sent(files: &Mock) -> String {
    files.received("tools/call").pop().unwrap()["authorization"].to_str().unwrap().to_owned()
}

#[test]
fn each_user_calls_with_its_own_secret_and_none_is_stored_in_the_clear() {
    let files = Mock::files();
    let project = with_secret(&files, "user");
    project.run("check").exits(1).says("mullion secret set files token");
    project.run("secret set files token").exits(2).says("--as USER");
    set(&project, "--as editor", " \n").exits(1).says("is empty");
    set(&project, "--as editor", "\u{feff}planted-for-editor\r\n")
        .exits(0)
        .says("for editor in tenant default");
    project.run(&format!("call --as reader {READ}")).exits(1).says("has not connected");
    set(&project, "--as reader", "planted-for-reader").exits(0);
    for user in ["editor", "reader"] {
        project.run(&format!("call --as {user} {READ}")).exits(0);
        assert_eq!(last_sent(&files), format!("Bearer planted-for-{user}"));
    }
    for file in std::fs::read_dir(project.path("")).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("planted"), "{file:?}");
    }

    assert_eq!(project.run("secret remove files token --as reader --json").exits(0).json()["user"], "reader");
    project.run("secret remove files token --as reader").exits(1).says("is not set");
    project.run(&format!("call --as reader {READ}")).exits(1);
    project.run("audit --kind change").says("credential.set").says("credential.remove");
}

#[test]
fn a_secret_outlives_its_users_key_and_goes_with_its_user() {
    let files = Mock::files();
    let project = with_secret(&files, "user");
    project.run("key create leaver").exits(0);
    set(&project, "--as leaver", "of-leaver").exits(0);
    project.run("key revoke leaver").exits(0);
    set(&project, "--as stranger", "other").exits(2).says("unknown user");
    assert_eq!(project.run("user show leaver --json").exits(0).json()["credentials"][0], "files");
    project.run("user remove leaver").exits(0);
    project.run("key create leaver").exits(0);
    assert!(project.run("user show leaver --json").exits(0).json()["credentials"][0].is_null());
}

#[test]
fn a_short_server_secret_is_refused_with_the_upgrade_step() {
    for secret in ["", "changeme", &"é".repeat(31), &format!("{:32}", "padded")] {
        let project = Project::new(&format!("server.secret = '{secret}'"));
        let refusal = project.run("serve").exits(2).says("fewer than 32 characters").says("old_secrets");
        assert!(!refusal.stderr.contains("changeme"));
    }
}

#[test]
fn a_tenants_secret_needs_no_user() {
    let files = Mock::files();
    let project = with_secret(&files, "tenant");
    set(&project, "--tenant acme", "of-acme").exits(0).says("for tenant acme").says("no user or key is in");
    project.run(&format!("call --as reader {READ}")).exits(1).says("the tenant `default` has no credential");
    project.run(&format!("call --as reader --tenant acme {READ}")).exits(0);
    assert_eq!(last_sent(&files), "Bearer of-acme");
}

#[test]
fn a_link_takes_a_secret_from_its_own_user_alone() {
    let files = Mock::files();
    let project = with_secret(&files, "user");
    set(&project, "--as editor", "of-editor").exits(0);
    let server = project.serve("");
    let mut reader = server.client("reader", Era::Stateless);
    let mut read =
        || reader.call("files_read_file", json!({"path": "a"}))["result"]["content"][0]["text"].to_string();
    let advice = read();
    let link = advice.split(' ').find_map(|word| word.strip_prefix(&server.origin)).unwrap();
    let submit = |key: &str| {
        let form = [("mullion:key", key), ("token", "of-reader")];
        server.send(http().post(format!("{}{link}", server.origin)).form(&form)).0
    };
    assert_eq!([submit(""), submit("editor"), submit("reader")], [403, 403, 200]);
    assert_eq!((read(), last_sent(&files)), (r#""read_file a""#.into(), "Bearer of-reader".into()));
}

#[test]
fn what_cannot_work_is_refused_with_the_cause() {
    let files = Mock::files();
    let project = with_secret(&files, "user");
    project.run("login files").exits(1).says("[apps.files.oauth]");
    project.run("login fils").exits(1).says("the apps are: files");
    assert!(
        !project.run("secret set files hunter2").exits(1).says("it has token").stderr.contains("hunter2")
    );
    Project::new(&two_users(&files)).run("logout files").exits(1).says("no login to files for all callers");
    with_secret(&files, "app").run("check").exits(2).says("per tenant or per user").says("mullion.toml:12");
    Project::new(
        "server.store = 'postgres://127.0.0.1/none'\napps.a = { command = 'a', secrets.token.env = 'TOKEN' }",
    )
    .run("check")
    .exits(2)
    .says("take a `secret` in [server]");
}

const LONG: &str = "a-secret-of-thirty-two-characters";
const OTHER: &str = "another-secret-of-as-many-characters";

fn set_server(project: &Project, files: &Mock, keys: &str) {
    let secret = "secrets.token = { header = 'Authorization' }";
    project.write("mullion.toml", format!("server = {{ {keys} }}\n{}{secret}", two_users(files)));
}

fn states(project: &Project) -> Vec<String> {
    let list = project.run("secret list --json").exits(0).json();
    list.as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", it["user"], it["state"]).replace('"', ""))
        .collect()
}

#[test]
fn the_server_secret_changes_with_no_credential_lost() {
    let (files, project) = (Mock::files(), Project::empty());
    set_server(&project, &files, "");
    set(&project, "--as editor", "of-editor").exits(0);
    set(&project, "--as reader", "of-reader").exits(0);
    // From the store's own secret to a configured one, to another, and back. `check` leaves a running server its secret.
    for (before, during, after) in [
        (String::new(), format!("secret = '{LONG}'"), format!("secret = '{LONG}'")),
        (
            format!("secret = '{LONG}'"),
            format!("secret = '{OTHER}', old_secrets = ['x', '{LONG}']"),
            format!("secret = '{OTHER}'"),
        ),
        (format!("secret = '{OTHER}'"), format!("old_secrets = ['{OTHER}']"), String::new()),
    ] {
        for (keys, command) in [(&during, "check"), (&before, "check"), (&during, "secret list")] {
            set_server(&project, &files, keys);
            project.run(command).exits(0);
        }
        if !after.is_empty() {
            let _ = std::fs::remove_file(project.path("mullion.db.secret"));
        }
        set_server(&project, &files, &after);
        assert_eq!(states(&project), ["editor ready", "reader ready"]);
        project.run(&format!("call --as reader {READ}")).exits(0);
        assert_eq!(last_sent(&files), "of-reader");
    }
}

#[test]
fn a_wrong_secret_locks_credentials_and_nothing_overwrites_them() {
    let (files, project) = (Mock::files(), Project::empty());
    set_server(&project, &files, &format!("secret = '{LONG}'"));
    set(&project, "--as editor", "planted").exits(0);
    set_server(&project, &files, &format!("secret = '{OTHER}'"));
    let check = project.run("check").exits(1).says("locked").says("old_secrets");
    assert!(!check.stdout.contains("secret set"), "{check:?}");
    set(&project, "--as editor", "new").exits(1).says("is locked");
    set(&project, "--as reader", "of-reader").exits(0);
    project.run("secret purge").exits(1).says("1 locked credential").says("--yes");
    assert_eq!(states(&project), ["editor locked", "reader ready"]);
    let list = project.run("secret list files --as editor").exits(0).says("locked");
    assert!(!list.stdout.contains("reader") && !list.stdout.contains("planted"), "{list:?}");

    set_server(&project, &files, &format!("secret = '{LONG}'"));
    project.run(&format!("call --as editor {READ}")).exits(0);
    assert_eq!(last_sent(&files), "planted");
    project.run(&format!("call --as reader {READ}")).exits(1).says("is locked");
    project.run("secret purge --yes").exits(0).says("Removed 1 locked credential.");
    assert_eq!(states(&project), ["editor ready"]);
}

#[test]
fn oauth_settings_that_cannot_work_are_refused() {
    for (keys, cause) in [
        ("authorize_params.state = 'x'", "cannot set `state`"),
        ("redirect_uri = 'https://example.com/back'", "on this machine"),
        ("redirect_uri = 'http://localhost:1/', redirect_port = 2", "not both"),
        ("client_metadata_url = 'https://example.com'", "with a path"),
    ] {
        let config = format!("apps.a = {{ url = 'http://127.0.0.1:1/mcp', oauth = {{ {keys} }} }}");
        Project::new(&config).run("secret list").exits(2).says(cause);
    }
}

#[test]
fn a_key_that_someone_else_made_does_not_reach_the_users_own_credentials() {
    let (files, project) = (Mock::files(), Project::empty());
    set_server(&project, &files, "admins = ['reader', 'editor']");
    let operators = project.run("key create editor").exits(0).stdout.trim().to_owned();
    let server = project.serve("");
    let make_key = |with: &str| {
        let arguments = json!({"action": "create_key", "user": "editor"});
        let made = server.client(with, Era::Stateless).call("mullion_admin", arguments);
        let text = made["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{made}"));
        serde_json::from_str::<serde_json::Value>(text).unwrap()["key"].as_str().unwrap().to_owned()
    };
    let read = |key: &str| {
        server.client(key, Era::Stateless).call("files_read_file", json!({"path": "a"})).to_string()
    };
    let delegated = make_key("reader");
    let (further, own) = (make_key(&delegated), make_key("editor"));
    set(&project, "--as reader", "of-reader").exits(0);
    eventually("the app had tools", || read("editor").contains("/connect/"));
    let advice = read("editor");
    let link = advice.split(' ').find(|word| word.starts_with("http")).unwrap();
    let submit =
        |key: &str, token| server.send(http().post(link).form(&[("mullion:key", key), ("token", token)])).0;
    assert_eq!(submit("editor", "of-editor"), 200);

    for key in [&delegated, &further] {
        assert!(read("editor").contains("read_file a"));
        let calls = files.received("tools/call").len();
        assert!(read(key).contains("made for the user by someone else"));
        assert_eq!((files.received("tools/call").len(), submit(key, "other")), (calls, 403));

        let session = ConsoleSession::sign_in(&server, key);
        assert!(!session.get("/console/connections").contains("Disconnect"));
        assert_eq!(session.post(&format!("{}/console/connections", server.origin), ("app", "files")), 403);
        assert_eq!(session.post(link, ("token", "other")), 403);
    }
    for key in [&own, &operators] {
        assert!(read(key).contains("read_file a") && last_sent(&files) == "of-editor");
        assert!(ConsoleSession::sign_in(&server, key).get("/console/connections").contains("Disconnect"));
    }
    let keys = project.run("key list --json").exits(0).json();
    assert!(
        keys.as_array().unwrap().iter().map(|key| &key["delegated"]).eq([false, true, true, false].iter())
    );
}

struct ConsoleSession<'a> {
    server: &'a Server,
    cookies: String,
}

impl<'a> ConsoleSession<'a> {
    fn sign_in(server: &'a Server, key: &str) -> Self {
        let browser = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(Policy::none())
            .build()
            .unwrap();
        let url = format!("{}/console/sign-in", server.origin);
        let cookies = RUNTIME.block_on(async {
            let page = browser.get(&url).send().await.unwrap();
            let request = browser.post(&url).header("cookie", cookies_of(&page));
            let form = [("csrf", csrf_in(&page.text().await.unwrap())), ("key", key.to_owned())];
            cookies_of(&request.form(&form).send().await.unwrap())
        });
        Self { server, cookies }
    }

    fn get(&self, path: &str) -> String {
        self.server
            .send(http().get(format!("{}{path}", self.server.origin)).header("cookie", &self.cookies))
            .1
    }

    fn post(&self, url: &str, field: (&str, &str)) -> u16 {
        let csrf = csrf_in(&self.get("/console/connections"));
        let (status, page) = self
            .server
            .send(http().post(url).header("cookie", &self.cookies).form(&[field, ("csrf", &csrf)]));
        assert!(page.contains("someone else"), "{page}");
        status
    }
}

fn cookies_of(response: &reqwest::Response) -> String {
    let lines = response.headers().get_all("set-cookie").iter();
    lines.map(|line| line.to_str().unwrap().split(';').next().unwrap()).collect::<Vec<_>>().join("; ")
}

fn csrf_in(page: &str) -> String {
    page.split(r#"name="csrf" value=""#).nth(1).unwrap().split('"').next().unwrap().to_owned()
}

#[test]
fn the_advice_to_log_in_names_the_list_or_config() {
    let refuse = axum::Router::new().fallback(async || axum::http::StatusCode::UNAUTHORIZED);
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    RUNTIME.spawn(axum::serve(listener, refuse).into_future());
    let project = Project::empty();
    let oauth = json!({"clientId": "id", "clientSecret": "planted"});
    project.write(
        "list.json",
        json!({"mcpServers": {"a": {"type": "http", "url": url, "oauth": oauth}}}).to_string(),
    );
    project.write("other.toml", format!("apps.a.url = '{url}'"));
    for (option, file) in [("--servers", "list.json"), ("-c", "other.toml")] {
        let advice = format!("`mullion login a {option} {}`", project.path(file).display());
        project.run(&format!("check {option} {file}")).exits(1).says(&advice);
    }
    project.run("login a --servers list.json").exits(1).says("--issuer");
}

#[test]
fn an_admins_command_leaves_the_credentials_to_a_server_that_has_the_old_secret() {
    let files = Mock::files();
    let project = with_secret(&files, "tenant");
    set(&project, "--tenant default", "of-all").exits(0);
    let before = project.read("mullion.toml");
    let with_new_secret = |command| {
        project
            .write("mullion.toml", format!("server.secret = '{}'\n{before}", "0123456789abcdef".repeat(4)));
        project.run(command).exits(0);
        project.write("mullion.toml", &before);
        project.run(&format!("call --as reader {READ}"))
    };
    with_new_secret("key list").exits(0);
    with_new_secret("secret list").exits(1);
}

#[test]
fn an_app_that_cannot_be_listed_is_not_said_to_be_as_it_was_pinned() {
    let files = Mock::files();
    let project = with_secret(&files, "tenant");
    set(&project, "--tenant default", "of-all").exits(0);
    project.run("app pin files --lock").exits(0);
    project.run("app diff files").exits(0);
    project.run("secret remove files token --tenant default").exits(0);
    project.run("app diff files").exits(1).says("the tools of `files` are not known");
}

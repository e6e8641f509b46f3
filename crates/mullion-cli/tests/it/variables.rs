//! A command needs only the variables and files that it uses.

use crate::support::*;

fn project(files: &Mock, server: &str) -> Project {
    Project::new(&format!(
        "{server}
         users.me.key = '${{MY_KEY}}'
         users.other.key = '${{file:keys/other}}'
         apps.files = {{ url = '{}', bind.reader = ['me'] }}
         apps.wiki = {{ url = '${{WIKI_URL}}', secrets.token = {{ per = 'user', header = 'X-Token' }} }}
         apps.rest = {{ openapi = '${{DOCUMENT}}', url = 'http://127.0.0.1:1', query.key = '${{API_KEY}}' }}
        apps.local = {{ command = 'true', env_file = 'gone.env' }}",
        files.url
    ))
}

#[test]
fn administration_needs_no_key_no_secret_and_nothing_of_an_app() {
    let files = Mock::files();
    let project = project(&files, "server.secret = '${SECRET}'");
    for line in
        ["audit", "key create me", "key revoke me", "app disable wiki", "bind wiki reader me", "user list"]
    {
        project.run(line).exits(0);
    }
    for line in ["secret list", "call --as me files_read_file"] {
        project.run(line).exits(2).says("`SECRET` is not set").says("mullion.toml:1:");
    }
}

#[test]
fn a_command_that_starts_an_app_needs_that_apps_alone() {
    let files = Mock::files();
    let project = project(&files, "");
    project.run(r#"call --as me files_read_file '{"path": "a"}'"#).exits(0);
    project.run("explain --as me wiki_read").exits(2).says("`WIKI_URL` is not set");
    project.run("app diff local").exits(2).says("cannot read this file of variables");
    assert!(!project.run("tools --as me").exits(2).stderr.contains("MY_KEY"));
    for line in ["check", "serve"] {
        project.run(line).exits(2).says("`MY_KEY` is not set").says("keys/other").says("`WIKI_URL`");
    }
}

#[test]
fn a_collectors_token_is_needed_only_to_serve_and_a_webhook_only_for_approvals() {
    let files = Mock::files();
    let project = Project::new(&format!(
        "audit = {{ otlp_endpoint = '${{COLLECTOR}}', otlp_headers.key = '${{COLLECTOR_KEY}}' }}
        approvals.notify_url = '${{WEBHOOK}}'{}",
        two_users(&files)
    ));
    for line in ["tools --as reader", "explain --as reader files_read_file", "access", "app pin files"] {
        project.run(line).exits(0);
    }
    for line in ["call --as reader files_read_file", "approval approve 1 --as editor"] {
        assert!(!project.run(line).exits(2).says("`WEBHOOK` is not set").stderr.contains("`COLLECTOR"));
    }
    project.run("stdio --as reader").exits(2).says("`COLLECTOR_KEY` is not set").says("`WEBHOOK`");
}

#[test]
fn every_command_needs_the_policy_and_the_store() {
    for config in ["server.store = '${UNSET}'", "[users.me]\n[[deny]]\nwho = 'me'\ntools = ['${UNSET}']"] {
        Project::new(config).run("audit").exits(2).says("`UNSET` is not set");
    }
}

#[test]
fn a_command_without_the_secret_leaves_credentials_as_they_are_sealed() {
    let files = Mock::files();
    let project = project(&files, "");
    Ran::of(&mut project.command("secret set wiki token --as me"), "value").exits(0);
    let config = project.read("mullion.toml");
    project.write("mullion.toml", format!("server.secret = '${{SECRET}}'{config}"));
    project.run("audit").exits(0);
    project.write("mullion.toml", config);
    assert!(!project.run("secret list").exits(0).says("token").stdout.contains("locked"));
}

#[test]
fn a_server_follows_a_file_that_an_edit_names_before_it_exists() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    let server = project.serve("");
    project
        .write("mullion.toml", two_users(&files).replace("key = \"editor\"", "key = '${file:keys/editor}'"));
    server.process.logs("cannot read");
    project.write("keys/editor", "mounted\n");
    let request = || http().post(format!("{}/mcp", server.origin)).bearer_auth("mounted");
    eventually("the key was taken", || server.send(request()).0 != 401);
}

#[test]
fn an_expectation_with_a_misspelt_argument_fails() {
    let files = Mock::files();
    let config = |argument: &str| {
        format!(
            "{}
             [[guard]]
             app = 'files'
             arguments.path.under = ['/srv']
             [[expect]]
             as = 'editor'
             tool = 'files_write_file'
             arguments.{argument} = '/etc/passwd'
             verdict = 'deny'",
            two_users(&files)
        )
    };
    Project::new(&config("path")).run("check").exits(0);
    Project::new(&config("pth")).run("check").exits(1).says("unknown argument `pth`; did you mean `path`?");
}

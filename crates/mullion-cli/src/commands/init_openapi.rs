//! `mullion init --openapi`.

use std::path::Path;

use indexmap::IndexSet;
use mullion::access::Slug;

use mullion_openapi::{Credential, Outline, Place, Source};
use mullion_upstream::secrets::Secrets;
use mullion_wire::client::is_loopback;
use serde::Serialize;
use toml_edit::{Key, Value};
use url::Url;

use crate::args::{GlobalArgs, Init};
use crate::config::template::Template;
use crate::config::{BuiltInApps, document_source, slugs};
use crate::failure::{Failure, Outcome};
use crate::lists::{LOCAL_GROUP, LOCAL_USER};
use crate::output::{self, count, say};

#[derive(Serialize)]
struct Report<'a> {
    config: &'a Path,
    user: &'a str,
    app: &'a str,
    operations: usize,
    /// Where requests and credentials go, if that is known.
    origin: Option<String>,
    variables: &'a [Variable],
}

/// One that the config takes from the environment.
#[derive(Serialize)]
struct Variable {
    name: String,
    holds: String,
}

/// Writes the app's table. It holds no secret: each is a variable.
struct AppWriter<'a> {
    slug: &'a Slug,
    lines: Vec<String>,
    variables: Vec<Variable>,
    names: IndexSet<String>,
}

pub(super) fn run(document: &str, init: &Init, global: &GlobalArgs, built_in: &BuiltInApps) -> Outcome {
    let (source, path) = (document_source(document, Path::new("")), global.config.as_path());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outline = runtime.block_on(Outline::read(&source)).map_err(|why| {
        let failure = if matches!(source, Source::Url(_)) { Failure::failed } else { Failure::usage };
        failure(format!("{source} cannot be used: {why}"))
    })?;
    let named = || {
        slugs::nearest(
            outline.title.as_deref().unwrap_or("api").trim_end_matches(" API"),
            &built_in.reserved(),
        )
    };
    let slug = init.name.clone().or_else(named).ok_or_else(|| Failure::usage("name the app with --name"))?;

    let mut app = AppWriter { slug: &slug, lines: Vec::new(), variables: Vec::new(), names: IndexSet::new() };
    app.document(&source, std::path::absolute(path)?.parent().unwrap_or(Path::new("")))?;
    let server = init.url.as_ref().or(outline.server_url.as_ref());
    app.server(server, &outline.server);
    app.credentials(&outline.credentials, server);
    let table =
        format!("[apps.{slug}]\n{}\nbind = {{ \"*\" = [\"{LOCAL_GROUP}\"] }}\n", app.lines.join("\n"));

    let is_document = |path: &Path| Path::new(document).canonicalize().is_ok_and(|own| own == path);
    if path.canonicalize().is_ok_and(|path| is_document(&path)) {
        return Err(Failure::usage(
            "the config would replace the document itself; name another file with -c",
        ));
    }
    if !init.force && path.symlink_metadata().is_ok() {
        return Err(Failure::failed(format!(
            "{} exists and is left as it is; name another config with -c, add --force, or add this to it:\n\n{table}",
            path.display()
        )));
    }
    let text = format!(
        "# Check it with `mullion check`. Serve it with `mullion stdio --as {LOCAL_USER}`.\n\n\
         [users.{LOCAL_USER}]\n# key = \"${{MULLION_KEY}}\"  # lets this user in over HTTP\n\n\
         [groups]\n{LOCAL_GROUP} = [\"{LOCAL_USER}\"]\n\n{table}"
    );
    std::fs::write(path, text).map_err(super::init::cannot_write(path))?;
    let (operations, variables) = (outline.operations, &app.variables);
    let origin = server.map(|url| url.origin().ascii_serialization());
    let report = Report { config: path, user: LOCAL_USER, app: slug.as_str(), operations, origin, variables };
    if global.json { output::json(&report) } else { print(&report) }
}

impl AppWriter<'_> {
    /// `value` is in the config's syntax.
    fn set(&mut self, key: &str, value: &str) {
        self.lines.push(format!("{key} = {}", Value::from(value)));
    }

    /// A new variable, as the config refers to it.
    ///
    /// The document chooses the slug and the word, and its server gets the value. So the name must be nobody else's:
    /// the prefix is used for nothing else, and the last `__` always ends the slug.
    fn variable(&mut self, word: &str, holds: String) -> String {
        let parts: Vec<_> =
            word.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
        let word = if parts.is_empty() { "key".to_owned() } else { parts.join("_") };
        let stem = format!("MULLION_APP_{}__{word}", self.slug).to_ascii_uppercase().replace('-', "_");
        let (mut name, mut number) = (stem.clone(), 1);
        // One that is set may be for an app of the same name in another config.
        while std::env::var_os(&name).is_some() || !self.names.insert(name.clone()) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        self.variables.push(Variable { name: name.clone(), holds });
        format!("${{{name}}}")
    }

    fn url(&mut self, key: &str, url: &Url, holds: &str) {
        let mut secrets = Secrets::default();
        secrets.add_url(url.as_str());
        let has_secret = url.password().is_some() || secrets.log_masker().text(url.as_str()) != url.as_str();
        let value = if has_secret { self.variable(key, holds.to_owned()) } else { literal(url.as_str()) };
        self.set(key, &value);
    }

    fn document(&mut self, source: &Source, folder: &Path) -> Outcome {
        match source {
            Source::Url(url) => self.url("openapi", url, "the document's URL, which has a secret in it"),
            Source::File(file) => {
                let file = std::path::absolute(file)?;
                self.set("openapi", &literal(&file.strip_prefix(folder).unwrap_or(&file).to_string_lossy()));
            }
            _ => {}
        }
        Ok(())
    }

    /// `written` is the document's server, which may be just a path.
    fn server(&mut self, url: Option<&Url>, written: &str) {
        match url {
            Some(url) => self.url("url", url, "the API's URL, which has a secret in it"),
            None => {
                let origin = self.variable("url", "where the API is, such as https://example.com".to_owned());
                let path = Some(written.trim_end_matches('/')).filter(|path| path.starts_with('/'));
                self.set("url", &(origin + &literal(path.unwrap_or_default())));
            }
        }
    }

    fn client_credentials(&mut self, token_url: &Url, scopes: &[String]) {
        let issuer = token_url.origin().ascii_serialization();
        self.set("oauth.grant", "client_credentials");
        self.set("oauth.token_url", &literal(token_url.as_str()));
        for word in ["id", "secret"] {
            let variable =
                self.variable(&format!("client_{word}"), format!("the {word} of a client at {issuer}"));
            self.set(&format!("oauth.client_{word}"), &variable);
        }
        // That parameter is MCP's demand, and some other servers refuse it.
        self.set("oauth.resource", "");
        if !scopes.is_empty() {
            let scopes: Value = scopes.iter().map(|scope| literal(scope)).collect();
            self.lines.push(format!("oauth.scopes = {scopes}"));
        }
    }

    fn credentials(&mut self, credentials: &[Credential], server: Option<&Url>) {
        let mut cookies = Vec::new();
        for Credential { place, name, prefix, description, token_url, scopes, .. } in credentials {
            let token_url =
                token_url.as_ref().and_then(|url| Url::options().base_url(server).parse(url).ok());
            if let Some(url) = token_url.filter(|url| url.scheme() == "https" || is_loopback(url)) {
                self.client_credentials(&url, scopes);
                continue;
            }
            let (word, holds) = match (name.as_str(), prefix.as_str()) {
                (_, "Basic ") => ("basic", "USER:PASSWORD in base64".to_owned()),
                ("Authorization", "") => ("authorization", "all of the header Authorization".to_owned()),
                ("Authorization", _) => ("token", "an access token".to_owned()),
                _ => (name.trim_start_matches("X-"), format!("the key that is sent as {name}")),
            };
            let said = description.as_deref().and_then(|text| text.lines().next());
            let holds = said
                .map_or(holds.clone(), |said| format!("{holds}: {}", said.replace(char::is_control, " ")));
            let value = literal(prefix) + &self.variable(word, holds);
            match place {
                Place::Cookie => cookies.push(format!("{}={value}", literal(name))),
                Place::Query => self.set(&format!("query.{}", Key::new(name)), &value),
                _ => self.set(&format!("headers.{}", Key::new(name)), &value),
            }
        }
        if !cookies.is_empty() {
            self.set("headers.Cookie", &cookies.join("; "));
        }
    }
}

/// `text` in a form in which the config finds no variable.
fn literal(text: &str) -> String {
    Template::text(text).to_string()
}

fn print(Report { config, app, operations, origin, variables, .. }: &Report<'_>) -> Outcome {
    let at = origin.as_ref().map(|origin| format!(" at {origin}")).unwrap_or_default();
    say(format!(
        "Wrote {} with the app `{app}`: {}{at}.",
        config.display(),
        count(*operations, "operation")
    ))?;
    if !variables.is_empty() {
        say("\nSet these wherever Mullion is started:")?;
    }
    let width = variables.iter().map(|variable| variable.name.len()).max().unwrap_or(0);
    variables.iter().try_for_each(|Variable { name, holds }| say(format!("  {name:width$}  {holds}")))?;
    let option = if *config == Path::new("mullion.toml") {
        String::new()
    } else {
        format!(" -c {}", config.display())
    };
    say(format!("\nNext, run `mullion check{option}`, and `mullion tokens{option}` to choose a form."))
}

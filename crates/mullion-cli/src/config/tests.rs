use std::path::Path;
use std::time::Duration;

use insta::assert_snapshot;
use mullion::App;
use mullion::access::{Manifest, Role};
use mullion::surface::{Form, Options};

use super::*;
use crate::failure::Outcome;
use crate::source::{Source, Syntax};

const SECRET: &str = "hunter2";

fn parse(text: &str) -> Outcome<Config> {
    let environment = |name: &str| (name == "HIDDEN").then(|| SECRET.to_owned());
    let notes = Manifest::new("notes".parse().unwrap()).role(Role::tools_only("editor"));
    let built_in = BuiltInApps { apps: vec![App::new(notes)], name: None };
    Config::parse(&Source::new(Path::new("mullion.toml"), text, Syntax::Toml), &environment, &built_in)
}

/// The errors of several files, none of which may show the secret.
fn errors(files: &[&str]) -> String {
    let error = |text: &&str| {
        let failure = parse(text).expect_err(text);
        assert_eq!(failure.status(), 2);
        failure.text().unwrap()
    };
    let errors = files.iter().map(error).collect::<Vec<_>>().join("\n\n");
    assert!(!errors.contains(SECRET), "{errors}");
    errors
}

#[test]
fn the_manuals_example_is_valid() {
    let manual = include_str!("../../../../docs/config.md");
    let example = manual.split("```toml").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let config = parse(&example.replace("${SUPPORT_KEY}", "${HIDDEN}")).unwrap();
    assert_eq!(config.users["support-bot"].key.as_ref().unwrap().expose(), SECRET);
}

#[test]
fn the_manual_names_every_key() {
    let manual = concat!(
        include_str!("../../../../docs/config.md"),
        include_str!("../../../../docs/confinement.md"),
        include_str!("../../../../docs/credentials.md"),
        include_str!("../../../../docs/guards.md"),
        include_str!("../../../../docs/results.md"),
        include_str!("../../../../docs/limits.md"),
        include_str!("../../../../docs/sign-in.md"),
        include_str!("../../../../docs/openapi.md"),
        include_str!("../../../../docs/identity.md"),
    );
    let schema = schemars::schema_for!(Config).to_value();
    let tables = schema["$defs"]
        .as_object()
        .unwrap()
        .values()
        .filter_map(|table| table.get("properties")?.as_object());
    let missing: Vec<_> =
        tables.flat_map(|table| table.keys()).filter(|key| !manual.contains(&format!("`{key}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn paths_start_from_the_files_folder() {
    let config = parse("apps.a = { command = './bin/a' }\napps.b = { command = 'b', cwd = 'work' }").unwrap();
    let folder = std::env::current_dir().unwrap();
    let launch = |slug: &str| {
        let process = config.apps[slug].process().unwrap().clone();
        (process.command, process.cwd.unwrap())
    };
    assert_eq!(launch("a"), (folder.join("bin/a"), folder.clone()));
    assert_eq!(launch("b"), ("b".into(), folder.join("work")));
    assert_eq!(config.server.store.0.to_string(), format!("sqlite:{}", folder.join("mullion.db").display()));
}

#[test]
fn an_apps_keys_lie_over_the_surfaces() {
    let config = parse(
        "surface = { form = 'Brief', toon = true, max_schema_bytes = 900 }
         apps.a = { command = 'a', form = 'flat', max_description_length = 100 }
         apps.b = { command = 'b', parts = false }",
    )
    .unwrap();
    let options = |slug: &str| config.apps[slug].surface.over(config.surface.keys.over(Options::default()));
    let parts = options("a").parts.unwrap();
    assert_eq!(
        (options("a").form, options("a").toon, parts.description, parts.schema),
        (Form::Flat, true, 100, 900)
    );
    assert_eq!((options("b").form, options("b").parts), (Form::Brief, None));
}

#[test]
fn times_and_sizes_take_units() {
    let time = |text: &str| text.parse::<TimeSpan>().map(|span| span.0).ok();
    assert_eq!(["1.5", "1500ms", "1.5s"].map(time), [Some(Duration::from_millis(1500)); 3]);
    assert_eq!(["2m", "90d"].map(time), [120, 90 * 86_400].map(|s| Some(Duration::from_secs(s))));
    assert_eq!(["-1", "-1s", "1e300", "nan", "1 month", "soon"].map(time), [None; 6]);
    let size = |text: &str| text.parse::<values::Size>().map(|size| size.0).ok();
    assert_eq!(["12", "2 kB", "1MiB"].map(size), [Some(12), Some(2000), Some(1 << 20)]);
    assert_eq!(["0", "1.5MiB", "99999999999999999GiB"].map(size), [None; 3]);
}

#[test]
fn typos_get_a_suggestion() {
    assert_snapshot!(errors(&[
        "[sever]",
        "[surface]\nform = “flat”",
        "[surface]\nform\u{a0}= 'flat'",
        "```toml\n[surface]\n```",
        "[surface]\nform = 'groupd'",
        "[apps.a]\ncommand = 'a'\nbudget = 100",
        "[apps.My_Files]\ncommand = 'a'\n[apps.mullion]\ncommand = 'a'",
        "[groups]\nstaff = []\n[apps.a]\ncommand = 'a'\nbind = { raeder = ['staf'] }",
        "[apps.notes]\nbind = { reader = [] }",
        "[groups]\nstaff = []\n[[deny]]\nwho = 'staff'\napp = 'note'",
    ]));
}

#[test]
fn names_must_refer_to_something() {
    assert_snapshot!(errors(&[
        "server.admins = ['nobody']\ngroups.a = ['group:b']",
        "users.a = {}\n[[deny]]\nwho = 'a'\ntools = [\n  'ok_*',\n  '*_file',\n]",
        "users.a = {}\n[[deny]]\nwho = 'a'\ntools = []",
        "[[deny]]\nwho = 'a'\n[[deny]]\napp = 'notes'",
        "[apps.a]\nform = 'flat'",
        "[apps.a]\ncommand = 'a'\nurl = 'https://example.com'\nrelay_roots = true\ncontent_role = 'x'",
        "[apps.notes]\ncommand = 'a'",
        "[server]\nthreads = 0",
    ]));
}

#[test]
fn a_key_of_another_kind_of_app_is_refused_at_its_line() {
    for (text, message) in [
        ("[apps.a]\ncommand = 'a'\nheaders = {}", "`headers` is for an app with a `url`"),
        ("[apps.a]\nurl = 'https://example.com'\ncwd = '.'", "`cwd` is for an app with a `command`"),
        (
            "[apps.notes]\nform = 'flat'\nisolation = 'caller'",
            "`isolation` cannot be set on an app that is built",
        ),
        ("[apps.a]\nargs = []\ncomand = 'a'", "did you mean `command`?"),
        ("[apps.a]\ncommand = 'a'\nenabled_tools = ['a', '*b']", "mullion.toml:3:23"),
        ("\n[apps]\na = 'b'", "expected a table"),
    ] {
        let error = errors(&[text]);
        assert!(error.contains(message) && error.contains("mullion.toml:3:"), "{error}");
    }
}

#[test]
fn the_schema_has_one_closed_table_for_every_kind_of_app() {
    let app = &schemars::schema_for!(Config).to_value()["$defs"]["AppConfig"];
    for key in ["command", "url", "isolation", "bind", "form"] {
        assert!(app["properties"][key]["description"].is_string(), "{key}");
    }
    assert_eq!((&app["additionalProperties"], app.get("required")), (&false.into(), None));
}

#[test]
fn no_error_shows_a_secret() {
    assert_snapshot!(errors(&[
        "[users.a]\nkye = 'hunter2'",
        "[users.a]\nkey = hunter2",
        "[users.a]\nkey = \"hunter2",
        "[users.a]\nkey = 'x'\nkey = 'hunter2'",
        "[users.a]\nkey = 'hunter2'\n[users.b]\nkey = 'hunter2' # as hunter2",
        "[users.a]\nkey = '${UNSET:-}'",
        "[users.a]\nkey_sha256 = '${UNSET:-hunter2}'",
        "[users]\na = 'hunter2'",
        "[apps.a]\nenv = { A = 'hunter2', B = '${UNSET}', C = '${hunter2 }' }",
        "[apps.a]\ncommand = 'a'\nargs = '--token hunter2'",
        "[apps.a]\nurl = 'ftp://a:hunter2@example.com'",
        "[server]\nstore = 'mysql://a:hunter2@example.com'",
        "[surface]\nform = '${HIDDEN}'",
        "[surface]\ntoon = '${HIDDEN}'",
        "[server]\nadmins = ['${HIDDEN}']",
        "[authorizer]\ndeny = ['*${HIDDEN}']",
    ]));
}

#[test]
fn every_cut_of_a_file_is_read_without_a_panic() {
    let text = "[users.\"é\"]\r\nkey = \"ключ${\"\r\n[apps.a]\r\nargs = ['''\r\n日本''', {a=1}] # é\r\n";
    for (end, _) in text.char_indices() {
        if let Err(failure) = parse(&text[..end]) {
            assert!(failure.text().unwrap().contains("mullion.toml"));
        }
    }
    assert!(parse(&format!("a = {}", "[".repeat(100_000))).is_err());
}

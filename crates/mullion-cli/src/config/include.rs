//! `include`: further files of users, groups, apps and rules, such as one for each team.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::template::{Environment, Template};
use crate::failure::Outcome;
use crate::output::listed;
use crate::source::{Inputs, KeyPath, Problem, Source, Syntax, matching_files};

const KEY: &str = "include";
/// What an included file may have. The rest is about the server as a whole, and stays in one place.
const TABLES: [&str; 7] = ["users", "groups", "apps", "deny", "allow", "guard", "expect"];

/// The file's TOML, or the failure that points at its first fault.
pub(super) fn parse(file: &Source) -> Outcome<Spanned<DeTable<'_>>> {
    DeTable::parse(&file.text)
        .map_err(|error| file.refuse([Problem::from_serde(error.span(), error.message())]))
}

/// Each string under `include`, with its position there. What is no string, or cannot be expanded, is reported later.
pub(super) fn entries(document: &DeTable<'_>, environment: Environment<'_>) -> Vec<(usize, String)> {
    let Some(DeValue::Array(items)) = document.get(KEY).map(Spanned::get_ref) else { return Vec::new() };
    let expand = |item: &DeValue<'_>| Template::parse(item.as_str()?).ok()?.expand(environment).ok();
    items.iter().enumerate().filter_map(|(index, item)| Some((index, expand(item.get_ref())?))).collect()
}

/// Appends to `source` the files that its `entries` name, each once.
pub(super) fn append_files(source: &mut Source, entries: &[(usize, String)], inputs: &mut Inputs) -> Outcome {
    let folder = source.folder()?;
    let mut seen: HashSet<_> = source.path.canonicalize().into_iter().collect();
    for (index, entry) in entries {
        let refuse = |source: &Source, why: String| {
            source.refuse([Problem::at_value(&KeyPath::of(KEY).join(index), why)])
        };
        if entry.matches('*').count() > 1 || entry.rsplit_once('*').is_some_and(|(_, end)| end.contains('/'))
        {
            return Err(refuse(
                source,
                r#"a pattern has one `*`, in the file's name: "teams/*.toml""#.into(),
            ));
        }
        let path: PathBuf = folder.join(entry).components().collect();
        inputs.add(&path);
        let files = match matching_files(&path) {
            Some(files) => {
                // Taking a file away makes a newer version of the config too.
                let changed = path.parent().and_then(|folder| folder.metadata().ok()?.modified().ok());
                source.modified = source.modified.max(changed);
                files.map_err(|error| refuse(source, format!("cannot read this folder: {error}")))?
            }
            None if path.is_dir() => {
                return Err(refuse(source, "this is a folder: for its files, add `/*.toml`".into()));
            }
            None => vec![path],
        };
        for path in files {
            inputs.add(&path);
            let real_path = path.canonicalize();
            let unreadable = |error| refuse(source, format!("cannot read {}: {error}", path.display()));
            if seen.insert(real_path.map_err(unreadable)?) {
                source.append(read(&path, inputs)?);
            }
        }
    }
    Ok(())
}

fn read(path: &Path, inputs: &mut Inputs) -> Outcome<Source> {
    let file = Source::read(path, Syntax::Toml)?;
    inputs.note_policy(path, &file.text);
    // It may be in the middle of being saved, and its users and denies must not vanish meanwhile.
    if file.text.trim().is_empty() {
        let problem = Problem::at_span(None, "this included file is empty");
        return Err(file.refuse([problem.help("remove it, or write a comment in it")]));
    }
    let help = format!("it may have {}", listed(TABLES.map(|table| format!("`{table}`"))));
    let misplaced = |key: &Spanned<_>| {
        let name: &std::borrow::Cow<'_, str> = key.get_ref();
        let problem = Problem::at_span(Some(key.span()), format!("an included file cannot have `{name}`"));
        (!TABLES.contains(&&**name)).then(|| problem.suggest(name, TABLES, &help))
    };
    let problems: Vec<_> = parse(&file)?.get_ref().keys().filter_map(misplaced).collect();
    if problems.is_empty() { Ok(file) } else { Err(file.refuse(problems)) }
}

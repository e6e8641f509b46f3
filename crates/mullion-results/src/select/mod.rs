//! Selecting from JSON by a path and by keys.

mod node;

use indexmap::{IndexMap, IndexSet};
use jsonpath_rust::parser::model::{JpQuery, Segment, Selector};
use jsonpath_rust::parser::parse_json_path;
use jsonpath_rust::query::JsonPathEvalContext;
use mullion_wire::to_json;
use serde_json::value::RawValue;

use self::node::{Budget, Node};
use crate::json;
use crate::read::QueryError;

const MAX_PATH_BYTES: usize = 1000;
/// The parser's time triples with each nested filter or function.
const MAX_FILTERS_AND_CALLS: usize = 12;
const MAX_FIELDS: usize = 100;
const MAX_KEYS_NAMED: usize = 30;
/// How deep in lists `fields` looks for objects: the list of what was selected, and a list that was selected.
const MAX_DEPTH: usize = 2;

/// What `path` selects, as compact JSON: the value itself if the path can name only one, and otherwise a list.
pub(crate) fn select(json: &str, path: &str, fields: &[String]) -> Result<String, QueryError> {
    let (query, budget) = (parse(path)?, Budget::for_bytes(json.len()));
    let root = Node::root(json, &budget);
    let found = query.execute_with_context(&root, &mut JsonPathEvalContext::with_regex_cache());
    let found: Vec<_> = found.map_err(invalid_path)?.iter().map(|found| found.val.json()).collect();
    // A path such as `$..*` gives each part of the document many times.
    if !budget.spend(found.iter().map(|value| value.len()).sum()) {
        return Err(QueryError::TooCostly);
    }
    let selection = match (found.as_slice(), query.segments.iter().all(names_one_value)) {
        ([], true) => return Err(QueryError::NothingAt(path.to_owned())),
        ([value], true) => (*value).to_owned(),
        _ => json::list(found),
    };
    let selection = if fields.is_empty() { selection } else { keep_fields(&selection, fields)? };
    Ok(String::from_utf8_lossy(&json::compact(&selection).collect::<Vec<_>>()).into_owned())
}

fn parse(path: &str) -> Result<JpQuery, QueryError> {
    if path.len() > MAX_PATH_BYTES {
        return Err(QueryError::TooLong { argument: "path", limit: MAX_PATH_BYTES });
    }
    if path.matches(['?', '(']).count() > MAX_FILTERS_AND_CALLS {
        return Err(invalid_path(format!("it has more than {MAX_FILTERS_AND_CALLS} of `?` and `(`")));
    }
    let path = path.trim();
    let root = match path.chars().next() {
        Some('$') => "",
        None | Some('.' | '[') => "$",
        Some(_) => "$.",
    };
    parse_json_path(&format!("{root}{path}")).map_err(invalid_path)
}

fn invalid_path(cause: impl ToString) -> QueryError {
    QueryError::InvalidPath(cause.to_string())
}

fn names_one_value(segment: &Segment) -> bool {
    matches!(segment, Segment::Selector(Selector::Name(_) | Selector::Index(_)))
}

fn keep_fields(selection: &str, fields: &[String]) -> Result<String, QueryError> {
    if fields.len() > MAX_FIELDS {
        return Err(QueryError::TooManyFields(MAX_FIELDS));
    }
    let mut projection = Projection { fields, found: IndexSet::new(), keys: IndexSet::new() };
    let kept = projection.apply(selection, MAX_DEPTH);
    // A misspelt field must not look like one that no item has a value for.
    if projection.found.is_empty() && selection != "[]" {
        let keys = projection.keys.into_iter().collect::<Vec<_>>().join(", ");
        return Err(QueryError::NoSuchFields { keys });
    }
    Ok(kept)
}

/// Keeps some keys of objects.
struct Projection<'a> {
    fields: &'a [String],
    /// The fields that some object has.
    found: IndexSet<&'a str>,
    /// The first keys that the objects have.
    keys: IndexSet<String>,
}

impl Projection<'_> {
    fn apply(&mut self, value: &str, depth: usize) -> String {
        if let Some(items) = json::items(value).filter(|_| depth > 0) {
            return json::list(items.iter().map(|item| self.apply(item.get(), depth - 1)));
        }
        let Some(members) = json::members(value) else { return value.to_owned() };
        let kept: IndexMap<_, _> =
            self.fields.iter().filter_map(|field| Some((field.as_str(), member(&members, field)?))).collect();
        // No path can select keys, so the values of a map are trimmed in place.
        if kept.is_empty() && depth == MAX_DEPTH && members.values().all(|value| value.get().starts_with('{'))
        {
            let trim = |(key, value): (&String, &&RawValue)| {
                format!("{}:{}", to_json(key), self.apply(value.get(), 0))
            };
            return format!("{{{}}}", members.iter().map(trim).collect::<Vec<_>>().join(","));
        }
        self.found.extend(kept.keys());
        let room = MAX_KEYS_NAMED.saturating_sub(self.keys.len());
        self.keys.extend(members.into_keys().take(room));
        Box::<str>::from(to_json(&kept)).into()
    }
}

/// The member with this key, or else the nested one that a name such as `user.login` means.
fn member<'a>(members: &IndexMap<String, &'a RawValue>, field: &str) -> Option<&'a RawValue> {
    members.get(field).copied().or_else(|| {
        let mut keys = field.split('.');
        let outermost = *members.get(keys.next()?)?;
        keys.try_fold(outermost, |value, key| json::members(value.get())?.get(key).copied())
    })
}

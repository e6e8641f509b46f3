//! The form for a new guard.

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::response::Response;
use mullion::PolicyChange;
use mullion::access::Principal;
use mullion::guard::{Condition, Guard};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Choices, review, tools, way_back};
use crate::fields::Fields;
use crate::page_url::PageUrl;
use crate::pages::{Page, changing_admin, render};
use crate::problem::Problem;
use crate::state::SharedState;
use crate::viewer::Viewer;

const MAX_CONDITIONS: usize = 20;

/// Each kind of condition by its key in the config, and as it reads after "must be".
const KINDS: [(&str, &str); 10] = [
    ("one_of", "one of"),
    ("none_of", "none of"),
    ("max", "at most"),
    ("min", "at least"),
    ("under", "a path under"),
    ("hosts", "a URL on the hosts"),
    ("matches", "a match of the regex"),
    ("fixed", "filled in with"),
    ("from", "filled in from the caller's"),
    ("absent", "left out"),
];

#[derive(Template)]
#[template(path = "guard.html")]
struct GuardPage {
    viewer: Viewer,
    here: PageUrl,
    draft: Fields,
    choices: Choices,
    /// Those of the tools that the form names so far.
    arguments: Vec<String>,
    rows: Vec<ConditionRow>,
    problem: Option<Problem>,
}

/// The names of the fields of one condition.
struct ConditionRow {
    argument: String,
    kind: String,
    value: String,
    optional: String,
}

impl ConditionRow {
    fn all() -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        (1..MAX_CONDITIONS + 1).map(|number| {
            let [argument, kind, value, optional] =
                ["argument", "kind", "value", "optional"].map(|it| format!("{it}{number}"));
            Self { argument, kind, value, optional }
        })
    }
}

pub(in crate::pages) async fn show(
    viewer: Viewer,
    here: PageUrl,
    Form(draft): Form<Fields>,
) -> Result<Page, Problem> {
    page(viewer, here, draft, None).await
}

async fn page(
    viewer: Viewer,
    here: PageUrl,
    mut draft: Fields,
    problem: Option<Problem>,
) -> Result<Page, Problem> {
    let admin = changing_admin(&viewer, None)?;
    let choices = Choices::of(&admin, &draft).await?;
    choices.expand_role(&mut draft);
    let tools = tools(&draft).unwrap_or_default();
    let arguments = choices
        .app
        .iter()
        .flat_map(|app| admin.argument_names(&app.slug, tools.as_deref()))
        .flatten()
        .collect();
    let used =
        ConditionRow::all().rposition(|row| !draft.get(&row.argument).is_empty()).map_or(0, |last| last + 1);
    let rows = ConditionRow::all().take(used + 2).collect();
    render(&GuardPage { viewer, here, draft, choices, arguments, rows, problem })
}

pub(in crate::pages) async fn submit(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    Form(form): Form<Fields>,
) -> Result<Response, Problem> {
    let change = change(&form);
    review::submit(&state, viewer, here, form, change, page).await
}

fn change(form: &Fields) -> Result<PolicyChange, Problem> {
    let mut guard =
        Guard::new(form.parse("app")?.ok_or_else(|| Problem::invalid("a guard is for one app: name it"))?);
    guard.who = form.parse::<Principal>("who")?.filter(|who| !who.is_everyone());
    (guard.tools, guard.except) = (tools(form)?, form.parse_items("except")?);
    guard.keep_resources = !form.get("keep_resources").is_empty();
    for (argument, parts) in conditions(form)? {
        let condition = Condition::deserialize(parts);
        guard = guard.argument(
            &argument,
            condition.map_err(|why| Problem::invalid(format!("the condition on {argument}: {why}")))?,
        );
    }
    let approvers = form.parse_items("approvers")?;
    let guard = match (form.get("otherwise"), approvers.is_empty()) {
        ("approval", false) => guard.approvers(approvers),
        ("approval", true) => return Err(Problem::invalid("name who can approve")),
        (_, false) => {
            return Err(Problem::invalid(
                "approvers are named, but no call waits for them: choose that it does",
            ));
        }
        ("confirm", true) => guard.confirm(),
        _ if guard.arguments.is_empty() => {
            return Err(Problem::invalid("give it a condition, or have its calls wait for a person"));
        }
        _ => guard,
    };
    Ok(PolicyChange::AddGuard(guard.into()))
}

/// Each argument's condition, as the config would have it. Rows that name one argument make one condition.
fn conditions(form: &Fields) -> Result<Map<String, Value>, Problem> {
    let mut conditions = Map::new();
    for row in ConditionRow::all() {
        let (argument, kind, text) = (form.get(&row.argument), form.get(&row.kind), form.get(&row.value));
        let value = match kind {
            _ if argument.is_empty() && text.is_empty() => continue,
            _ if argument.is_empty() => {
                return Err(Problem::invalid(format!("the condition with {text:?} names no argument")));
            }
            "absent" => Value::Bool(true),
            _ if text.is_empty() || (kind.ends_with("_of") && form.items(&row.value).next().is_none()) => {
                return Err(Problem::invalid(format!("the condition on {argument} has no value")));
            }
            "one_of" | "none_of" | "under" | "hosts" => match serde_json::from_str(&format!("[{text}]")) {
                Ok(Value::Array(items)) => match <[Value; 1]>::try_from(items) {
                    Ok([list @ Value::Array(_)]) => list,
                    Ok(one) => one.into_iter().collect(),
                    Err(items) => items.into(),
                },
                _ if kind.ends_with("_of") && form.items(&row.value).any(is_broken_json) => {
                    return Err(Problem::invalid(format!(
                        "the values for {argument} are not clear: put each text in double quotes"
                    )));
                }
                _ => form.items(&row.value).map(scalar).collect(),
            },
            "matches" | "from" => text.into(),
            _ => scalar(text),
        };
        let parts = conditions.entry(argument).or_insert_with(|| Map::new().into());
        if parts.get(kind).is_some() {
            return Err(Problem::invalid(format!("two conditions of one kind are on {argument}: join them")));
        }
        parts[kind] = value;
        // Every row must hold, so one that needs the argument outweighs those that do not.
        let is_needed = form.get(&row.optional).is_empty() || parts["optional"] == false;
        parts["optional"] = (!is_needed).into();
    }
    Ok(conditions)
}

/// Taken as text, it would keep its quote or bracket, and never match what was meant.
fn is_broken_json(item: &str) -> bool {
    item.starts_with(['"', '[']) && serde_json::from_str::<Value>(item).is_err()
}

/// JSON if it is that, such as `100` or `"100"`, and otherwise text.
fn scalar(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

//! How a value of one schema is typed.

use mullion::wire::{Json, to_json};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::widgets::json;

/// References may form a cycle.
const MAX_REFERENCES: usize = 16;
/// A string whose name ends in one of these often has several lines.
const LONG_TEXTS: [&str; 12] = [
    "body",
    "code",
    "comment",
    "content",
    "description",
    "html",
    "markdown",
    "prompt",
    "script",
    "sql",
    "text",
    "yaml",
];

pub(super) enum Control {
    Text,
    LongText,
    Number,
    /// Each choice's JSON, and its label.
    Choice(Vec<(String, String)>),
    /// A list, with an item on each line.
    Lines(Box<Control>),
    Json,
}

/// `schema` past its references, and past a wrapper that only also allows `null`.
pub(super) fn resolve<'a>(mut schema: &'a Value, root: &'a Value) -> &'a Value {
    for _ in 0..MAX_REFERENCES {
        let referred = schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
        let branches = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array());
        let mut branches = branches.into_iter().flatten().filter(|branch| branch["type"] != "null");
        let only =
            branches.next().filter(|_| branches.next().is_none() && schema.get("properties").is_none());
        match referred.or(only) {
            Some(inner) => schema = inner,
            None => break,
        }
    }
    schema
}

/// The one type that it has besides `null`.
fn type_of(schema: &Value) -> Option<&str> {
    let Some(types) = schema["type"].as_array() else { return schema["type"].as_str() };
    let mut types = types.iter().filter_map(Value::as_str).filter(|name| *name != "null");
    types.next().filter(|_| types.next().is_none())
}

fn choices(schema: &Value) -> Option<Vec<(String, String)>> {
    let choice = |value: &Value, title: &Value| {
        (
            value.to_string(),
            title.as_str().or(value.as_str()).map_or_else(|| value.to_string(), str::to_owned),
        )
    };
    if let Some(values) = schema["enum"].as_array() {
        return Some(
            values.iter().enumerate().map(|(index, it)| choice(it, &schema["enumNames"][index])).collect(),
        );
    }
    let branches = ["oneOf", "anyOf"].iter().find_map(|key| schema[key].as_array());
    let branches = branches.map_or(std::slice::from_ref(schema), Vec::as_slice).iter();
    branches
        .filter(|it| it["type"] != "null")
        .map(|it| Some(choice(it.get("const")?, &it["title"])))
        .collect()
}

impl Control {
    pub fn new(name: &str, schema: &Value, root: &Value) -> Self {
        if type_of(schema) == Some("array") {
            return Self::scalar(resolve(&schema["items"], root))
                .map_or(Self::Json, |item| Self::Lines(item.into()));
        }
        match Self::scalar(schema) {
            Some(Self::Text) if LONG_TEXTS.iter().any(|end| name.to_lowercase().ends_with(end)) => {
                Self::LongText
            }
            scalar => scalar.unwrap_or(Self::Json),
        }
    }

    fn scalar(schema: &Value) -> Option<Self> {
        if let Some(choices) = choices(schema).filter(|choices| !choices.is_empty()) {
            return Some(Self::Choice(choices));
        }
        match type_of(schema)? {
            "string" => Some(Self::Text),
            "integer" | "number" => Some(Self::Number),
            "boolean" => choices(&json!({ "enum": [true, false] })).map(Self::Choice),
            _ => None,
        }
    }

    /// What to type, where the control does not show it.
    pub fn hint(&self) -> String {
        match self {
            Self::Number => "number".to_owned(),
            Self::Json => "JSON".to_owned(),
            Self::Lines(item) => match &**item {
                Self::Choice(choices) => {
                    let labels: Vec<_> = choices.iter().map(|(_, label)| label.as_str()).collect();
                    format!("one on each line, of: {}", labels.join(", "))
                }
                _ => "one on each line".to_owned(),
            },
            _ => String::new(),
        }
    }

    pub fn example(&self) -> Json {
        let text = match self {
            Self::Text | Self::LongText => "\"\"",
            Self::Number => "0",
            Self::Choice(choices) => choices.first().map_or("null", |(json, _)| json),
            Self::Lines(_) => "[]",
            Self::Json => "{}",
        };
        RawValue::from_string(text.to_owned()).unwrap_or_default()
    }

    /// The value that `text` stands for, or `None` if it is blank. An error follows the field's name.
    pub fn json_of(&self, text: &str) -> Result<Option<Json>, String> {
        let parsed = || serde_json::from_str::<Json>(text);
        Ok(Some(match self {
            Self::Text | Self::LongText if !text.is_empty() => to_json(text),
            _ if text.trim().is_empty() => return Ok(None),
            Self::Number => {
                parsed().ok().filter(|it| is_number(it)).ok_or(format!("takes a number, not {text:?}"))?
            }
            Self::Choice(choices) => {
                let by_json = choices.iter().find(|(json, _)| json == text);
                let chosen = by_json.or_else(|| choices.iter().find(|(_, label)| label == text.trim()));
                let (json, _) = chosen.ok_or(format!("has no choice {text:?}"))?;
                RawValue::from_string(json.clone()).map_err(|error| error.to_string())?
            }
            Self::Lines(item) => {
                let items = text.lines().filter_map(|line| item.json_of(line).transpose());
                to_json(&items.collect::<Result<Vec<_>, _>>()?)
            }
            _ => parsed().map_err(|error| format!("is not JSON: {error}"))?,
        }))
    }

    /// The text that stands for `value`, if it has one.
    pub fn text_of(&self, value: &RawValue) -> Option<String> {
        match self {
            Self::Text | Self::LongText => serde_json::from_str(value.get()).ok(),
            Self::Number => is_number(value).then(|| value.get().to_owned()),
            Self::Choice(_) => Some(serde_json::from_str::<Value>(value.get()).ok()?.to_string()),
            Self::Lines(item) => {
                let line = |value: &&RawValue| match (&**item, item.text_of(value)?) {
                    (Self::Choice(choices), json) => {
                        Some(choices.iter().find(|(known, _)| *known == json)?.1.clone())
                    }
                    (_, text) => Some(text).filter(|text| !text.contains('\n')),
                };
                let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
                Some(items.iter().map(line).collect::<Option<Vec<_>>>()?.join("\n"))
            }
            Self::Json => Some(json::indented(value)),
        }
    }
}

fn is_number(json: &RawValue) -> bool {
    json.get().starts_with(|first: char| first == '-' || first.is_ascii_digit())
}

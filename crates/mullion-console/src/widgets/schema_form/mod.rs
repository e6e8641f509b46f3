//! A form made from a JSON Schema, and the JSON made from that form. No number is rounded on the way.

mod control;

use askama::Template;
use mullion::wire::{Json, Object, to_json};
use serde_json::Value;
use serde_json::value::RawValue;

use self::control::{Control, resolve};
use crate::fields::Fields;
use crate::problem::Problem;

/// An object that is nested deeper, or comes after so many fields, is typed as JSON.
const MAX_DEPTH: usize = 3;
const MAX_FIELDS: usize = 100;

#[derive(Template)]
#[template(path = "schema_form.html")]
pub(crate) struct SchemaForm {
    /// Sets its fields apart from those of another form on the page.
    prefix: String,
    fields: Vec<Field>,
    /// The objects that must be there even if all their fields are left blank.
    required_objects: Vec<Vec<String>>,
}

impl askama::filters::HtmlSafe for SchemaForm {}

struct Field {
    /// The names that lead to it.
    path: Vec<String>,
    /// What the browser sends it as.
    name: String,
    label: String,
    description: String,
    is_required: bool,
    default: Option<Json>,
    control: Control,
    value: String,
}

impl SchemaForm {
    pub fn new(prefix: impl Into<String>, schema: &Value) -> Self {
        let mut form = Self { prefix: prefix.into(), fields: Vec::new(), required_objects: Vec::new() };
        form.add_properties(resolve(schema, schema), schema, &[], true);
        form
    }

    fn add_properties(&mut self, object: &Value, root: &Value, parent: &[String], is_parent_required: bool) {
        for (key, declared) in object["properties"].as_object().into_iter().flatten() {
            let (schema, path) = (resolve(declared, root), [parent, std::slice::from_ref(key)].concat());
            let is_required = is_parent_required
                && object["required"].as_array().is_some_and(|all| all.iter().any(|it| it == key));
            let has_fields = schema["properties"].as_object().is_some_and(|fields| !fields.is_empty());
            if has_fields && path.len() < MAX_DEPTH && self.fields.len() < MAX_FIELDS {
                self.required_objects.extend(is_required.then(|| path.clone()));
                self.add_properties(schema, root, &path, is_required);
                continue;
            }
            let keyword =
                |name: &str| declared.get(name).or_else(|| schema.get(name)).filter(|it| !it.is_null());
            let pointer: String =
                path.iter().map(|it| format!("/{}", it.replace('~', "~0").replace('/', "~1"))).collect();
            let title = keyword("title").and_then(Value::as_str).filter(|title| !spells(title, key));
            let description = title.into_iter().chain(keyword("description").and_then(Value::as_str));
            self.fields.push(Field {
                name: format!("{}{pointer}", self.prefix),
                label: path.join("."),
                description: description.collect::<Vec<_>>().join(": "),
                is_required,
                default: keyword("default").map(to_json),
                control: Control::new(key, schema, root),
                value: String::new(),
                path,
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// Fills in each field's default, as a question's form should.
    pub fn with_defaults(mut self) -> Self {
        for field in &mut self.fields {
            field.value =
                field.default.as_deref().and_then(|it| field.control.text_of(it)).unwrap_or_default();
        }
        self
    }

    /// Fills in what was typed into it.
    pub fn with_typed(mut self, typed: &Fields) -> Self {
        for field in &mut self.fields {
            field.value = typed.sent(&field.name).unwrap_or_default().replace("\r\n", "\n");
        }
        self
    }

    /// Fills in what its fields can show of `object`.
    pub fn with_values(mut self, object: &RawValue) -> Self {
        for field in &mut self.fields {
            let member = |json: Json, key: &String| Object::parse(&json).ok()?.remove(key);
            let value = field.path.iter().try_fold(object.to_owned(), member);
            field.value = value.and_then(|it| field.control.text_of(&it)).unwrap_or_default();
        }
        self
    }

    /// The object that its fields stand for. A blank field is left out.
    pub fn to_json(&self) -> Result<Json, Problem> {
        let mut object = Object::default();
        for path in &self.required_objects {
            insert(&mut object, path, to_json(&Object::default()));
        }
        for Field { path, label, control, value, .. } in &self.fields {
            let json =
                control.json_of(value).map_err(|why| Problem::invalid(format!("the field {label} {why}")))?;
            json.into_iter().for_each(|json| insert(&mut object, path, json));
        }
        Ok(to_json(&object))
    }

    /// Each required field with a value of its type, to be typed over.
    pub fn template(&self) -> Json {
        let mut object = Object::default();
        for field in self.fields.iter().filter(|field| field.is_required) {
            insert(
                &mut object,
                &field.path,
                field.default.clone().unwrap_or_else(|| field.control.example()),
            );
        }
        to_json(&object)
    }
}

impl Field {
    fn placeholder(&self) -> String {
        let default =
            self.default.as_deref().and_then(|it| self.control.text_of(it)).filter(|it| !it.is_empty());
        default.map(|text| format!("Default: {}", text.replace('\n', ", "))).unwrap_or_default()
    }

    /// A text input would drop its line breaks.
    fn needs_lines(&self) -> bool {
        !matches!(self.control, Control::Text | Control::Number) || self.value.contains('\n')
    }
}

/// Whether a title only spells a field's name out, as generated ones do.
fn spells(title: &str, name: &str) -> bool {
    let letters =
        |text: &str| text.chars().filter(|it| it.is_alphanumeric()).collect::<String>().to_lowercase();
    letters(title) == letters(name)
}

fn insert(object: &mut Object, path: &[String], value: Json) {
    match path {
        [] => {}
        [last] => object.set(last, value),
        [first, rest @ ..] => {
            let mut inner: Object = object.read(first).unwrap_or_default();
            insert(&mut inner, rest, value);
            object.set(first, to_json(&inner));
        }
    }
}

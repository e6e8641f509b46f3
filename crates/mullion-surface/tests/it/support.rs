use mullion_surface::{Action, ActionId, ActionSet, Catalog, DefinitionError, Form, Limits, Options, View};
use serde_json::{Value, json, value::RawValue};

pub fn raw(text: impl ToString) -> Box<RawValue> {
    RawValue::from_string(text.to_string()).unwrap()
}

pub fn parse(definition: impl ToString) -> Result<Action, DefinitionError> {
    Action::parse(&raw(definition), &Limits::default())
}

pub fn action(name: &str, schema: Value) -> Action {
    parse(json!({"name": name, "inputSchema": schema})).unwrap()
}

pub fn named(name: &str) -> Action {
    action(name, json!({}))
}

pub fn app(actions: Vec<Action>) -> Catalog {
    app_with(actions, |_| {})
}

pub fn app_with(actions: Vec<Action>, change: impl FnOnce(&mut Options)) -> Catalog {
    let mut options = Options::default();
    change(&mut options);
    Catalog::new(Some("app"), actions, Vec::new(), options)
}

pub fn set(indexes: &[usize]) -> ActionSet {
    indexes.iter().copied().map(ActionId::new).collect()
}

pub fn list(catalog: &Catalog, set: &ActionSet, view: &View) -> Vec<Value> {
    catalog.render(set, view).iter().map(|tool| serde_json::from_str(tool.json.get()).unwrap()).collect()
}

pub fn list_all(catalog: &Catalog, form: Form) -> Vec<Value> {
    list(catalog, &catalog.all(), &View::new(form))
}

pub fn tool_names(catalog: &Catalog, form: Form) -> Vec<String> {
    catalog.render(&catalog.all(), &View::new(form)).into_iter().map(|tool| tool.name).collect()
}

/// The one tool that the actions make when grouped.
pub fn group(actions: Vec<Action>) -> Value {
    let [tool] = list_all(&app(actions), Form::Grouped).try_into().unwrap();
    tool
}

pub fn accepts(schema: &Value, arguments: &Value) -> bool {
    jsonschema::options().offline().build(schema).unwrap().is_valid(arguments)
}

pub fn with_action(mut arguments: Value, discriminator: &str, name: &str) -> Value {
    arguments[discriminator] = name.into();
    arguments
}

/// What is sent on for a call to the first action, or the error.
pub fn checked(catalog: &Catalog, form: Form, arguments: impl ToString) -> Result<String, String> {
    let arguments = raw(arguments);
    match catalog.check_arguments(ActionId::new(0), &arguments, form, |_| true) {
        Ok(changed) => Ok(changed.unwrap_or(arguments).to_string()),
        Err(invalid) => Err(invalid.to_string()),
    }
}

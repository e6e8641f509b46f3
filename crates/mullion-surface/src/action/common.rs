//! Adding a router's common fields to an action's schema.

use crate::{
    error::DefinitionError,
    json::{Json, Object},
    schema::{Defs, Shape, walk_mut},
};

/// `own` with the fields of `common` before its own.
pub(super) fn merge(mut own: Json, common: &Json) -> Result<Json, DefinitionError> {
    let refuse = |why: String| DefinitionError::CommonFields(why);
    let mut common =
        Shape::of(common).ok_or_else(|| refuse("their schema is not a plain object".to_owned()))?;
    detach_recursion(&mut own);
    let mut own = own.into_object();
    let mut defs = Defs::beside(own.shift_remove("$defs").unwrap_or_default().into_object());
    defs.adopt(&mut common);

    let mut fields = common.fields;
    for (name, schema) in own.get("properties").and_then(Json::as_object).into_iter().flatten() {
        let merged = match fields.get(name) {
            // A field that both declare must satisfy both.
            Some(shared) if shared != schema => both(shared, schema),
            _ => schema.clone(),
        };
        fields.insert(name.clone(), merged);
    }
    own.insert("properties".to_owned(), Json::Object(fields));
    if let Some(Json::Array(names)) = own.get("required") {
        common.required.extend(names.iter().filter_map(Json::as_str).map(str::to_owned));
    }
    if !common.required.is_empty() {
        own.insert("required".to_owned(), common.required.iter().map(String::as_str).collect());
    }
    if !defs.table.is_empty() {
        own.insert("$defs".to_owned(), Json::Object(defs.table));
    }
    Ok(Json::Object(own))
}

fn both(shared: &Json, own: &Json) -> Json {
    let mut merged = own.clone().into_object();
    let agrees =
        |(keyword, value): (&String, &Json)| keyword == "description" || merged.get(keyword) == Some(value);
    if !shared.as_object().is_some_and(|shared| shared.iter().all(agrees)) || merged.is_empty() {
        return Json::object([("allOf", Json::Array(vec![shared.clone(), own.clone()]))]);
    }
    if let Some(description) = shared.get("description") {
        merged.entry("description".to_owned()).or_insert_with(|| description.clone());
    }
    Json::Object(merged)
}

/// Points `#` at a copy of the root, since the common fields belong to the outermost value alone.
fn detach_recursion(schema: &mut Json) {
    let mut name = "Input".to_owned();
    while schema.get("$defs").is_some_and(|defs| defs.get(&name).is_some()) {
        name.push('_');
    }
    let mut recursive = false;
    walk_mut(schema, &mut |object| {
        if let Some(reference) = object.get_mut("$ref").filter(|to| to.as_str() == Some("#")) {
            *reference = Json::String(format!("#/$defs/{name}"));
            recursive = true;
        }
    });
    if let (true, Json::Object(root)) = (recursive, schema) {
        let mut defs = root.shift_remove("$defs").unwrap_or_default().into_object();
        let mut copy: Object = root.clone();
        copy.retain(|keyword, _| !matches!(keyword.as_str(), "$schema" | "$id" | "definitions"));
        defs.insert(name, Json::Object(copy));
        root.insert("$defs".to_owned(), Json::Object(defs));
    }
}

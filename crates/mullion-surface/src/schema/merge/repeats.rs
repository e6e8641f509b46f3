//! Writing a large subschema once where a merged schema would repeat it.

use foldhash::HashMap;

use super::shape::{DEFS, Shape, free_name};
use crate::{
    json::{Json, Object},
    schema::keywords::{children, walk, walk_mut},
};

/// A smaller subschema is repeated: a reference would save little, and is harder to read.
const MIN_BYTES: usize = 120;
const MAX_NAME_CHARS: usize = 40;

/// Moves each large subschema that the fields hold more than once into the definitions.
pub(crate) fn share_repeats(shape: &mut Shape) {
    let mut counts = HashMap::default();
    shape.fields.values().for_each(|field| count(field, &mut counts));
    counts.retain(|_, count| *count > 1);
    if counts.is_empty() {
        return;
    }
    let wanted = wanted_names(&shape.fields, &counts);
    let mut names = HashMap::<String, String>::default();
    let mut pending = Vec::new();
    let mut replace = |object: &mut Object, pending: &mut Vec<(String, Json)>| {
        let Some((key, wanted)) = key(object).and_then(|key| wanted.get_key_value(&key)) else { return };
        let mut body = std::mem::take(object);
        let description = body.shift_remove_entry("description");
        // Some clients choose how to encode a value by its `type`, and follow no reference.
        object.extend(body.get("type").map(|kind| ("type".to_owned(), kind.clone())));
        let name = names.entry(key.clone()).or_insert_with(|| {
            let name = free_name(wanted, shape.defs.len(), |name| shape.defs.contains_key(name));
            shape.defs.insert(name.clone(), Json::Null);
            pending.push((name.clone(), Json::Object(body)));
            name
        });
        object.insert("$ref".to_owned(), Json::String(format!("{DEFS}{name}")));
        object.extend(description);
    };
    for field in shape.fields.values_mut() {
        walk_mut(field, &mut |object| replace(object, &mut pending));
    }
    let mut done = Vec::new();
    while let Some((name, mut body)) = pending.pop() {
        let mut below_root = false;
        walk_mut(&mut body, &mut |object| {
            if std::mem::replace(&mut below_root, true) {
                replace(object, &mut pending);
            }
        });
        done.push((name, body));
    }
    shape.defs.extend(done);
}

/// Names each repeat after the first property that it is, or is inside of.
fn wanted_names(fields: &Object, repeats: &HashMap<String, usize>) -> HashMap<String, String> {
    let mut properties: Vec<_> = fields.iter().collect();
    for field in fields.values() {
        walk(field, &mut |node| properties.extend(node.members("properties")));
    }
    let mut names = HashMap::default();
    for (property, schema) in properties {
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        let name: String = property.chars().filter(is_plain).take(MAX_NAME_CHARS).collect();
        let mut pending = vec![(schema, if name.is_empty() { "value".to_owned() } else { name })];
        while let Some((schema, name)) = pending.pop() {
            for (keyword, child) in children(schema) {
                match keyword {
                    "properties" => {}
                    "items" | "prefixItems" => pending.push((child, format!("{name}_item"))),
                    _ => pending.push((child, name.clone())),
                }
            }
            if let Some(key) = schema.as_object().and_then(key).filter(|key| repeats.contains_key(key)) {
                names.entry(key).or_insert(name);
            }
        }
    }
    names
}

/// Counts occurrences, but not those inside a repeat, which will be written once.
fn count(schema: &Json, counts: &mut HashMap<String, usize>) {
    let Some(key) = schema.as_object().and_then(key) else { return };
    let seen = counts.entry(key).or_default();
    *seen += 1;
    if *seen == 1 {
        children(schema).into_iter().for_each(|(_, child)| count(child, counts));
    }
}

/// What identifies a large subschema. Its own description stays where it is used.
fn key(schema: &Object) -> Option<String> {
    let body = schema.iter().filter(|(keyword, _)| *keyword != "description");
    let key =
        Json::Object(body.map(|(keyword, value)| (keyword.clone(), value.clone())).collect()).canonical();
    (key.len() >= MIN_BYTES).then_some(key)
}

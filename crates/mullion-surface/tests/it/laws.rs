//! Laws that hold for any actions, options and caller.

use std::collections::{BTreeMap, BTreeSet};

use mullion_surface::{
    ActionId, ActionSet, Catalog, Form, Options, PartLimits, RouteError, Split, View, compose_name,
    parse_name, wire_names,
};
use proptest::{
    collection::{btree_map, btree_set, vec},
    prelude::*,
    sample::select,
    test_runner::RngSeed,
};
use serde_json::{Map, Value, json};

use crate::{lossless, support::*};

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

const FORMS: [Form; 4] = [Form::Authored, Form::Flat, Form::Grouped, Form::Brief];

/// A field's schema and a value that it accepts. `T` is defined differently by each action.
fn field() -> impl Strategy<Value = (Value, Option<Value>)> {
    let kinds = select(vec![
        (json!({"type": "string"}), Some(json!("x"))),
        (json!({"type": "string", "enum": ["p", "q"]}), Some(json!("q"))),
        (json!({"type": "integer", "minimum": 3}), Some(json!(3))),
        (json!({"type": "integer", "maximum": 0}), Some(json!(-1))),
        (json!({"anyOf": [{"type": "string", "minLength": 2}, {"type": "null"}]}), Some(Value::Null)),
        (json!({"$ref": "#/$defs/T"}), None),
    ]);
    (kinds, select(vec!["", "One", "Two"])).prop_map(|((mut schema, value), description)| {
        if !description.is_empty() {
            schema["description"] = description.into();
        }
        (schema, value)
    })
}

#[derive(Debug, Clone)]
struct Sample {
    definition: Value,
    arguments: Value,
    allowed: bool,
}

fn samples(namespaces: &'static [&'static str]) -> impl Strategy<Value = Vec<Sample>> {
    let fields =
        btree_map(select(vec!["id", "type", "action", "operation", "n"]), (field(), any::<bool>()), 0..4);
    vec((select(namespaces), fields, 0..2, any::<[bool; 3]>()), 1..8).prop_map(|actions| {
        let sample = |(index, (namespace, fields, constant, flags))| {
            let [read_only, closed, allowed]: [bool; 3] = flags;
            let fields: BTreeMap<&str, ((Value, Option<Value>), bool)> = fields;
            let (mut properties, mut arguments, mut required) = (Map::new(), Map::new(), Vec::new());
            for (name, ((schema, value), is_required)) in fields {
                properties.insert(name.to_owned(), schema);
                arguments.insert(name.to_owned(), value.unwrap_or(json!(constant)));
                required.extend(is_required.then_some(name));
            }
            let definition = json!({
                "name": format!("{namespace}act{index}"),
                "description": format!("Does act{index}"),
                "annotations": {"readOnlyHint": read_only},
                "inputSchema": {"type": "object", "properties": properties, "required": required,
                    "additionalProperties": !closed, "$defs": {"T": {"const": constant}}},
            });
            Sample { definition, arguments: arguments.into(), allowed }
        };
        actions.into_iter().enumerate().map(sample).collect()
    })
}

fn catalog(samples: &[Sample], split: bool, parts: bool) -> (Catalog, ActionSet) {
    let actions =
        samples.iter().map(|sample| parse(&sample.definition).unwrap().namespaced().unwrap()).collect();
    let catalog = app_with(actions, |options| {
        options.split = if split { Split::Safety } else { Split::None };
        options.parts = parts.then_some(PartLimits::new(150, 600));
    });
    let allowed = (0..samples.len()).filter(|&index| samples[index].allowed).map(ActionId::new).collect();
    (catalog, allowed)
}

const NAMESPACES: &[&str] = &["", "one.", "two.deep."];

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn every_form_lists_exactly_the_allowed_actions_and_takes_their_arguments(
        samples in samples(NAMESPACES), [split, parts, toon] in any::<[bool; 3]>(),
    ) {
        let (catalog, allowed) = catalog(&samples, split, parts);
        for form in FORMS {
            let mut listed = Vec::new();
            for tool in catalog.render(&allowed, &View::new(form).with_toon(toon)) {
                let schema = serde_json::from_str::<Value>(tool.json.get()).unwrap()["inputSchema"].take();
                for id in tool.actions {
                    let own = &samples[id.index()].arguments;
                    let call = catalog.invocation(id, form, |id| allowed.contains(id));
                    let sent = call.discriminator.map_or(own.clone(), |(key, name)| with_action(own.clone(), key, name));
                    prop_assert!(call.tool == tool.name && accepts(&schema, &sent), "{sent} in {schema}");
                    let sent = raw(sent);
                    let routed = catalog.route(&tool.name, Some(&sent), |id| allowed.contains(id)).unwrap();
                    prop_assert_eq!((routed.action, routed.arguments.to_string()), (id, own.to_string()));
                    prop_assert!(catalog.action(id).validate(&routed.arguments).is_ok());
                    listed.push(id);
                }
            }
            listed.sort();
            prop_assert_eq!(listed, allowed.iter().collect::<Vec<_>>());
        }
    }

    #[test]
    fn no_name_reaches_or_mentions_a_withheld_action(samples in samples(NAMESPACES), [split, parts] in any::<[bool; 2]>()) {
        let (catalog, allowed) = catalog(&samples, split, parts);
        for index in (0..samples.len()).filter(|&index| !samples[index].allowed) {
            let name = format!("act{index}");
            for tool in catalog.tool_names() {
                for key in ["action", "operation", "action_2"] {
                    let call = |name: &str| {
                        let arguments = raw(json!({key: name}));
                        let routed = catalog.route(tool, Some(&arguments), |id| allowed.contains(id));
                        routed.map(|routed| routed.action).map_err(|error| (error == RouteError::UnknownTool, error.to_string()))
                    };
                    prop_assert_eq!(call(&name), call("invented"));
                    prop_assert!(call(&name).map_or_else(|(_, text)| !text.contains(&name), |id| allowed.contains(id)));
                }
            }
            for form in FORMS {
                prop_assert!(!json!(list(&catalog, &allowed, &View::new(form))).to_string().contains(&name));
            }
        }
    }

    #[test]
    fn a_list_is_the_same_as_if_the_withheld_actions_did_not_exist(samples in samples(NAMESPACES), [split, toon] in any::<[bool; 2]>()) {
        let (whole, allowed) = catalog(&samples, split, false);
        let visible: Vec<_> = samples.into_iter().filter(|sample| sample.allowed).collect();
        let (alone, all) = catalog(&visible, split, false);
        for form in [Form::Flat, Form::Grouped, Form::Brief] {
            let bytes = |catalog: &Catalog, set| json!(list(catalog, set, &View::new(form).with_toon(toon))).to_string();
            prop_assert_eq!(bytes(&whole, &allowed), bytes(&alone, &all));
        }
    }

    #[test]
    fn each_definition_can_be_read_back_from_its_group(samples in samples(&[""]), toon: bool) {
        let (catalog, _) = catalog(&samples, false, false);
        let tool = &list(&catalog, &catalog.all(), &View::new(Form::Grouped).with_toon(toon))[0];
        lossless::check(tool, &samples.iter().map(|sample| &sample.definition).collect::<Vec<_>>(), toon);
    }

    #[test]
    fn wire_names_are_distinct_portable_and_the_same_in_any_order(names in btree_set("[ab_. é]{1,3}(x{20})?", 1..20), limit in 12..30usize) {
        let mut options = Options::default();
        options.max_name_length = limit;
        let mut names = Vec::from_iter(names);
        let wire = wire_names(Some("app"), &names, &options);
        prop_assert_eq!(wire.iter().collect::<BTreeSet<_>>().len(), names.len());
        for name in &wire {
            prop_assert!(name.len() <= limit && parse_name(name).0 == "app");
            prop_assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
        }
        names.reverse();
        prop_assert!(wire_names(Some("app"), &names, &options).iter().rev().eq(&wire));
    }

    #[test]
    fn composing_and_parsing_a_name_are_inverse(slug in "[a-z][a-z0-9-]{0,8}", tool in "[a-z_.]{0,8}") {
        let name = compose_name(&slug, &tool);
        prop_assert_eq!(parse_name(&name), (&*slug, &*tool));
    }
}

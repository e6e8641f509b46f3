//! Tool definitions into the compiler. The input is `[ARGUMENTS, SCHEMA, SCHEMA…]`.

#![no_main]

use mullion_surface::{Action, Catalog, Dialect, Form, Limits, Options, View};
use serde_json::value::RawValue;

fn usable(definition: &RawValue, limits: &Limits) -> Option<Action> {
    Action::parse(definition, limits).ok().filter(|action| action.check().is_ok())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(parts) = serde_json::from_slice::<Vec<&RawValue>>(bytes) else { return };
    let Some((arguments, schemas)) = parts.split_first() else { return };
    let actions = schemas.iter().enumerate().filter_map(|(index, schema)| {
        let definition =
            RawValue::from_string(format!(r#"{{"name":"a{index}","inputSchema":{schema}}}"#)).ok()?;
        usable(&definition, &Limits::default())
    });
    let catalog = Catalog::new(Some("app"), actions.collect(), Vec::new(), Options::default());
    for (id, action) in catalog.actions() {
        let _ =
            (catalog.describe(id), catalog.hit(id), action.validate(arguments).map_err(|it| it.detailed()));
    }

    // A group is the sum of its actions, so it may be larger than the limits on one.
    let mut roomy = Limits::default();
    (roomy.depth, roomy.subschemas, roomy.definition_bytes) = (127, usize::MAX, usize::MAX);
    let grouped = View::new(Form::Grouped);
    let old = View::new(Form::Flat).with_dialect(Dialect::Handshake);
    for view in [grouped.clone().with_toon(true), grouped, old, View::new(Form::Brief)] {
        let tools = catalog.render(&catalog.all(), &view);
        assert_eq!(tools.iter().map(|tool| tool.actions.len()).sum::<usize>(), catalog.all().len());
        for tool in tools {
            assert!(usable(&tool.json, &roomy).is_some(), "{}", tool.json);
        }
    }
    let _ = catalog.route("app", Some(arguments), |_| true);
});

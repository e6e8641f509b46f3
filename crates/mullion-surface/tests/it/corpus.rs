//! Real servers' tool lists, from `$MULLION_SHARED/corpus`.

use std::{fs, path::PathBuf};

use mullion_surface::{Catalog, Client, Dialect, Form, Options, View, review};
use serde_json::{Value, json};

use crate::{lossless, support::*};

fn shared() -> PathBuf {
    std::env::var_os("MULLION_SHARED").expect("MULLION_SHARED names the data folder").into()
}

fn read(path: PathBuf) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

fn whole() -> Options {
    let mut options = Options::default();
    options.parts = None;
    options
}

fn apps(options: &Options) -> Vec<(Vec<Value>, Catalog)> {
    let load = |path: PathBuf| {
        let slug = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let tools = read(path)["tools"].as_array().unwrap().clone();
        let actions = tools.iter().map(|tool| parse(tool).unwrap()).collect();
        (tools, Catalog::new(Some(&slug), actions, Vec::new(), options.clone()))
    };
    let apps: Vec<_> =
        fs::read_dir(shared().join("corpus")).unwrap().map(|file| load(file.unwrap().path())).collect();
    assert_eq!(apps.iter().map(|(tools, _)| tools.len()).sum::<usize>(), 416);
    apps
}

#[test]
#[ignore = "needs MULLION_SHARED"]
fn flat_tools_differ_from_the_originals_in_name_alone() {
    for (tools, catalog) in apps(&Options::default()) {
        assert!(catalog.actions().all(|(_, action)| action.check().is_ok()));
        let listed = catalog.render(&catalog.all(), &View::new(Form::Flat).with_dialect(Dialect::Handshake));
        assert_eq!(listed.len(), tools.len());
        for (tool, mut original) in listed.iter().zip(tools) {
            original["name"] = tool.name.as_str().into();
            assert_eq!(tool.json.get(), original.to_string());
        }
    }
}

#[test]
#[ignore = "needs MULLION_SHARED"]
fn grouping_and_toon_lose_nothing() {
    for (toon, options) in [(false, whole()), (true, whole()), (false, Options::default())] {
        let mut grouped = 0;
        for (tools, catalog) in apps(&options) {
            for tool in catalog.render(&catalog.all(), &View::new(Form::Grouped).with_toon(toon)) {
                if catalog.find_flat(&tool.name).is_none() {
                    let originals: Vec<_> = tool.actions.iter().map(|id| &tools[id.index()]).collect();
                    lossless::check(&serde_json::from_str(tool.json.get()).unwrap(), &originals, toon);
                    grouped += originals.len();
                }
            }
        }
        // Five tools have a user interface, and one runs only as a task.
        assert!(grouped == 410 || options.parts.is_some());
    }
}

#[test]
#[ignore = "needs MULLION_SHARED"]
fn every_action_is_callable_as_listed_with_its_arguments_unchanged() {
    for (tools, catalog) in apps(&Options::default()) {
        for form in [Form::Flat, Form::Grouped, Form::Brief] {
            for tool in catalog.render(&catalog.all(), &View::new(form)) {
                for id in tool.actions {
                    let fields = tools[id.index()]["inputSchema"]["properties"].as_object().unwrap();
                    let own: Value = fields.keys().map(|name| (name, json!([name]))).collect();
                    let call = catalog.invocation(id, form, |_| true);
                    let sent = raw(call
                        .discriminator
                        .map_or(own.clone(), |(key, name)| with_action(own.clone(), key, name)));
                    assert_eq!(call.tool, tool.name);
                    let routed = catalog.route(call.tool, Some(&sent), |_| true).unwrap();
                    assert_eq!((routed.action, routed.arguments.get()), (id, own.to_string().as_str()));
                }
            }
        }
    }
}

#[test]
#[ignore = "needs MULLION_SHARED"]
fn every_form_is_valid_in_each_revision() {
    for (revision, dialect) in [("2025-11-25", Dialect::Handshake), ("2026-07-28", Dialect::Stateless)] {
        let mut schema = read(shared().join(format!("mcp-schema/{revision}.json")));
        schema["$ref"] = "#/$defs/Tool".into();
        let validator = jsonschema::validator_for(&schema).unwrap();
        for (_, catalog) in apps(&Options::default()) {
            for (form, toon) in
                [(Form::Flat, false), (Form::Grouped, false), (Form::Grouped, true), (Form::Brief, false)]
            {
                for tool in
                    list(&catalog, &catalog.all(), &View::new(form).with_toon(toon).with_dialect(dialect))
                {
                    validator.validate(&tool).unwrap();
                    jsonschema::validator_for(&tool["inputSchema"]).unwrap();
                }
            }
        }
    }
}

#[test]
#[ignore = "needs MULLION_SHARED"]
fn brief_names_every_action_with_its_required_parameters() {
    for (tools, catalog) in apps(&Options::default()) {
        let listed = list_all(&catalog, Form::Brief);
        let lines: Vec<_> =
            listed.iter().flat_map(|tool| tool["description"].as_str().unwrap().lines()).collect();
        for (id, action) in catalog.actions() {
            let heads = [action.name(), catalog.flat_name(id)].map(|name| format!("{name}("));
            let rest =
                lines.iter().find_map(|line| heads.iter().find_map(|head| line.strip_prefix(head))).unwrap();
            let shown: Vec<_> = rest.split([')', '…']).next().unwrap().split_whitespace().collect();
            let required =
                tools[id.index()]["inputSchema"]["required"].as_array().cloned().unwrap_or_default();
            assert_eq!(shown.len(), required.len());
            assert!(required.iter().all(|name| shown.contains(&name.as_str().unwrap())));
        }
    }
}

#[test]
#[ignore = "needs MULLION_SHARED"]
fn parts_fit_every_client_unless_one_action_alone_is_too_large() {
    for (_, catalog) in apps(&Options::default()) {
        let everything = catalog.all();
        let every_other = everything.iter().step_by(2).collect();
        for (form, toon) in [(Form::Grouped, false), (Form::Grouped, true), (Form::Brief, false)] {
            for set in [&everything, &every_other] {
                let tools = catalog.render(set, &View::new(form).with_toon(toon));
                let groups = tools.iter().filter(|tool| catalog.find_flat(&tool.name).is_none());
                let findings = review(groups.map(|tool| &*tool.json));
                assert!(findings.iter().all(|finding| finding.client == Client::OpenAi), "{findings:#?}");
            }
        }
    }
}

#[cfg(feature = "tokens")]
#[test]
#[ignore = "needs MULLION_SHARED"]
fn each_form_saves_what_is_promised() {
    use mullion_surface::{count_tokens, prompt_tokens};
    let apps = apps(&whole());
    let served =
        |(_, catalog): &(_, Catalog)| prompt_tokens(catalog.actions().map(|(_, action)| action.definition()));
    let served: usize = apps.iter().map(served).sum();
    assert_eq!(served, 100_380);
    for (form, toon, most) in
        [(Form::Grouped, false, 75_285), (Form::Grouped, true, 71_336), (Form::Brief, false, 11_526)]
    {
        let cost = |(_, catalog): &(_, Catalog)| {
            prompt_tokens(
                catalog
                    .render(&catalog.all(), &View::new(form).with_toon(toon))
                    .iter()
                    .map(|tool| &*tool.json),
            )
        };
        let cost: usize = apps.iter().map(cost).sum();
        assert!(cost <= most, "{form}, toon {toon}: {cost}");
    }
    let hits = apps
        .iter()
        .flat_map(|(_, catalog)| catalog.actions().map(|(id, _)| count_tokens(&catalog.hit(id)) + 1));
    let five_hits = hits.sum::<usize>() * 5 / 416;
    assert!(five_hits < 300, "{five_hits}");
}

#[cfg(feature = "tokens")]
#[test]
#[ignore = "needs MULLION_SHARED"]
fn a_budget_holds_for_the_joined_list() {
    use mullion_surface::{Overhead, count_tokens, plan_budget};
    let apps = apps(&Options::default());
    let choices: Vec<_> =
        apps.iter().map(|(_, catalog)| catalog.choices(&catalog.all(), &catalog.view())).collect();
    let overhead = Overhead { fixed: count_tokens("[]"), brief: 0, search: 0 };
    for budget in [1_000, 3_000, 8_000, 13_000, 30_000, 100_000] {
        let plan = plan_budget(budget, &choices, overhead).unwrap();
        let tools = apps.iter().zip(plan.choices).flat_map(|((_, catalog), choice)| {
            catalog.render(&catalog.all(), &View::new(choice.form).with_toon(choice.toon))
        });
        let used =
            count_tokens(&serde_json::to_string(&tools.map(|tool| tool.json).collect::<Vec<_>>()).unwrap());
        assert!(used <= budget && used * 10 >= budget * 8, "{used} of {budget}");
    }
}

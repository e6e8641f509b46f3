//! What holds of any caller's surface, in every form and era.

use std::collections::BTreeSet;

use mullion::wire::Revision;
use mullion::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::*;

#[derive(Debug, Clone)]
struct Sample {
    namespace: &'static str,
    read_only: bool,
    denied: bool,
    hidden: bool,
    admitted: bool,
}

fn sample() -> impl Strategy<Value = Sample> {
    let rarely = || prop::bool::weighted(0.15);
    (prop::sample::select(&["", "one.", "two.deep."][..]), any::<bool>(), rarely(), rarely(), rarely())
        .prop_map(|(namespace, read_only, denied, hidden, barred)| Sample {
            namespace,
            read_only,
            denied,
            hidden,
            admitted: !barred,
        })
}

/// No action's word is part of another's, or of anything that Mullion writes.
fn word(index: usize) -> String {
    format!("zq{}x", char::from(b'a' + index as u8))
}

fn local(samples: &[Sample], index: usize) -> String {
    format!("{}{}", samples[index].namespace, word(index))
}

fn flat(samples: &[Sample], index: usize) -> String {
    format!("app_{}", local(samples, index).replace('.', "_"))
}

async fn serve(samples: &[Sample], is_writer: bool) -> Endpoint {
    let all: Vec<_> = (0..samples.len()).map(|index| local(samples, index)).collect();
    let (mut registry, mut settings) = (Registry::new(), Settings::new());
    for (index, sample) in samples.iter().enumerate() {
        let (verb, all) =
            (if sample.read_only { query(&all[index]) } else { mutation(&all[index]) }, all.clone());
        let schema = json!({ "type": "object", "properties": { format!("{}_field", word(index)): { "type": "integer" } } });
        let verb = verb
            .describe(format!("Widget work: {}.", word(index)))
            .input_schema(&schema)
            .tags(sample.hidden.then_some("hidden"));
        let suggest_all =
            move || std::future::ready(all.iter().fold(Output::new(format!("ran {index}")), Output::suggest));
        registry = registry.merge(verb.handle(suggest_all)).unwrap();
        if sample.denied {
            settings = settings.rules(deny("user", "app", &[&local(samples, index)]));
        }
    }
    let barred: Vec<_> = (0..samples.len())
        .filter(|index| !samples[*index].admitted)
        .map(|index| flat(samples, index))
        .collect();
    let app = App::derived(parse("app"))
        .provider(registry)
        .bind(if is_writer { "*" } else { "reader" }, parse("user"));
    let settings = settings.app(app).filter(Filter::default().exclude(["hidden"]));
    Endpoint::start(
        settings.authorizer(move |_: &Caller, name: ActionName<'_>| !barred.iter().any(|it| it == name.flat)),
    )
    .await
    .unwrap()
}

/// Calls everything that the list offers, as an agent would, and gives all that was said.
async fn explore(client: &Client, samples: &[Sample]) -> String {
    let listed = tools(client).await;
    let mut said = vec![json!(listed).to_string()];
    for tool in &listed {
        let name = tool["name"].as_str().unwrap();
        if name == "mullion_search" {
            let hits = call(client, name, json!({ "query": "widget work", "limit": 50 })).await;
            for hit in hits.lines().filter(|hit| hit.starts_with("app_")) {
                let named = json!({ "name": hit.split(['(', ' ']).next() });
                said.extend([
                    call(client, "mullion_describe", named.clone()).await,
                    call(client, "mullion_call", named).await,
                ]);
            }
            for index in 0..samples.len() {
                said.push(call(client, name, json!({ "query": word(index) })).await);
            }
        } else if let Some(actions) = tool["inputSchema"]["properties"]["action"]["enum"].as_array() {
            for action in actions.iter().chain([&json!("wrong"), &Value::Null]) {
                said.push(call(client, name, json!({ "action": action })).await);
            }
        } else if name.starts_with("app") {
            said.push(call(client, name, json!({})).await);
        }
    }
    said.join("\n") + "\n"
}

async fn check(samples: &[Sample], is_writer: bool, toon: bool, revision: Revision) {
    let has = |sample: &Sample| {
        (sample.read_only || is_writer) && !sample.denied && !sample.hidden && sample.admitted
    };
    let allowed: BTreeSet<_> = (0..samples.len()).filter(|index| has(&samples[*index])).collect();
    let endpoint = serve(samples, is_writer).await;
    for form in Form::ALL {
        let client = endpoint.client(caller("user")).form(*form).toon(toon).revision(revision);
        let said = explore(&client, samples).await;
        for index in 0..samples.len() {
            let (name, is_allowed) = (flat(samples, index), allowed.contains(&index));
            assert_eq!(
                said.contains(&format!("ran {index}\n")),
                is_allowed,
                "{form}: {name} runs as listed in {said}"
            );
            assert_eq!(said.contains(&word(index)), is_allowed, "{form}: {name} is mentioned in {said}");
            assert_eq!(
                call(&client, &name, json!({})).await != unknown(&name),
                is_allowed,
                "{form}: {name} is callable"
            );
            assert_eq!(endpoint.explain(&caller("user"), &name).unwrap().offered, is_allowed);
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_action_is_listed_named_and_callable_if_and_only_if_it_is_allowed(
        samples in prop::collection::vec(sample(), 1..9),
        [is_writer, toon] in any::<[bool; 2]>(),
        revision in prop::sample::select(Revision::ALL),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(check(&samples, is_writer, toon, revision));
    }
}

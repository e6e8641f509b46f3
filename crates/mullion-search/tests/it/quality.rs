//! The least that search must achieve: the share of requests with a right tool among the first five.

use std::path::PathBuf;

use mullion_search::Query;

use crate::dataset::{self, App, HELD_OUT, Request, TUNING};

fn check(everyday_bar: f64, metatool_bar: f64, queries: impl Fn(&[App], &[Request]) -> Vec<Query>) {
    let shared = PathBuf::from(std::env::var_os("MULLION_SHARED").expect("MULLION_SHARED is not set"));
    let check = |apps: &[App], requests: &[Request], bar: f64| {
        let recall = dataset::recall(apps, requests, &queries(apps, requests), 5);
        assert!(recall >= bar, "{recall:.1}% is below {bar}%");
    };
    let corpus = dataset::corpus(&shared).unwrap();
    for half in [TUNING, HELD_OUT] {
        check(&corpus, &dataset::requests(half).unwrap(), everyday_bar);
    }
    let (metatool, requests) = dataset::metatool(&shared).unwrap();
    check(&metatool, &requests, metatool_bar);
}

#[test]
#[ignore = "needs MULLION_SHARED"]
fn lexical_search_finds_the_tool() {
    check(71.0, 62.0, |_, requests| dataset::lexical(requests).unwrap());
}

#[cfg(feature = "embeddings")]
#[test]
#[ignore = "needs MULLION_SHARED, and all-MiniLM-L6-v2 from Hugging Face"]
fn search_with_a_model_finds_the_tool() {
    let model = mullion_search::Model::load("sentence-transformers/all-MiniLM-L6-v2").unwrap();
    check(83.0, 78.0, |apps, requests| dataset::embedded(&model, apps, requests).unwrap());
}

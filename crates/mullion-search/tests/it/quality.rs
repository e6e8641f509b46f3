//! The least that search must achieve: the share of requests with a right tool among the first five.

use std::path::PathBuf;

use mullion_search::Query;

use crate::dataset::{self, App, HELD_OUT, Request, TUNING};

fn check(everyday_bar: f64, metatool_bar: f64, queries: impl Fn(&[App], &[Request]) -> Vec<Query>) {
    let shared = PathBuf::from(std::env::var_os("MULLION_SHARED").expect("MULLION_SHARED is not set"));
    let check = |apps: &[App], requests: &[Request], bar: f64| {
        let queries = queries(apps, requests);
        let [first, recall] = [1, 5].map(|limit| dataset::recall(apps, requests, &queries, limit));
        println!("{} requests: first {first:.1}%, top five {recall:.1}%", requests.len());
        assert!(recall >= bar, "{recall:.1}% is below {bar}%");
    };
    let corpus = dataset::corpus(&shared).unwrap();
    for half in [TUNING, HELD_OUT] {
        check(&corpus, &dataset::requests(half).unwrap(), everyday_bar);
    }
    let (metatool, halves) = dataset::metatool(&shared).unwrap();
    halves.iter().for_each(|requests| check(&metatool, requests, metatool_bar));
    let unfit = |requests: &[Request]| dataset::said_not_to_fit(&corpus, &queries(&corpus, requests));
    let (rightly, wrongly) = (unfit(&dataset::unanswerable()), unfit(&dataset::requests(HELD_OUT).unwrap()));
    println!("nothing fits: {rightly:.0}% of the unanswerable requests, {wrongly:.0}% of the held-out ones");
    assert!(rightly >= 50.0 && wrongly <= 25.0);
}

#[test]
#[ignore = "needs MULLION_SHARED"]
fn lexical_search_finds_the_tool() {
    check(80.0, 66.5, |_, requests| dataset::lexical(requests).unwrap());
}

#[cfg(feature = "embeddings")]
#[test]
#[ignore = "needs MULLION_SHARED, and all-MiniLM-L6-v2 from Hugging Face"]
fn search_with_a_model_finds_the_tool() {
    let model = mullion_search::Model::load("sentence-transformers/all-MiniLM-L6-v2").unwrap();
    check(87.0, 81.0, |apps, requests| dataset::embedded(&model, apps, requests).unwrap());
}

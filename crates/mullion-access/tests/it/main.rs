//! Named cases, and laws checked against a naive model. `MULLION_TEST_WORLDS` sets how many worlds each law meets.
//!
//! On generated worlds the engine must agree with `model.rs`. A deny never adds a tool, nothing but a binding reveals
//! one, the order of rules does not matter, and no tenant reads another's keys.
//! For a long run: `MULLION_TEST_WORLDS=100000 cargo test -p mullion-access`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod data;
mod laws;
mod manifests;
mod model;
mod names;
mod tools;
mod world;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

fn p<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn for_all<S: Strategy>(strategy: S, test: impl Fn(S::Value)) {
    let cases = std::env::var("MULLION_TEST_WORLDS").map_or(300, |count| p(&count));
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap();
}

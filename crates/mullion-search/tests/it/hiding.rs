//! Laws that hold for any documents and any query.

use mullion_search::{FixedBitSet, Hit, Index, Query, search};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::{find, index};

/// Few words, related by stem, prefix and synonym, so that documents compete.
pub const WORDS: &[&str] =
    &["get", "list", "show", "issue", "issues", "ticket", "repo", "report", "remove", "delete", "on", "文件"];

/// Each action's name and description, and whether it is allowed.
type App = Vec<(String, String, bool)>;

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    })
}

fn text(most_words: usize) -> impl Strategy<Value = String> {
    vec(select(WORDS), 1..=most_words).prop_map(|words| words.join(" "))
}

/// Searching with some documents hidden gives what searching without them would.
pub fn check_hiding(cases: u32, prepare_index: impl Fn(usize, &Index), prepare_query: impl Fn(&mut Query)) {
    let apps = vec(vec((text(2), text(8), any::<bool>()), 0..8), 1..4);
    let law = |(apps, query, limit): (Vec<App>, String, usize)| {
        let mut query = Query::new(&query).unwrap();
        prepare_query(&mut query);
        let run = |apps: &[App]| {
            let built = apps.iter().enumerate().map(|(number, app)| {
                let index =
                    index(&app.iter().map(|(name, about, _)| (&**name, &**about)).collect::<Vec<_>>());
                prepare_index(number, &index);
                (index, (0..app.len()).filter(|&at| app[at].2).collect())
            });
            let built: Vec<(Index, FixedBitSet)> = built.collect();
            search(&query, &built.iter().map(|(index, allowed)| (index, allowed)).collect::<Vec<_>>(), limit)
        };
        let pruned: Vec<Vec<_>> =
            apps.iter().map(|app| app.iter().filter(|action| action.2).cloned().collect()).collect();
        let mut expected = run(&pruned);
        for Hit { scope, document } in &mut expected.hits {
            *document = (0..apps[*scope].len()).filter(|&at| apps[*scope][at].2).nth(*document).unwrap();
        }
        prop_assert_eq!(run(&apps), expected);
        Ok(())
    };
    runner(cases).run(&(apps, text(3), 1..20_usize), law).unwrap();
}

#[test]
fn a_hidden_document_has_no_effect() {
    check_hiding(256, |_, _| {}, |_| {});
}

#[test]
fn a_limit_only_cuts_the_ranking_short() {
    let law = |(actions, query, limit): (Vec<(String, String)>, String, usize)| {
        let index = index(&actions.iter().map(|(name, about)| (&**name, &**about)).collect::<Vec<_>>());
        let (query, allowed) = (Query::new(&query).unwrap(), (0..actions.len()).collect());
        let mut all = search(&query, &[(&index, &allowed)], usize::MAX);
        prop_assert_eq!(all.total, all.hits.len());
        all.hits.truncate(limit);
        prop_assert_eq!(search(&query, &[(&index, &allowed)], limit), all);
        Ok(())
    };
    runner(128).run(&(vec((text(2), text(4)), 0..40), text(3), 0..6_usize), law).unwrap();
}

#[test]
fn any_name_finds_its_action_first() {
    let any_text = || prop_oneof![".{0,20}", "[a-zA-Zа-яёßİ_ .\u{300}文ก]{0,20}"];
    let law = |(name, description): (String, String)| {
        let rival = format!("{name} {name} rival");
        prop_assert_eq!(find(&name, &[(&rival, &name), (&name, &description)])[0], &name);
        Ok(())
    };
    let names = any_text().prop_filter("blank", |name| !name.trim().is_empty());
    runner(512).run(&(names, any_text()), law).unwrap();
}

//! How often search finds the right tool, and how long it takes over 50,000 actions.
//!
//! `cargo bench -p mullion-search --features embeddings --bench retrieval -- FOLDER [MODEL]`

mod dataset;

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use dataset::{App, HELD_OUT, Request, Result, TUNING};
use mullion_search::{FixedBitSet, Index, Query, search};

const APPS: usize = 1000;
const ACTIONS: usize = 50;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let Some(folder) = arguments.next() else {
        println!("skipped: give the folder that holds corpus/ and retrieval/, and optionally a model");
        return Ok(());
    };
    let corpus = dataset::corpus(Path::new(&folder))?;
    let (metatool, [metatool_tuning, metatool_held_out]) = dataset::metatool(Path::new(&folder))?;
    let (tuning, held_out) = (dataset::requests(TUNING)?, dataset::requests(HELD_OUT)?);
    let sets = [
        ("everyday, tuning", &corpus, &tuning),
        ("everyday, held out", &corpus, &held_out),
        ("unanswerable", &corpus, &dataset::unanswerable()),
        ("MetaTool, tuning", &metatool, &metatool_tuning),
        ("MetaTool, held out", &metatool, &metatool_held_out),
    ];

    println!("Lexical");
    for (name, apps, requests) in sets {
        report_recall(name, apps, requests, &dataset::lexical(requests)?);
    }
    let indexes = timed("indexing", || many_indexes(&corpus));
    report_latency(&indexes, &dataset::lexical(&held_out)?);

    let Some(model) = arguments.next() else { return Ok(()) };
    println!("With {model}");
    #[cfg(not(feature = "embeddings"))]
    return Err("a model needs `--features embeddings`".into());
    #[cfg(feature = "embeddings")]
    {
        let model = mullion_search::Model::load(model)?;
        for (name, apps, requests) in sets {
            report_recall(name, apps, requests, &dataset::embedded(&model, apps, requests)?);
        }
        let label = format!("embedding {} queries", held_out.len());
        let queries = timed(&label, || dataset::embedded(&model, &[], &held_out))?;
        let cache = tempfile::tempdir()?;
        let embed = |index: &Index| index.embed(&model, Some(cache.path()));
        timed("embedding the actions, most from the cache", || indexes.iter().try_for_each(embed))?;
        report_latency(&indexes, &queries);
        Ok(())
    }
}

fn report_recall(name: &str, apps: &[App], requests: &[Request], queries: &[Query]) {
    let [first, five] = [1, 5].map(|limit| dataset::recall(apps, requests, queries, limit));
    let (count, unfit) = (requests.len(), dataset::said_not_to_fit(apps, queries));
    println!(
        "  {name:<20}{count:>5} requests   first {first:.1}%   top five {five:.1}%   nothing fits {unfit:.0}%"
    );
}

/// The corpus's tools, dealt out over and over.
fn many_indexes(corpus: &[App]) -> Vec<Index> {
    let documents = corpus.iter().flat_map(|app| app.tools.iter().map(|tool| tool.document(&app.slug)));
    let mut documents = documents.cycle();
    (0..APPS).map(|_| Index::new(documents.by_ref().take(ACTIONS))).collect()
}

fn report_latency(indexes: &[Index], queries: &[Query]) {
    let all: FixedBitSet = (0..ACTIONS).collect();
    for apps in [APPS / 10, APPS] {
        let scopes: Vec<_> = indexes.iter().take(apps).map(|index| (index, &all)).collect();
        let time = |query| {
            let start = Instant::now();
            black_box(search(query, &scopes, 5));
            start.elapsed()
        };
        let mut times: Vec<_> = queries.iter().map(time).collect();
        times.sort();
        let [median, p95] = [50, 95].map(|percent| times[times.len() * percent / 100]);
        println!("  search of {apps} x {ACTIONS} actions: median {median:.2?}, p95 {p95:.2?}");
    }
}

fn timed<T>(label: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    println!("  {label}: {:.2?}", start.elapsed());
    result
}

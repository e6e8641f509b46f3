//! Tool lists with labelled requests, and how well search does on them.

use std::error::Error;
use std::fs;
use std::path::Path;

use mullion_search::{Document, FixedBitSet, Index, Query, QueryTooLong, Ranking, search};
use serde::Deserialize;
use serde_json::{Map, Value};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Model-written and model-labelled requests. The ranking's constants were chosen on the first half.
pub const TUNING: &str = include_str!("tuning.jsonl");
pub const HELD_OUT: &str = include_str!("held-out.jsonl");

#[derive(Deserialize)]
pub struct Tool {
    name: String,
    title: Option<String>,
    #[serde(default)]
    annotations: Annotations,
    #[serde(default)]
    description: String,
    #[serde(rename = "inputSchema")]
    input: Schema,
}

#[derive(Default, Deserialize)]
struct Annotations {
    title: Option<String>,
}

#[derive(Deserialize)]
struct Schema {
    #[serde(default)]
    properties: Map<String, Value>,
}

impl Tool {
    pub fn document<'a>(&'a self, app: &'a str) -> Document<'a> {
        let parameters = self.input.properties.iter();
        Document {
            app,
            name: &self.name,
            title: self.title.as_deref().or(self.annotations.title.as_deref()).unwrap_or_default(),
            description: &self.description,
            parameters: parameters
                .map(|(name, schema)| (name.as_str(), schema["description"].as_str().unwrap_or_default()))
                .collect(),
            is_deprecated: self.description.contains("DEPRECATED"),
        }
    }
}

pub struct App {
    pub slug: String,
    pub tools: Vec<Tool>,
    pub index: Index,
}

impl App {
    fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct ToolList {
            tools: Vec<Tool>,
        }
        let ToolList { tools } = serde_json::from_slice(&fs::read(path)?)?;
        let slug = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let index = Index::new(tools.iter().map(|tool| tool.document(&slug)));
        Ok(Self { slug, tools, index })
    }
}

/// The tool lists of real servers.
pub fn corpus(shared: &Path) -> Result<Vec<App>> {
    let entries = fs::read_dir(shared.join("corpus"))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().map(|path| App::read(path)).collect()
}

/// MetaTool's tools, with its queries in two halves: the odd lines for tuning, and the even ones held out.
pub fn metatool(shared: &Path) -> Result<(Vec<App>, [Vec<Request>; 2])> {
    let app = App::read(&shared.join("retrieval/metatool.json"))?;
    let all = requests(&fs::read_to_string(shared.join("retrieval/metatool-queries.jsonl"))?)?;
    Ok((vec![app], [0, 1].map(|first| all.iter().skip(first).step_by(2).cloned().collect())))
}

#[derive(Clone, Deserialize)]
pub struct Request {
    pub query: String,
    /// Each `name` or `app/name` that answers it.
    tools: Vec<String>,
}

pub fn requests(lines: &str) -> Result<Vec<Request>> {
    lines.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}

/// Model-written requests that none of the corpus's tools can answer.
pub fn unanswerable() -> Vec<Request> {
    let request = |query: &str| Request { query: query.to_owned(), tools: Vec::new() };
    include_str!("unanswerable.txt").lines().map(request).collect()
}

pub fn lexical(requests: &[Request]) -> std::result::Result<Vec<Query>, QueryTooLong> {
    requests.iter().map(|request| Query::new(&request.query)).collect()
}

#[cfg(feature = "embeddings")]
pub fn embedded(model: &mullion_search::Model, apps: &[App], requests: &[Request]) -> Result<Vec<Query>> {
    apps.iter().try_for_each(|app| app.index.embed(model, None))?;
    let mut queries = lexical(requests)?;
    queries.iter_mut().try_for_each(|query| query.embed(model))?;
    Ok(queries)
}

fn rank(apps: &[App], query: &Query, limit: usize) -> Ranking {
    let all: Vec<FixedBitSet> = apps.iter().map(|app| (0..app.index.len()).collect()).collect();
    let scopes: Vec<_> = apps.iter().map(|app| &app.index).zip(&all).collect();
    search(query, &scopes, limit)
}

/// The percentage of queries for which search says that nothing fits.
pub fn said_not_to_fit(apps: &[App], queries: &[Query]) -> f64 {
    100.0 * queries.iter().filter(|query| !rank(apps, query, 0).fits).count() as f64 / queries.len() as f64
}

/// The percentage of requests with a right tool among the first `limit` hits.
pub fn recall(apps: &[App], requests: &[Request], queries: &[Query], limit: usize) -> f64 {
    let answered = requests.iter().zip(queries).filter(|(request, query)| {
        rank(apps, query, limit).hits.iter().any(|hit| {
            let app = &apps[hit.scope];
            let name = &app.tools[hit.document].name;
            request.tools.contains(name) || request.tools.contains(&format!("{}/{name}", app.slug))
        })
    });
    100.0 * answered.count() as f64 / requests.len() as f64
}

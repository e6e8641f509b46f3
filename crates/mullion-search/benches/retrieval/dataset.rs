//! Tool lists with labelled requests, and how well search does on them.

use std::error::Error;
use std::fs;
use std::path::Path;

use mullion_search::{Document, FixedBitSet, Index, Query, QueryTooLong, search};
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

/// MetaTool's tools and queries.
pub fn metatool(shared: &Path) -> Result<(Vec<App>, Vec<Request>)> {
    let app = App::read(&shared.join("retrieval/metatool.json"))?;
    Ok((vec![app], requests(&fs::read_to_string(shared.join("retrieval/metatool-queries.jsonl"))?)?))
}

#[derive(Deserialize)]
pub struct Request {
    pub query: String,
    /// Each `name` or `app/name` that answers it.
    tools: Vec<String>,
}

pub fn requests(lines: &str) -> Result<Vec<Request>> {
    lines.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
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

/// The percentage of requests with a right tool among the first `limit` hits.
pub fn recall(apps: &[App], requests: &[Request], queries: &[Query], limit: usize) -> f64 {
    let all: Vec<FixedBitSet> = apps.iter().map(|app| (0..app.index.len()).collect()).collect();
    let scopes: Vec<_> = apps.iter().map(|app| &app.index).zip(&all).collect();
    let answered = requests.iter().zip(queries).filter(|(request, query)| {
        search(query, &scopes, limit).iter().any(|hit| {
            let app = &apps[hit.scope];
            let name = &app.tools[hit.document].name;
            request.tools.contains(name) || request.tools.contains(&format!("{}/{name}", app.slug))
        })
    });
    100.0 * answered.count() as f64 / requests.len() as f64
}

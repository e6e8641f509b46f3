//! An endpoint to measure: `cargo run --release --example echo -- PORT`.
//!
//! The key `bench` has the app `bench`: 500 flat tools of about 700 bytes each, among them `bench_echo {text}`.
//! One thread serves requests. Each call is authenticated, decided, validated and recorded in a store on disk.

use mullion::access::{Principal, READER};
use mullion::store::Store;
use mullion::{Action, App, Endpoint, Registry, RegistryError, Settings, User, query};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const VERBS: [&str; 10] =
    ["find", "count", "export", "compare", "review", "trace", "rank", "sample", "forecast", "summarise"];
const NOUNS: [&str; 13] = [
    "invoices",
    "orders",
    "tickets",
    "contacts",
    "shipments",
    "builds",
    "alerts",
    "pages",
    "meetings",
    "refunds",
    "branches",
    "leases",
    "surveys",
];

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Echo {
    /// The text to send back.
    text: String,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Lookup {
    /// Words that each record must hold.
    query: String,
    /// The most records to give.
    limit: Option<u8>,
    /// Where the page before this one ended.
    cursor: Option<String>,
    /// Whether archived records count too.
    #[serde(default)]
    archived: bool,
}

/// The action that is called.
pub fn echo(name: &str) -> Action {
    query(name).describe("Send a text back.").handle(async |Echo { text }| text)
}

/// The name of a [`filler`].
pub fn filler_name(number: usize) -> String {
    format!("{}_{}_{number}", VERBS[number % VERBS.len()], NOUNS[number % NOUNS.len()])
}

/// One of the actions that fill the list.
pub fn filler(number: usize) -> Action {
    let name = filler_name(number);
    let description = format!(
        "Use this to {} at a time. Records come newest first, in pages, each with its owner, its state \
         and the time of its last change. Nothing is changed.",
        name.replace('_', " ")
    );
    query(name).describe(description).handle(async |Lookup { query, limit, cursor, archived }| {
        format!("{query} {limit:?} {cursor:?} {archived}")
    })
}

/// `echo`, and the fillers with these numbers.
pub fn registry(fillers: impl Iterator<Item = usize>) -> Result<Registry, RegistryError> {
    fillers.map(filler).try_fold(Registry::new().merge(echo("echo"))?, Registry::merge)
}

/// Gives `app` to the group `bench`, whose one member has the key `bench`.
pub fn settings(app: App) -> anyhow::Result<Settings> {
    let (user, group) = (Principal::user("bench")?, Principal::group("bench")?);
    let settings = Settings::new().app(app.bind(READER, group.clone()));
    Ok(settings.user(User::new(user.clone()).key("bench")).group(group, [user]))
}

/// The app `bench`.
pub fn app() -> anyhow::Result<App> {
    Ok(App::derived("bench".parse()?).provider(registry(1..500)?))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let port: u16 = std::env::args().nth(1).ok_or_else(|| anyhow::anyhow!("usage: echo PORT"))?.parse()?;
    let folder = tempfile::tempdir()?;
    let store = Store::open(&format!("sqlite:{}", folder.path().join("mullion.db").display())).await?;
    let endpoint = Endpoint::builder(settings(app()?)?).store(store).start().await?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    let interrupted = async { tokio::signal::ctrl_c().await.unwrap_or_default() };
    endpoint.http().serve(listener, axum::Router::new(), interrupted).await;
    endpoint.shutdown().await;
    Ok(())
}

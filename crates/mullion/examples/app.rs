//! An app with a manifest, roles and a tree: `cargo run --example app`.
//!
//! It serves `http://127.0.0.1:7420/mcp`. The key `viewer-key` sees `wiki_pages` with one action, and
//! `editor-key` sees it with two.

use mullion::access::{Operations, Principal};
use mullion::store::Store;
use mullion::{
    App, Context, Endpoint, Manifest, Operation, Registry, Role, Scope, Settings, ToolError, User,
};
use mullion::{mutation, query, router};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Title {
    title: String,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Page {
    title: String,
    text: String,
}

async fn read(context: Context, Title { title }: Title) -> Result<String, ToolError> {
    context.tree("pages")?.get_json(&title).await?.ok_or_else(|| ToolError::new("There is no such page."))
}

async fn write(context: Context, page: Page) -> Result<(), ToolError> {
    Ok(context.tree("pages")?.put_json(&page.title, &page.text).await?)
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let manifest = Manifest::new("wiki".parse()?)
        .tree("pages")
        .role(Role::new("viewer").can(Operation::Read).on(Scope::own("pages")))
        .role(Role::new("editor").can(Operations::DATA).on(Scope::own("pages")))
        .tool("pages.read", "viewer")
        .tool("pages.write", "editor");
    let pages = router("pages")
        .add(query("read").describe("Read a page.").handle(read))
        .add(mutation("write").idempotent().describe("Replace a page.").handle(write));

    let (viewer, editor, staff) =
        (Principal::user("viewer")?, Principal::user("editor")?, Principal::group("staff")?);
    let wiki = App::new(manifest).provider(Registry::new().merge(pages)?);
    let settings = Settings::new()
        .app(wiki.bind("viewer", staff.clone()).bind("editor", editor.clone()))
        .user(User::new(viewer.clone()).key("viewer-key"))
        .user(User::new(editor.clone()).key("editor-key"))
        .group(staff, [viewer, editor]);

    let endpoint = Endpoint::builder(settings).store(Store::open("sqlite::memory:").await?).start().await?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:7420").await?;
    let interrupted = async { tokio::signal::ctrl_c().await.unwrap_or_default() };
    endpoint.http().serve(listener, axum::Router::new(), interrupted).await;
    endpoint.shutdown().await;
    Ok(())
}

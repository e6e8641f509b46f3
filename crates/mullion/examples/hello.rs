//! A whole MCP server, over stdio: `cargo run --example hello`.

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Person {
    name: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), mullion::Error> {
    let greet = mullion::query("greet").handle(async |to: Person| format!("Hello, {}!", to.name));
    mullion::Registry::new().name("hello", "1.0.0").merge(greet)?.serve_stdio().await
}

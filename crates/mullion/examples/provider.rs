//! A provider written by hand, for tools that are only known at run time: `cargo run --example provider`.
//!
//! Its permit says who calls what, gives it the caller's trees, and words suggestions for the caller's form.

use futures_util::{StreamExt, stream};
use mullion::access::{Operations, Principal};
use mullion::provider::{BoxFuture, BoxStream, Offer, Peer, Permit, Provider, Reply, Request, RpcError};
use mullion::store::Store;
use mullion::wire::{to_json, to_object};
use mullion::{App, Caller, Endpoint, Manifest, Output, Role, Scope, Settings, TreeError};
use serde_json::json;

/// One tool for each counter, which adds one to it.
struct Counters(Vec<String>);

impl Provider for Counters {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        let mut offer = Offer::default();
        offer.tools = self.0.iter().map(|name| to_json(&json!({ "name": name }))).collect();
        stream::iter([Ok(offer)]).boxed()
    }

    fn serve(&self, permit: Permit, _: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        Box::pin(async move {
            let Ok(count) = increment(&permit).await else {
                return Ok(Reply::tool_error("The counter cannot be changed."));
            };
            let mut output = Output::new(format!("{} has made it {count}.", permit.caller().user()));
            if let Some(line) = permit.suggest(self.0.iter().filter(|name| *name != permit.name())).await {
                output = output.and(line);
            }
            Ok(Reply::Complete(to_object(&output)))
        })
    }
}

async fn increment(permit: &Permit) -> Result<u64, TreeError> {
    permit.tree("counts")?.update_json(permit.name(), |old| Ok(old.unwrap_or(0) + 1)).await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let manifest = Manifest::new("count".parse()?)
        .tree("counts")
        .role(Role::new("counter").can(Operations::DATA).on(Scope::own("counts")))
        .tool("likes", "counter")
        .tool("visits", "counter");
    let user = Principal::user("clerk")?;
    let app = App::new(manifest).provider(Counters(vec!["likes".into(), "visits".into()]));
    let settings = Settings::new().app(app.bind("counter", user.clone()));
    let endpoint = Endpoint::builder(settings).store(Store::open("sqlite::memory:").await?).start().await?;
    println!("{}", endpoint.client(Caller::new(user)).call("count_likes", &json!({})).await?.text());
    endpoint.shutdown().await;
    Ok(())
}

//! A host's own step on the path of every request: `cargo run --example step`.
//!
//! It caps the `limit` of every call, keeps one user from reading resources, and stamps each result.

use mullion::wire::{Object, to_json};
use mullion::{Call, Caller, Endpoint, Registry, Rejection, Settings, Step, query};
use serde_json::json;

const MAX_LIMIT: u32 = 50;

struct HouseRules;

impl Step for HouseRules {
    async fn before(&self, call: &mut Call<'_>) -> Result<(), Rejection> {
        if call.method() == "resources/read" && call.permit().caller().user() == "guest" {
            return Err(Rejection::new("Guests cannot read resources."));
        }
        if let Some(mut arguments) = call.arguments().and_then(|arguments| Object::parse(arguments).ok())
            && arguments.read::<u32>("limit").is_some_and(|limit| limit > MAX_LIMIT)
        {
            arguments.set("limit", to_json(&MAX_LIMIT));
            call.set_arguments(&arguments);
        }
        Ok(())
    }

    async fn after(&self, call: &Call<'_>, result: &mut Object) -> Result<(), Rejection> {
        let mut meta: Object = result.read("_meta").unwrap_or_default();
        meta.set("example.com/tenant", to_json(call.permit().caller().tenant()));
        result.set("_meta", to_json(&meta));
        Ok(())
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Listing {
    limit: u32,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let orders = query("orders").handle(async |Listing { limit }| format!("The last {limit} orders"));
    let endpoint = Endpoint::start(Settings::alone(Registry::new().merge(orders)?).step(HouseRules)).await?;
    let result = endpoint.client(Caller::default()).call("orders", &json!({ "limit": 9000 })).await?;
    println!("{}", to_json(&result));
    endpoint.shutdown().await;
    Ok(())
}

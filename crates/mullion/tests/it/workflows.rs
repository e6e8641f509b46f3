use mullion::wire::{Change, Revision};
use mullion::*;

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Card {
    #[serde(default)]
    declined: bool,
}

fn shop() -> Registry {
    let pay = async |card: Card| {
        tokio::task::yield_now().await;
        if card.declined { Err(ToolError::new("Declined.")) } else { Ok("paid") }
    };
    let add = action("add").describe("Adds an item, at length.").compact_description("Adds.");
    let actions = [
        add.in_states("order", ["empty", "filled"])
            .fires("added")
            .handle(async || Output::new("added").suggest("pay").suggest("track")),
        mutation("pay").in_states("order", ["filled"]).fires("paid").handle(pay),
        query("track").in_states("order", ["paid"]).handle(async || "on its way"),
    ];
    let order =
        Workflow::new("order", "empty").on("empty", "added", "filled").on("filled", "added", "filled");
    let registry = Registry::new().merge(order.on("filled", "paid", "paid")).unwrap();
    actions.into_iter().try_fold(registry, Registry::merge).unwrap()
}

async fn endpoint() -> Endpoint {
    let app = App::derived(parse("shop")).provider(shop()).bind("*", parse("one")).bind("*", parse("other"));
    start(Settings::new().app(app.bind("reader", parse("reader")))).await
}

#[tokio::test]
async fn each_caller_advances_alone_and_only_on_success() {
    let endpoint = endpoint().await;
    let one = endpoint.client(caller("one"));
    let not_now = |state, allowed| {
        format!("error: Not now: `order` is in the state `{state}`. Allowed now: {allowed}.")
    };
    assert_eq!(call(&one, "shop_pay", json!({})).await, not_now("empty", "shop_add"));
    assert_eq!(call(&one, "shop_add", json!({})).await, "added\nSuggested next: shop_pay");
    assert_eq!(call(&one, "shop_pay", json!({ "declined": true })).await, "error: Declined.");
    assert_eq!(call(&one, "shop_track", json!({})).await, not_now("filled", "shop_add; shop_pay"));

    for stranger in [caller("other"), caller("one").in_tenant(parse("acme"))] {
        assert_eq!(
            call(&endpoint.client(stranger), "shop_pay", json!({})).await,
            not_now("empty", "shop_add")
        );
    }
    assert_eq!(
        call(&endpoint.client(caller("reader")), "shop_track", json!({})).await,
        not_now("empty", "nothing")
    );
}

#[tokio::test]
async fn of_racing_calls_one_runs_with_a_store_or_without() {
    for (client, prefix) in
        [(endpoint().await.client(caller("one")), "shop_"), (shop().client().await.unwrap(), "")]
    {
        call(&client, &format!("{prefix}add"), json!({})).await;
        let pay = format!("{prefix}pay");
        let results = futures_util::future::join_all((0..8).map(|_| call(&client, &pay, json!({})))).await;
        assert_eq!(results.iter().filter(|result| *result == "paid").count(), 1, "{results:?}");
    }
}

#[tokio::test]
async fn the_list_follows_the_state_only_where_the_revision_allows() {
    let stateless = endpoint().await.client(caller("one"));
    let old = stateless.clone().revision(Revision::V2025_11_25);
    let (before, mut old_changes, mut new_changes) =
        (tools(&stateless).await, watch_tools(&old).await, watch_tools(&stateless).await);
    assert_eq!(names(&stateless).await, ["shop_add", "shop_pay", "shop_track"]);
    assert!(before[1]["description"].as_str().unwrap().contains("filled"));
    assert_eq!(names(&old).await, ["shop_add"]);
    assert!(tools(&old).await[0]["description"].as_str().unwrap().starts_with("Adds. "));

    call(&old, "shop_add", json!({})).await;
    assert_eq!(next_change(&mut old_changes).await, Some(Change::Tools));
    assert_eq!(names(&old).await, ["shop_add", "shop_pay"]);
    assert!(tools(&old).await[0]["description"].as_str().unwrap().starts_with("Adds an item"));
    assert!(tools(&stateless).await == before && is_quiet(&mut new_changes).await);
}

#[tokio::test]
async fn a_step_that_the_workflow_lacks_is_an_error_at_its_line() {
    let stray = action("ship").in_states("order", ["paid"]).fires("shipped").handle(async || "");
    let error = shop().merge(stray).unwrap().client().await.err().unwrap().to_string();
    assert!(error.contains("workflows.rs:") && error.contains("has no event `shipped`"), "{error}");
}

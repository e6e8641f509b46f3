//! MCP Apps: calls from a page, and the page itself.

use futures_util::{StreamExt, stream};
use mullion::provider::{
    BoxFuture, BoxStream, Method, Offer, Peer, Permit, Provider, Reply, Request, RpcError,
};
use mullion::wire::to_json;
use mullion::*;

use crate::support::*;

/// A server whose page `ui://NAME` is not among its resources.
struct Monitor(&'static str);

impl Provider for Monitor {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        let with = |name: &str, ui: Value| {
            let mut tool = tool(name, false);
            tool["_meta"] = json!({ "ui": ui });
            to_json(&tool)
        };
        let mut offer = Offer::default();
        offer.tools = vec![
            with("show", json!({ "resourceUri": format!("ui://{}", self.0) })),
            with("poll", json!({ "visibility": ["app"] })),
            with("private", json!({ "resourceUri": "file:///notes", "visibility": ["model"] })),
        ];
        stream::iter([Ok(offer)]).boxed()
    }

    fn serve(&self, _: Permit, request: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        let result = match request.method {
            Method::CallTool { name, .. } => {
                mullion::wire::to_object(&Output::new(format!("{} {name}", self.0)))
            }
            _ => mullion::wire::to_object(&json!({ "contents": [], "from": self.0 })),
        };
        Box::pin(async { Ok(Reply::Complete(result)) })
    }
}

/// `ann` writes in `one`, `bob` in both, and `eve` in `one` but for its page's tools.
async fn endpoint() -> Endpoint {
    let app = |slug| App::derived(parse(slug)).provider(Monitor(slug)).bind("writer", parse("bob"));
    let one = app("one").bind("writer", parse("ann")).bind("writer", parse("eve"));
    start(Settings::new().app(one).app(app("two")).rules(deny("eve", "one", &["poll", "show"]))).await
}

#[tokio::test]
async fn a_page_calls_by_the_bare_name_under_the_same_decision() {
    let endpoint = endpoint().await;
    for form in Form::ALL {
        let of = |user| endpoint.client(caller(user)).form(*form);
        assert_eq!(call(&of("ann"), "poll", json!({ "any": 1 })).await, "one poll");
        assert_eq!(call(&of("ann"), "private", json!({})).await, unknown("private"));
        assert_eq!(call(&of("eve"), "poll", json!({})).await, unknown("poll"));
        assert_eq!(
            call(&of("bob"), "poll", json!({})).await,
            "error: Several apps have a tool poll. Call one of: one_poll, two_poll"
        );
    }
}

#[tokio::test]
async fn the_built_ins_do_not_give_a_model_what_is_for_pages() {
    let client = endpoint().await.client(caller("ann")).form(Form::Search);
    assert!(!call(&client, "mullion_search", json!({ "query": "poll" })).await.contains("poll"));
    for built_in in ["mullion_describe", "mullion_call", "mullion_read"] {
        assert_eq!(
            call(&client, built_in, json!({ "name": "one_poll" })).await,
            "error: Unknown tool: one_poll"
        );
    }
}

#[tokio::test]
async fn a_page_that_is_not_listed_comes_with_its_tool() {
    let endpoint = endpoint().await;
    let read = async |user, uri: &str| {
        let result =
            endpoint.client(caller(user)).request(Method::ReadResource { uri: uri.to_owned() }).await;
        result.ok().map(|result| serde_json::from_str::<Value>(result.get()).unwrap()["from"].take())
    };
    assert_eq!(read("bob", "ui://two").await, Some(json!("two")));
    assert_eq!(read("ann", "ui://one").await, Some(json!("one")));
    for (user, uri) in [("ann", "ui://two"), ("eve", "ui://one"), ("ann", "file:///notes")] {
        assert_eq!(read(user, uri).await, None, "{user} read {uri}");
    }
}

//! Result limits, through the endpoint.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use mullion::provider::{BoxFuture, BoxStream, Offer, Permit, Provider};
use mullion::store::{AuditFilter, Store};
use mullion::surface::count_tokens;
use mullion::wire::{Method, Object, Peer, Reply, Request, Revision, RpcError, Task, TaskOperation, to_json};
use mullion::*;

use crate::support::*;

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Rows {
    rows: Vec<usize>,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Count {
    count: usize,
}

/// `rows` gives the numbers below `count`, at about three tokens each.
fn app(slug: &str, calls: &Arc<AtomicUsize>) -> App {
    let calls = calls.clone();
    let rows = move |Count { count }| {
        calls.fetch_add(1, Ordering::Relaxed);
        async move { Structured(Rows { rows: (0..count).collect() }) }
    };
    let actions = [query("rows").handle(rows.clone()), query("job").handle(rows)];
    let registry = actions.into_iter().try_fold(Registry::new(), Registry::merge).unwrap();
    App::derived(parse(slug)).provider(registry).bind("*", parse("ann")).bind("*", parse("bob"))
}

fn settings(limit: Option<usize>) -> Settings {
    let mut results = ResultSettings::default();
    results.limit = limit;
    Settings::new().results(results)
}

/// The id of the result, if it was cut.
async fn cut_id(client: &Client, tool: &str, count: usize) -> Option<String> {
    let result = client.call(tool, &json!({ "count": count })).await.unwrap();
    Some(result.members().read::<Value>("_meta")?["mullion/result"]["id"].as_str()?.to_owned())
}

async fn last_row(client: &Client, id: &str) -> String {
    call(client, "mullion_result", json!({ "id": id, "path": "$.rows[-1]" })).await
}

/// Whether `mullion_result` is listed, and whether the app's tools list an `outputSchema`.
async fn listed(client: &Client, slug: &str) -> (bool, bool) {
    let tools = tools(client).await;
    let named = |start: &str| {
        tools.iter().filter(|tool| tool["name"].as_str().unwrap().starts_with(start)).collect::<Vec<_>>()
    };
    (
        !named("mullion_result").is_empty(),
        named(slug).iter().any(|tool| tool.to_string().contains("outputSchema")),
    )
}

#[tokio::test]
async fn the_limit_is_on_by_default_only_where_definitions_are_fetched_on_demand() {
    let calls = Arc::default();
    let client = start(settings(None).app(app("db", &calls))).await.client(caller("ann"));
    for form in Form::ALL {
        let client = client.clone().form(*form);
        assert_eq!(cut_id(&client, "db_rows", 5000).await.is_some(), form.is_on_demand(), "{form}");
        assert_eq!(listed(&client, "db").await, (form.is_on_demand(), !form.is_on_demand()), "{form}");
        assert_eq!(cut_id(&client, "db_rows", 3000).await, None);
    }
    assert_eq!(last_row(&client, "0").await, unknown("mullion_result"));

    let off = start(settings(Some(0)).app(app("db", &calls))).await.client(caller("ann")).form(Form::Search);
    assert_eq!((cut_id(&off, "db_rows", 5000).await, listed(&off, "db").await.0), (None, false));
}

#[tokio::test]
async fn under_a_budget_the_limit_is_on_only_if_the_list_had_to_shrink() {
    for (budget, is_on) in [(100_000, false), (900, true)] {
        let long = Mock::new([
            json!({ "name": "long", "description": "Very long. ".repeat(500), "inputSchema": { "type": "object" } }),
        ]);
        let settings = settings(None).budget(budget).app(app("db", &Arc::default()));
        let client =
            start(settings.app(long.app("docs").bind("*", parse("ann")))).await.client(caller("ann"));
        assert_eq!(cut_id(&client, "db_rows", 5000).await.is_some(), is_on);
        assert_eq!(listed(&client, "db").await, (is_on, !is_on));
    }
}

#[tokio::test]
async fn an_apps_own_limit_wins() {
    let calls = Arc::default();
    for (common, own) in [(None, 200), (Some(200), 0)] {
        let settings = settings(common).app(app("own", &calls).result_limit(own)).app(app("other", &calls));
        let endpoint = start(settings).await;
        for form in [Form::Flat, Form::Grouped] {
            let client = endpoint.client(caller("ann")).form(form);
            for (slug, is_on) in [("own", own > 0), ("other", own == 0)] {
                assert_eq!(cut_id(&client, &format!("{slug}_rows"), 500).await.is_some(), is_on);
                assert_eq!(listed(&client, slug).await, (true, !is_on));
            }
        }
        assert_eq!(listed(&endpoint.client(caller("stranger")), "own").await.0, common.is_some());
    }
}

#[tokio::test]
async fn the_pieces_join_within_the_limit_and_the_tool_runs_once_even_with_no_store() {
    let calls = Arc::default();
    let endpoint = Endpoint::start(settings(Some(300)).app(app("db", &calls))).await.unwrap();
    let client = endpoint.client(caller("ann"));
    let (mut result, mut joined) =
        (client.call("db_rows", &json!({ "count": 900 })).await.unwrap(), String::new());
    loop {
        assert!(count_tokens(&result.text()) <= 300 && result.structured::<Value>().is_none());
        joined += result.members().read::<Value>("content").unwrap()[0]["text"].as_str().unwrap();
        let meta = &result.members().read::<Value>("_meta").unwrap()["mullion/result"];
        let Some(next) = meta.get("next") else { break };
        let arguments = json!({ "id": meta["id"], "offset": next, "limit": 99_999, "path": "", "find": "" });
        result = client.call("mullion_result", &arguments).await.unwrap();
    }
    assert_eq!(serde_json::from_str::<Rows>(&joined).unwrap().rows, (0..900).collect::<Vec<_>>());
    assert_eq!(calls.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn a_result_is_its_callers_alone_while_it_has_the_action_on_any_replica() {
    let store = Store::open("sqlite::memory:").await.unwrap();
    let settings = settings(Some(200)).app(app("db", &Arc::default())).user(User::new(parse("ann")));
    let (one, other) = (start_on(settings.clone(), store.clone()).await, start_on(settings, store).await);
    let id = cut_id(&one.client(caller("ann")), "db_rows", 500).await.unwrap();
    let ann = other.client(caller("ann"));
    assert_eq!(last_row(&ann, &id).await, "499");

    let gone = last_row(&ann, "never").await;
    assert!(gone.starts_with("error: No result has this id any more: it has expired"), "{gone}");
    assert_eq!(last_row(&other.client(caller("bob")), &id).await, gone);
    assert_eq!(last_row(&other.client(caller("ann").in_tenant(parse("acme"))), &id).await, gone);
    operator(&other).add_rules(deny("ann", "db", &["rows"])).await.unwrap();
    assert_eq!(last_row(&ann, &id).await, gone);
}

#[tokio::test]
async fn the_oldest_makes_room_and_what_cannot_be_kept_is_sent_whole() {
    let mut results = ResultSettings::default();
    (results.limit, results.caller_bytes) = (Some(200), 40 << 10);
    let client =
        start(Settings::new().results(results).app(app("db", &Arc::default()))).await.client(caller("ann"));
    let mut ids = Vec::new();
    for count in [501, 502, 503] {
        ids.extend(cut_id(&client, "db_rows", count).await);
    }
    assert!(last_row(&client, &ids[0]).await.contains("has made room"));
    let whole = client.call("db_rows", &json!({ "count": 20_000 })).await.unwrap();
    assert_eq!(whole.structured::<Rows>().unwrap().rows.len(), 20_000);
    assert_eq!([last_row(&client, &ids[1]).await, last_row(&client, &ids[2]).await], ["501", "502"]);
}

/// Answers every request with a task that has ended in a long result.
struct Finished;

impl Provider for Finished {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        Mock::new([tool("job", true)]).start()
    }

    fn serve(&self, _: Permit, _: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        let result = Output::json(&Rows { rows: (0..500).collect() }).unwrap();
        let state = Object::parse(&to_json(&json!({ "status": "completed", "result": result }))).unwrap();
        Box::pin(async { Ok(Reply::Task(Task::new("7".into(), state))) })
    }
}

#[tokio::test]
async fn a_tasks_result_is_cut_too() {
    let app = App::derived(parse("db")).provider(Finished).bind("*", parse("ann"));
    let client = start(settings(Some(200)).app(app)).await.client(caller("ann"));
    let send = async |method: Method| {
        let peer = Peer::new(Revision::V2026_07_28, Default::default());
        let Ok(Reply::Task(task)) = client.send(method.into(), peer).await else { panic!("no task") };
        task
    };
    let id = send(Method::CallTool { name: "db_job".into(), arguments: None }).await.id;
    let poll = async || {
        let task = send(Method::Task { id: id.clone(), operation: TaskOperation::Get }).await;
        task.result.unwrap().read::<Value>("_meta").unwrap()
    };
    let meta = poll().await;
    assert_eq!(poll().await, meta, "each poll has kept a copy");
    assert_eq!(last_row(&client, meta["mullion/result"]["id"].as_str().unwrap()).await, "499");
}

#[tokio::test]
async fn a_limit_follows_new_settings() {
    let app = app("db", &Arc::default());
    let endpoint = start(settings(None).app(app.clone())).await;
    let client = endpoint.client(caller("ann"));
    let mut changes = watch_tools(&client).await;
    endpoint.reconfigure(settings(None).app(app.result_limit(200))).await;
    assert!(next_change(&mut changes).await.is_some());
    assert!(cut_id(&client, "db_rows", 500).await.is_some());
}

#[tokio::test]
async fn what_only_a_page_calls_is_never_cut() {
    let mut poll = tool("poll", true);
    poll["_meta"] = json!({ "ui": { "visibility": ["app"] } });
    let app = Mock::new([poll, tool("show", true)]).app("ui").bind("*", parse("ann"));
    let client = start(settings(Some(100)).app(app)).await.client(caller("ann"));
    let long = json!({ "text": "word ".repeat(500) });
    assert!(!call(&client, "ui_poll", long.clone()).await.contains("[Cut."));
    assert!(call(&client, "ui_show", long).await.contains("[Cut."));
}

#[tokio::test]
async fn what_results_cost_is_known_by_tool_and_tenant() {
    let endpoint = start(settings(Some(200)).app(app("db", &Arc::default()))).await;
    let mut sent = 0;
    for count in [1, 2000] {
        let call =
            Method::CallTool { name: "db_rows".into(), arguments: Some(to_json(&json!({ "count": count }))) };
        sent += endpoint.client(caller("ann")).request(call).await.unwrap().get().len();
    }
    cut_id(&endpoint.client(caller("bob").in_tenant(parse("acme"))), "db_job", 1).await;
    let of = async |tenant| {
        operator(&endpoint).within(parse(tenant)).unwrap().result_sizes(AuditFilter::default()).await.unwrap()
    };
    let [rows] = &of("default").await[..] else { panic!("one tool was called") };
    assert_eq!((&*rows.tool, rows.calls, rows.cut, rows.bytes), ("db_rows", 2, 1, sent));
    assert!(rows.largest_tokens > 4000 && rows.tokens < 400);
    assert_eq!(of("acme").await.iter().map(|it| &*it.tool).collect::<Vec<_>>(), ["db_job"]);
}

struct Down;

impl Provider for Down {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        Box::pin(futures_util::stream::iter([Err("no connection".to_owned())]))
    }

    fn serve(&self, _: Permit, _: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        Box::pin(async { Err(RpcError::internal("down")) })
    }
}

#[tokio::test]
async fn a_result_is_not_called_gone_while_its_app_is_down() {
    let store = Store::open("sqlite::memory:").await.unwrap();
    let ann = async |app: App| {
        start_on(settings(None).app(app.result_limit(200)), store.clone()).await.client(caller("ann"))
    };
    let id = cut_id(&ann(app("db", &Arc::default())).await, "db_rows", 500).await.unwrap();
    let client = ann(App::derived(parse("db")).provider(Down).bind("*", parse("ann"))).await;
    assert!(last_row(&client, &id).await.contains("still kept, but `db` is not available"));
}

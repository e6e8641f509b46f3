//! Every kind of request takes one path, and leaves one record.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use mullion::provider::{BoxFuture, BoxStream, ContentKind, Offer, Permit, Provider};
use mullion::store::{AuditFilter, AuditKind, Store};
use mullion::wire::{
    Capabilities, List, Method, Object, Peer, Reference, Reply, Request, Revision, RpcError, ServerOptions,
    to_json, to_object,
};
use mullion::*;

use crate::support::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Text {
    text: String,
}

fn shop(runs: Arc<AtomicUsize>) -> App {
    let ask_twice = move |context: Context| {
        let runs = runs.clone();
        async move {
            let _: Elicited<Text> = context.ask("first", "First?")?;
            let _: Elicited<Text> = context.ask("second", "Second?")?;
            Ok::<_, ToolError>(runs.fetch_add(1, Ordering::Relaxed).to_string())
        }
    };
    let registry = Registry::new()
        .merge(query("echo").handle(async |Text { text }| text))
        .and_then(|it| it.merge(mutation("order").handle(ask_twice)))
        .and_then(|it| it.merge(prompt("pitch").handle(async || "Buy.")))
        .and_then(|it| it.merge(resource("shop://prices", "prices").handle(async || "Low.")));
    App::derived(parse("shop")).provider(registry.unwrap()).bind("*", parse("user"))
}

fn per_minute(calls: u32) -> Quota {
    let mut quota = Quota::default();
    quota.per_minute = calls.try_into().ok();
    quota
}

/// The method, name, outcome and reason of each recorded request, oldest first.
async fn records(endpoint: &Endpoint) -> Vec<String> {
    let mut filter = AuditFilter::default();
    filter.kind = Some(AuditKind::Call);
    let records = operator(endpoint).audit(filter, 100).await.unwrap().into_iter().rev();
    records
        .map(|it| format!("{} {} {}: {}", it.method.unwrap(), it.action, it.outcome.unwrap(), it.reason))
        .collect()
}

fn read(uri: &str) -> Method {
    Method::ReadResource { uri: uri.to_owned() }
}

fn pitch() -> Method {
    Method::GetPrompt { name: "shop_pitch".into(), arguments: None }
}

fn asking_peer() -> Peer {
    Peer::new(
        Revision::LATEST,
        Capabilities::new(Object::from_iter([("elicitation".into(), to_json(&json!({})))])),
    )
}

/// Makes one round, and gives the request that answers its questions, or else its result or error.
async fn round(client: &Client, mut request: Request) -> Result<Request, String> {
    match client.send(request.clone(), asking_peer()).await {
        Ok(Reply::InputRequired(input)) => {
            let answer = to_json(&json!({ "action": "accept", "content": { "text": "yes" } }));
            request.resume.answers =
                input.requests.into_keys().map(|key| (key, Ok(answer.clone()))).collect();
            request.resume.state = input.state;
            Ok(request)
        }
        Ok(Reply::Complete(result)) => Err(result.to_string()),
        Ok(other) => panic!("{other:?}"),
        Err(error) => Err(error.message),
    }
}

fn order() -> Request {
    Method::CallTool { name: "shop_order".into(), arguments: None }.into()
}

const BOUND: &str = "app:shop:reader is bound to user";

#[tokio::test]
async fn reads_prompts_and_completions_are_recorded_and_charged() {
    let endpoint = start(Settings::new().app(shop(Arc::default()).caller_quota(per_minute(3)))).await;
    let client = endpoint.client(caller("user"));
    let mut complete = Request::from(Method::Complete { reference: Reference::Prompt("shop_pitch".into()) });
    complete.rest.set("argument", to_json(&json!({ "name": "a", "value": "" })));
    for request in [read("shop://prices").into(), pitch().into(), complete] {
        client.request(request).await.unwrap();
    }
    assert_eq!(client.request(read("shop://prices")).await.unwrap_err().code, RpcError::TOO_BUSY);
    endpoint.client(caller("stranger")).request(read("shop://prices")).await.unwrap_err();
    endpoint.client(caller("stranger")).request(pitch()).await.unwrap_err();
    let unbound = "no binding gives the caller the role reader";
    assert_eq!(
        records(&endpoint).await,
        [
            format!("resources/read shop://prices done: {BOUND}"),
            format!("prompts/get shop_pitch done: {BOUND}"),
            format!("completion/complete shop_pitch done: {BOUND}"),
            "resources/read shop://prices throttled: the call is past a quota".to_owned(),
            format!("resources/read shop://prices refused: {unbound}"),
            format!("prompts/get shop_pitch refused: {unbound}"),
        ]
    );
}

#[tokio::test]
async fn a_call_through_a_builtin_is_decided_and_recorded_once() {
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    let authorizer = move |_: &Caller, _: ActionName<'_>| count.fetch_add(1, Ordering::Relaxed) == 0;
    let endpoint = start(Settings::new().app(shop(Arc::default())).authorizer(authorizer)).await;
    let client = endpoint.client(caller("user")).form(Form::Search);
    let arguments = json!({ "name": "shop_echo", "arguments": { "text": "hi" } });
    assert_eq!(call(&client, "mullion_call", arguments).await, "hi");
    // The authorizer would now refuse, so a second decision would show in the record.
    assert_eq!(records(&endpoint).await, [format!("tools/call shop_echo done: {BOUND}")]);
    assert_eq!(asked.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn a_call_of_several_rounds_is_charged_and_recorded_once() {
    let endpoint = start(Settings::new().app(shop(Arc::default()).caller_quota(per_minute(1)))).await;
    let client = endpoint.client(caller("user")).answering(|_| json!({ "action": "decline" }));
    assert_eq!(call(&client, "shop_order", json!({})).await, "0");
    assert_eq!(records(&endpoint).await, ["tools/call shop_order done: app:shop:writer is bound to user"]);
    assert!(call(&client, "shop_order", json!({})).await.starts_with("-31429"));
}

#[tokio::test]
async fn what_resumes_a_call_works_once_on_any_replica_and_with_no_store() {
    let runs = Arc::new(AtomicUsize::new(0));
    let settings = Settings::new().app(shop(runs.clone()));
    let store = Store::open("sqlite::memory:").await.unwrap();
    let replicas = [start_on(settings.clone(), store.clone()).await, start_on(settings.clone(), store).await];
    let alone = Endpoint::start(settings).await.unwrap();
    for endpoints in [&replicas[..], &[alone]] {
        runs.store(0, Ordering::Relaxed);
        let clients: Vec<_> = endpoints.iter().map(|endpoint| endpoint.client(caller("user"))).collect();
        let second = round(&clients[0], order()).await.unwrap();
        let last = round(&clients[0], second.clone()).await.unwrap();
        let ends = join_all(clients.iter().cycle().take(10).map(|client| round(client, last.clone()))).await;
        let used = "The requestState has already been used: make the request again without it";
        assert_eq!(ends.iter().filter(|end| end.as_ref().is_err_and(|end| end == used)).count(), 9);
        assert_eq!(round(&clients[0], second).await.unwrap_err(), used);
        assert_eq!(runs.load(Ordering::Relaxed), 1);
    }
}

#[tokio::test]
async fn a_call_that_waits_for_input_is_recorded_as_running_until_any_replica_ends_it() {
    let (settings, store) =
        (Settings::new().app(shop(Arc::default())), Store::open("sqlite::memory:").await.unwrap());
    let (first, other) = (start_on(settings.clone(), store.clone()).await, start_on(settings, store).await);
    let second = round(&first.client(caller("user")), order()).await.unwrap();
    let running = "tools/call shop_order running: app:shop:writer is bound to user; it was still running";
    eventually(async || records(&first).await == [running]).await;
    let last = round(&other.client(caller("user")), second).await.unwrap();
    round(&other.client(caller("user")), last).await.unwrap_err();
    assert_eq!(records(&other).await, ["tools/call shop_order done: app:shop:writer is bound to user"]);
}

#[tokio::test]
async fn a_subscription_is_recorded_but_not_its_renewal() {
    let endpoint = start(Settings::new().app(shop(Arc::default()))).await;
    for user in ["user", "user", "stranger"] {
        let mut interest = wire::Interest::default();
        interest.uris.push("shop://prices".to_owned());
        drop(endpoint.client(caller(user)).watch(interest).await.unwrap());
    }
    assert_eq!(records(&endpoint).await, [format!("resources/subscribe shop://prices done: {BOUND}")]);
}

#[tokio::test]
async fn a_record_has_the_persons_name_and_grant() {
    let endpoint = start(Settings::new().app(shop(Arc::default()))).await;
    let client = endpoint.client(caller("user").with_name("Display Name").with_grant("g1"));
    client.request(pitch()).await.unwrap();
    let actor = operator(&endpoint).audit(AuditFilter::default(), 1).await.unwrap().remove(0).actor;
    assert_eq!([actor.name, actor.grant_id], [Some("Display Name".into()), Some("g1".into())]);
}

#[tokio::test]
async fn a_question_that_is_never_answered_leaves_a_record_but_one_answered_elsewhere_only_its_end() {
    let (settings, store) =
        (Settings::new().app(shop(Arc::default())), Store::open("sqlite::memory:").await.unwrap());
    let replica = async || {
        let builder = Endpoint::builder(settings.clone()).server(ServerOptions::default());
        builder.store(store.clone()).start().await.unwrap()
    };
    let (first, second) = (replica().await, replica().await);
    round(&first.client(caller("user")), order()).await.unwrap();
    let mut moved = round(&first.client(caller("user")), order()).await;
    while let Ok(request) = moved {
        moved = round(&second.client(caller("user")), request).await;
    }
    first.shutdown().await;
    let mut records = records(&second).await;
    records.sort();
    let bound = "app:shop:writer is bound to user";
    let unanswered =
        format!("tools/call shop_order asked_for_input: {bound}; it asked for input, and got no answer");
    assert_eq!(records, [unanswered, format!("tools/call shop_order done: {bound}")]);
}

/// Appends its mark to the text on the way in, and notes what it sees.
struct Mark(&'static str, Arc<Mutex<Vec<String>>>);

impl Step for Mark {
    async fn before(&self, call: &mut Call<'_>) -> Result<(), Rejection> {
        self.1.lock().unwrap().push(format!("{} before {} {}", self.0, call.method(), call.permit().name()));
        let Some(Text { text }) = call.arguments().and_then(|it| serde_json::from_str(it.get()).ok()) else {
            return Ok(());
        };
        match &*text {
            "refuse" => return Err(Rejection::new("Not today.")),
            "panic" => panic!("in a step"),
            "spoil" => call.set_arguments(&json!({ "text": 1 })),
            _ => call.set_arguments(&json!({ "text": text + self.0 })),
        }
        Ok(())
    }

    async fn after(&self, _: &Call<'_>, result: &mut Object) -> Result<(), Rejection> {
        self.1.lock().unwrap().push(format!("{} after", self.0));
        result.set("mark", to_json(self.0));
        Ok(())
    }
}

#[tokio::test]
async fn a_hosts_steps_run_in_order_after_the_decision() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let settings =
        Settings::new().app(shop(Arc::default())).step(Mark("1", seen.clone())).step(Mark("2", seen.clone()));
    let endpoint = start(settings).await;
    let client = endpoint.client(caller("user"));
    let result = client.call("shop_echo", &json!({ "text": "a" })).await.unwrap();
    assert_eq!((result.text(), result.members().read("mark")), ("a12".to_owned(), Some("1".to_owned())));
    let order = ["1 before tools/call echo", "2 before tools/call echo", "2 after", "1 after"];
    assert_eq!(std::mem::take(&mut *seen.lock().unwrap()), order);

    let stranger = endpoint.client(caller("stranger"));
    assert_eq!(call(&stranger, "shop_echo", json!({ "text": "a" })).await, unknown("shop_echo"));
    assert!(seen.lock().unwrap().is_empty());
    assert!(client.request(read("shop://prices")).await.unwrap().get().contains(r#""mark":"1""#));

    let echo = async |text: &str| call(&client, "shop_echo", json!({ "text": text })).await;
    assert!(echo("spoil").await.starts_with("error: Invalid arguments"));
    assert_eq!(echo("panic").await, "-32603: Internal error");
    assert_eq!(echo("refuse").await, "error: Not today.");
    let last = records(&endpoint).await.pop().unwrap();
    assert_eq!(last, "tools/call shop_echo rejected: a step of the host rejected it: Not today.");
}

/// Lists one resource for each tenant, and answers a call with a task that has already ended.
struct PerTenant;

impl PerTenant {
    fn offer(tenant: &str) -> Offer {
        let mut offer = Offer::default();
        offer.tools = vec![to_json(&tool("job", true))];
        offer.resources = vec![to_json(&json!({ "uri": format!("db://{tenant}"), "name": tenant }))];
        offer.prompts = vec![to_json(&json!({ "name": tenant }))];
        offer.private_content = true;
        offer
    }
}

impl Provider for PerTenant {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        stream::iter([Ok(Self::offer("default"))]).boxed()
    }

    fn content(&self, permit: Permit, _: ContentKind) -> BoxFuture<'_, Option<Arc<Offer>>> {
        Box::pin(async move { Some(Arc::new(Self::offer(permit.caller().tenant()))) })
    }

    fn serve(&self, permit: Permit, request: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        // Put in afterwards, which must be no way round the steps.
        let mut task = wire::Task::new("7".into(), to_object(&json!({ "status": "completed" })));
        task.state.set("result", to_json(&json!({ "content": [] })));
        Box::pin(std::future::ready(Ok(match request.method {
            Method::CallTool { .. } | Method::Task { .. } => Reply::Task(task),
            _ => Reply::Complete(to_object(&json!({ "served": permit.name() }))),
        })))
    }
}

#[tokio::test]
async fn a_caller_is_shown_what_its_own_instance_lists_and_no_other() {
    let endpoint =
        start(Settings::new().app(App::derived(parse("db")).provider(PerTenant).bind("*", parse("user"))))
            .await;
    let acme = endpoint.client(caller("user").in_tenant(parse("acme")));
    let listed = async |list| to_json(&acme.list(list).await.unwrap()).to_string();
    assert_eq!(listed(List::Resources).await, r#"[{"uri":"db://acme","name":"acme"}]"#);
    assert_eq!(listed(List::Prompts).await, r#"[{"name":"db_acme"}]"#);
    assert_eq!(acme.request(read("db://acme")).await.unwrap().get(), r#"{"served":"db://acme"}"#);
    acme.request(read("db://default")).await.unwrap_err();
    let prompt = |name: &str| Method::GetPrompt { name: name.into(), arguments: None };
    assert_eq!(acme.request(prompt("db_acme")).await.unwrap().get(), r#"{"served":"acme"}"#);
    acme.request(prompt("db_default")).await.unwrap_err();
}

#[tokio::test]
async fn a_task_is_recorded_passes_the_steps_and_is_charged_when_it_is_polled_too_fast() {
    let app =
        App::derived(parse("db")).provider(PerTenant).bind("*", parse("user")).caller_quota(per_minute(1));
    let endpoint = start(Settings::new().app(app).step(Mark("1", Arc::default()))).await;
    let client = endpoint.client(caller("user"));
    let send = async |method: Method| client.send(method.into(), asking_peer()).await;
    let Ok(Reply::Task(task)) = send(Method::CallTool { name: "db_job".into(), arguments: None }).await
    else {
        panic!("no task")
    };
    let poll = || send(Method::Task { id: task.id.clone(), operation: wire::TaskOperation::Get });
    let Ok(Reply::Task(polled)) = poll().await else { panic!("the poll was refused") };
    assert_eq!(polled.result.unwrap().to_string(), r#"{"content":[],"mark":"1"}"#);
    assert_eq!(records(&endpoint).await[1], "tasks/get db_job done: app:db:reader is bound to user");
    let hurried = join_all((0..200).map(|_| poll())).await;
    assert!(hurried.iter().any(|reply| reply.as_ref().is_err_and(|error| error.code == RpcError::TOO_BUSY)));
}

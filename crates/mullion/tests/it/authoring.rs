use std::sync::atomic::{AtomicBool, Ordering};

use mullion::wire::{Capabilities, Method, Notice, Peer, Reply, Request, Revision, TaskOperation, to_json};
use mullion::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Invoice {
    /// The invoice's number.
    id: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Workspace {
    workspace: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Total {
    cents: u64,
}

fn get() -> Action {
    query("get").describe("Fetch one invoice").handle(async |it: Invoice| format!("invoice {}", it.id))
}

fn billing() -> Registry {
    let refund =
        mutation("billing.refund").idempotent().handle(async |it: Invoice| format!("refunded {}", it.id));
    Registry::new().merge(router("billing").describe("Invoices").add(get())).unwrap().merge(refund).unwrap()
}

async fn serving(part: impl Part) -> Client {
    Registry::new().merge(part).unwrap().client().await.unwrap()
}

#[tokio::test]
async fn a_router_sets_toon_for_its_own_namespace_alone() {
    let pair = |name| router(name).add(get()).add(action("ping").handle(async || "pong"));
    let registry = Registry::new().merge(pair("plain")).unwrap().merge(pair("terse").toon_description());
    let listed = tools(&registry.unwrap().client().await.unwrap()).await;
    let has_table = listed.iter().map(|tool| tool["description"].as_str().unwrap().contains("[2"));
    assert_eq!(has_table.collect::<Vec<_>>(), [false, true]);
}

#[tokio::test]
async fn actions_of_one_namespace_form_one_tool_from_any_number_of_parts() {
    let client = billing().merge(action("ping").handle(async || "pong")).unwrap().client().await.unwrap();
    let listed = tools(&client).await;
    assert_eq!(names(&client).await, ["billing", "ping"]);
    assert_eq!(listed.len(), 2);
    assert_eq!(listed[0]["inputSchema"]["properties"]["action"]["enum"], json!(["get", "refund"]));
    assert_eq!(call(&client, "billing", json!({ "action": "refund", "id": 7 })).await, "refunded 7");

    let flat = client.form(Form::Flat);
    assert_eq!(names(&flat).await, ["billing_get", "billing_refund", "ping"]);
    let hints: Vec<_> = tools(&flat).await.iter().map(|tool| tool["annotations"].clone()).collect();
    assert_eq!(
        hints,
        [
            json!({ "readOnlyHint": true }),
            json!({ "destructiveHint": true, "idempotentHint": true }),
            Value::Null
        ]
    );
    assert_eq!(call(&flat, "billing_get", json!({ "id": 7 })).await, "invoice 7");
}

#[tokio::test]
async fn arguments_are_validated_in_every_form() {
    let client = billing().client().await.unwrap();
    for (tool, arguments) in
        [("billing", json!({ "action": "get", "id": "7" })), ("billing_get", json!({ "id": "7" }))]
    {
        let error = call(&client, tool, arguments).await;
        assert!(
            error.starts_with("error: ") && error.contains("integer") && error.contains("billing_get(id: "),
            "{error}"
        );
    }
    let error = call(&client, "billing", json!({ "action": "void" })).await;
    assert!(error.starts_with("error: ") && error.contains("get") && error.contains("refund"), "{error}");
}

#[test]
fn conflicts_name_both_places() {
    let (first, one) = (line!(), query("billing.get").handle(async || ""));
    let (second, other) = (line!(), query("get").handle(async || ""));
    let registry = Registry::new().merge(one).unwrap();
    let error = registry.merge(router("billing").add(other)).err().unwrap().to_string();
    assert!(
        error.contains(&format!("authoring.rs:{first}:"))
            && error.contains(&format!("authoring.rs:{second}:")),
        "{error}"
    );

    let registry = Registry::new().merge(router("billing").discriminator("op")).unwrap();
    let error = registry.merge(router("billing").discriminator("verb")).err().unwrap().to_string();
    assert_eq!(error.matches("authoring.rs:").count(), 2, "{error}");

    let error = Registry::new().merge(query("a.b.c.d").handle(async || "")).err().unwrap().to_string();
    assert!(error.contains("too deep"), "{error}");
}

#[tokio::test]
async fn missing_state_is_an_error_before_anything_is_served() {
    let registry =
        || Registry::new().merge(query("count").handle(async |n: State<u32>| n.to_string())).unwrap();
    assert!(registry().client().await.err().unwrap().to_string().contains("State<u32>"));
    assert_eq!(call(&registry().state(3_u32).client().await.unwrap(), "count", json!({})).await, "3");
}

#[tokio::test]
async fn a_router_gives_common_fields_middleware_and_its_discriminator() {
    let whose = async |Common(at): Common<Workspace>, it: Invoice| format!("{}/{}", at.workspace, it.id);
    let marking =
        |mark: &'static str| move |_: Context, next: Next| async move { Ok(next.run().await?.and(mark)) };
    let tickets = router("support.tickets").add(get()).add(query("whose").handle(whose));
    let client = serving(
        tickets
            .common::<Workspace>()
            .discriminator("op")
            .middleware(marking("outer"))
            .middleware(marking("inner")),
    )
    .await;

    let arguments = json!({ "op": "whose", "workspace": "w", "id": 1 });
    assert_eq!(call(&client, "support_tickets", arguments).await, "w/1\ninner\nouter");
    assert_eq!(
        call(&client, "support_tickets_get", json!({ "workspace": "w", "id": 1 })).await,
        "invoice 1\ninner\nouter"
    );
    assert!(call(&client, "support_tickets_get", json!({ "id": 1 })).await.contains("workspace"));
}

#[tokio::test]
async fn a_typed_result_has_a_schema_and_a_raw_action_keeps_its_digits() {
    let client = serving(query("total").handle(async || Structured(Total { cents: 5 }))).await;
    assert_eq!(tools(&client).await[0]["outputSchema"]["required"], json!(["cents"]));
    assert_eq!(client.call("total", &json!({})).await.unwrap().structured(), Some(Total { cents: 5 }));

    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    let client =
        serving(action("echo").input_schema(&schema).handle(async |Arguments(raw)| raw.to_string())).await;
    let arguments =
        serde_json::value::RawValue::from_string(r#"{"z":1.10,"n":18446744073709551616}"#.into()).unwrap();
    assert_eq!(client.call("echo", &arguments).await.unwrap().text(), arguments.get());
    assert!(call(&client, "echo", json!({})).await.starts_with("error: "));
    let twice = serde_json::value::RawValue::from_string(r#"{"n":"x","n":1}"#.into()).unwrap();
    assert!(client.call("echo", &twice).await.is_err());
}

#[tokio::test]
async fn only_errors_meant_for_the_caller_reach_it() {
    let failing = router("fail")
        .add(action("told").handle(async || Err::<(), _>(ToolError::new("No such invoice."))))
        .add(action("inner").handle(async || Err::<(), _>(anyhow::anyhow!("postgres://root:hunter2@db"))))
        .add(action("panic").handle(async || assert_eq!("hunter2", "")));
    let client = serving(failing).await;
    for action in ["inner", "panic"] {
        assert_eq!(
            call(&client, "fail", json!({ "action": action })).await,
            "error: Internal error. The server's log has the cause."
        );
    }
    assert_eq!(call(&client, "fail_told", json!({})).await, "error: No such invoice.");
}

#[tokio::test]
async fn a_handler_asks_one_question_after_another() {
    let ask = async |context: Context| {
        let mut answers = Vec::new();
        for key in ["first", "second"] {
            let Elicited::Accept(Workspace { workspace }) = context.ask(key, key)? else { panic!() };
            answers.push(workspace);
        }
        Ok::<_, ToolError>(answers.join(" then "))
    };
    let client = serving(action("ask").handle(ask)).await.answering(|question| {
        let params: Value = serde_json::from_str(question.params.as_ref().unwrap().get()).unwrap();
        assert_eq!(params["requestedSchema"]["required"], json!(["workspace"]));
        json!({ "action": "accept", "content": { "workspace": params["message"] } })
    });
    assert_eq!(call(&client, "ask", json!({})).await, "first then second");
}

#[tokio::test]
async fn a_handler_reports_progress_and_learns_of_cancellation() {
    static CLEANED_UP: AtomicBool = AtomicBool::new(false);
    let slow = async |context: Context| {
        context.progress(1.0, Some(2.0), Some("half"));
        context.cancelled().await;
        CLEANED_UP.store(true, Ordering::SeqCst);
    };
    let client = serving(action("slow").handle(slow)).await;
    let (notices, mut noticed) = tokio::sync::mpsc::channel(4);
    let peer = Peer::new(Revision::LATEST, Capabilities::default()).listening(LogLevel::Debug, notices);
    let request = Request::from(Method::CallTool { name: "slow".into(), arguments: None });
    let notice = tokio::select! {
        _ = client.send(request, peer) => panic!("it waits"),
        notice = noticed.recv() => notice,
    };
    let Some(Notice::Progress(progress)) = notice else { panic!() };
    assert_eq!(to_json(&progress).get(), r#"{"progress":1.0,"total":2.0,"message":"half"}"#);
    eventually(async || CLEANED_UP.load(Ordering::SeqCst)).await;
}

#[tokio::test]
async fn a_task_action_answers_in_place_for_a_client_without_tasks() {
    let client = serving(action("report").task().handle(async || "ready")).await;
    assert_eq!(call(&client, "report", json!({})).await, "ready");
    let request = Request::from(Method::Task { id: "report\nmade-up".into(), operation: TaskOperation::Get });
    let reply: Result<Reply, _> =
        client.send(request, Peer::new(Revision::LATEST, Capabilities::default())).await;
    assert_eq!(reply.unwrap_err().message, "Unknown task");
}

#[tokio::test]
async fn a_suggestion_is_written_for_the_callers_form_and_only_if_it_has_the_action() {
    let get = query("get")
        .handle(async || Output::new("overdue").suggest("billing.remind").suggest("billing.typo"));
    let registry =
        Registry::new().merge(router("billing").add(get).add(action("remind").handle(async || ""))).unwrap();
    let app = App::derived(parse("erp"))
        .provider(registry)
        .bind("*", parse("clerk"))
        .bind("reader", parse("auditor"));
    let endpoint = start(Settings::new().app(app)).await;
    let suggested = async |user, form| {
        call(&endpoint.client(caller(user)).form(form), "erp_billing_get", json!({})).await
    };

    assert_eq!(suggested("clerk", Form::Flat).await, "overdue\nSuggested next: erp_billing_remind");
    assert_eq!(
        suggested("clerk", Form::Grouped).await,
        "overdue\nSuggested next: erp_billing {\"action\":\"remind\"}"
    );
    assert_eq!(
        suggested("clerk", Form::Search).await,
        "overdue\nSuggested next: mullion_call {\"name\":\"erp_billing_remind\"}"
    );
    assert_eq!(suggested("auditor", Form::Grouped).await, "overdue");
}

#[tokio::test]
async fn a_replaced_registry_is_served_and_announced() {
    let live = LiveRegistry::new(billing());
    let client = Endpoint::start(Settings::alone(live.clone())).await.unwrap().client(Caller::default());
    let mut changes = watch_tools(&client).await;
    live.replace(Registry::new().merge(get()).unwrap());
    assert_eq!(next_change(&mut changes).await, Some(wire::Change::Tools));
    assert_eq!(names(&client).await, ["get"]);
}

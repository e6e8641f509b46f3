//! Guards and approvals, through the whole path of a call.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use mullion::access::{Principal, Reach, Rule};
use mullion::guard::{Condition, Guard, IdentityPart};
use mullion::store::{ApprovalState, AuditFilter};
use mullion::wire::{List, Method, Object, to_json};
use mullion::*;

use crate::support::*;

fn with_fields(name: &str, read_only: bool, properties: Value, required: &[&str]) -> Value {
    let mut tool = tool(name, read_only);
    tool["inputSchema"] = json!({ "type": "object", "properties": properties, "required": required });
    tool
}

fn billing() -> Mock {
    let (text, number) = (json!({ "type": "string" }), json!({ "type": "number" }));
    Mock::new([
        with_fields("refund", false, json!({ "amount": number, "note": text }), &["amount"]),
        with_fields(
            "invoices",
            true,
            json!({ "customer": text, "state": text, "limit": number }),
            &["customer"],
        ),
        with_fields("export", true, json!({ "client": text }), &[]),
    ])
}

fn guard(tools: &str) -> Guard {
    Guard::new(parse("billing")).tools([parse(tools)]).origin("the test")
}

fn settings(mock: &Mock, guard: Guard) -> Settings {
    let (staff, finance) = (parse::<Principal>("group:staff"), parse::<Principal>("group:finance"));
    let settings = Settings::new().app(mock.app("billing").bind("*", staff.clone())).guard(guard);
    settings
        .group(staff, [parse("clerk"), parse("intern"), finance.clone()])
        .group(finance, [parse("lead"), parse("controller")])
}

fn invoice_guard() -> Guard {
    guard("invoices")
        .argument("customer", Condition::from_caller(IdentityPart::User))
        .argument("state", Condition::new().one_of(["open", "paid"]))
        .argument("limit", Condition::new().max(10).optional())
}

fn refund_guard() -> Guard {
    guard("refund").argument("amount", Condition::new().max(100))
}

#[tokio::test]
async fn every_form_and_explain_give_the_same_verdict_and_a_refused_call_reaches_nobody() {
    let mock = billing();
    let endpoint = start(settings(&mock, invoice_guard())).await;
    let (mut ran, client) = (0, |form| endpoint.client(caller("clerk")).form(form));
    for state in [json!(null), json!("open"), json!("OPEN"), json!(["open"])] {
        for limit in [json!(null), json!(10), json!("10"), json!("11"), json!(10.5)] {
            for extra in [
                ("note", json!(null)),
                ("customer", json!("clerk")),
                ("customer", json!("lead")),
                ("State", json!("x")),
            ] {
                let given = [("state", state.clone()), ("limit", limit.clone()), extra];
                let arguments: serde_json::Map<_, _> = given
                    .into_iter()
                    .filter(|(_, it)| !it.is_null())
                    .map(|(key, it)| (key.to_owned(), it))
                    .collect();
                let (mut grouped, inner) =
                    (json!(arguments), json!({ "name": "billing_invoices", "arguments": arguments }));
                grouped["action"] = json!("invoices");
                let explained = endpoint
                    .explain_call(&caller("clerk"), "billing_invoices", Some(to_json(&arguments)))
                    .await
                    .unwrap();
                for (form, tool, arguments) in [
                    (Form::Flat, "billing_invoices", json!(arguments)),
                    (Form::Grouped, "billing", grouped.clone()),
                    (Form::Brief, "billing", grouped),
                    (Form::Search, "mullion_call", inner.clone()),
                    (Form::Search, "mullion_read", inner),
                ] {
                    let answer = call(&client(form), tool, arguments).await;
                    assert_eq!(
                        answer.contains(r#""customer":"clerk""#),
                        explained.would_run(),
                        "{answer}\n{explained}"
                    );
                    ran += usize::from(explained.would_run());
                }
            }
        }
    }
    assert_eq!((ran, mock.calls.lock().unwrap().len()), (30, 30));
    let refusal = call(&client(Form::Flat), "billing_invoices", json!({ "state": "void" })).await;
    assert_eq!(
        refusal,
        r#"error: Not allowed: `state` must be one of "open", "paid". The call did not run."#
    );
}

#[tokio::test]
async fn each_caller_is_shown_its_own_guards_in_every_form() {
    let endpoint = start(settings(&billing(), invoice_guard().except([parse("group:finance")]))).await;
    let schema =
        async |user| tools(&endpoint.client(caller(user)).form(Form::Flat)).await[1]["inputSchema"].clone();
    let properties = json!({ "state": { "type": "string", "enum": ["open", "paid"] }, "limit": { "type": "number", "maximum": 10 } });
    assert_eq!(
        schema("clerk").await,
        json!({ "type": "object", "properties": properties, "required": ["state"] })
    );
    assert_eq!(schema("intern").await, schema("clerk").await);
    assert_eq!(schema("lead").await["required"], json!(["customer"]));

    let client = |form| endpoint.client(caller("clerk")).form(form);
    let shown = [
        json!(tools(&client(Form::Grouped)).await).to_string(),
        json!(tools(&client(Form::Brief)).await).to_string(),
        call(&client(Form::Search), "mullion_describe", json!({ "name": "billing_invoices" })).await,
        call(&client(Form::Search), "mullion_search", json!({ "query": "invoices" })).await,
        call(&client(Form::Search), "billing_invoices", json!({ "limit": {} })).await,
    ];
    for text in shown {
        assert!(text.contains("state") && !text.contains("customer"), "{text}");
    }
}

#[tokio::test]
async fn a_schema_error_offers_no_value_that_a_guard_forbids() {
    let properties = json!({ "customer": { "enum": ["acme", "globex"] }, "state": { "enum": ["open", "paid", "void"] }, "limit": { "type": "number" } });
    let mut invoices = with_fields("invoices", true, properties, &["customer"]);
    invoices["inputSchema"]["additionalProperties"] = json!(false);
    let guard = guard("invoices")
        .argument("customer", Condition::fixed("acme"))
        .argument("state", Condition::new().one_of(["open", "paid"]));
    let client = start(settings(&Mock::new([invoices]), guard)).await.client(caller("clerk"));
    for (arguments, problem) in [
        (json!({ "state": "late" }), r#"`state` must be one of ["open","paid"]."#),
        (json!({ "state": "open", "typo": 1 }), "unknown field `typo`."),
        (json!({ "state": "open", "customer": "x" }), "a field that is not in the signature is not valid."),
    ] {
        let error = call(&client, "billing_invoices", arguments).await;
        assert!(
            error.starts_with(&format!("error: Invalid arguments for billing_invoices: {problem}")),
            "{error}"
        );
        assert!(!error.contains("void") && !error.contains("globex"), "{error}");
    }
}

#[tokio::test]
async fn a_guard_never_widens_access_and_withholds_what_it_cannot_check() {
    let endpoint =
        start(settings(&billing(), guard("*").argument("customer", Condition::fixed("acme")))).await;
    assert_eq!(flat_names(&endpoint, "clerk").await, ["billing_invoices"]);
    assert!(flat_names(&endpoint, "stranger").await.is_empty());
    assert_eq!(
        call(&endpoint.client(caller("clerk")), "billing_export", json!({})).await,
        unknown("billing_export")
    );
    let why = &endpoint.explain(&caller("clerk"), "billing_export").unwrap().reasons[0];
    assert!(why.contains("none of its arguments") && why.ends_with("(the test)"), "{why}");
    assert!(
        operator(&endpoint).guard_warnings(&parse("billing")).unwrap()[0]
            .starts_with("a guard withholds refund, export")
    );
}

#[tokio::test]
async fn a_guard_that_stops_fitting_fails_closed() {
    let mock = billing();
    let endpoint = start(settings(&mock, refund_guard().argument("note", Condition::absent()))).await;
    assert!(endpoint.ineffective_restrictions().is_empty());
    let other = tool("other", true);
    mock.offer([with_fields("refund", false, json!({ "amounts": {}, "note": {} }), &[]), other.clone()]);
    eventually(async || flat_names(&endpoint, "clerk").await == ["billing_other"]).await;
    assert!(
        endpoint.ineffective_restrictions()[0]
            .ends_with("has the argument `amount`; did you mean `amounts`?")
    );
    mock.offer([with_fields("refund_v2", false, json!({ "amount": {}, "note": {} }), &[]), other]);
    eventually(async || flat_names(&endpoint, "clerk").await.is_empty()).await;
}

#[tokio::test]
async fn a_tenants_admin_can_add_a_guard_but_not_lift_the_clusters() {
    let acme = || parse::<access::Tenant>("acme");
    let settings = settings(&billing(), refund_guard().except([parse("group:finance")]))
        .user(User::new(parse("clerk")).tenant(acme()));
    let admin_rule =
        Rule::allow(parse("clerk"), Operation::Admin, access::Target::Cluster).within(Reach::Tenant(acme()));
    let endpoint = start(settings.rules([admin_rule])).await;
    let clerk = caller("clerk").in_tenant(acme());
    let (admin, client) = (endpoint.admin(&clerk).unwrap(), endpoint.client(clerk));
    admin.add_member(parse("group:finance"), parse("clerk")).await.unwrap();
    assert!(
        call(&client, "billing_refund", json!({ "amount": 500 })).await.starts_with("error: Not allowed")
    );

    let of_cluster = operator(&endpoint).within(acme()).unwrap().add_guard(invoice_guard()).await.unwrap();
    assert!(matches!(admin.remove_guard(of_cluster).await, Err(AdminError::Forbidden(_))));
    let misspelt =
        admin.add_guard(guard("export").argument("clinet", Condition::absent())).await.unwrap_err();
    assert!(misspelt.to_string().ends_with("did you mean `client`?"), "{misspelt}");
    let own = admin.add_guard(guard("export").argument("client", Condition::fixed("acme"))).await.unwrap();
    assert_eq!(call(&client, "billing_export", json!({})).await, r#"export {"client":"acme"}"#);
    assert_eq!(call(&endpoint.client(caller("intern")), "billing_export", json!({})).await, "export {}");
    admin.remove_guard(own).await.unwrap();
    assert_eq!(call(&client, "billing_export", json!({})).await, "export {}");
}

/// The id of the request that the call waits for.
async fn waits(client: &Client, arguments: &str) -> Option<String> {
    let arguments = serde_json::value::RawValue::from_string(arguments.to_owned()).unwrap();
    let result = client.call("billing_refund", &arguments).await.unwrap();
    let request = result.members().read::<Object>("_meta")?.read::<Object>("mullion/approval")?;
    assert!(result.is_error());
    request.read("id")
}

#[tokio::test]
async fn an_approved_call_runs_once_and_only_as_it_was_approved() {
    let (mock, events) = (billing(), Arc::new(Mutex::new(Vec::new())));
    let told = events.clone();
    let approvals = ApprovalSettings::default().pages("https://example.com/a/").notify(move |event| {
        told.lock().unwrap().push((event.state, event.url));
        async {}
    });
    let endpoint =
        start(settings(&mock, refund_guard().approvers([parse("group:finance")])).approvals(approvals)).await;
    let (client, arguments) = (endpoint.client(caller("lead")), r#"{"amount":500,"note":"a"}"#);
    assert_eq!(call(&client, "billing_refund", json!({ "amount": 100 })).await, r#"refund {"amount":100}"#);
    assert!(
        call(&client, "billing_refund", json!({ "amount": 500, "Amount": 1 }))
            .await
            .starts_with("error: Not allowed")
    );
    let id = waits(&client, arguments).await.unwrap();
    assert_eq!(waits(&client, arguments).await.unwrap(), id);

    let approve = async |person: Caller| endpoint.approvals(&person).unwrap().approve(&id).await;
    assert!(matches!(approve(caller("lead")).await, Err(ApprovalError::Forbidden(_))));
    assert!(matches!(approve(caller("clerk")).await, Err(ApprovalError::NotFound(_))));
    assert!(matches!(
        approve(caller("controller").in_tenant(parse("globex"))).await,
        Err(ApprovalError::NotFound(_))
    ));
    assert_eq!(approve(caller("controller")).await.unwrap().state, ApprovalState::Approved);
    let url = Some(format!("https://example.com/a/{id}"));
    assert_eq!(*events.lock().unwrap(), [("waiting", url.clone()), ("approved", url)]);

    assert!(waits(&client, r#"{"amount":501,"note":"a"}"#).await.is_some());
    assert!(waits(&endpoint.client(caller("clerk")), arguments).await.is_some());
    let repeats = join_all((0..50).map(|_| waits(&client, r#"{"note":"a","amount":500}"#))).await;
    assert_eq!(repeats.iter().filter(|waiting| waiting.is_none()).count(), 1);
    assert_eq!(mock.calls.lock().unwrap().len(), 2);

    let again = waits(&client, arguments).await.unwrap();
    endpoint.approvals(&caller("controller")).unwrap().reject(&again, Some("Once is\nenough")).await.unwrap();
    let refusal = call(&client, "billing_refund", serde_json::from_str(arguments).unwrap()).await;
    assert!(refusal.ends_with("was rejected by controller: Once is enough"), "{refusal}");
    let log = operator(&endpoint).audit(AuditFilter::default(), 100).await.unwrap();
    let count = |action: &str| log.iter().filter(|record| record.action == action).count();
    assert_eq!(["approval.request", "approval.approve", "approval.reject"].map(count), [4, 1, 1]);
    assert!(
        log.iter().any(|record| record.reason.ends_with(&format!("; approved by controller (request {id})")))
    );
}

#[tokio::test]
async fn a_request_that_the_policy_has_overtaken_can_only_be_rejected() {
    let (mock, guard) = (billing(), || refund_guard().approvers([parse("group:finance")]));
    let endpoint = start(settings(&mock, guard())).await;
    let id = waits(&endpoint.client(caller("clerk")), r#"{"amount":500}"#).await.unwrap();
    let approvals = endpoint.approvals(&caller("controller")).unwrap();
    let deny = Rule::denies(&parse("clerk"), Some(&parse("billing")), Some(&[parse("refund")]));
    for (edited, why) in [
        (settings(&mock, guard()).rules(deny), "no longer has the tool"),
        (settings(&mock, invoice_guard()), "no guard asks"),
        (settings(&mock, guard().except([parse("clerk")])), "no guard asks"),
        (settings(&mock, refund_guard().approvers([parse("lead")])), "no guard asks"),
    ] {
        endpoint.reconfigure(edited).await;
        let refusal = approvals.approve(&id).await.unwrap_err();
        assert!(matches!(refusal, ApprovalError::Outdated(it) if it.contains(why)), "{refusal}");
    }
    assert_eq!(approvals.reject(&id, None).await.unwrap().state, ApprovalState::Rejected);
}

#[tokio::test]
async fn whoever_made_the_callers_key_cannot_approve_its_call() {
    use mullion::store::ExposeSecret;
    let settings = settings(&billing(), refund_guard().approvers([parse("group:finance")]));
    let admin_right = Rule::allow(parse("lead"), Operation::Admin, access::Target::Cluster);
    let endpoint = start(settings.rules([admin_right])).await;
    let key_from_lead = async |user: &str| {
        let admin = endpoint.admin(&caller("lead")).unwrap();
        let (_, secret) = admin.create_key(NewKey::new(parse(user))).await.unwrap();
        endpoint.sign_in(secret.expose_secret(), None).await.unwrap()
    };
    let id = waits(&endpoint.client(key_from_lead("clerk").await), r#"{"amount":500}"#).await.unwrap();
    for approver in [caller("lead"), key_from_lead("controller").await] {
        let answer = endpoint.approvals(&approver).unwrap().approve(&id).await;
        assert!(matches!(answer, Err(ApprovalError::Forbidden(_))), "{answer:?}");
    }
    endpoint.approvals(&caller("controller")).unwrap().approve(&id).await.unwrap();
}

#[test]
fn blank_letters_are_shown_to_an_approver() {
    assert_eq!(wire::visible("é\u{3164}\u{2800}\u{34f}"), r"é\u3164\u2800\u034f");
}

#[tokio::test]
async fn a_call_that_a_quota_refuses_keeps_its_approval() {
    let mut quota = Quota::default();
    quota.per_minute = 1.try_into().ok();
    let unlimited = settings(&billing(), refund_guard().approvers([parse("lead")]));
    let endpoint = start(unlimited.clone().caller_quota(quota)).await;
    let client = endpoint.client(caller("clerk"));
    let id = waits(&client, r#"{"amount":500}"#).await.unwrap();
    endpoint.approvals(&caller("lead")).unwrap().approve(&id).await.unwrap();
    assert_eq!(call(&client, "billing_export", json!({})).await, "export {}");
    assert!(call(&client, "billing_refund", json!({ "amount": 500 })).await.starts_with("-31429"));
    endpoint.reconfigure(unlimited).await;
    assert_eq!(waits(&client, r#"{"amount":500}"#).await, None);
}

#[tokio::test]
async fn the_callers_own_person_confirms_in_the_client_or_else_by_a_link() {
    let mock = billing();
    let endpoint = start(settings(&mock, guard("refund").confirm())).await;
    let through_call = json!({ "name": "billing_refund", "arguments": { "amount": 5, "note": "\u{200b}" } });
    let answering = |action: &'static str| {
        endpoint.client(caller("clerk")).form(Form::Search).answering(move |question| {
            assert!(
                question
                    .params
                    .as_ref()
                    .unwrap()
                    .get()
                    .contains(r#"billing_refund?\n\nArguments: {\"amount\":5,\"note\":\"\\u200b\"}"#)
            );
            json!({ "action": action })
        })
    };
    assert!(
        call(&answering("decline"), "mullion_call", through_call.clone())
            .await
            .starts_with("error: The user did not")
    );
    assert!(call(&answering("accept"), "mullion_call", through_call).await.starts_with("refund "));

    // An answer that was not asked for confirms nothing.
    let mut unasked = wire::Request::from(Method::CallTool {
        name: "billing_refund".into(),
        arguments: Some(to_json(&json!({ "amount": 5 }))),
    });
    unasked.resume.answers.insert("mullion_confirm".into(), Ok(to_json(&json!({ "action": "accept" }))));
    let declining = endpoint.client(caller("clerk")).answering(|_| json!({ "action": "cancel" }));
    assert!(declining.request(unasked).await.unwrap().get().contains("did not confirm"));

    let client = endpoint.client(caller("clerk"));
    let id = waits(&client, r#"{"amount":5}"#).await.unwrap();
    endpoint.approvals(&caller("lead")).unwrap().approve(&id).await.unwrap_err();
    endpoint.approvals(&caller("clerk")).unwrap().approve(&id).await.unwrap();
    assert_eq!(waits(&client, r#"{"amount":5}"#).await, None);
    assert_eq!(mock.calls.lock().unwrap().len(), 2);
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Amount {
    amount: u32,
}

#[tokio::test]
async fn an_approval_lasts_through_the_later_rounds_of_its_call_and_guards_follow_a_hosts_steps() {
    struct Double;
    impl Step for Double {
        async fn before(&self, call: &mut Call<'_>) -> Result<(), Rejection> {
            let Amount { amount } = serde_json::from_str(call.arguments().unwrap().get()).unwrap();
            call.set_arguments(&json!({ "amount": amount * 2 }));
            Ok(())
        }
    }
    let refund = mutation("refund").handle(async |context: Context, Amount { amount }| {
        context.ask::<Amount>("again", "Again?").map(|_| amount.to_string())
    });
    let app = App::derived(parse("billing"))
        .provider(Registry::new().merge(refund).unwrap())
        .bind("*", parse("clerk"));
    let endpoint =
        start(Settings::new().app(app).step(Double).guard(refund_guard().approvers([parse("lead")]))).await;
    let client = endpoint.client(caller("clerk")).answering(|_| json!({ "action": "decline" }));
    let id = waits(&client, r#"{"amount":60}"#).await.unwrap();
    let request = endpoint.approvals(&caller("lead")).unwrap().approve(&id).await.unwrap();
    assert_eq!(request.arguments.get(), r#"{"amount":120}"#);
    assert_eq!(call(&client, "billing_refund", json!({ "amount": 60 })).await, "120");
}

#[tokio::test]
async fn resources_and_prompts_are_no_way_round_a_rule() {
    let registry = Registry::new()
        .merge(query("read").handle(async |_: Amount| ""))
        .and_then(|it| it.merge(query("search").handle(async || "")))
        .and_then(|it| it.merge(prompt("recall").handle(async || "")))
        .and_then(|it| it.merge(resource("memory://graph", "graph").handle(async || "")))
        .and_then(|it| it.merge(resource("file:///{+path}", "file").handle(async || "")));
    let base = Settings::new()
        .app(App::derived(parse("memory")).provider(registry.unwrap()).bind("*", parse("user")));
    let endpoint = start(base.clone()).await;
    let client = endpoint.client(caller("user"));
    let reads = async |uri: &str| client.request(Method::ReadResource { uri: uri.into() }).await.is_ok();
    let has = async |settings| {
        endpoint.reconfigure(settings).await;
        let prompt =
            client.request(Method::GetPrompt { name: "memory_recall".into(), arguments: None }).await.is_ok();
        let has = [reads("memory://graph").await, prompt];
        let listed = [client.list(List::Resources).await, client.list(List::Prompts).await]
            .map(|it| !it.unwrap().is_empty());
        let explained = ["memory://graph", "memory_recall"]
            .map(|name| endpoint.explain(&caller("user"), name).unwrap().offered);
        assert_eq!((listed, explained), (has, has));
        has
    };
    let keeping = |tools| {
        deny("user", "memory", tools).into_iter().map(|mut rule| {
            rule.keep_resources = true;
            rule
        })
    };
    let named = |prompts: &[&str], uris: &[&str]| {
        let [prompts, uris] = [prompts, uris].map(|all| all.iter().map(|it| parse(it)).collect::<Vec<_>>());
        base.clone().rules(Rule::denies_of_content(&parse("user"), Some(&parse("memory")), &prompts, &uris))
    };
    let guard =
        Guard::new(parse("memory")).tools([parse("read")]).argument("amount", Condition::new().max(1));
    assert_eq!(has(base.clone().rules(deny("user", "memory", &["read"]))).await, [true, true]);
    assert_eq!(has(base.clone().rules(deny("user", "memory", &["read", "search"]))).await, [false, false]);
    assert_eq!(has(base.clone().rules(keeping(&["read", "search"]))).await, [true, true]);
    assert_eq!(
        has(base.clone().rules(deny("user", "memory", &["*"])).rules(keeping(&["read", "search"]))).await,
        [false, false]
    );
    assert_eq!(has(base.clone().authorizer(|_: &Caller, _: ActionName<'_>| false)).await, [false, false]);
    assert_eq!(has(base.clone().guard(guard.clone())).await, [false, false]);
    assert_eq!(has(base.clone().guard(guard.keep_resources())).await, [true, true]);
    assert_eq!(has(named(&["recall"], &[])).await, [true, false]);
    assert_eq!(has(named(&[], &["memory://graph", "file:///secret/*"])).await, [false, true]);
    for uri in [
        "file:///secret/a",
        "file:///./secret/a",
        "file:///x/../secret/a",
        "file:///%73ecret/a",
        "file:////SECRET/a",
        "file:///secret",
    ] {
        assert!(!reads(uri).await, "{uri}");
    }
    assert!(reads("file:///secrets/a").await && endpoint.ineffective_restrictions().is_empty());
    has(named(&["memory_recall"], &["memory://grahp"])).await;
    assert_eq!(endpoint.ineffective_restrictions().len(), 2);
}

#[tokio::test]
async fn an_approval_does_not_pass_to_a_tool_that_is_defined_anew() {
    let mock = billing();
    let endpoint = start(settings(&mock, guard("refund").approvers([parse("group:finance")]))).await;
    let (client, arguments) = (endpoint.client(caller("clerk")), r#"{"amount":500}"#);
    let id = waits(&client, arguments).await.unwrap();
    endpoint.approvals(&caller("controller")).unwrap().approve(&id).await.unwrap();
    mock.offer([with_fields("refund", false, json!({ "amount": { "description": "In cents." } }), &[])]);
    eventually(async || flat_names(&endpoint, "clerk").await == ["billing_refund"]).await;
    assert_ne!(waits(&client, arguments).await.unwrap(), id);
}

use mullion::access::{Reach, Rule, Target};
use mullion::store::{AuditFilter, AuditKind, Verdict};
use mullion::*;
use secrecy::ExposeSecret;

use crate::support::*;

async fn company() -> Endpoint {
    let of_acme =
        Rule::allow(parse("lead"), Operation::Admin, Target::Cluster).within(Reach::Tenant(parse("acme")));
    let settings =
        Settings::new().app(files().app("files").bind("reader", parse("user"))).admin(parse("group:ops"));
    start(settings.group(parse("group:ops"), [parse("root")]).rules([of_acme])).await
}

fn of_acme(user: &str) -> Caller {
    caller(user).in_tenant(parse("acme"))
}

fn is_forbidden<T>(result: Result<T, AdminError>) -> bool {
    matches!(result, Err(AdminError::Forbidden(_)))
}

#[tokio::test]
async fn a_tenants_admin_reaches_only_that_tenant() {
    let endpoint = company().await;
    let (lead, root, app) = (endpoint.admin(&of_acme("lead")).unwrap(), operator(&endpoint), parse("files"));
    assert!(
        is_forbidden(endpoint.admin(&caller("lead"))) && is_forbidden(lead.clone().within(parse("other")))
    );

    lead.disable(&app).await.unwrap();
    assert!(names(&endpoint.client(of_acme("user"))).await.is_empty());
    assert_eq!(flat_names(&endpoint, "user").await.len(), 2);

    root.disable(&app).await.unwrap();
    let rule = root.add_rules(deny("user", "files", &[])).await.unwrap()[0];
    let (key, _) = root.create_key(NewKey::new(parse("user"))).await.unwrap();
    assert!(is_forbidden(lead.enable(&app).await) && is_forbidden(lead.install(&app, true, []).await));
    assert!(is_forbidden(lead.pin(&app).await) && lead.remove_rule(rule).await.is_err());
    assert!(lead.keys().await.unwrap().is_empty() && lead.revoke_key(&key.id).await.is_err());
    let seen = lead.audit(AuditFilter::default(), 100).await.unwrap();
    let seen: Vec<_> = seen.iter().map(|record| (&*record.actor.who, &*record.action)).collect();
    assert_eq!(seen, [("operator", "app.disable"), ("lead", "app.disable")]);
}

#[tokio::test]
async fn a_tenants_admin_cannot_become_the_clusters() {
    let endpoint = company().await;
    let (lead, acme) = (endpoint.admin(&of_acme("lead")).unwrap(), Reach::Tenant(parse("acme")));
    lead.add_member(parse("group:ops"), parse("lead")).await.unwrap();
    lead.add_rules([Rule::allow(parse("lead"), Operation::Admin, Target::Cluster)]).await.unwrap();
    assert_eq!(endpoint.admin(&of_acme("lead")).unwrap().reach(), &acme);

    let (_, secret) = lead.create_key(NewKey::new(parse("root"))).await.unwrap();
    let borrowed = endpoint.sign_in(secret.expose_secret(), None).await.unwrap();
    assert_eq!(endpoint.admin(&borrowed).unwrap().reach(), &acme);
    let mut wider = NewKey::new(parse("lead"));
    wider.other_tenants.insert(parse("other"));
    assert!(is_forbidden(lead.create_key(wider).await));
}

#[tokio::test]
async fn a_tenants_admin_cannot_lock_the_clusters_out() {
    let endpoint = company().await;
    let lead = endpoint.admin(&of_acme("lead")).unwrap();
    let in_acme = operator(&endpoint).within(parse("acme")).unwrap();
    let (key, secret) = in_acme.create_key(NewKey::new(parse("root"))).await.unwrap();
    lead.add_rules(Rule::denies(&parse("root"), None, None)).await.unwrap();
    assert!(is_forbidden(lead.revoke_key(&key.id).await));
    let root = endpoint.sign_in(secret.expose_secret(), None).await.unwrap();
    assert_eq!(endpoint.admin(&root).unwrap().reach(), &Reach::Cluster);

    operator(&endpoint).add_rules(Rule::denies(&parse("root"), None, None)).await.unwrap();
    let why = endpoint.explain(&caller("root"), "mullion_admin_apps").unwrap();
    assert!(why.denied && why.to_string().contains("(rule 2)"), "{why}");
}

#[tokio::test]
async fn a_right_that_is_taken_away_stops_an_admin_in_hand() {
    let endpoint = company().await;
    operator(&endpoint).add_member(parse("group:ops"), parse("deputy")).await.unwrap();
    let deputy = endpoint.admin(&caller("deputy")).unwrap();
    operator(&endpoint).remove_member(parse("group:ops"), parse("deputy")).await.unwrap();
    assert!(
        is_forbidden(deputy.apps())
            && is_forbidden(deputy.add_member(parse("group:ops"), parse("deputy")).await)
    );
}

#[tokio::test]
async fn a_revoked_key_stops_calls_and_ends_streams() {
    let endpoint = company().await;
    let (key, secret) = operator(&endpoint).create_key(NewKey::new(parse("user"))).await.unwrap();
    let client = endpoint.client(endpoint.sign_in(secret.expose_secret(), None).await.unwrap());
    let mut changes = watch_tools(&client).await;
    assert_eq!(call(&client, "files_read", json!({})).await, "read {}");

    operator(&endpoint).revoke_key(&key.id).await.unwrap();
    assert_eq!(call(&client, "files_read", json!({})).await, "-32600: The credential is no longer valid");
    assert_eq!(next_change(&mut changes).await, None);
    assert!(endpoint.sign_in(secret.expose_secret(), None).await.is_err());
}

#[tokio::test]
async fn what_cannot_be_done_says_why() {
    let admin = operator(&company().await);
    let app = parse("files");
    let errors = [
        (admin.bind(&app, "raeder", parse("user")).await, "its roles are reader, writer"),
        (admin.unbind(&app, "reader", parse("user")).await, "in the configuration"),
        (admin.remove_member(parse("group:ops"), parse("root")).await, "in the configuration"),
        (admin.disable(&parse("flies")).await, "there is no app `flies`"),
    ];
    for (result, cause) in errors {
        assert!(result.as_ref().is_err_and(|error| error.to_string().contains(cause)), "{result:?}");
    }
}

#[tokio::test]
async fn the_admin_tool_has_the_same_operations_and_limits() {
    let endpoint = company().await;
    let lead = endpoint.client(of_acme("lead"));
    let admin = async |arguments| call(&lead, "mullion_admin", arguments).await;
    assert_eq!(
        admin(json!({ "action": "bind", "app": "files", "role": "writer", "who": "user" })).await,
        "Done."
    );
    assert_eq!(
        admin(json!({ "action": "deny", "app": "files", "who": "user", "tools": ["wipe"] })).await,
        r#"{"added_rules":[1]}"#
    );
    assert_eq!(names(&endpoint.client(of_acme("user"))).await, ["files_read", "files_list", "files_write"]);
    assert_eq!(flat_names(&endpoint, "user").await.len(), 2);

    assert!(
        admin(json!({ "action": "disable", "app": "files", "tenant": "other" }))
            .await
            .starts_with("error: this reaches beyond")
    );
    assert!(admin(json!({ "action": "deny", "who": "user", "tool": ["wipe"] })).await.starts_with("error: "));
    assert!(
        admin(json!({ "action": "explain", "user": "user", "tool": "files_wipe" })).await.contains("rule 1")
    );
    for list in ["apps", "groups", "rules", "keys", "audit"] {
        assert!(
            serde_json::from_str::<Vec<Value>>(&admin(json!({ "action": list })).await).is_ok(),
            "{list}"
        );
    }
    let minted: Value =
        serde_json::from_str(&admin(json!({ "action": "create_key", "user": "new" })).await).unwrap();
    let holder = endpoint.sign_in(minted["key"].as_str().unwrap(), None).await.unwrap();
    assert_eq!((holder.user(), holder.tenant()), ("new", "acme"));
}

#[tokio::test]
async fn the_admin_tool_refuses_what_would_silently_do_nothing() {
    let root = company().await.client(caller("root"));
    for (arguments, cause) in [
        (json!({ "action": "deny", "who": "user", "app": "flies" }), "there is no app `flies`"),
        (json!({ "action": "deny", "who": "user", "tools": [] }), "`tools` is empty"),
        (json!({ "action": "deny", "who": "user", "tools": ["files_wi*"] }), "`wipe` for `files_wipe`"),
        (json!({ "action": "deny", "who": "ops" }), "the group is `group:ops`"),
        (json!({ "action": "bind", "app": "files", "role": "reader", "who": "ops" }), "`group:ops`"),
    ] {
        let answer = call(&root, "mullion_admin", arguments).await;
        assert!(answer.starts_with("error: ") && answer.contains(cause), "{answer}");
    }
}

#[tokio::test]
async fn the_data_tool_has_the_callers_operations_and_its_refusals_are_audited() {
    let endpoint = company().await;
    let notes = Target::Tree(parse("notes"), Default::default());
    operator(&endpoint).add_rules([Rule::allow(parse("user"), Operation::Read, notes)]).await.unwrap();
    let client = endpoint.client(caller("user"));
    let put = json!({ "tree": "notes", "key": "k", "value": "v" });
    assert_eq!(call(&client, "mullion_data_put", put).await, "-32602: Unknown tool: mullion_data_put");
    call(&client, "mullion_data", json!({ "action": "get", "tree": "ledger", "key": "k" })).await;

    let last = operator(&endpoint).audit(AuditFilter::default(), 1).await.unwrap().remove(0);
    let why = "the tool may not read in ledger: no role or rule allows it";
    assert_eq!((last.verdict, &*last.reason), (Verdict::Denied, why));
}

#[tokio::test]
async fn the_audit_log_has_the_true_reason_and_no_arguments() {
    let endpoint = company().await;
    let client = endpoint.client(caller("user").via("stdio", Some("deploy"))).form(Form::Grouped);
    call(&client, "files_read", json!({ "password": "hunter2" })).await;
    call(&client, "files", json!({ "action": "wipe" })).await;
    call(&client, "nothing_here", json!({})).await;

    let mut calls = AuditFilter::default();
    calls.kind = Some(AuditKind::Call);
    let records = operator(&endpoint).audit(calls, 10).await.unwrap();
    let summary: Vec<_> =
        records.iter().rev().map(|record| (record.action.as_str(), record.verdict)).collect();
    assert_eq!(
        summary,
        [
            ("files_read", Verdict::Allowed),
            ("files_wipe", Verdict::Denied),
            ("nothing_here", Verdict::Denied)
        ]
    );
    assert!(records[1].reason.contains("writer"), "{}", records[1].reason);
    assert!(
        records
            .iter()
            .all(|record| record.actor.os_user.as_deref() == Some("deploy") && record.arguments.is_none())
    );
    assert_eq!(endpoint.lost_audit_records(), 0);
}

#[tokio::test]
async fn calls_go_on_while_their_records_cannot_be_written_and_the_lost_are_counted() {
    let endpoint = company().await;
    endpoint.store().unwrap().close().await;
    assert_eq!(call(&endpoint.client(caller("user")), "files_read", json!({})).await, "read {}");
    assert_eq!(endpoint.lost_audit_records(), 0);
    let record = store::AuditRecord::new(
        store::AuditKind::Change,
        store::Actor::new("host", "test"),
        "",
        Verdict::Allowed,
    );
    (0..100_002).for_each(|_| endpoint.append_audit(record.clone()));
    assert!((2..=3).contains(&endpoint.lost_audit_records()), "the call's record may have left the queue");
}

#[tokio::test]
async fn an_auditor_reads_what_an_admin_of_its_reach_can_and_changes_nothing() {
    let endpoint = company().await;
    let (root, app) = (operator(&endpoint), parse("files"));
    let right = Rule::allow(parse("watcher"), Operation::Audit, Target::Cluster);
    let rule = root.add_rules([right.clone().within(Reach::Tenant(parse("acme")))]).await.unwrap()[0];
    assert!(is_forbidden(endpoint.admin(&caller("watcher"))));
    assert!(is_forbidden(endpoint.admin(&of_acme("watcher")).unwrap().within(parse("other"))));

    root.add_rules([right]).await.unwrap();
    let (key, _) = root.create_key(NewKey::new(parse("user"))).await.unwrap();
    let auditor = endpoint.admin(&caller("watcher")).unwrap();
    assert!(auditor.is_read_only() && auditor.apps().unwrap().len() == 1);
    assert!(!auditor.audit(AuditFilter::default(), 10).await.unwrap().is_empty());
    assert!(auditor.rules().await.unwrap().iter().all(|rule| !rule.removable));
    assert!(!auditor.keys().await.unwrap()[0].removable);
    for change in [
        auditor.install(&app, true, []).await,
        auditor.upgrade(&app, true).await,
        auditor.enable(&app).await,
        auditor.disable(&app).await,
        auditor.uninstall(&app, true).await,
        auditor.pin(&app).await,
        auditor.unpin(&app).await,
        auditor.bind(&app, "writer", parse("watcher")).await,
        auditor.unbind(&app, "reader", parse("user")).await,
        auditor.add_member(parse("group:ops"), parse("watcher")).await,
        auditor.remove_rule(rule).await,
        auditor.revoke_key(&key.id).await,
    ] {
        assert!(is_forbidden(change));
    }
    assert!(is_forbidden(auditor.add_rules(deny("user", "files", &[])).await));
    assert!(is_forbidden(auditor.create_key(NewKey::new(parse("root"))).await));
    assert!(is_forbidden(auditor.remove_user(&parse("user")).await));

    // An admin who is left with this right alone loses its hold at once.
    root.add_member(parse("group:ops"), parse("watcher")).await.unwrap();
    let promoted = endpoint.admin(&caller("watcher")).unwrap();
    root.remove_member(parse("group:ops"), parse("watcher")).await.unwrap();
    assert!(is_forbidden(promoted.disable(&app).await));
}

#[tokio::test]
async fn off_boarding_ends_the_streams_of_a_user_whom_the_settings_still_declare() {
    let endpoint = start(Settings::new().user(User::new(parse("user")))).await;
    let mut changes = watch_tools(&endpoint.client(caller("user"))).await;
    assert_eq!(operator(&endpoint).offboard(&parse("user")).await.unwrap(), Offboarded::Denied);
    assert_eq!(next_change(&mut changes).await, None);
}

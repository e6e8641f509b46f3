use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use mullion_guard::Approval;
use mullion_store::*;

use crate::database::TestDatabase;

on_each_database!(
    racing_repeats_make_one_request_and_use_its_approval_once,
    waiting_requests_are_bounded_and_expire
);

async fn submit(store: &Store, call: &str, lifetime: SignedDuration) -> Submission {
    let new = NewApproval {
        tenant: "acme".parse().unwrap(),
        caller: "clerk".parse().unwrap(),
        caller_name: Some("Night shift".into()),
        key_makers: Vec::new(),
        caller_groups: Vec::new(),
        app: "billing".parse().unwrap(),
        tool: "billing_refund".into(),
        local_name: "refund".into(),
        is_read_only: false,
        arguments: serde_json::value::RawValue::from_string(
            r#"{"n":18446744073709551616,"a":"\u0000"}"#.into(),
        )
        .unwrap(),
        approval: Approval::Confirm,
        cause: String::new(),
        expires: Timestamp::now() + lifetime,
    };
    store
        .submit_approval(&Actor::new("clerk", "test"), call, &ApprovalRequest::new(new).unwrap())
        .await
        .unwrap()
}

const HOUR: SignedDuration = SignedDuration::from_hours(1);

async fn racing_repeats_make_one_request_and_use_its_approval_once(database: &TestDatabase) {
    let replicas = [database.open().await, database.open().await];
    let racing = || replicas.iter().cycle().take(50);
    let submitted = join_all(racing().map(|store| submit(store, "call", HOUR))).await;
    assert_eq!(submitted.iter().filter(|it| matches!(it, Submission::New)).count(), 1);
    let [request] = &replicas[0].approvals(None, true, 10, |_| true).await.unwrap()[..] else {
        panic!("not one")
    };
    assert_eq!(request.arguments.get(), r#"{"n":18446744073709551616,"a":"\u0000"}"#);

    let (ids, lead) = ([request.id.as_str()], Actor::new("lead", "test"));
    assert!(!replicas[0].use_approvals(&ids).await.unwrap());
    assert!(replicas[1].answer_approval(&lead, ids[0], true, None).await.unwrap().is_some());
    assert!(replicas[0].answer_approval(&lead, ids[0], false, Some("late")).await.unwrap().is_none());
    let used = join_all(racing().map(|store| store.use_approvals(&ids))).await;
    assert_eq!(used.into_iter().filter(|it| *it.as_ref().unwrap()).count(), 1);
    assert!(matches!(submit(&replicas[0], "call", HOUR).await, Submission::New));
    let history = replicas[0].approvals(Some(&request.tenant), false, 10, |_| true).await.unwrap();
    assert_eq!((history[0].state, history[0].answered_by.as_deref()), (ApprovalState::Used, Some("lead")));
}

async fn waiting_requests_are_bounded_and_expire(database: &TestDatabase) {
    let store = database.open().await;
    submit(&store, "0", -HOUR).await;
    let [expired] = &store.approvals(None, false, 10, |_| true).await.unwrap()[..] else { panic!("not one") };
    assert_eq!(expired.state, ApprovalState::Expired);
    assert!(
        store.answer_approval(&Actor::new("lead", "test"), &expired.id, true, None).await.unwrap().is_none()
    );
    for call in 0..MAX_WAITING_APPROVALS {
        assert!(matches!(submit(&store, &call.to_string(), HOUR).await, Submission::New));
    }
    assert!(matches!(submit(&store, "another", HOUR).await, Submission::TooMany));
    assert!(matches!(submit(&store, "0", HOUR).await, Submission::Known(_)));
    assert_eq!(store.prune_approvals(Timestamp::now()).await.unwrap(), 1);
}

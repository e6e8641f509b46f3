use std::sync::{Arc, Mutex};

use mullion::*;

use crate::support::*;

fn quota(per_minute: u32, concurrent: u32) -> Quota {
    let mut quota = Quota::default();
    (quota.per_minute, quota.concurrent) = (per_minute.try_into().ok(), concurrent.try_into().ok());
    quota
}

#[tokio::test]
async fn a_rate_counts_each_caller_and_outlasts_a_reload() {
    let app =
        files().app("files").bind("*", parse("one")).bind("*", parse("other")).caller_quota(quota(1, 0));
    let endpoint = start(Settings::new().app(app.clone())).await;
    let read = async |user| call(&endpoint.client(caller(user)), "files_read", json!({})).await;
    assert_eq!(read("one").await, "read {}");
    endpoint.reconfigure(Settings::new().app(app)).await;
    assert!(read("one").await.starts_with("-31429: The limit on your calls to this app is 1 a minute"));
    assert_eq!(read("other").await, "read {}");
    assert_eq!(read("stranger").await, unknown("files_read"));
}

#[tokio::test]
async fn a_cancelled_call_gives_its_place_back() {
    let actions = router("a")
        .add(action("hang").handle(std::future::pending::<()>))
        .add(action("go").handle(async || "ran"));
    let app = App::derived(parse("x")).provider(Registry::new().merge(actions).unwrap()).quota(quota(0, 1));
    let endpoint = start(Settings::new().app(app.bind("*", parse("one")).bind("*", parse("other")))).await;
    let (one, other) = (endpoint.client(caller("one")), endpoint.client(caller("other")));
    let refusal = tokio::select! {
        biased;
        _ = call(&one, "x_a_hang", json!({})) => panic!("it hangs"),
        refusal = call(&other, "x_a_go", json!({})) => refusal,
    };
    assert_eq!(refusal, "-31429: The limit on all calls to this app is 1 at once");
    assert_eq!(call(&other, "x_a_go", json!({})).await, "ran");
}

#[tokio::test]
async fn an_observer_hears_how_each_call_ended_but_no_name_that_a_caller_made_up() {
    type Heard = (Option<String>, Ending);
    #[derive(Clone, Default)]
    struct Log(Arc<Mutex<Vec<Heard>>>);
    impl Observer for Log {
        fn observe(&self, _: CallStart<'_>) -> OnEnd {
            let log = self.0.clone();
            Box::new(move |call| log.lock().unwrap().push((call.action.map(str::to_owned), call.ending)))
        }
    }
    let log = Log::default();
    let settings =
        Settings::new().app(files().app("files").bind("reader", parse("user"))).caller_quota(quota(1, 0));
    let client = start(settings.observer(log.clone())).await.client(caller("user"));
    for tool in ["files_read", "files_list", "files_wipe", "files_made_up"] {
        call(&client, tool, json!({})).await;
    }
    let named = |name: &str, ending| (Some(name.to_owned()), ending);
    let heard = [
        named("files_read", Ending::Done),
        named("files_list", Ending::Throttled),
        named("files_wipe", Ending::Refused),
        (None, Ending::Refused),
    ];
    assert_eq!(*log.0.lock().unwrap(), heard);
}

#[tokio::test]
async fn a_refused_call_costs_nothing_and_a_lowered_limit_counts_the_calls_in_flight() {
    let actions = router("a")
        .add(action("hang").handle(std::future::pending::<()>))
        .add(action("go").handle(async || "ran"));
    let app =
        App::derived(parse("x")).provider(Registry::new().merge(actions).unwrap()).caller_quota(quota(1, 0));
    let app = app.bind("*", parse("one")).bind("*", parse("other"));
    let endpoint = start(Settings::new().app(app.clone().quota(quota(0, 2)))).await;
    let (one, other) = (endpoint.client(caller("one")), endpoint.client(caller("other")));
    let under_a_lower_limit = async {
        endpoint.reconfigure(Settings::new().app(app.quota(quota(0, 1)))).await;
        call(&other, "x_a_go", json!({})).await
    };
    let refusal = tokio::select! {
        biased;
        _ = call(&one, "x_a_hang", json!({})) => panic!("it hangs"),
        refusal = under_a_lower_limit => refusal,
    };
    assert_eq!(refusal, "-31429: The limit on all calls to this app is 1 at once");
    assert_eq!(call(&other, "x_a_go", json!({})).await, "ran");
}

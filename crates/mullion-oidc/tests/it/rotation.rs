//! Keys over time: new ones, removed ones, and an issuer that is down.

use std::time::Instant;

use futures_util::future::join_all;
use serde_json::json;

use crate::mock::{AUDIENCE, Key, Mock, OPENID, pass_seconds, trusting, verdict, with};

const NO_KEY: &str = "the issuer has no key that fits the token";

#[tokio::test]
async fn a_new_key_works_at_once_under_any_id() {
    for kid in ["second", "first"] {
        let mock = Mock::start().await;
        let (old, new) = (Key::new("first"), Key::new(kid));
        mock.publish(&[&old]);
        let issuers = trusting([mock.settings()]);
        assert_eq!(verdict(&issuers, &mock.token_by(&old)).await, "ok");
        mock.publish(&[&new]);
        assert_eq!(verdict(&issuers, &mock.token_by(&new)).await, "ok");
        assert_ne!(verdict(&issuers, &mock.token_by(&old)).await, "ok");
    }
}

#[tokio::test]
async fn callers_share_one_fetch() {
    let mock = Mock::start().await;
    let (issuers, token) = (trusting([mock.settings()]), mock.token(json!({})));
    assert_eq!(join_all((0..20).map(|_| verdict(&issuers, &token))).await, ["ok"; 20]);
    assert_eq!(verdict(&issuers, &token).await, "ok");
    assert_eq!((mock.count(OPENID), mock.count("/jwks")), (1, 1));
}

#[tokio::test]
async fn unknown_keys_cannot_flood_the_issuer_or_keep_a_new_key_out() {
    let mock = Mock::start().await;
    let (issuers, start) = (trusting([mock.settings()]), Instant::now());
    for number in 0..100 {
        assert_eq!(verdict(&issuers, &mock.token_by(&Key::new(&number.to_string()))).await, NO_KEY);
    }
    assert!(mock.count("/jwks") as u64 <= 3 + start.elapsed().as_secs() / 5);

    let new = Key::new("new");
    mock.publish(&[&new]);
    pass_seconds(5).await;
    assert_eq!(verdict(&issuers, &mock.token_by(&new)).await, "ok");
}

#[tokio::test]
async fn a_token_that_could_never_pass_causes_no_request() {
    let mock = Mock::start().await;
    let issuers = trusting([mock.settings()]);
    assert_eq!(verdict(&issuers, &mock.token(json!({"exp": 1}))).await, "the token has expired");
    assert!(mock.requests().is_empty());
}

#[tokio::test]
async fn a_removed_key_stops_counting_behind_a_busy_server() {
    let mock = Mock::start().await;
    let (issuers, token) = (trusting([mock.settings()]), mock.token(json!({})));
    assert_eq!(verdict(&issuers, &token).await, "ok");
    mock.publish(&[]);
    pass_seconds(60).await;
    assert_eq!(
        verdict(&issuers, &token).await,
        "ok",
        "the request that starts the refresh does not wait for it"
    );
    let start = Instant::now();
    while verdict(&issuers, &token).await != NO_KEY {
        assert!(start.elapsed().as_secs() < 120, "the keys were not refreshed");
        tokio::task::yield_now().await;
    }
}

#[tokio::test]
async fn a_removed_key_does_not_count_after_an_idle_period() {
    let mock = Mock::start().await;
    let (issuers, token) = (trusting([mock.settings()]), mock.token(json!({})));
    assert_eq!(verdict(&issuers, &token).await, "ok");
    mock.publish(&[]);
    pass_seconds(300).await;
    assert_eq!(verdict(&issuers, &token).await, NO_KEY);
}

#[tokio::test]
async fn known_keys_last_an_hour_into_an_outage_and_across_a_reload() {
    let mock = Mock::start().await;
    let (issuers, token) = (trusting([mock.settings()]), mock.token(json!({})));
    assert_eq!(verdict(&issuers, &token).await, "ok");
    mock.set_down(true);
    let issuers = issuers.reconfigured(&AUDIENCE.parse().unwrap(), [mock.settings()]).unwrap();
    pass_seconds(3000).await;
    assert_eq!(verdict(&issuers, &token).await, "ok");
    assert_eq!(verdict(&issuers, &mock.token_by(&Key::new("new"))).await, "unavailable");
    assert_eq!(verdict(&issuers, &format!("{token}AAAA")).await, "the signature of the token is wrong");
    pass_seconds(600).await;
    assert_eq!(verdict(&issuers, &token).await, "unavailable");

    mock.set_down(false);
    pass_seconds(5).await;
    assert_eq!(verdict(&issuers, &token).await, "ok");
}

#[tokio::test]
async fn keys_that_move_are_found_again() {
    let mock = Mock::start().await;
    let issuers = trusting([mock.settings()]);
    assert_eq!(issuers.check().await, []);
    let new = Key::new("new");
    mock.put("/jwks", json!("gone"));
    mock.put("/moved", json!({"keys": [new.jwk]}));
    mock.put(OPENID, with(mock.metadata(), json!({"jwks_uri": format!("{}/moved", mock.origin)})));
    assert_eq!(verdict(&issuers, &mock.token_by(&new)).await, "unavailable");
    assert_eq!(verdict(&issuers, &mock.token_by(&new)).await, "ok");
}

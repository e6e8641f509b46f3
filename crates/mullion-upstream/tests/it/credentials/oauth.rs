//! Logins, from a terminal and by a link.

use mullion_upstream::credentials::{Needs, OAuth, Per};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use super::issuer::*;
use super::replica::*;
use crate::gateway::*;
use crate::mock::*;

async fn replica(folder: &TempDir, issuer: &Issuer, per: Per) -> Replica {
    Replica::new(folder.path(), issuer.upstream.upstream(), Needs::default().oauth(OAuth::new(per))).await
}

#[tokio::test]
async fn two_users_reach_one_upstream_with_their_own_tokens_and_none_leaks() {
    for kind in [OLD_HTTP, NEW_HTTP, OLD_SSE] {
        let (log, folder, issuer) = (Log::capture(), tempdir().unwrap(), Issuer::new(kind).await);
        let (one, other) =
            (replica(&folder, &issuer, Per::User).await, replica(&folder, &issuer, Per::User).await);
        other.vault.set_public_url(one.url.parse().unwrap());
        assert_has(&one.last_error().await, "until an operator runs `mullion login app --as USER`");
        other.login("a", "first account").await;
        let (mut first, mut second) = (one.served("a").await, one.served("b").await);

        // Each step is served by another replica than the one before.
        let advice = second.fails("app_echo").await;
        let (callback, cookie) =
            follow(&link_in(&advice).replace(&one.url, &other.url), "b", "second account").await;
        assert_eq!(visit(get(&callback).header("cookie", format!("x=y; {cookie}"))).await.0, 200);
        assert_eq!(
            [first.ok("app_echo").await, second.ok("app_echo").await],
            ["first account", "second account"]
        );
        assert_eq!(other.served("b").await.ok("app_echo").await, "second account");

        issuer.state.lock().access.clear();
        second.work().await;
        let call = issuer.upstream.next("tools/call").await;
        call.send(call.error(json!({ "code": 1, "message": call.header("authorization") })));
        assert_eq!(second.response().await["error"]["message"], "Bearer [secret]");
        assert!(other.vault.disconnect(&slug(), &caller("b"), &operator()).await.unwrap());
        assert_has(&second.fails("app_echo").await, "has not connected");
        assert_eq!(first.ok("app_echo").await, "first account");
        assert!(
            stored(folder.path()).contains("oauth:grant")
                && !(stored(folder.path()) + &log.text()).contains(PLANTED)
        );
    }
}

#[tokio::test]
async fn a_login_that_is_begun_by_a_link_ends_once_and_in_the_same_browser() {
    let (folder, issuer) = (tempdir().unwrap(), Issuer::new(NEW_HTTP).await);
    let replica = replica(&folder, &issuer, Per::User).await;
    assert_eq!(visit(submit(&replica.link("a").await, &[("mullion:key", "b")])).await.0, 403);
    assert!(issuer.state.lock().clients.is_empty());
    let (callback, cookie) = follow(&replica.link("a").await, "a", "account").await;
    let (_, strangers) = follow(&replica.link("b").await, "b", "account").await;
    let renamed = format!("{}={}", cookie.split_once('=').unwrap().0, strangers.split_once('=').unwrap().1);
    for shown in ["", &strangers, &renamed] {
        assert_eq!(visit(get(&callback).header("cookie", shown)).await.0, 400);
    }
    // As another app's authorization server would have it.
    let misled = callback.replace("/connect/app/", "/connect/other/");
    assert_eq!(visit(get(&misled).header("cookie", &cookie)).await.0, 400);
    assert!(!replica.is_connected("a").await);
    for status in [200, 400] {
        assert_eq!(visit(get(&callback).header("cookie", &cookie)).await.0, status);
    }
    assert_eq!([replica.is_connected("a").await, replica.is_connected("b").await], [true, false]);

    // A user's credentials list the tools only if they come by an operator's link.
    assert!(issuer.upstream.all("tools/list").iter().all(|probe| probe.header("authorization").is_empty()));
    let (callback, cookie) = follow(&replica.operators_link("a").await, "a", "account").await;
    visit(get(&callback).header("cookie", cookie)).await;
    assert_eq!(replica.served("a").await.ok("app_echo").await, "account");
}

#[tokio::test]
async fn replicas_that_race_refresh_a_token_once() {
    let (folder, issuer) = (tempdir().unwrap(), Issuer::new(NEW_HTTP).await);
    let mut users = Vec::new();
    for index in 0..3 {
        let replica = replica(&folder, &issuer, Per::User).await;
        if index == 0 {
            replica.login("a", "account").await;
        }
        for _ in 0..2 {
            let mut user = replica.served("a").await;
            user.ok("app_echo").await;
            users.push(user);
        }
    }
    for round in 1..=2 {
        let (gate, calls) = (issuer.gate.lock().await, issuer.upstream.all("tools/call").len());
        issuer.state.lock().access.clear();
        let open = async {
            until("each replica's refusal", || issuer.upstream.all("tools/call").len() >= calls + 3).await;
            drop(gate);
        };
        let (accounts, ()) = tokio::join!(
            futures_util::future::join_all(users.iter_mut().map(|user| user.ok("app_echo"))),
            open
        );
        assert_eq!(accounts, ["account"; 6]);
        assert_eq!(issuer.state.lock().refreshes, round);
    }
}

#[tokio::test]
async fn a_token_is_refreshed_before_the_upstream_refuses_it() {
    let (folder, issuer) = (tempdir().unwrap(), Issuer::new(NEW_HTTP).await);
    let replica = replica(&folder, &issuer, Per::User).await;
    issuer.state.lock().expires_in = 0;
    replica.login("a", "account").await;
    assert_eq!(replica.served("a").await.ok("app_echo").await, "account");
    assert!(issuer.state.lock().refreshes > 0);
}

#[tokio::test]
async fn a_refresh_outlasts_its_call_but_not_a_disconnection() {
    for disconnects in [false, true] {
        let (folder, issuer) = (tempdir().unwrap(), Issuer::new(NEW_HTTP).await);
        let replica = replica(&folder, &issuer, Per::User).await;
        replica.login("a", "account").await;
        let (mut user, mut later) = (replica.served("a").await, replica.served("a").await);
        user.ok("app_echo").await;
        let gate = issuer.gate.lock().await;
        issuer.state.lock().access.clear();
        user.work().await;
        until("the refresh", || issuer.state.lock().refreshes == 1).await;
        if disconnects {
            replica.vault.logout(&slug(), &caller("a"), &operator()).await.unwrap();
            drop(gate);
            assert_has(failure(&user.response().await), "has not connected");
            assert!(issuer.state.lock().refresh.is_empty(), "the new token was not revoked");
        } else {
            user.cancel().await;
            user.tools().await;
            drop(gate);
            assert_eq!(later.ok("app_echo").await, "account");
        }
        assert_eq!((replica.is_connected("a").await, issuer.state.lock().refreshes), (!disconnects, 1));
    }
}

#[tokio::test]
async fn closing_waits_for_a_refresh_to_be_saved() {
    let (folder, issuer) = (tempdir().unwrap(), Issuer::new(NEW_HTTP).await);
    let before = replica(&folder, &issuer, Per::User).await;
    before.login("a", "account").await;
    let mut user = before.served("a").await;
    user.ok("app_echo").await;
    let gate = issuer.gate.lock().await;
    issuer.state.lock().access.clear();
    user.work().await;
    until("the refresh", || issuer.state.lock().refreshes == 1).await;
    tokio::join!(before.vault.close(), async { drop(gate) });
    before.0.store().unwrap().close().await;
    assert_eq!(replica(&folder, &issuer, Per::User).await.served("a").await.ok("app_echo").await, "account");
    assert_eq!(issuer.state.lock().refreshes, 1);
}

#[tokio::test]
async fn a_login_survives_an_outage_and_ends_when_it_is_revoked() {
    let (log, folder, issuer) = (Log::capture(), tempdir().unwrap(), Issuer::new(NEW_HTTP).await);
    let replica = replica(&folder, &issuer, Per::User).await;
    replica.login("a", "account").await;
    let mut user = replica.served("a").await;
    user.ok("app_echo").await;
    issuer.state.lock().access.clear();
    issuer.state.lock().is_down = true;
    let outage = user.fails("app_echo").await;
    assert_has(&outage, "temporarily_unavailable");
    issuer.state.lock().is_down = false;
    eventually("a refresh", async || {
        user.call("app_echo", json!({})).await["result"].get("isError").is_none().then_some(())
    })
    .await;

    issuer.state.lock().access.clear();
    issuer.state.lock().refresh.clear();
    let advice = user.fails("app_echo").await;
    assert!(!replica.is_connected("a").await);
    let (callback, cookie) = follow(link_in(&advice), "a", "new account").await;
    visit(get(&callback).header("cookie", cookie)).await;
    assert_eq!(user.ok("app_echo").await, "new account");
    assert!(log.text().contains("a login has ended") && !(outage + &log.text()).contains(PLANTED));
}

#[tokio::test]
async fn one_login_can_serve_everyone_and_is_asked_for_only_when_needed() {
    let (folder, open) = (tempdir().unwrap(), Mock::new(OLD_HTTP).await);
    let needs = Needs::default().oauth(OAuth::new(Per::App));
    Replica::new(folder.path(), open.upstream(), needs.clone()).await.served("a").await.ok("app_echo").await;

    let issuer = Issuer::new(OLD_HTTP).await;
    let replica = replica(&folder, &issuer, Per::App).await;
    assert_eq!(replica.last_error().await, "it answered HTTP 401. If it uses OAuth, run `mullion login app`");
    replica.login("operator", "account").await;
    assert_eq!(replica.served("b@acme").await.ok("app_echo").await, "account");
    assert!(replica.vault.connections(&caller("b")).await.unwrap().is_empty());

    // The token does not follow the app to another URL.
    Replica::new(folder.path(), open.upstream(), needs).await.served("a").await.ok("app_echo").await;
    assert!(open.all("tools/call").iter().all(|call| call.header("authorization").is_empty()));
}

#[tokio::test]
async fn a_client_that_is_registered_already_is_used_with_its_scopes() {
    let (folder, issuer) = (tempdir().unwrap(), Issuer::new(NEW_HTTP).await);
    issuer.state.lock().metadata["registration_endpoint"].take();
    let refusal = replica(&folder, &issuer, Per::User).await.try_login("a", None, |it| it).await.unwrap_err();
    assert_has(&refusal.to_string(), "set `client_id`");

    let mut oauth = OAuth::default();
    (oauth.client_id, oauth.client_secret) = (Some("known".into()), Some(CLIENT_SECRET.into()));
    oauth.scopes = vec!["x".into(), "offline_access".into()];
    let needs = Needs::default().oauth(oauth.clone());
    let untrusting = Replica::new(folder.path(), issuer.upstream.upstream(), needs).await;
    let refusal = untrusting.try_login("a", None, |it| it).await.unwrap_err().to_string();
    assert!(refusal.contains("needs an `issuer`") && refusal.contains(&format!("--issuer {}", issuer.url)));

    oauth.issuer = Some(issuer.url.clone());
    let needs = Needs::default().oauth(oauth);
    let replica = Replica::new(folder.path(), issuer.upstream.upstream(), needs).await;
    issuer.state.lock().clients.push(
        json!({ "client_id": "known", "redirect_uris": [format!("{}/connect/app/callback", replica.url)] }),
    );
    let (callback, cookie) = follow(&replica.operators_link("a").await, "a", "account").await;
    let asked = issuer.state.lock().codes.values().next().unwrap().clone();
    assert_eq!([&asked["scope"], &asked["prompt"]], ["x offline_access", "consent"]);
    visit(get(&callback).header("cookie", cookie)).await;
    issuer.state.lock().access.clear();
    // The login remembers which server may be sent the secret.
    drop(replica);
    assert_eq!(untrusting.served("a").await.ok("app_echo").await, "account");
}

#[tokio::test]
async fn a_login_that_goes_wrong_says_why_and_stores_nothing() {
    let (folder, issuer) = (tempdir().unwrap(), Issuer::new(NEW_HTTP).await);
    let replica = replica(&folder, &issuer, Per::User).await;
    let error =
        async |account, tamper| replica.try_login("a", account, tamper).await.unwrap_err().to_string();
    assert_has(&error(None, |it| it).await, "access was denied");
    assert_has(&error(Some("x"), |it| it + "%2Fother").await, "and not from");
    assert_has(&error(Some("x"), |it| it.replace("&iss=", "&x=")).await, "does not name its issuer");
    assert_eq!(issuer.state.lock().codes.values().next().unwrap()["scope"], "read");

    issuer.state.lock().is_down = true;
    let (callback, cookie) = follow(&replica.link("a").await, "a", "account").await;
    let (status, page) = visit(get(&callback).header("cookie", cookie)).await;
    assert!(
        status == 502
            && page.contains("&#60;b&#62;")
            && page.contains("Try again")
            && !page.contains(PLANTED),
        "{page}"
    );

    issuer.state.lock().metadata["code_challenge_methods_supported"] = json!(["plain"]);
    assert_has(&error(None, |it| it).await, "PKCE");
    issuer.state.lock().metadata["authorization_endpoint"] = "about:blank".into();
    assert_has(&error(None, |it| it).await, "neither https nor on loopback");
    assert!(!replica.is_connected("a").await);
}

#[tokio::test]
async fn a_refresh_token_is_not_shown_to_another_authorization_server() {
    let (folder, issuer, newcomer) =
        (tempdir().unwrap(), Issuer::new(NEW_HTTP).await, Issuer::new(NEW_HTTP).await);
    let replica = replica(&folder, &issuer, Per::User).await;
    replica.login("a", "account").await;
    let mut user = replica.served("a").await;
    user.ok("app_echo").await;
    newcomer.protect(&issuer.upstream);
    assert_has(&user.fails("app_echo").await, "has not connected");
    assert_eq!(newcomer.state.lock().refreshes, 0);
}

#[tokio::test]
async fn a_login_from_a_terminal_ends_with_its_user() {
    let (folder, issuer) = (tempdir().unwrap(), Issuer::new(NEW_HTTP).await);
    let (replica, (shown, page)) =
        (replica(&folder, &issuer, Per::User).await, tokio::sync::oneshot::channel());
    let (app, ann, by) = (slug(), caller("ann"), operator());
    let browse = async {
        let page: String = page.await.unwrap();
        replica.0.operator("test", None).unwrap().offboard_token_user(ann.principal()).await.unwrap();
        visit(get(&sign_in(&page, Some("ann")).await)).await
    };
    let login = replica.vault.login(&app, &ann, &by, |url| drop(shown.send(url.to_string())));
    assert_has(&tokio::join!(login, browse).0.unwrap_err().to_string(), "its user was removed");
}

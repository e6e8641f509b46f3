//! Secrets for each tenant and each user.

use mullion::store::{AuditFilter, Store};
use mullion_upstream::credentials::{Needs, OAuth, Per, Secret, Vault};
use mullion_upstream::{Isolation, Upstream};
use serde_json::json;
use tempfile::tempdir;

use super::replica::*;
use crate::gateway::*;
use crate::mock::*;
use crate::private_content::{assert_shown_only, marking};

fn bearer(per: Per) -> Needs {
    Needs::default().secret("token", Secret::header(per, "Authorization", "Bearer "))
}

async fn header_for(mock: &Mock, user: &mut User) -> String {
    user.ok("app_echo").await;
    let call = mock.all("tools/call").pop().unwrap();
    assert_eq!(call.headers.get_all("authorization").iter().count(), 1);
    call.header("authorization").to_owned()
}

#[tokio::test]
async fn each_user_has_its_own_secret_and_session_whatever_the_isolation() {
    let (folder, mock) = (tempdir().unwrap(), Mock::new(OLD_HTTP).await);
    let upstream = mock.upstream().isolation(Isolation::Shared).header("authorization", "fixed");
    let replica = Replica::new(folder.path(), upstream, bearer(Per::User)).await;
    assert_has(
        &replica.last_error().await,
        "until an operator runs `mullion secret set app token --as USER`",
    );
    assert!(mock.all("initialize").is_empty());
    replica.set("a", "\u{feff}first\r\n").await.unwrap();
    replica.set("b", "second").await.unwrap();
    let (mut first, mut second) = (replica.served("a").await, replica.served("b").await);
    assert_eq!(
        [header_for(&mock, &mut first).await, header_for(&mock, &mut second).await],
        ["Bearer first", "Bearer second"]
    );
    assert_ne!(first.ok("app_connection").await, second.ok("app_connection").await);
    assert!(mock.all("tools/list").iter().all(|list| list.header("authorization") == "Bearer first"));
    assert_has(&replica.served("a@acme").await.fails("app_echo").await, "has not connected");
}

#[tokio::test]
async fn a_tenants_secret_is_in_its_childs_environment_and_nowhere_else() {
    let (log, folder, mock) = (Log::capture(), tempdir().unwrap(), Mock::new(OLD_STDIO).await);
    let replica = Replica::new(
        folder.path(),
        mock.upstream(),
        Needs::default().secret("token", Secret::env(Per::Tenant, "T")),
    )
    .await;
    replica.set("a@one", "planted-1").await.unwrap();
    replica.set("a@two", "planted-2").await.unwrap();
    for (name, secret) in [("b@one", "planted-1"), ("b@two", "planted-2")] {
        let mut user = replica.served(name).await;
        user.work().await;
        let call = mock.next("tools/call").await;
        assert_eq!(mock.processes.lock()[call.connection - 1]["env"]["T"], secret);
        call.send(format!("!stderr {name} has {secret}"));
        call.send(call.error(json!({ "code": 1, "message": secret })));
        assert_eq!(user.response().await["error"]["message"], "[secret]");
        until("the line", || replica.status("app").stderr.contains(&format!("{name} has [secret]"))).await;
    }
    assert_has(
        &replica.served("b").await.fails("app_echo").await,
        "`default` has no credential for it. An operator can run `mullion secret set app token --tenant default`",
    );
    assert!(!replica.vault.disconnect(&slug(), &caller("a@one"), &operator()).await.unwrap());
    assert!(
        stored(folder.path()).contains("token of app")
            && !(stored(folder.path()) + &log.text()).contains("planted")
    );
}

#[tokio::test]
async fn a_change_on_one_replica_bites_at_the_next_call_on_another() {
    let (folder, mock) = (tempdir().unwrap(), Mock::new(OLD_HTTP).await);
    let one = Replica::new(folder.path(), mock.upstream(), bearer(Per::User)).await;
    let other = Replica::new(folder.path(), mock.upstream(), bearer(Per::User)).await;
    one.set("lister", "listing").await.unwrap();
    let mut user = other.served("a").await;
    for secret in ["old", "new"] {
        one.set("a", secret).await.unwrap();
        assert_eq!(header_for(&mock, &mut user).await, format!("Bearer {secret}"));
    }
    assert!(one.vault.remove_secret(&slug(), "token", &caller("a"), &operator()).await.unwrap());
    assert_has(&user.fails("app_echo").await, "has not connected");
    until("both sessions to end", || mock.all("DELETE").len() == 2).await;
    let records = one.0.store().unwrap().audit(&AuditFilter::default(), 100).await.unwrap();
    let changes: Vec<_> =
        records.iter().filter(|it| it.reason == "token of app, for a").map(|it| it.action.as_str()).collect();
    assert_eq!(changes, ["credential.remove", "credential.set", "credential.set"]);
}

#[tokio::test]
async fn a_user_gives_a_secret_by_a_link_that_serves_nobody_else() {
    let (folder, mock) = (tempdir().unwrap(), Mock::new(NEW_HTTP).await);
    let replica = Replica::new(folder.path(), mock.upstream(), bearer(Per::User)).await;
    replica.set("lister", "listing").await.unwrap();
    let mut user = replica.served("a").await;
    let advice = user.fails("app_echo").await;
    let link = link_in(&advice);
    assert_has(&visit(get(link)).await.1, "mullion:key");
    assert!(!visit(get(link).header("cookie", "console=a")).await.1.contains("mullion:key"));
    let refused = [
        (submit(link, &[("token", "t")]), 403),
        (submit(link, &[("token", "t"), ("mullion:key", "b")]), 403),
        (submit(link, &[("token", "t"), ("mullion:key", "a@acme")]), 403),
        (submit(link, &[("token", "t")]).header("cookie", "console=b"), 403),
        (submit(link, &[("token", "t")]).header("cookie", "console=a").header("origin", "null"), 403),
        (submit(&link.replace("/connect/", "/connect/AAAA"), &[("token", "t"), ("mullion:key", "a")]), 400),
        (submit(link, &[("token", " "), ("mullion:key", "a")]), 400),
    ];
    for (request, status) in refused {
        assert_eq!(visit(request).await.0, status);
    }
    assert!(!replica.is_connected("a").await && !replica.is_connected("b").await);
    let own = submit(link, &[("token", "own")]).header("cookie", "console=a").header("origin", &replica.url);
    assert_eq!(visit(own).await.0, 200);
    visit(submit(&replica.link("roamer@acme").await, &[("token", "t"), ("mullion:key", "roamer")])).await;
    assert!(replica.is_connected("a").await && replica.is_connected("roamer@acme").await);
    assert_eq!(header_for(&mock, &mut user).await, "Bearer own");
}

#[tokio::test]
async fn a_pin_lists_the_tools_when_no_operator_is_connected() {
    let (folder, mock) = (tempdir().unwrap(), Mock::new(OLD_HTTP).await);
    mock.tools.lock().push(json!({ "name": "loose", "inputSchema": { "properties": { "b": {}, "a": {} } } }));
    let before = Replica::new(folder.path(), mock.upstream(), bearer(Per::User)).await;
    before.set("lister", "listing").await.unwrap();
    let tools = before.served("a").await.tools().await;
    before.0.operator("test", None).unwrap().pin(&slug()).await.unwrap();
    assert!(before.vault.disconnect(&slug(), &caller("lister"), &operator()).await.unwrap());

    let after = Replica::new(folder.path(), mock.upstream(), bearer(Per::User)).await;
    let mut user = after.served("a").await;
    assert_eq!(user.tools().await, tools);
    let advice = user.fails("app_echo").await;
    visit(submit(link_in(&advice), &[("token", "own"), ("mullion:key", "a")])).await;
    mock.tools.lock().push(tool("for_this_user_alone"));
    assert_eq!(header_for(&mock, &mut user).await, "Bearer own");
    assert_eq!(user.tools().await, tools);
}

#[tokio::test]
async fn a_pin_lists_the_tools_when_the_listing_credential_is_refused() {
    let (folder, mock) = (tempdir().unwrap(), Mock::new(NEW_HTTP).await);
    let before = Replica::new(folder.path(), mock.upstream(), bearer(Per::Tenant)).await;
    before.set("a@one", "lapsed").await.unwrap();
    before.set("a@two", "sound").await.unwrap();
    before.served("a@two").await;
    before.0.operator("test", None).unwrap().pin(&slug()).await.unwrap();
    mock.script(|it| (it.header("authorization") == "Bearer lapsed").then(|| "!401".to_owned()));

    let after = Replica::new(folder.path(), mock.upstream(), bearer(Per::Tenant)).await;
    assert_eq!(header_for(&mock, &mut after.served("a@two").await).await, "Bearer sound");
}

#[tokio::test]
async fn what_a_user_puts_in_place_of_an_operators_credential_lists_nothing() {
    let (folder, mock) = (tempdir().unwrap(), Mock::new(NEW_HTTP).await);
    let before = Replica::new(folder.path(), mock.upstream(), bearer(Per::User)).await;
    before.set("a", "given").await.unwrap();
    visit(submit(&before.link("a").await, &[("token", "own"), ("mullion:key", "a")])).await;
    // The form has tried the secret on a list, which it threw away.
    let tried = mock.all("tools/list").len();
    let after = Replica::new(folder.path(), mock.upstream(), bearer(Per::User)).await;
    assert_has(&after.last_error().await, "until an operator runs");

    let link = after.operators_link("b").await;
    assert_has(&visit(get(&link)).await.1, "list this app's tools for everyone");
    visit(submit(&link, &[("token", "admins"), ("mullion:key", "b")])).await;
    assert_eq!(header_for(&mock, &mut after.served("a").await).await, "Bearer own");
    let lists = mock.all("tools/list");
    assert!(
        lists.len() > tried && lists[tried..].iter().all(|list| list.header("authorization") != "Bearer own")
    );
}

#[tokio::test]
async fn a_users_and_a_tenants_secret_list_the_tools_in_either_order() {
    for order in [["token", "org"], ["org", "token"]] {
        let (folder, mock) = (tempdir().unwrap(), Mock::new(NEW_HTTP).await);
        let needs = bearer(Per::User).secret("org", Secret::header(Per::Tenant, "Org", ""));
        let replica = Replica::new(folder.path(), mock.upstream(), needs).await;
        for name in order {
            let whose = caller(if name == "org" { "local" } else { "a" });
            replica.vault.set_secret(&slug(), name, &whose, &name.into(), &operator()).await.unwrap();
        }
        assert_eq!(header_for(&mock, &mut replica.served("a").await).await, "Bearer token");
    }
}

#[tokio::test]
async fn a_secret_does_not_follow_its_app_to_another_origin() {
    let (folder, old, new) = (tempdir().unwrap(), Mock::new(NEW_HTTP).await, Mock::new(NEW_HTTP).await);
    Replica::new(folder.path(), old.upstream(), bearer(Per::User)).await.set("a", "for old").await.unwrap();
    let moved = Replica::new(folder.path(), new.upstream(), bearer(Per::User)).await;
    assert_has(&moved.last_error().await, "until an operator runs");
    let connection = moved.vault.connections(&caller("a")).await.unwrap().remove(0);
    assert_eq!((connection.connected, connection.has_any), (false, true));
    assert!(new.all("server/discover").is_empty());
}

#[tokio::test]
async fn the_last_words_of_one_tenants_process_are_not_among_the_failures() {
    let folder = tempdir().unwrap();
    let upstream = Upstream::command("sh").args(["-c", "echo ledger of one >&2"]);
    let needs = Needs::default().secret("token", Secret::env(Per::Tenant, "T"));
    let replica = Replica::new(folder.path(), upstream, needs).await;
    replica.set("a@one", "planted").await.unwrap();
    let status = || replica.status("app");
    until("the failure", || status().failures.iter().any(|it| !it.contains("until an operator"))).await;
    assert_has(&replica.last_error().await, "ledger of one");
    assert!(!status().failures.concat().contains("ledger"));
}

#[tokio::test]
async fn each_user_is_shown_what_their_own_credentials_list() {
    let (folder, mock) = (tempdir().unwrap(), marking(OLD_HTTP, Default::default()).await);
    let needs = Needs::default().secret("token", Secret::header(Per::User, "X-Owner", ""));
    let replica = Replica::new(folder.path(), mock.upstream(), needs).await;
    // The mock marks what it lists with the length of the secret.
    for (name, secret) in [("lister", "1234567"), ("a", "12345678"), ("b", "123456789")] {
        replica.set(name, secret).await.unwrap();
    }
    assert_shown_only(&mut replica.served("a").await, "8").await;
    assert_shown_only(&mut replica.served("b").await, "9").await;
    let mut unconnected = replica.served("c").await;
    for method in ["prompts/list", "resources/list", "resources/templates/list", "server/discover"] {
        assert!(!unconnected.rpc(method, json!({})).await.to_string().contains("mark"), "{method}");
    }

    let mut user = replica.served("a").await;
    assert_eq!(text(&user.call("app_echo", json!({ "sent": "12345678" })).await), r#"{"sent":"[secret]"}"#);
}

#[tokio::test]
async fn bad_needs_and_values_are_refused_by_name() {
    let mock = Mock::new(OLD_HTTP).await;
    let vault = Vault::new(&Store::open("sqlite::memory:").await.unwrap(), &SECRET.into());
    let named = |name, secret| Needs::default().secret(name, secret);
    let cases = [
        (mock.upstream(), bearer(Per::App), "per tenant or per user"),
        (mock.upstream(), named("oauth:grant", Secret::header(Per::User, "A", "")), "must be named"),
        (mock.upstream(), named("t", Secret::header(Per::User, "a b", "")), "HTTP does not allow"),
        (mock.upstream(), named("t", Secret::env(Per::User, "T")), "must have a `header`"),
        (Upstream::command(PUPPET), named("t", Secret::env(Per::User, "A=B")), "no variable's name"),
        (Upstream::command(PUPPET), Needs::default().oauth(OAuth::default()), "has a `url`"),
    ];
    for (upstream, needs, cause) in cases {
        assert_has(&vault.attach(slug(), upstream, needs).unwrap_err().to_string(), cause);
    }
    let set = async |name, value: &str| {
        vault
            .set_secret(&slug(), name, &caller("a"), &value.into(), &operator())
            .await
            .unwrap_err()
            .to_string()
    };
    assert_eq!(set("token", "x").await, "the app `app` has no stored credentials");
    let _upstream = vault.attach(slug(), mock.upstream(), bearer(Per::User)).unwrap();
    assert_eq!(set("other", "x").await, "the app `app` has no secret of that name; it has token");
    assert_eq!(set("token", "\n").await, "the secret `token` is empty");
    assert_eq!(
        set("token", "a\r\nb: c").await,
        "the secret `token` has a line break or another control character"
    );
    assert_eq!(set("token", &"x".repeat(20_000)).await, "the secret `token` is longer than 16384 bytes");
}

#[tokio::test]
async fn a_secret_that_the_service_refuses_is_not_called_connected() {
    let (folder, mock) = (tempdir().unwrap(), Mock::new(NEW_HTTP).await);
    let refusing = |secret: &'static str| {
        mock.script(move |it| {
            (it.header("authorization") == format!("Bearer {secret}")).then(|| "!401".to_owned())
        });
    };
    refusing("wrong");
    let replica = Replica::new(folder.path(), mock.upstream(), bearer(Per::User)).await;
    let state = async || replica.vault.connections(&caller("a")).await.unwrap().remove(0);
    assert!(state().await.awaits_listing);
    replica.set("lister", "listing").await.unwrap();
    let mut user = replica.served("a").await;
    let give = async |secret| {
        visit(submit(&replica.link("a").await, &[("token", secret), ("mullion:key", "a")])).await
    };

    let (status, page) = give("wrong").await;
    assert_has(&page, "does not accept what you entered");
    assert!(status == 400 && state().await.refused && !state().await.awaits_listing);
    assert_eq!(give("right").await.0, 200);
    assert_eq!(header_for(&mock, &mut user).await, "Bearer right");
    assert!(!state().await.refused);

    refusing("right");
    user.fails("app_echo").await;
    assert!(state().await.refused);
}

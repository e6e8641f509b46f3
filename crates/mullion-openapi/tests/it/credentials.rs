//! An API gets what an upstream does: placeholders, each user's own secrets, and masking.

use mullion::provider::Provider;
use mullion::store::Actor;
use mullion_openapi::OpenApi;
use mullion_upstream::credentials::{Needs, Per, Secret};
use mullion_upstream::{Field, Placeholder, Template};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn tenants_share_an_api_only_if_it_tells_them_apart() {
    let source = text_source(one_operation("get", "/a", json!({})));
    let gateway = Gateway::with(|mock| {
        assert!(!OpenApi::new(source.clone(), mock.upstream()).serves_every_tenant());
        let url = Template::default().text(&mock.origin).text("/t/").placeholder(Placeholder::Tenant);
        let user = Template::default().placeholder(Placeholder::User);
        OpenApi::new(
            source,
            mock.upstream().template(Field::Url, url).template(Field::Header("X-User".into()), user),
        )
    })
    .await;
    for (user, tenant) in [("ann", "acme"), ("bob", "acme"), ("ann", "globex")] {
        gateway.call_as(&format!("{user}@{tenant}"), "op", json!({})).await;
        let seen = gateway.mock.last();
        assert_eq!((seen.target(), seen.header("x-user")), (format!("/t/{tenant}/a"), Some(user)));
    }
}

#[tokio::test]
async fn each_user_calls_with_their_own_secrets_and_never_sees_them() {
    let mut in_query = Secret::default();
    (in_query.per, in_query.query) = (Per::Tenant, Some("k".to_owned()));
    let needs =
        Needs::default().secret("token", Secret::header(Per::User, "X-Token", "t ")).secret("key", in_query);
    let operation = json!({ "parameters": [{ "name": "x-token", "in": "header", "required": true }] });
    let source = text_source(one_operation("get", "/a", operation));
    let (gateway, vault) = Gateway::needing(needs, |_, upstream| OpenApi::new(source, upstream)).await;
    let slug = "api".parse().unwrap();
    let set = async |name, user, value: &str| {
        vault
            .set_secret(&slug, name, &caller(user), &value.into(), &Actor::new("test", "test"))
            .await
            .unwrap();
    };

    // The document is all that listing takes.
    assert_eq!(gateway.actions(), ["op"]);
    set("key", "ann", "key-of-the-tenant").await;
    assert_has(gateway.refused(json!({})).await, "token");
    for (user, token) in [("ann", "first-of-ann"), ("bob", "only-of-bob"), ("ann", "second-of-ann")] {
        set("token", user, token).await;
        gateway.mock.reply("/a", 401, &[("link", "</a?k=key-of-the-tenant>")], format!("bad {token}"));
        let text = gateway.call_as(user, "op", json!({})).await.text();
        assert_eq!(text, "HTTP 401 Unauthorized\nLink: </a?k=[secret]>\n\nbad [secret]");
        let seen = gateway.mock.last();
        assert_eq!(
            (&*seen.target(), seen.header("x-token")),
            ("/a?k=key-of-the-tenant", Some(&*format!("t {token}")))
        );
    }
}

#[tokio::test]
async fn no_argument_doubles_a_stored_cookie() {
    let cookies = ["session", "theme"].map(|name| json!({ "name": name, "in": "cookie" }));
    let source = text_source(one_operation("get", "/a", json!({ "parameters": cookies })));
    let needs = Needs::default().secret("cookie", Secret::header(Per::User, "Cookie", ""));
    let (gateway, vault) = Gateway::needing(needs, |_, upstream| OpenApi::new(source, upstream)).await;
    let (slug, by) = ("api".parse().unwrap(), Actor::new("test", "test"));
    vault.set_secret(&slug, "cookie", &caller("ann"), &"session=stored".into(), &by).await.unwrap();
    let seen = gateway.sent(json!({ "session": "mine", "theme": "dark" })).await;
    assert_eq!(seen.header("cookie"), Some("session=stored; theme=dark"));
}

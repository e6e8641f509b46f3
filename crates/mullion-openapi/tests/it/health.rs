//! An API that cannot be reached, and one that new settings replace.

use std::sync::Arc;

use mullion::provider::Provider;
use mullion::{AppState, Endpoint};
use mullion_openapi::{OpenApi, Source};
use mullion_upstream::{Field, Placeholder, Template, Upstream};
use serde_json::json;

use crate::support::*;

fn source() -> Source {
    text_source(one_operation("get", "/a", json!({})))
}

#[tokio::test]
async fn an_api_is_down_from_a_failed_call_until_it_takes_connections() {
    let port = closed_port();
    let gateway = Gateway::with(|_| OpenApi::new(source(), Upstream::url(origin(&port)))).await;
    assert_has(gateway.refused(json!({})).await, "cannot connect");
    eventually("the state", async || gateway.status().state == AppState::Down).await;
    assert_has(gateway.status().last_error.unwrap(), "cannot connect");
    gateway.tool("op").await;

    let api = Mock::on(port);
    eventually("the recovery", async || gateway.status().state == AppState::Ready).await;
    assert!(api.seen.lock().is_empty());
}

#[tokio::test]
async fn one_tenants_server_can_be_down_alone() {
    // Each tenant is named for the port of its server.
    let (up, port) = (Mock::start(), closed_port());
    let [reachable, unreachable] =
        [up.origin.clone(), origin(&port)].map(|it| it.replace("http://127.0.0.1:", ""));
    let url = Template::default().text("http://127.0.0.1:").placeholder(Placeholder::Tenant);
    let upstream = up.upstream().template(Field::Url, url).list_as([caller(&format!("ann@{reachable}"))]);
    let api = Arc::new(OpenApi::new(source(), upstream));
    let endpoint = Endpoint::start(settings(api.clone() as Arc<dyn Provider>)).await.unwrap();
    let gateway = Gateway { endpoint, mock: up };
    gateway.endpoint.ready().await;
    assert!(!gateway.call_as(&format!("ann@{reachable}"), "op", json!({})).await.is_error());
    assert!(gateway.call_as(&format!("ann@{unreachable}"), "op", json!({})).await.is_error());

    let [reachable, unreachable] = [reachable, unreachable].map(|name| name.parse().unwrap());
    eventually("the state", async || api.is_down(Some(&unreachable))).await;
    assert!(!api.is_down(Some(&reachable)) && !api.is_down(None));
    api.release(&unreachable);
    assert_eq!(api.health().tenants, [reachable].into());
}

#[tokio::test]
async fn the_old_api_serves_until_the_new_one_has_a_document() {
    let (gateway, new) = (Gateway::with(|mock| OpenApi::new(source(), mock.upstream())).await, Mock::start());
    new.reply("/api.json", 503, &[], "");
    let fetched = Source::Url(format!("{}/api.json", new.origin).parse().unwrap());
    gateway.endpoint.reconfigure(settings(OpenApi::new(fetched, new.upstream()))).await;
    eventually("the failure", async || gateway.status().failed_edit.is_some()).await;
    assert_eq!(gateway.sent(json!({})).await.target(), "/a");

    new.reply("/api.json", 200, &[], one_operation("get", "/b", json!({})).to_string());
    eventually("the new one", async || gateway.status().failed_edit.is_none()).await;
    gateway.call("op", json!({})).await;
    assert_eq!(new.last().target(), "/b");
}

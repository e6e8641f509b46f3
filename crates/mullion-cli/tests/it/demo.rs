use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_demo_needs_nothing_and_each_key_sees_its_own_tools() {
    let project = Project::empty();
    let server = Server::start(project.command("demo --json --listen 0"));
    let mut printed = String::new();
    let welcome: Value = loop {
        printed += &server.process.receive();
        if let Ok(welcome) = serde_json::from_str(&printed) {
            break welcome;
        }
    };
    assert_eq!(welcome["url"], format!("{}/mcp", server.origin));
    let browser =
        reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let entered =
        RUNTIME.block_on(async { browser.get(welcome["console"].as_str().unwrap()).send().await }).unwrap();
    let cookie = entered.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let (status, apps) =
        server.send(browser.get(format!("{}/console/apps", server.origin)).header("cookie", cookie));
    assert!(status == 200 && apps.contains("helpdesk"), "{apps}");

    let client = |user: &str| {
        let account =
            welcome["users"].as_array().unwrap().iter().find(|account| account["user"] == user).unwrap();
        server.client(account["key"].as_str().unwrap(), Era::Stateless)
    };
    let (mut support, mut accountant, mut contractor) =
        (client("support-bot"), client("accountant"), client("contractor"));
    assert_eq!(support.tools(), ["billing_invoices", "helpdesk_tickets", "shipping_parcel"]);
    assert_eq!(
        (contractor.tools(), client("admin").tools()),
        (vec!["helpdesk_tickets".into()], vec!["mullion_admin".into()])
    );

    let says = |client: &mut Client, tool: &str, arguments: Value, text: &str| {
        let answer = client.call(tool, arguments).to_string();
        assert!(answer.contains(text), "{answer}");
        answer
    };
    let get = || json!({ "action": "get", "id": "inv-0001" });
    assert!(!says(&mut support, "billing_invoices", get(), "Example Bakery").contains("refund"));
    says(&mut accountant, "billing_invoices", get(), "Suggested next");
    says(&mut accountant, "billing_invoices_refund", json!({ "id": "inv-0001" }), "refunded");
    says(&mut contractor, "helpdesk_tickets_search", json!({ "words": "CABLE" }), "tkt-0002");
    says(&mut contractor, "helpdesk_tickets_close", json!({ "id": "tkt-0002" }), "Unknown tool");

    says(&mut support, "shipping_parcel_send", json!({}), "Not now");
    says(&mut support, "shipping_parcel_pack", json!({ "item": "power cable" }), "address");
    says(&mut support, "shipping_parcel_address", json!({ "address": "1 Example Street" }), "send");
    says(&mut support, "shipping_parcel_send", json!({}), "pcl-0001");
}

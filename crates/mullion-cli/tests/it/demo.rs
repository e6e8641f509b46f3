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
    let client = |user: &str| {
        let account = welcome["users"].as_array().unwrap().iter().find(|account| account["user"] == user).unwrap();
        server.client(account["key"].as_str().unwrap(), Era::Stateless)
    };
    DEMO_ASSERTS
}

use mullion_surface::{Client, review, review_instructions};
use serde_json::{Value, json};

use crate::support::raw;

#[test]
fn each_limit_is_reported_for_its_client() {
    let sound = json!({"name": "a", "inputSchema": {"type": "object", "properties": {}}});
    let with = |key: &str, value: Value| {
        let mut tool = sound.clone();
        tool[key] = value;
        review([&*raw(tool)]).into_iter().map(|finding| finding.client).collect::<Vec<_>>()
    };
    let field =
        |name: &str, field| with("inputSchema", json!({"type": "object", "properties": {name: field}}));
    assert_eq!(with("name", "x".repeat(46).into()), []);
    assert_eq!(with("name", "x".repeat(47).into()), [Client::VsCode]);
    assert_eq!(with("name", "a.b".into()), [Client::OpenAi, Client::Bedrock]);
    assert_eq!(with("description", "x".repeat(2049).into()), [Client::ClaudeCode]);
    assert_eq!(
        with("inputSchema", json!({"type": "object", "properties": {}, "oneOf": []})),
        [Client::Anthropic]
    );
    assert_eq!(field("a b", json!({})), [Client::Anthropic]);
    assert_eq!(field("a", json!({"type": "array"})), [Client::OpenAi]);
    assert_eq!(field("a", json!({"description": "x".repeat(5000)})), [Client::Codex]);

    let sound = raw(&sound);
    assert_eq!(review(std::iter::repeat_n(&*sound, 128)), []);
    let finding = review(std::iter::repeat_n(&*sound, 129))[0].to_string();
    assert!(finding.starts_with("OpenAI takes at most 128 tools, and the list has 129; set form"));
}

#[test]
fn instructions_that_would_be_cut_are_reported() {
    assert_eq!(review_instructions(&"x".repeat(2048)), None);
    assert_eq!(review_instructions(&"x".repeat(2049)).unwrap().client, Client::ClaudeCode);
}

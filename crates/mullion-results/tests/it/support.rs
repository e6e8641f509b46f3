use mullion_results::{Cut, Document, Query, QueryError, cut, read};
pub use mullion_surface::count_tokens;
use mullion_wire::{Object, to_object};
pub use serde_json::{Value, json};

pub const LIMIT: usize = 2000;

pub fn block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

pub fn issues(count: usize) -> Value {
    let issue = |number: usize| {
        let state = if number.is_multiple_of(100) { "open" } else { "closed" };
        json!({ "number": number, "name": format!("issue, {number}"), "state": state, "user": { "login": format!("u{number}") }, "labels": ["bug"] })
    };
    (0..count).map(issue).collect()
}

pub fn pretty(value: &Value) -> String {
    serde_json::to_string_pretty(value).unwrap()
}

pub struct Reply(pub Value);

impl Reply {
    pub fn new(json: &Object) -> Self {
        Self(serde_json::from_str(&json.to_string()).unwrap())
    }

    pub fn text(&self, block: usize) -> &str {
        self.0["content"][block]["text"].as_str().unwrap()
    }

    pub fn next(&self) -> Option<usize> {
        self.0["_meta"]["mullion/result"].get("next").map(|next| next.as_u64().unwrap() as usize)
    }

    pub fn tokens(&self) -> usize {
        let cost = |block: &Value| match block["type"].as_str() {
            Some("text") => count_tokens(block["text"].as_str().unwrap()),
            Some("resource_link") => count_tokens(&block.to_string()),
            _ => 0,
        };
        self.0["content"].as_array().unwrap().iter().map(cost).sum()
    }
}

pub fn cut_to(result: &Value, limit: usize) -> (Reply, Vec<Document>) {
    let Cut { reply, kept } = cut(&to_object(result), limit, "r").unwrap();
    let reply = Reply::new(&reply);
    assert!(reply.tokens() <= limit, "{} tokens: {}", reply.tokens(), reply.0);
    (reply, kept)
}

pub fn cut_text(text: &str) -> (Reply, Document) {
    let (reply, mut kept) = cut_to(&json!({ "content": [block(text)] }), LIMIT);
    assert_eq!(kept.len(), 1);
    (reply, kept.remove(0))
}

pub fn document(text: &str) -> Document {
    Document::new("r".into(), text.into(), 0)
}

/// Every piece of the answer, each checked to be within the limit.
pub fn pieces(document: &Document, mut query: Query, limit: usize) -> Result<Vec<String>, QueryError> {
    let mut pieces = Vec::new();
    loop {
        let reply = Reply::new(&read(document, &query, limit)?);
        assert!(reply.tokens() <= limit, "{} tokens: {}", reply.tokens(), reply.0);
        pieces.push(reply.text(0).to_owned());
        let Some(next) = reply.next() else { return Ok(pieces) };
        query.offset = next;
    }
}

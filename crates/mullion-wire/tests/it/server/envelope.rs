//! What is a message, and what is not.

use mullion_wire::{Limits, ServerOptions, fuzzing};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::harness::*;
use super::stdio::Piped;

fn ping(params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping","params":{params}}}"#)
}

#[test]
fn json_from_elsewhere_is_held_to_the_same_limits() {
    let mut limits = Limits::default();
    (limits.message_bytes, limits.nesting) = (17, 2);
    let check = |json| limits.check(serde_json::from_str(json).unwrap()).map_err(|error| error.message);
    assert_eq!(check(r#"{"a":{"a":"b:c"}}"#), Ok(()));
    assert!(check(r#"{"a":{"a":"b:cd"}}"#).unwrap_err().contains("17 bytes"));
    assert!(check("[[[]]]").unwrap_err().contains("2 levels"));
    assert!(check(r#"{"a":1,"a":2}"#).unwrap_err().contains("twice"));
}

#[tokio::test]
async fn a_malformed_message_is_refused_with_its_id_if_it_has_one() {
    let mut piped = Piped::start(ServerOptions::default());
    let many: String = (0..50_000).map(|key| format!(r#""{key}":0,"#)).collect();
    let nested = |depth| ping(&format!(r#"{{"a":{}{}}}"#, "[".repeat(depth), "]".repeat(depth)));
    for (line, outcome) in [
        (format!("\r\n\u{feff}{}\r", ping("null")), json!([1, null])),
        (ping(r#"{"a":{"a":"\"a\":"},"b":[{"a":1},{"a":"\\"}]}"#), json!([1, null])),
        (ping(&format!(r#"{{"a":{{{many}"last":0}}}}"#)), json!([1, null])),
        (nested(126), json!([1, null])),
        (nested(127), json!([1, -32600])),
        (nested(100_000), json!([1, -32600])),
        (ping(r#"{"a":1,"a":1}"#), json!([1, -32600])),
        (ping(r#"{"a":[{"path":1,"b":{},"p\u0061th" :2}]}"#), json!([1, -32600])),
        (ping(r#"{"a":{"😀":1,"\ud83d\ude00":2}}"#), json!([1, -32600])),
        (ping(r#"{"a":{"\ud800":1,"\ud801":2}}"#), json!([1, -32600])),
        (ping(&format!(r#"{{"a":{{{many}"7":0}}}}"#)), json!([1, -32600])),
        (ping("[]"), json!([1, -32600])),
        (ping(r#"{"_meta":1}"#), json!([1, -32602])),
        (ping("{}").replace("2.0", "1.0"), json!([1, -32600])),
        (ping("{}").replace(":1,", ":null,"), json!([null, -32600])),
        (ping("{}") + "x", json!([null, -32700])),
        ("\"ping\"".into(), json!([null, -32600])),
        (
            request(1, "tools/call", json!({ "name": "show", "arguments": [] })).to_string(),
            json!([1, -32602]),
        ),
    ] {
        let response = piped.rpc(&line).await;
        assert_eq!(json!([response["id"], response["error"]["code"]]), outcome, "{line:.120}");
    }
}

#[tokio::test]
async fn a_line_break_in_a_result_does_not_split_its_event() {
    let server = Running::start().await;
    let result = json!({ "content": [{ "type": "text", "text": "a\nb" }] });
    let batch = json!([
        request(1, "tools/call", json!({ "name": "notify" })),
        request(2, "tools/call", json!({ "name": "reflect", "arguments": result })),
    ]);
    let mut reply = server.client("analyst").post(format!("{batch:#}").replace('\n', "\r\n")).await;
    reply.next().await;
    let event = reply.raw().await.unwrap();
    let data = event.strip_prefix("event: message\ndata: ").unwrap().trim_end();
    assert!(!data.contains(['\r', '\n']));
    assert_eq!(serde_json::from_str::<Value>(data).unwrap()[1]["result"], result);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_message_is_refused_or_written_whole(at: prop::sample::Index, cut in 0..4_usize, junk in r#"[\n"\\:,{}\[\]au0é ]{0,3}"#) {
        let params = json!({ "name": "a", "arguments": { "a": [{ "b": "c\n" }] }, "requestState": "AA" });
        let mut bytes = stateless(request("a", "tools/call", params), &capable()).to_string().into_bytes();
        let at = at.index(bytes.len() - cut);
        bytes.splice(at..at + cut, junk.bytes());
        fuzzing::envelope(&bytes);
    }

    #[test]
    fn a_sealed_id_opens_for_its_caller_and_purpose_alone(text in "[A-Za-z0-9_-]{0,80}|.{0,20}") {
        fuzzing::sealed_id(&text);
    }
}

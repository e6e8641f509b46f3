//! Takes a large response apart so that its result is parsed once.
//!
//! `serde_json` passes twice over a raw value inside a message, and once more when the keys of this hop are taken out.

use serde_json::value::RawValue;

use super::output;
use crate::Json;
use crate::client::results;
use crate::json::{scan, structure};
use crate::rpc::message::Message;

const LARGE_BYTES: usize = 4096;

/// A successful response whose result is still to be checked.
pub(super) struct LargeResponse<'a> {
    pub id: Json,
    result: &'a [u8],
    max_depth: usize,
}

impl<'a> LargeResponse<'a> {
    /// `None` for anything else, which is left to the parser of all messages.
    pub fn of(message: &'a [u8], max_depth: usize) -> Option<Self> {
        let mut members = scan::members(Some(message).filter(|message| message.len() >= LARGE_BYTES)?);
        let result =
            members.find(|member| member.has_key("result")).filter(|it| it.value.starts_with(b"{"))?;
        let before = message.get(..message.len() - result.after.len())?.trim_ascii_end();
        let envelope = [before.get(..before.len() - result.value.len())?, b"{}", result.after].concat();
        match Message::parse(&envelope, max_depth).ok().filter(|_| !output::has_log_members(&envelope))? {
            Message::Response { id: Some(id), outcome: Ok(_) } => {
                Some(Self { id: id.to_owned(), result: result.value, max_depth })
            }
            _ => None,
        }
    }

    /// The result, if it is valid. One that `is_relayed` and complete loses the keys of this hop on the way.
    pub fn result(&self, is_relayed: bool) -> Option<Json> {
        let relayed = is_relayed.then(|| results::complete_without_hop_keys(self.result)).flatten();
        let result =
            relayed.or_else(|| RawValue::from_string(str::from_utf8(self.result).ok()?.to_owned()).ok())?;
        structure::check(result.get(), self.max_depth.checked_sub(1)?).is_ok().then_some(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The result, with `LONG` standing for a long text.
    fn read(message: &str, is_relayed: bool) -> Option<String> {
        let long = "x".repeat(LARGE_BYTES);
        let result = LargeResponse::of(message.replace("LONG", &long).as_bytes(), 3)?.result(is_relayed)?;
        Some(result.get().replace(&long, "LONG"))
    }

    #[test]
    fn only_a_relayed_and_complete_result_changes() {
        let result = r#"{"resultType":"complete", "a": ["LONG"],"_meta":{"io.modelcontextprotocol/serverInfo":1,"b":1.0}}"#;
        let message = format!(r#"{{"result" : {result} ,"jsonrpc":"2.0","id":7}}"#);
        assert_eq!(read(&message, false).unwrap(), result);
        assert_eq!(read(&message, true).unwrap(), r#"{"a": ["LONG"],"_meta":{"b":1.0}}"#);
        assert_eq!(
            read(&message.replace("complete", "task"), true).unwrap(),
            result.replace("complete", "task")
        );
    }

    #[test]
    fn what_the_parser_would_refuse_is_left_to_it() {
        for rest in [
            r#""result":{"a":"LONG","a":1}}"#,
            r#""result":{"a":[["LONG"]]}}"#,
            r#""result":{"a":"LONG",}}"#,
            r#""result":{"a":"LONG"},"result":{}}"#,
            r#""result":{"a":"LONG"},"level":"debug"}"#,
            r#""result":{"a":"LONG"}} and more"#,
            r#""result":{"resultType":"complete","a":"LONG""#,
            r#""result":{"resultType":"complete","resultType":"task","a":"LONG"}}"#,
        ] {
            assert_eq!(read(&format!(r#"{{"jsonrpc":"2.0","id":7,{rest}"#), true), None, "{rest}");
        }
    }
}

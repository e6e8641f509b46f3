//! Recognises a request when it is repeated, however the client wrote its arguments this time.

use std::mem;

use sha2::{Digest, Sha256};

use crate::json::members::unquote;
use crate::json::scan::string_end;
use crate::{Json, Method};

/// A digest of the method, the name and the arguments. `None` if the method cannot ask for input.
pub(crate) fn of(method: &Method) -> Option<[u8; 32]> {
    let (kind, name, arguments): (_, _, &Option<Json>) = match method {
        Method::CallTool { name, arguments } => ("tool", name, arguments),
        Method::GetPrompt { name, arguments } => ("prompt", name, arguments),
        Method::ReadResource { uri } => ("resource", uri, &None),
        Method::Complete { .. } | Method::Task { .. } => return None,
    };
    let mut root = Container::default();
    root.add_text(kind);
    root.add_text(name);
    Some(root.with_json(arguments.as_ref().map_or("{}", |arguments| arguments.get())).finish())
}

/// An array or object that is being read.
#[derive(Default)]
struct Container {
    hasher: Sha256,
    /// For an object, a digest of each member so far.
    members: Option<Vec<[u8; 32]>>,
}

impl Container {
    /// Adds valid JSON in one pass. Key order, white space and escapes do not count; every digit does.
    fn with_json(mut self, json: &str) -> Self {
        let mut outer = Vec::new();
        let mut at = 0;
        while let Some(&byte) = json.as_bytes().get(at) {
            at += 1;
            match byte {
                b'"' => {
                    let end = string_end(json.as_bytes(), at);
                    let quoted = json.get(at - 1..end).unwrap_or_default();
                    match unquote(quoted) {
                        Some(text) => self.add_text(&text),
                        None => self.add(b'?', quoted.as_bytes()),
                    }
                    at = end;
                }
                b'{' | b'[' => {
                    let inner = Self { members: (byte == b'{').then(Vec::new), ..Self::default() };
                    outer.push(mem::replace(&mut self, inner));
                }
                b'}' | b']' => {
                    let inner = mem::replace(&mut self, outer.pop().unwrap_or_default());
                    self.add(byte, &inner.finish());
                }
                b',' if self.members.is_some() => self.end_member(),
                _ if byte.is_ascii_whitespace() => {}
                _ => self.hasher.update([byte]),
            }
        }
        self
    }

    fn add_text(&mut self, text: &str) {
        self.add(b'"', text.as_bytes());
    }

    fn add(&mut self, tag: u8, bytes: &[u8]) {
        self.hasher.update([tag]);
        self.hasher.update((bytes.len() as u64).to_le_bytes());
        self.hasher.update(bytes);
    }

    fn end_member(&mut self) {
        if let Some(members) = &mut self.members {
            members.push(self.hasher.finalize_reset().into());
        }
    }

    fn finish(mut self) -> [u8; 32] {
        self.end_member();
        let mut members = self.members.unwrap_or_default();
        members.sort_unstable();
        self.hasher.chain_update(members.as_flattened()).finalize().into()
    }
}

//! What a client calls itself, for the audit log.

use std::cell::RefCell;
use std::sync::Arc;

use serde_json::value::RawValue;

use crate::json::members::Members;

/// The name travels in a session id, and is stored with each call.
const MAX_NAME_BYTES: usize = 100;
/// A longer `clientInfo`, such as one with icons, is not remembered.
const MAX_REMEMBERED_BYTES: usize = 1024;

thread_local! {
    /// A stateless client sends the same `clientInfo` with each request, and comparing costs less than parsing.
    static LAST: RefCell<(String, Option<Arc<str>>)> = const { RefCell::new((String::new(), None)) };
}

/// `NAME/VERSION`, from a `clientInfo`.
pub(crate) fn of(info: &RawValue) -> Option<Arc<str>> {
    if info.get().len() > MAX_REMEMBERED_BYTES {
        return parse(info);
    }
    LAST.with_borrow_mut(|(text, name)| {
        if text != info.get() {
            info.get().clone_into(text);
            *name = parse(info);
        }
        name.clone()
    })
}

fn parse(info: &RawValue) -> Option<Arc<str>> {
    let info = Members::of(info)?;
    let mut name: String = info.read("name")?;
    if let Some(version) = info.read::<String>("version").filter(|version| !version.is_empty()) {
        name.extend(["/", &version]);
    }
    name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
    Some(name.into())
}

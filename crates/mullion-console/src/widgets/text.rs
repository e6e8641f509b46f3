//! Numbers, times and names, as people read them. Templates pass their arguments by reference.

use std::borrow::Borrow;
use std::time::Duration;

use jiff::Timestamp;
use mullion::access::{Principal, Reach, Tenant};

/// With commas between thousands.
pub(crate) fn number(value: impl Borrow<usize>) -> String {
    match *value.borrow() {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", number(large / 1000), large % 1000),
    }
}

pub(crate) fn count(value: impl Borrow<usize>, noun: &str) -> String {
    format!(
        "{} {}",
        number(value.borrow()),
        if *value.borrow() == 1 { noun.to_owned() } else { plural(noun) }
    )
}

pub(crate) fn plural(noun: &str) -> String {
    if noun == "person" { "people".to_owned() } else { format!("{noun}s") }
}

/// ` in tenant acme`, or nothing for the whole cluster.
pub(crate) fn within(reach: &Reach) -> String {
    reach.tenant().map(|tenant| format!(" in tenant {tenant}")).unwrap_or_default()
}

/// The one tenant, as a form or an address names it. It is empty for the whole cluster.
pub(crate) fn tenant_of(reach: &Reach) -> &str {
    reach.tenant().map_or("", Tenant::as_str)
}

/// A group without `group:`, or a user.
pub(crate) fn bare_name(who: &Principal) -> &str {
    who.group_name().unwrap_or(who.as_str())
}

pub(crate) fn duration(value: impl Borrow<Duration>) -> String {
    let seconds = value.borrow().as_secs_f64();
    let (amount, unit) = if seconds < 1.0 { (seconds * 1e3, "ms") } else { (seconds, "s") };
    let scale = if amount < 10.0 { 100.0 } else { 1.0 };
    format!("{} {unit}", (amount * scale).round() / scale)
}

pub(crate) fn time(value: &Timestamp) -> String {
    value.strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// `part` of `whole`, as a length in SVG.
pub(crate) fn percent(part: impl Borrow<usize>, whole: impl Borrow<usize>) -> String {
    format!("{:.2}%", 100.0 * *part.borrow() as f64 / (*whole.borrow()).max(1) as f64)
}

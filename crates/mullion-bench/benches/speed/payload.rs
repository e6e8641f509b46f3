//! The large results that servers give: a list of issues as JSON, which is what most tools put in a text block.

use std::sync::LazyLock;

static ISSUES: LazyLock<String> = LazyLock::new(|| {
    let issue = |number: usize| {
        let state = if number.is_multiple_of(50) { "open" } else { "closed" };
        format!(
            r#"{{"id":{number},"title":"The export of orders fails when the list is empty","state":"{state}","by":"ann"}},"#
        )
    };
    (0..110_000).map(issue).collect()
});

/// How every such list begins.
pub const START: &str = "[{";
/// The sizes that proxies are measured with, in kilobytes.
pub const SIZES: [&str; 3] = ["100", "1000", "10000"];

/// A list of about this many `kilobytes`.
pub fn issues(kilobytes: &str) -> String {
    let bytes = kilobytes.parse::<usize>().unwrap_or_default().saturating_mul(1000).min(ISSUES.len());
    format!("[{}]", &ISSUES[..ISSUES[..bytes].rfind(",{").unwrap_or_default()])
}

/// The same for one of [`SIZES`], as a JSON string that is made only once.
pub fn quoted_issues(kilobytes: &str) -> Option<&'static str> {
    static QUOTED: LazyLock<[String; 3]> =
        LazyLock::new(|| SIZES.map(|size| serde_json::Value::from(issues(size)).to_string()));
    Some(&QUOTED[SIZES.iter().position(|size| *size == kilobytes)?])
}

//! Settings that differ from one instance to the next.

use std::ffi::OsString;
use std::path::Path;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::isolation::Isolation;
use crate::safe_name;

const RESERVED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_HEADER: &AsciiSet = &CONTROLS.add(b'%').add(b'"').add(b',').add(b';').add(b'\\');

/// A setting that a [`Template`] can give.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Field {
    /// The command's argument at this index.
    Argument(usize),
    /// The variable of this name.
    Variable(String),
    /// The folder that the command runs in.
    Folder,
    /// The server's URL.
    Url,
    /// The header of this name.
    Header(String),
}

/// What each instance fills in for itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placeholder {
    /// The tenant that it serves.
    Tenant,
    /// The user that it serves.
    User,
    /// A folder of its own, in [`Upstream::data_root`](crate::Upstream::data_root), which outlasts it.
    Data,
}

/// Text with placeholders in it. It is made from parts and never parsed, so no text can turn into a placeholder.
///
/// A name stays one value, whatever it holds, and two names never give the same text.
///
/// ```
/// use mullion_upstream::{Field, Placeholder, Template, Upstream};
///
/// let file = Template::default().placeholder(Placeholder::Data).text("/memory.jsonl");
/// let memory = Upstream::command("mcp-server-memory")
///     .data_root("/var/lib/gateway")
///     .template(Field::Variable("MEMORY_FILE_PATH".into()), file);
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Template {
    /// The text before the first placeholder.
    start: String,
    /// Each placeholder, with the text that follows it.
    rest: Vec<(Placeholder, String)>,
}

/// What the placeholders stand for in one instance.
pub(crate) struct Values<'a> {
    pub tenant: &'a str,
    pub user: &'a str,
    pub data: &'a Path,
}

impl Template {
    /// Appends text.
    #[must_use]
    pub fn text(mut self, text: &str) -> Self {
        self.rest.last_mut().map_or(&mut self.start, |(_, last)| last).push_str(text);
        self
    }

    /// Appends a placeholder.
    #[must_use]
    pub fn placeholder(mut self, placeholder: Placeholder) -> Self {
        self.rest.push((placeholder, String::new()));
        self
    }

    /// Makes a relative path start from `folder`.
    #[must_use]
    pub fn relative_to(mut self, folder: &Path) -> Self {
        if !(self.start.is_empty() && matches!(self.rest.first(), Some((Placeholder::Data, _)))) {
            self.start = folder.join(&self.start).to_string_lossy().into_owned();
        }
        self
    }

    /// Whether it has this placeholder.
    pub fn has(&self, placeholder: Placeholder) -> bool {
        self.rest.iter().any(|(own, _)| *own == placeholder)
    }

    pub(crate) fn has_placeholders(&self) -> bool {
        !self.rest.is_empty()
    }

    /// The least isolation under which each instance has one value for it.
    pub fn isolation(&self) -> Isolation {
        if self.has(Placeholder::User) {
            Isolation::Caller
        } else if self.has(Placeholder::Tenant) {
            Isolation::Tenant
        } else {
            Isolation::Shared
        }
    }

    /// What it gives for a made-up caller, for checking its form.
    pub fn sample(&self, field: &Field) -> String {
        let values = Values { tenant: "tenant", user: "user", data: Path::new("/data") };
        self.fill(field, &values).to_string_lossy().into_owned()
    }

    /// The texts between the placeholders.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        [&self.start].into_iter().chain(self.rest.iter().map(|(_, text)| text)).map(String::as_str)
    }

    pub(crate) fn fill(&self, field: &Field, values: &Values<'_>) -> OsString {
        let mut filled = OsString::from(&self.start);
        for (index, (placeholder, text)) in self.rest.iter().enumerate() {
            let name = match placeholder {
                Placeholder::Tenant => Some(values.tenant),
                Placeholder::User => Some(values.user),
                Placeholder::Data => None,
            };
            match name {
                Some(name) => {
                    // In `${tenant}-${user}`, `a-b` and `c` must not give what `a` and `b-c` do.
                    let is_followed = index + 1 < self.rest.len();
                    let runs_on = is_followed && text.chars().next().is_none_or(|next| name.contains(next));
                    filled.push(encode(name, field, &filled.to_string_lossy(), runs_on));
                }
                None if matches!(field, Field::Url | Field::Header(_)) => {
                    filled.push(encode(
                        &values.data.to_string_lossy(),
                        field,
                        &filled.to_string_lossy(),
                        false,
                    ));
                }
                None => filled.push(values.data),
            }
            filled.push(text);
        }
        filled
    }
}

/// Any text in it may be a secret.
impl std::fmt::Debug for Template {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_list().entries(self.rest.iter().map(|(placeholder, _)| placeholder)).finish()
    }
}

/// `name` as it may stand in `field`, after the text `before`.
fn encode(name: &str, field: &Field, before: &str, runs_on: bool) -> String {
    let is_in_host = before.rsplit_once("://").is_some_and(|(_, rest)| !rest.contains(['/', '?', '#', ' ']));
    // A URL parser takes `%2E%2E` for `..`.
    let is_dots = name.chars().all(|c| c == '.');
    match field {
        _ if is_in_host && !runs_on && safe_name::is_label(name) => name.to_owned(),
        _ if is_in_host => safe_name::digest_label(name),
        Field::Url if !runs_on && !is_dots => utf8_percent_encode(name, RESERVED_IN_URL).to_string(),
        Field::Header(_) if !runs_on && !safe_name::has_digest(name) => {
            utf8_percent_encode(name, RESERVED_IN_HEADER).to_string()
        }
        _ if runs_on => safe_name::digest_segment(name),
        _ => safe_name::segment(name),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[rustfmt::skip]
    const NAMES: &[&str] = &[
        "a", "A", "b", "a-b", "b-c", "c", "ab", "bc", ".", "..", "../a", "a/b", "a\\b", "-a", "--help", "a b", "a.", "~", "con",
        "nul.txt", "é", "e\u{301}", "%2e%2e", "a@evil.example", "a?x=1#y", "a;b=c, d", "$(id)", "${data}",
        "https://login.example.com#123",
    ];

    fn fill(field: &Field, template: &Template, tenant: &str, user: &str) -> String {
        template.fill(field, &Values { tenant, user, data: Path::new("/d") }).into_string().unwrap()
    }

    fn user_after(text: &str) -> Template {
        Template::default().text(text).placeholder(Placeholder::User)
    }

    #[test]
    fn plain_names_pass_unchanged() {
        for name in ["acme", "support-bot", "support_bot", "ann.lee@example.com", "7"] {
            assert_eq!(fill(&Field::Folder, &user_after("/srv/"), "", name), format!("/srv/{name}"));
        }
        let header = Field::Header("X-User".into());
        assert_eq!(fill(&header, &user_after(""), "", "https://a.example#Ann+1"), "https://a.example#Ann+1");
        assert_eq!(fill(&header, &user_after(""), "", "é;b=c, d"), "%C3%A9%3Bb=c%2C d");
        assert_eq!(fill(&Field::Url, &user_after("http://h/"), "", "Ann Lee/1"), "http://h/Ann%20Lee%2F1");
    }

    #[test]
    fn any_name_is_one_segment_and_no_option() {
        for name in NAMES.iter().copied().chain([&*"x".repeat(512)]) {
            let filled = fill(&Field::Argument(0), &user_after(""), "", name);
            assert!(filled.chars().all(|c| c.is_ascii_alphanumeric() || "-_.@+".contains(c)), "{filled}");
            assert!(
                !filled.starts_with(['-', '.']) && !filled.contains("..") && filled.len() <= 100,
                "{filled}"
            );
        }
    }

    #[test]
    fn no_name_changes_the_shape_of_a_url() {
        let template =
            user_after("https://").text(".example.com/u/").placeholder(Placeholder::User).text("/mcp");
        for name in NAMES {
            let url = url::Url::parse(&fill(&Field::Url, &template, "", name)).unwrap();
            assert_eq!(url.host_str().unwrap().split_once('.').unwrap().1, "example.com", "{url}");
            assert_eq!(
                (url.path_segments().unwrap().count(), url.query(), url.username()),
                (3, None, ""),
                "{url}"
            );
        }
    }

    #[test]
    fn two_callers_never_get_the_same_text_in_any_letter_case() {
        for (before, between) in [("", ""), ("", "-"), ("", "/"), ("", "."), ("x://", "-"), ("x://", "")] {
            let template = Template::default().text(before).placeholder(Placeholder::Tenant).text(between);
            let template = template.placeholder(Placeholder::User);
            let mut seen = HashSet::new();
            for (tenant, user) in NAMES.iter().flat_map(|tenant| NAMES.iter().map(move |user| (tenant, user)))
            {
                let filled = fill(&Field::Folder, &template, tenant, user).to_lowercase();
                assert!(seen.insert(filled), "{tenant}{between}{user}");
            }
        }
    }
}

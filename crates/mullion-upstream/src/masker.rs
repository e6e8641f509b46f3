//! Keeping secrets out of text that people will read.

use std::collections::VecDeque;

use parking_lot::Mutex;
use serde_json::Value;

const MASK: &str = "[secret]";
/// A value that is only suspected of being secret is masked from this length up: `1` and `true` are not.
pub(crate) const MIN_SECRET_BYTES: usize = 8;
const MAX_LEARNT: usize = 16;

pub(crate) struct Masker {
    spellings: Vec<String>,
    /// The latest values of headers that change.
    learnt: Mutex<VecDeque<String>>,
}

impl Masker {
    pub fn new<'a>(secrets: impl Iterator<Item = &'a String>) -> Self {
        let mut spellings = Vec::new();
        for secret in secrets.filter(|secret| !secret.trim().is_empty()) {
            let quoted = Value::from(secret.as_str()).to_string();
            spellings.extend(quoted.get(1..quoted.len() - 1).map(str::to_owned));
            spellings.push(url::form_urlencoded::byte_serialize(secret.as_bytes()).collect());
            spellings.push(secret.clone());
        }
        spellings.sort();
        spellings.dedup();
        Self { spellings, learnt: Mutex::default() }
    }

    /// Adds what a header carries.
    pub fn learn(&self, header: &str) {
        let secret = header.split_whitespace().last().unwrap_or_default();
        let mut learnt = self.learnt.lock();
        if secret.len() >= MIN_SECRET_BYTES && !learnt.iter().any(|known| known == secret) {
            learnt.truncate(MAX_LEARNT - 1);
            learnt.push_front(secret.to_owned());
        }
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.spellings.iter().chain(&*self.learnt.lock()).any(|secret| text.contains(secret))
    }

    /// `text` with a mask for each run of secrets. Of two that overlap, no part is left.
    pub fn mask(&self, text: &str) -> String {
        let learnt = self.learnt.lock();
        let found =
            self.spellings.iter().chain(&*learnt).flat_map(|secret| text.match_indices(secret.as_str()));
        let mut spans: Vec<_> = found.map(|(start, secret)| (start, start + secret.len())).collect();
        spans.sort_unstable();
        let (mut masked, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if let Some(between) = text.get(done..start) {
                masked.push_str(between);
                masked.push_str(MASK);
            }
            done = done.max(end);
        }
        masked + text.get(done..).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use crate::settings::{Settings, Source};

    fn mask(secrets: &[&str], text: &str) -> String {
        let mut settings = Settings::new(
            Source::Url("http://a:password1@localhost/?v=1&key=k%2Fey-12345".into()),
            "a".into(),
        );
        settings.headers.push(("Authorization".into(), "Bearer token-12345".into()));
        settings.secrets = secrets.iter().map(|secret| secret.to_string()).collect();
        settings.masker().mask(text)
    }

    #[test]
    fn overlapping_secrets_leave_nothing() {
        assert_eq!(mask(&["abcd", "cdef", "bc", "", "e"], "<abcdef>"), "<[secret]>");
    }

    #[test]
    fn a_secret_is_known_when_quoted_encoded_or_split_into_lines() {
        assert_eq!(mask(&["a\"b c"], r#"a\"b c, a%22b+c"#), "[secret], [secret]");
        assert_eq!(mask(&["first-line\nsecond-line"], "got second-line"), "got [secret]");
    }

    #[test]
    fn headers_and_the_url_are_secret_unasked() {
        let text = "v=1 password1 k/ey-12345 k%2Fey-12345 token-12345";
        assert_eq!(mask(&[], text), "v=1 [secret] [secret] [secret] [secret]");
    }
}

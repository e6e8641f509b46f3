//! Keeping secrets out of text that people will read.

use std::collections::VecDeque;

use parking_lot::Mutex;
use serde_json::Value;
use url::Url;

use crate::settings::{Settings, Source};

const MASK: &str = "[secret]";
/// A value that is only suspected of being secret is masked from this length up: `1` and `true` are not.
const SHORTEST_SUSPECT: usize = 8;
/// A variable is suspected if its name has one of these.
const TELLTALES: &[&str] = &["AUTH", "COOKIE", "CREDENTIAL", "KEY", "PASS", "SECRET", "TOKEN"];
const MAX_LEARNT: usize = 16;

pub(crate) struct Secrets {
    spellings: Vec<String>,
    /// The latest values of headers that change.
    learnt: Mutex<VecDeque<String>>,
}

impl Secrets {
    /// Those that were named, and what the headers, the URL and the variables seem to carry.
    pub fn of(settings: &Settings) -> Self {
        let mut suspects: Vec<String> = Vec::new();
        for (_, value) in &settings.headers {
            suspects.extend(value.split_whitespace().last().map(str::to_owned));
        }
        if let Source::Url(url) = &settings.source
            && let Ok(url) = Url::parse(url)
        {
            suspects.extend([url.username(), url.password().unwrap_or_default()].map(str::to_owned));
            suspects.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
            let pairs = url.query().unwrap_or_default().split('&');
            suspects.extend(pairs.filter_map(|pair| pair.rsplit('=').next().map(str::to_owned)));
        }
        for (name, value) in &settings.env {
            let name = name.to_string_lossy().to_ascii_uppercase();
            if TELLTALES.iter().any(|telltale| name.contains(telltale)) {
                suspects.extend(value.to_string_lossy().lines().map(|line| line.trim().to_owned()));
            }
        }
        // Such as a database's address.
        let given = settings.args.iter().chain(settings.env.iter().map(|(_, value)| value));
        suspects.extend(
            given.filter_map(|value| Url::parse(value.to_str()?).ok()?.password().map(str::to_owned)),
        );
        // Output is read line by line, so each line of a key must be known alone.
        suspects.extend(
            settings.secrets.iter().flat_map(|secret| secret.lines()).map(|line| line.trim().to_owned()),
        );
        suspects.retain(|suspect| suspect.len() >= SHORTEST_SUSPECT);
        Self::new(suspects.iter().chain(&settings.secrets))
    }

    fn new<'a>(secrets: impl Iterator<Item = &'a String>) -> Self {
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
        if secret.len() >= SHORTEST_SUSPECT && !learnt.iter().any(|known| known == secret) {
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
    use super::*;

    fn mask(secrets: &[&str], text: &str) -> String {
        let mut settings = Settings::new(
            Source::Url("http://a:password1@localhost/?v=1&key=k%2Fey-12345".into()),
            "a".into(),
        );
        settings.headers.push(("Authorization".into(), "Bearer token-12345".into()));
        settings.secrets = secrets.iter().map(|secret| secret.to_string()).collect();
        Secrets::of(&settings).mask(text)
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
